"""Cut the concepts' layers into tiles of one size, for a GPU to multiply in batches.

A GPU spends longer launching a small product than computing it. Padding whole layers
to one size would waste most of the work, since a layer may score two classes or
thousands. A tile is at most one hidden vector tall, and so wastes less than half.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from .blueprint import Blueprint
from .condense import condensed_children

# Fewer gates launch no more kernels unrolled, and wider layers fill a GPU anyway.
FEWEST_GATES, MOST_WIDTH = 3, 128


class Tile(NamedTuple):
    """A gate's row of weights, and a run of other rows of the same layer.

    Rows count from 1 through all the concepts' layers, and 0 is a row of zeros.
    """

    reads: int
    """The hidden vector that it multiplies: among those of the depth above or, in the
    last batch, among all."""
    gate_row: int
    first_row: int
    rows: int


@dataclass(frozen=True)
class Tiling:
    width: int
    root_widths: tuple[int, ...]
    """Of the hidden vectors that the root's layer yields."""
    batches: tuple[tuple[Tile, ...], ...]
    """For each further depth, a tile for each hidden vector. The last batch holds the
    classes, in the order of their layers, and has at least one tile for each gate."""


def tile_layers(blueprint: Blueprint) -> Tiling | None:
    """None for a head that runs faster unrolled."""
    tree, gates = blueprint.tree, blueprint.gates
    width = max(blueprint.widths, default=0)
    if blueprint.paper or len(gates) < FEWEST_GATES or width > MOST_WIDTH:
        return None
    children = condensed_children(tree, gates)
    widths = dict(zip(gates, blueprint.widths, strict=True))
    depths = dict.fromkeys(children[tree.root], 0)
    for gate in gates:
        depths.update(dict.fromkeys(children[gate], depths[gate] + 1))
    by_depth = sorted(gates, key=depths.__getitem__)
    tiers = [list(tier) for _, tier in groupby(by_depth, depths.__getitem__)]
    in_tier = {gate: number for tier in tiers for number, gate in enumerate(tier)}
    in_all = {gate: number for number, gate in enumerate(by_depth)}

    hidden: dict[int, Tile] = {}
    classes: list[Tile] = []
    row = 1
    for gate in gates:
        gate_row, row = row, row + 1
        for child in filter(widths.__contains__, children[gate]):
            hidden[child] = Tile(in_tier[gate], gate_row, row, widths[child])
            row += widths[child]
        count = sum(child < tree.root for child in children[gate])
        classes += (
            Tile(in_all[gate], gate_row, row + start, min(width, count - start))
            for start in range(0, max(count, 1), width)
        )
        row += count
    deeper = (tuple(hidden[gate] for gate in tier) for tier in tiers[1:])
    return Tiling(
        width, tuple(widths[gate] for gate in tiers[0]), (*deeper, tuple(classes))
    )
