"""Which classes a prediction may name, and at which rank it answers."""

from collections.abc import Sequence
from pathlib import Path

from ...compiler.errors import HiergenError
from ...compiler.labels import classes_within
from ...compiler.readers import read_list
from ...compiler.tree import Tree


def allowed_classes(tree: Tree, within: Sequence[str]) -> list[int]:
    """The classes below the nodes that are named, directly or in checklist files."""
    allowed: set[int] = set()
    for entry in within:
        if entry not in tree.index and Path(entry).is_file():
            allowed.update(classes_within(tree, read_list(Path(entry)), source=entry))
        else:
            allowed.update(classes_within(tree, [entry], source="--within"))
    return sorted(allowed)


def depths_of_rank(tree: Tree, rank: str) -> list[int]:
    """For each class, how far down its chain a named rank, or a depth, lies.

    A chain that skips the rank stops just above where the rank would be.
    """
    ranks = [name.casefold() for name in tree.ranks]
    wanted = rank.strip().casefold()
    if not wanted or wanted not in ranks:
        if wanted.isdecimal():
            return [min(int(wanted), depth) for depth in tree.depths[: tree.root]]
        named = dict.fromkeys(tree.ranks[index] for index in tree.top_down)
        raise HiergenError(
            f'--rank: the hierarchy has no rank "{rank}". Give '
            + "".join(f"{name}, " for name in named if name)
            + f"{'or ' * any(named)}a depth from 1 to {tree.heights[tree.root]}."
        )
    above, below = set(), {p for p, name in enumerate(ranks) if name == wanted}
    for index in reversed(tree.top_down):
        if index in below or index in above:
            above.add(tree.parents[index])
    for index in tree.top_down:
        if tree.parents[index] in below:
            below.add(index)
    # "No rank" and "clade" occur at any height, and so tell nothing.
    finer = {ranks[index] for index in below} - {ranks[index] for index in above}
    finer -= {"", wanted}
    depths = [0] * len(tree)
    stopped = {tree.root} if ranks[tree.root] == wanted else set()
    for index in tree.top_down:
        parent = tree.parents[index]
        passed = parent in stopped or ranks[index] in finer
        depths[index] = depths[parent] if passed else tree.depths[index]
        if passed or ranks[index] == wanted:
            stopped.add(index)
    return depths[: tree.root]
