"""What fixes the function that a head computes. A saved run stores exactly this."""

from dataclasses import dataclass

from .options import GateLoss, HeadKind
from .tree import Tree


@dataclass(frozen=True)
class Attributes:
    names: tuple[str, ...]
    rows: tuple[str, ...]
    """For each class, a "0" or a "1" for each attribute."""


@dataclass(frozen=True)
class Blueprint:
    tree: Tree
    head: HeadKind
    paper: bool = False
    level_predictor: bool = False
    gates: tuple[int, ...] = ()
    """The places that have a gate, each after its gated ancestors."""
    widths: tuple[int, ...] = ()
    """The size of each gate's hidden vector."""
    gate_loss: GateLoss = "bce"
    gate_loss_weight: float = 5.0
    label_width: int = 0
    blocks: int = 0
    attention_heads: int = 0
    attributes: Attributes | None = None
