"""A run on disk: versioned JSON, safetensors weights, and head.py to take away."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ...compiler.render import render
from ..calibration import Calibration
from ..compute.device import choose_device
from ..compute.torch_state import own_torch_state
from ..encoders.choosing import saved_encoder
from ..heads import build_head, lasting_weights
from ..words import Words
from .migration import from_format_1
from .storage import SCRATCH, current, write_together

if TYPE_CHECKING:
    from .run import Run

FORMAT = 2
# Rises when the same blueprint and weights would compute something else.
MATHEMATICS = 1

MANIFEST = "run.json"
WEIGHTS = "weights.safetensors"
BACKBONE_WEIGHTS = "backbone.safetensors"
ROWS = "rows.safetensors"
WORDS = "words.safetensors"
SOURCE = "head.py"


def check_destination(folder: Path, force: bool) -> None:
    """Refuse, before any work is done, a folder that the run could not be saved in."""
    if folder.exists() and not folder.is_dir():
        raise HiergenError(f"{folder} is a file. Give a folder for the run.")
    if folder.is_dir() and not force:
        if current(folder, MANIFEST).exists():
            raise HiergenError(
                f"{folder} already holds a run. Choose another folder, or add --force "
                "to replace it."
            )
        if any(entry.name != SCRATCH for entry in folder.iterdir()):
            raise HiergenError(
                f"{folder} is not empty. Choose another folder, or add --force to "
                "write the run beside what is there."
            )
    nearest = next(p for p in (folder, *folder.absolute().parents) if p.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise HiergenError(f"{folder}: cannot write here: {error.strerror}.") from error


def save(run: "Run", folder: Path, force: bool) -> None:
    check_destination(folder, force)
    # A training machine may lack black, which only changes where lines break.
    source = render(run.blueprint, formatted=bool(find_spec("black")))
    write_together(folder, to_files(run) | {SOURCE: source.encode()})


def to_files(run: "Run") -> dict[str, bytes]:
    files = {WEIGHTS: safetensors.torch.save(lasting_weights(run.head))}
    if len(run.training_keys):
        files[ROWS] = safetensors.torch.save({"keys": torch.tensor(run.training_keys)})
    if run.words is not None:
        files[WORDS] = safetensors.torch.save(run.words.state_dict())
    if (weights := run.encoder.weights) is not None:
        files[BACKBONE_WEIGHTS] = safetensors.torch.save(
            {name: weight.cpu().contiguous() for name, weight in weights.items()}
        )
    manifest = {
        "format": FORMAT,
        "mathematics": MATHEMATICS,
        "in_features": run.head.in_features,
        **run.encoder.to_json(),
        "sha256": {name: _sha256(content) for name, content in files.items()},
        "record": run.record,
        "label_map": run.label_map,
        "calibration": run.calibration and run.calibration.to_json(),
        "blueprint": run.blueprint.to_json(),
    }
    # One line for each key: short things can be read, and long ones stay compact.
    lines = (f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in manifest.items())
    files[MANIFEST] = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    return files


def read(folder: Path) -> dict[str, Any]:
    """The fields of the run in a folder."""

    def content(name: str) -> bytes:
        if not current(folder, name).is_file():
            raise _damaged(folder / name, "is missing")
        return current(folder, name).read_bytes()

    if not current(folder, MANIFEST).is_file():
        raise HiergenError(
            f"{folder} is not a saved run: it has no {MANIFEST}. `hiergen train` and "
            "`hiergen adopt` make one."
        )
    return from_files(content, folder)


def from_files(content: Callable[[str], bytes], folder: Path) -> dict[str, Any]:
    def weights(name: str) -> dict[str, Tensor]:
        if _sha256(saved := content(name)) != manifest["sha256"][name]:
            raise _damaged(folder / name, "is damaged, or belongs to another run")
        return safetensors.torch.load(saved)

    with own_torch_state():
        try:
            manifest = json.loads(content(MANIFEST))
            if manifest["format"] > FORMAT or manifest["mathematics"] > MATHEMATICS:
                raise HiergenError(
                    f"{folder} was saved by a newer version of hiergen. Upgrade to "
                    "open it."
                )
            run = _rebuild(manifest, weights)
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            RuntimeError,
        ) as error:
            raise _damaged(folder / MANIFEST, f"is damaged ({error!r:.200})") from error
        run["head"].to(choose_device())
    return run


def _rebuild(
    manifest: dict[str, Any], weights: Callable[[str], dict[str, Tensor]]
) -> dict[str, Any]:
    blueprint = Blueprint.from_json(manifest["blueprint"])
    head = build_head(blueprint, manifest["in_features"]).eval()
    state = weights(WEIGHTS)
    if manifest["format"] == 1:
        manifest, state = from_format_1(manifest, state)
    head.load_state_dict(state)
    keys = weights(ROWS)["keys"].numpy() if ROWS in manifest["sha256"] else np.arange(0)
    own = weights(BACKBONE_WEIGHTS) if BACKBONE_WEIGHTS in manifest["sha256"] else None
    calibration = manifest["calibration"]
    return {
        "blueprint": blueprint,
        "head": head,
        "encoder": saved_encoder(manifest, blueprint.reads_tokens, own),
        "calibration": calibration and Calibration.from_json(calibration),
        "label_map": dict(manifest["label_map"]),
        "record": dict(manifest["record"]),
        "training_keys": keys,
        "words": Words(weights(WORDS), head.out_features)
        if WORDS in manifest["sha256"]
        else None,
    }


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _damaged(file: Path, fault: str) -> HiergenError:
    return HiergenError(f"{file} {fault}. Restore it from a copy, or train again.")
