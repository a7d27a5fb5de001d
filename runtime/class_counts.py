"""Counting labels, some of which name a concept."""

import numpy as np
import torch
from torch import Tensor

from ..compiler.tree import Tree


def class_counts(
    tree: Tree, targets: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Rows of each class. A coarse row is shared among the classes below it, in
    proportion to their own rows, and equally where they have none."""
    labelled = np.bincount(targets, weights, minlength=len(tree))
    if not labelled[tree.root :].any():
        return labelled[: tree.root].astype(float)
    claims = np.zeros(len(tree))
    claims[: tree.root] = labelled[: tree.root] + 0.5
    for index in reversed(tree.top_down):
        claims[tree.parents[index]] += claims[index]
    counts = labelled.astype(float)
    for index in tree.top_down:
        parent = tree.parents[index]
        counts[index] += counts[parent] * claims[index] / claims[parent]
    return counts[: tree.root]


def log_counts(
    tree: Tree, targets: np.ndarray, weights: np.ndarray | None = None
) -> Tensor:
    """With these added in training, logits learn nothing of how common a class is. That
    has less noise than weighting the rows."""
    return torch.from_numpy(
        np.log(class_counts(tree, targets, weights).clip(min=0.5))
    ).float()


def indistinct_classes(
    tree: Tree, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The classes that only coarse labels reach, and a number for each. Those with one
    number lie below the same labels, so nothing can tell them apart."""
    labelled = np.bincount(targets, minlength=len(tree)) > 0
    nearest = np.where(labelled, np.arange(len(tree)), -1)
    for index in tree.top_down:
        if not labelled[index]:
            nearest[index] = nearest[tree.parents[index]]
    classes = np.flatnonzero(nearest[: tree.root] >= tree.root)
    return classes, np.unique(nearest[classes], return_inverse=True)[1]


def classes_below(tree: Tree, index: int) -> np.ndarray:
    found, waiting = [], [index]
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
