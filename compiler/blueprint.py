"""What fixes the function that a head computes. A saved run stores exactly this."""

from dataclasses import dataclass, fields
from typing import Any, Self, get_args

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
    """The indices that have a gate, in rising order."""
    widths: tuple[int, ...] = ()
    """The size of each gate's hidden vector."""
    gate_loss: GateLoss = "bce"
    gate_loss_weight: float = 5.0
    label_width: int = 0
    blocks: int = 0
    attention_heads: int = 0
    attributes: Attributes | None = None

    def __post_init__(self) -> None:
        # These values are printed as code, and may come from a stranger's saved run.
        counts = (self.label_width, self.blocks, self.attention_heads)
        indices = (*self.gates, *self.tree.parents, self.tree.class_count)
        if any(type(number) is not int for number in (*counts, *indices, *self.widths)):
            raise ValueError("the sizes and indices of a head must be whole numbers")
        if type(self.gate_loss_weight) is not float:
            raise ValueError("the weight of the gate loss must be a number")
        if self.head not in get_args(HeadKind):
            raise ValueError("unknown kind of head")
        concepts = range(self.tree.root + 1, len(self.tree))
        if list(self.gates) != sorted({g for g in self.gates if g in concepts}):
            raise ValueError("gates must be concepts below the root, in rising order")

    @property
    def reads_tokens(self) -> bool:
        """Whether a row is [tokens, width], and not one vector."""
        return self.head == "sgca"

    def to_json(self) -> dict[str, Any]:
        return _as_json(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        values = _frozen(saved)
        values["tree"] = Tree(**values["tree"])
        if values["attributes"] is not None:
            values["attributes"] = Attributes(**values["attributes"])
        return cls(**values)


def _as_json(record: Blueprint | Tree | Attributes) -> dict[str, Any]:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {
        name: _as_json(value) if isinstance(value, Tree | Attributes) else value
        for name, value in values.items()
    }


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _frozen(member) for key, member in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
