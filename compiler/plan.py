"""Turn a tree and the user's options into a blueprint, filling in the defaults."""

import math
from pathlib import Path

from .attributes import read_attributes
from .blueprint import Blueprint
from .condense import condense
from .options import LABEL_WIDTH, Shape
from .tree import Tree

PAPER_DELTA = 20
PAPER_UNITS_PER_CLASS = 2
# At 64, a training step on ImageNet takes over twice as long as a bare layer's.
GATE_WIDTH = 48


def plan(tree: Tree, shape: Shape) -> Blueprint:
    gates = choose_gates(tree, shape) if shape.kind == "gated" else ()
    cap = shape.width or (math.inf if shape.paper else GATE_WIDTH)
    attends, matrix = shape.kind == "sgca", shape.attributes
    return Blueprint(
        tree=tree,
        head=shape.kind,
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
        attributes=read_attributes(Path(matrix), tree) if matrix else None,
    )


def choose_gates(tree: Tree, shape: Shape) -> tuple[int, ...]:
    fiftieth = max(2, math.ceil(tree.class_count / 50))
    delta = shape.delta or (PAPER_DELTA if shape.paper else fiftieth)
    return condense(tree, shape.tau, delta)
