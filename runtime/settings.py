"""What a user can decide about training and answering. Importing this is cheap."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..compiler.errors import HiergenError

DISTORTIONS = ("noise", "blur", "downsample", "cutout")


@dataclass(frozen=True)
class Calibrating:
    """How probabilities and the threshold are set, when training or adopting."""

    calibration: Path | None = None
    """Rows that serve nothing else, which makes the rate guaranteed."""
    accuracy: float = 0.95
    background: tuple[str, ...] = ()
    label_map: Path | None = None


@dataclass(frozen=True)
class Training(Calibrating):
    backbone: str | None = None
    image_size: int | None = None
    val: Path | None = None
    prior: Literal["balanced", "data"] = "balanced"
    seed: int = 0
    label_vectors: Path | str | None = None
    """A GloVe text file, a sentence encoder's name or folder, or "random"."""
    epochs: int | None = None
    finetune: bool = False
    batch_size: int | None = None
    """Over all processes together."""
    learning_rate: float | None = None
    """The backbone's highest."""
    compile: bool = False
    resume: bool = False

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate"):
            value, option = getattr(self, name), name.replace("_", "-")
            if value is not None and not 0 < value < math.inf:
                raise HiergenError(f"--{option} must be above 0, not {value}.")
        if (
            self.batch_size or self.learning_rate or self.compile
        ) and not self.finetune:
            raise HiergenError(
                "--batch-size, --learning-rate and --compile are for fine-tuning. "
                "Add --finetune, or leave them out."
            )


@dataclass(frozen=True)
class Answering:
    accuracy: float | None = None
    """Another rate than the run's own."""
    top: int | None = None
    ranking: Literal["probability", "distance"] = "probability"
    within: tuple[str, ...] = ()
    """Nodes, or checklist files, that the class must be among."""
    rank: str | None = None
    """Answer at this rank or depth, however uncertain."""
    compile: bool = False


@dataclass(frozen=True)
class Degrading:
    distortions: tuple[str, ...] = ()
    """Those of DISTORTIONS to draw from. By default, all."""
    boxes: Path | None = None
    parts: Path | None = None
    copies: int = 1
    attempts: int = 10
    label_map: Path | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for kind in self.distortions:
            if kind not in DISTORTIONS:
                kinds = ", ".join(DISTORTIONS)
                raise HiergenError(f"--distortions takes {kinds}, not {kind!r}.")
        for option, least in (("copies", 1), ("attempts", 1), ("seed", 0)):
            if (value := getattr(self, option)) < least:
                raise HiergenError(f"--{option} must be {least} or more, not {value}.")
