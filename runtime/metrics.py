"""Hierarchical metrics on plain arrays of indices.

Each function gives a value for every row, so that a caller can take a mean, a subset
or a paired difference. `truth` holds the true nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..compiler.tree import Tree
from .ancestry import ancestry


@dataclass(frozen=True)
class Overlap:
    """The sizes of a true set, a predicted set and their intersection.

    A ratio with an empty denominator is 1 if both sets are empty, and else 0.
    """

    true: np.ndarray
    predicted: np.ndarray
    shared: np.ndarray

    @classmethod
    def of_masks(cls, true: np.ndarray, predicted: np.ndarray) -> Self:
        """From booleans of shape [rows, members], such as attributes."""
        return cls(true.sum(1), predicted.sum(1), (true & predicted).sum(1))

    @property
    def difference(self) -> np.ndarray:
        """The size of the symmetric difference."""
        return self.true + self.predicted - 2 * self.shared

    @property
    def exact(self) -> np.ndarray:
        return self.difference == 0

    @property
    def precision(self) -> np.ndarray:
        return self._share_of(self.predicted)

    @property
    def recall(self) -> np.ndarray:
        return self._share_of(self.true)

    @property
    def iou(self) -> np.ndarray:
        return self._share_of(self.true + self.predicted - self.shared)

    def _share_of(self, whole: np.ndarray) -> np.ndarray:
        return np.where(whole > 0, self.shared / np.maximum(whole, 1), self.exact)


def chain_overlap(tree: Tree, truth: np.ndarray, predicted: np.ndarray) -> Overlap:
    """Two nodes with their ancestors, without the root: SDL, P_H and R_H."""
    nodes = ancestry(tree)
    shared = nodes.depths[nodes.common(truth, predicted)]
    return Overlap(nodes.depths[truth], nodes.depths[predicted], shared)


def concept_overlap(
    tree: Tree, gates: Sequence[int], truth: np.ndarray, concepts: np.ndarray
) -> Overlap:
    """The gated concepts on the true chain against `concepts`, [rows, any] padded
    with -1 as `decode_gates` gives them: Acc_CON, mhP, mhR and concept IoU."""
    nodes, named = ancestry(tree), concepts >= 0
    true = nodes.count_above(np.array(gates, dtype=np.int64))[truth]
    shared = named & nodes.contains(concepts, truth[:, None])
    return Overlap(true, named.sum(1), shared.sum(1))


def distance(tree: Tree, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The height of the lowest common ancestor. For the top k classes, [rows, k], it
    is their mean: distance@k. h_LCA is distance@1 over the mistakes alone."""
    nodes = ancestry(tree)
    top = predicted if predicted.ndim == 2 else predicted[:, None]
    return nodes.heights[nodes.common(truth[:, None], top)].mean(1)


def has_other_chain(tree: Tree, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Whether the predicted class has other concepts above it: N_diff."""
    parents = ancestry(tree).parents
    return parents[truth] != parents[predicted]


def is_right(tree: Tree, truth: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Whether the answer is the true node or an ancestor of it."""
    return ancestry(tree).contains(answers, truth)


def specificity(tree: Tree, answers: np.ndarray) -> np.ndarray:
    """1 - log(classes below the answer) / log(classes): 0 at the root, 1 at a class."""
    sizes = ancestry(tree).sizes[answers]
    return 1 - np.log(sizes) / np.log(max(tree.class_count, 2))


def information(tree: Tree, truth: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The specificity of a right answer, and 0 for a wrong one."""
    return specificity(tree, answers) * is_right(tree, truth, answers)


def at_levels(tree: Tree, truth: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The true node's ancestor at each level, or itself where the level is -1."""
    nodes = ancestry(tree)
    return nodes.at_depth(truth, np.where(levels < 0, nodes.depths[truth], levels))


def node_counts(
    tree: Tree, truth: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each node: the rows that belong below it, and those of them whose predicted
    class lies below it too."""
    nodes = ancestry(tree)
    return nodes.count_below(truth), nodes.count_below(nodes.common(truth, predicted))


def ratio(part: float, whole: float) -> float | None:
    """None where there is nothing to count."""
    return float(part / whole) if whole else None
