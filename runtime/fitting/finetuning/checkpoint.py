"""What a killed run needs in order to go on, and the log of its epochs."""

import csv
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ....compiler.errors import HiergenError
from ....compiler.files import replacing

CHECKPOINT = "checkpoint.safetensors"
LOG = "log.csv"

Tensors = dict[str, Tensor]


@dataclass
class Progress:
    job: str
    """A digest of the data and of the options that may not change on resuming."""
    held_rows: list[int]
    """The rows of the training data that validate, where there is no --val."""
    fit: dict[str, Any]
    """The record of the head that fine-tuning started from."""
    history: list[dict[str, Any]] = field(default_factory=list)
    """A row for each finished epoch. Epoch 0 is the frozen backbone."""
    rows_done: int = 0
    """This and what follows are of the epoch under way."""
    loss_sum: float = 0.0
    seconds: float = 0.0

    @property
    def best_epoch(self) -> int:
        return min(self.history, key=lambda row: row["val_loss"])["epoch"]


@dataclass
class Checkpoint:
    progress: Progress
    model: Tensors
    best: Tensors = field(default_factory=dict)
    optimiser: Tensors = field(default_factory=dict)


def write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    tensors = {
        f"{part}/{name}": tensor.cpu().contiguous()
        for part in ("model", "best", "optimiser")
        for name, tensor in getattr(checkpoint, part).items()
    }
    progress = json.dumps(asdict(checkpoint.progress))
    try:
        with replacing(folder / CHECKPOINT) as scratch:
            scratch.write_bytes(save(tensors, {"progress": progress}))
        # The log is always written anew, so a repeated epoch never appears twice.
        history = checkpoint.progress.history
        with replacing(folder / LOG) as scratch, scratch.open("w", newline="") as file:
            writer = csv.DictWriter(file, history[0])
            writer.writeheader()
            writer.writerows(history)
    except HiergenError as error:
        raise HiergenError(
            f"{error}{how_to_resume(folder, 'Make room, then')}"
        ) from error


def how_to_resume(folder: Path | None, first: str) -> str:
    if folder is None or not (folder / CHECKPOINT).exists():
        return f" {first} run it again."
    return (
        f" The last good checkpoint is {folder / CHECKPOINT}. "
        f"{first} run the command again with --resume."
    )


def read_checkpoint(folder: Path, job: str) -> Checkpoint | None:
    path = folder / CHECKPOINT
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            checkpoint = Checkpoint(
                Progress(**json.loads(file.metadata()["progress"])), {}
            )
            for key in file.keys():  # noqa: SIM118
                part, _, name = key.partition("/")
                getattr(checkpoint, part)[name] = file.get_tensor(key).clone()
    except (SafetensorError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise HiergenError(
            f"{path} is damaged. To start again, use --force in place of --resume."
        ) from error
    if checkpoint.progress.job != job:
        raise HiergenError(
            f"{path} was made with other data, or another hierarchy, head, backbone or "
            "seed. Give the same ones, or use --force in place of --resume."
        )
    return checkpoint


def own_files(folder: Path) -> set[str]:
    """Which of the checkpoint and the log are there, and are not the user's."""
    own = set()
    for name, mark in (
        (CHECKPOINT, b'"progress":"{'),
        (LOG, b"epoch,rows,train_loss,val_"),
    ):
        with suppress(OSError), (folder / name).open("rb") as file:
            own |= {name} if mark in file.read(64) else set()
    return own


def remove_scratch_files(folder: Path) -> None:
    """Those of a process that was killed while it wrote."""
    for name in (CHECKPOINT, LOG):
        for path in folder.glob(f".{'[0-9a-f]' * 8}.{name}"):
            path.unlink()
