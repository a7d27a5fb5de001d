"""Everything that a user can decide about a compilation."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

HeadKind = Literal["gated", "flat", "sgca"]
GateLoss = Literal["bce", "mse"]


@dataclass(frozen=True)
class Reading:
    """What cannot be inferred from a file."""

    format: str | None = None
    columns: tuple[str, ...] = ()
    sheet: str | None = None
    language: str | None = None
    relations: tuple[str, ...] = ()
    names: Path | None = None


@dataclass(frozen=True)
class Selection:
    """Which part of a hierarchy becomes the tree, and corrections to it."""

    classes: Path | tuple[str, ...] | None = None
    root: str | None = None
    parent: tuple[str, ...] = ()
    """Corrections, each written CHILD=PARENT."""
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shape:
    """The kind of head and its size. None leaves a value to the kind of head."""

    head: HeadKind = "gated"
    paper: bool = False
    level_predictor: bool = False
    tau: float = 0.9
    delta: int | None = None
    width: int | None = None
    blocks: int = 1
    attention_heads: int = 4
    gate_loss: GateLoss = "bce"
    gate_loss_weight: float = 5.0
    attributes: Path | None = None


@dataclass(frozen=True)
class Options:
    reading: Reading = field(default_factory=Reading)
    selection: Selection = field(default_factory=Selection)
    shape: Shape = field(default_factory=Shape)
