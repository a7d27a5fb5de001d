"""Labelled rows, matched to a tree before any time goes into their features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..compiler.errors import HiergenError
from ..compiler.labels import find_nodes, match_labels, read_label_map
from ..compiler.tree import Tree
from .data import Rows
from .examples import Examples
from .settings import Calibrating


@dataclass(frozen=True)
class Labelled:
    rows: Rows
    targets: np.ndarray

    def examples(self, features: np.ndarray) -> Examples:
        return Examples(features, self.targets, self.rows.groups, self.rows.levels)


def label_rows(rows: Rows, tree: Tree, label_map: dict[str, str]) -> Labelled:
    labels = rows.labels or ()
    places = match_labels(
        tree, dict.fromkeys(labels), source=rows.source, label_map=label_map
    )
    check_levels(rows, tree)
    return Labelled(rows, np.array([places[label] for label in labels], np.int64))


def check_levels(rows: Rows, tree: Tree) -> None:
    height = tree.heights[tree.root]
    if rows.levels is not None and rows.levels.max() > height:
        raise HiergenError(
            f"{rows.source}: {rows.inputs[rows.levels.argmax()]} has level "
            f"{rows.levels.max()}, but the hierarchy is only {height} deep. A level is "
            "a depth, and the root's is 0."
        )


def label_map_of(settings: Calibrating) -> dict[str, str]:
    return read_label_map(Path(settings.label_map)) if settings.label_map else {}


def background_of(settings: Calibrating, tree: Tree) -> tuple[int, ...]:
    names = settings.background
    names = [names] if isinstance(names, str) else names
    return tuple(find_nodes(tree, names, source="--background"))
