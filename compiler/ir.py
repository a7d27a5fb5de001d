"""The frozen form of a head that the templates print."""

from dataclasses import dataclass

from .blueprint import Blueprint
from .tiling import Tiling


@dataclass(frozen=True)
class Layer:
    """One fused linear layer. Its outputs are its gate, then the hidden vectors of
    its children, then the logits of its classes."""

    attribute: str
    number: int | None
    """The layer's index in GATES. The root has no gate."""
    parent: int | None
    """The number of the gate above."""
    comment: str
    inputs: int
    children: tuple[str, ...]
    child_widths: tuple[int, ...]
    classes: int

    def __post_init__(self) -> None:
        if not (self.attribute.isascii() and self.attribute.isidentifier()):
            raise ValueError(f"{self.attribute!r} is not a plain identifier")
        if not self.comment.isprintable():
            raise ValueError(f"{self.comment!r} does not fit in a comment")

    @property
    def parts(self) -> tuple[tuple[str, int], ...]:
        """The variable and the width of each output that the layer has."""
        suffix = "root" if self.number is None else self.number
        parts = (
            (f"gate_{suffix}", int(self.number is not None)),
            ("children", sum(self.child_widths)),
            (f"logits_{suffix}", self.classes),
        )
        return tuple(part for part in parts if part[1])

    @property
    def outputs(self) -> int:
        return sum(width for _, width in self.parts)


@dataclass(frozen=True)
class HeadIR:
    blueprint: Blueprint
    root: Layer
    layers: tuple[Layer, ...]
    """One for each gate."""
    ungated_classes: int
    """Classes that no layer of the unrolled tree scores."""
    in_class_order: bool
    """Whether the layers yield their logits in class order already."""
    gate_height: int
    least_depth: int
    """That of the highest node which does not hold every class."""
    tiling: Tiling | None
    fingerprint: str
    node_rows: tuple[str, ...]
    """JSON lines that are safe inside a raw, triple-quoted string."""
    attribute_rows: tuple[str, ...]
