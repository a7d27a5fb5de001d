"""Match the labels of rows to a tree, before any time goes into their features."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...compiler.errors import HiergenError
from ...compiler.labels import match_labels
from ...compiler.tree import Tree
from ..examples import Examples


def label_rows(
    examples: Examples, tree: Tree, label_map: Mapping[str, str]
) -> Examples:
    labels = dict.fromkeys(examples.labels)
    indices = match_labels(tree, labels, source=examples.source, label_map=label_map)
    return with_targets(examples, tree, indices)


def with_targets(
    examples: Examples, tree: Tree, indices: Mapping[str, int]
) -> Examples:
    """`indices` has the node of each label."""
    height, levels = tree.heights[tree.root], examples.levels
    if levels is not None and levels.max() > height:
        raise HiergenError(
            f"{examples.source}: {examples.name(int(levels.argmax()))} has level "
            f"{levels.max()}, but the hierarchy is only {height} deep. A level is a "
            "depth, and the root's is 0."
        )
    targets = np.array([indices[label] for label in examples.labels], np.int64)
    return replace(examples, targets=targets)
