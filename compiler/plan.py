"""Turn a tree and the user's options into a blueprint, filling in the defaults."""

import math
from pathlib import Path

from .attributes import read_attributes
from .blueprint import Blueprint
from .condense import condense
from .errors import HiergenError
from .options import Shape
from .tree import Tree

PAPER_DELTA = 20
PAPER_UNITS_PER_CLASS = 2
# At 64, a training step on ImageNet takes over twice as long as a bare layer's.
GATE_WIDTH = 48
LABEL_WIDTH = 128


def plan(tree: Tree, shape: Shape) -> Blueprint:
    check_shape(shape)
    gates = choose_gates(tree, shape) if shape.head == "gated" else ()
    cap = shape.width or (math.inf if shape.paper else GATE_WIDTH)
    attends = shape.head == "sgca"
    return Blueprint(
        tree=tree,
        head=shape.head,
        paper=shape.paper,
        level_predictor=shape.level_predictor or (attends and shape.paper),
        gates=gates,
        widths=tuple(
            int(min(PAPER_UNITS_PER_CLASS * tree.sizes[gate], cap)) for gate in gates
        ),
        gate_loss=shape.gate_loss,
        gate_loss_weight=float(shape.gate_loss_weight),
        label_width=(shape.width or LABEL_WIDTH) if attends else 0,
        blocks=shape.blocks if attends else 0,
        attention_heads=shape.attention_heads if attends else 0,
        attributes=shape.attributes and read_attributes(Path(shape.attributes), tree),
    )


def choose_gates(tree: Tree, shape: Shape) -> tuple[int, ...]:
    fiftieth = max(2, math.ceil(tree.class_count / 50))
    delta = shape.delta or (PAPER_DELTA if shape.paper else fiftieth)
    return condense(tree, shape.tau, delta)


def check_shape(shape: Shape) -> None:
    """Refuse options that describe no head."""
    if shape.head not in ("gated", "flat", "sgca"):
        raise HiergenError(f"--head is gated, flat or sgca, not {shape.head!r}.")
    if shape.gate_loss not in ("bce", "mse"):
        raise HiergenError(f"--gate-loss is bce or mse, not {shape.gate_loss!r}.")
    if not shape.tau > 0:
        raise HiergenError(f"--tau must be above 0, not {shape.tau}.")
    if not 0 <= shape.gate_loss_weight < math.inf:
        raise HiergenError("--gate-loss-weight must be a number, 0 or more.")
    for option in ("delta", "width", "blocks", "attention_heads"):
        count = getattr(shape, option)
        if count is not None and count < 1:
            flag = option.replace("_", "-")
            raise HiergenError(f"--{flag} must be 1 or more, not {count}.")
    width = shape.width or LABEL_WIDTH
    if shape.head == "sgca" and width % shape.attention_heads:
        raise HiergenError(
            f"--width ({width}) must be a multiple of "
            f"--attention-heads ({shape.attention_heads})."
        )
