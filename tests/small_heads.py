"""One small tree, and a head of every kind for it."""

import dataclasses

import pytest
import torch

from hiergen.compiler.blueprint import Attributes
from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.compiler.render import render
from hiergen.compiler.tree import Tree
from hiergen.runtime.heads import import_source

WIDTH = 5


def tree_of(parents, names=None):
    """From a mapping of id to parent: the classes, the root, then the concepts."""
    ids = tuple(parents)
    index = {node: index for index, node in enumerate(ids)}
    indices = tuple(index.get(parent, -1) for parent in parents.values())
    shown = tuple((names or {}).get(node, node) for node in ids)
    return Tree(
        ids, shown, indices, ("",) * len(ids), ((),) * len(ids), indices.index(-1)
    )


# Uneven, and with its classes out of depth-first order.
PARENTS = {
    "cat": "mammal",
    "oak": "plant",
    "dog": "mammal",
    "rock": "thing",
    "gull": "animal",
    "fir": "plant",
    "thing": None,
    "animal": "thing",
    "mammal": "animal",
    "plant": "thing",
}
TREE = tree_of(PARENTS)
ATTRIBUTES = Attributes(("furry", "green"), ("10", "01", "10", "00", "00", "01"))

BLUEPRINTS = {
    "flat": plan(TREE, Shape(head="flat")),
    "gated": plan(TREE, Shape()),
    "gated-paper": plan(TREE, Shape(paper=True, delta=2)),
    "gated-no-gates": plan(TREE, Shape(delta=50)),
    "gated-level-attributes": dataclasses.replace(
        plan(TREE, Shape(level_predictor=True, gate_loss="mse")), attributes=ATTRIBUTES
    ),
    "sgca": plan(TREE, Shape(head="sgca", width=8, blocks=2)),
    "sgca-paper": plan(TREE, Shape(head="sgca", paper=True, width=8)),
}
every_head = pytest.mark.parametrize("blueprint", BLUEPRINTS.values(), ids=BLUEPRINTS)


def module_of(blueprint):
    return import_source(render(blueprint, formatted=False))


def inputs_for(blueprint, batch=4):
    return torch.randn(batch, *([3] if blueprint.head == "sgca" else []), WIDTH)
