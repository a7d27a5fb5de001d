"""Counting labels, some of which name a concept."""

import numpy as np

from ...compiler.tree import Tree


def class_counts(tree: Tree, targets: np.ndarray) -> np.ndarray:
    """Rows of each class. A coarse row is shared among the classes below it, in
    proportion to their own rows, and equally where they have none."""
    labelled = np.bincount(targets, minlength=len(tree))
    if not labelled[tree.root :].any():
        return labelled[: tree.root].astype(float)
    claims = np.zeros(len(tree))
    claims[: tree.root] = labelled[: tree.root] + 0.5
    for place in reversed(tree.top_down):
        claims[tree.parents[place]] += claims[place]
    counts = labelled.astype(float)
    for place in tree.top_down:
        parent = tree.parents[place]
        counts[place] += counts[parent] * claims[place] / claims[parent]
    return counts[: tree.root]


def indistinct_classes(
    tree: Tree, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The classes that only coarse labels reach, and a number for each. Those with one
    number lie below the same labels, so nothing can tell them apart."""
    labelled = np.bincount(targets, minlength=len(tree)) > 0
    nearest = np.where(labelled, np.arange(len(tree)), -1)
    for place in tree.top_down:
        if not labelled[place]:
            nearest[place] = nearest[tree.parents[place]]
    classes = np.flatnonzero(nearest[: tree.root] >= tree.root)
    return classes, np.unique(nearest[classes], return_inverse=True)[1]


def classes_below(tree: Tree, place: int) -> np.ndarray:
    found, waiting = [], [place]
    while waiting:
        node = waiting.pop()
        waiting += tree.children[node]
        if node < tree.class_count:
            found.append(node)
    return np.sort(found)


def rows_by_label(targets: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(targets, kind="stable")
    labels, starts = np.unique(targets[order], return_index=True)
    return dict(zip(labels.tolist(), np.split(order, starts[1:]), strict=True))
