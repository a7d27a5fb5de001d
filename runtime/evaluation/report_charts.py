"""The numbers behind the report's two charts."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...compiler.tree import Tree
from .. import metrics
from ..ancestry import ancestry
from .outcomes import Outcomes
from .shares import is_answer

BINS = 10
# More chain probabilities than this would not move the curve by a pixel.
CURVE_VALUES = 400_000


class Point(NamedTuple):
    specificity: float
    accuracy: float


class Bin(NamedTuple):
    probability: float
    accuracy: float
    size: int


@dataclass(frozen=True)
class TradeOff:
    curve: list[Point]
    """From always naming the class to always naming the root."""
    operating: Point
    ticks: list[float]
    """Of the accuracy axis, rising to 1."""


@dataclass(frozen=True)
class Reliability:
    bins: list[Bin]

    @property
    def size(self) -> int:
        return sum(b.size for b in self.bins)

    @property
    def error(self) -> float:
        """The expected calibration error."""
        gaps = (abs(b.probability - b.accuracy) * b.size for b in self.bins)
        return sum(gaps) / self.size


def trade_off(tree: Tree, rows: Outcomes, target: float | None) -> TradeOff:
    """The accuracy and the mean specificity of the answers at every threshold."""

    def point(truth: np.ndarray, answers: np.ndarray) -> Point:
        right = metrics.is_right(tree, truth, answers)[is_answer(tree, answers)]
        accuracy = right.mean() if len(right) else 1.0
        return Point(float(metrics.specificity(tree, answers).mean()), float(accuracy))

    operating = point(rows.truth, rows.answers)
    share = CURVE_VALUES / rows.chain_probability.size
    if share < 1:
        chosen = np.random.default_rng(0).permutation(len(rows))
        rows = rows.select(chosen[: max(10_000, int(share * len(rows)))])
    chances, steps = rows.chain_probability, np.linspace(0, 1, 61)
    # Quantiles fill in the stretch near 1, where most probabilities lie.
    thresholds = np.union1d(steps, np.quantile(chances[chances > 0], steps))
    depths = ((chances > threshold).sum(1) for threshold in thresholds)
    at_depth = ancestry(tree).at_depth
    curve = [point(rows.truth, at_depth(rows.predicted, depth)) for depth in depths]
    lowest = min(
        *(point.accuracy for point in curve), operating.accuracy, target or 1, 0.99
    )
    step = next(s for s in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2) if 1 - lowest <= 6 * s)
    count = min(math.floor((1 - lowest) / step) + 1, round(1 / step))
    return TradeOff(curve, operating, [1 - n * step for n in range(count, -1, -1)])


def reliability(tree: Tree, rows: Outcomes) -> dict[str, Reliability]:
    """How often the top class, and the concepts on its chain, are right at each
    stated probability."""
    nodes = ancestry(tree)
    depths = np.arange(1, rows.chain_probability.shape[1] + 1)
    right = depths <= nodes.depths[nodes.common(rows.truth, rows.predicted)][:, None]
    class_depth = nodes.depths[rows.predicted][:, None]
    masks = {"classes": depths == class_depth, "concepts": depths < class_depth}
    return {
        name: _binned(rows.chain_probability[mask], right[mask])
        for name, mask in masks.items()
        if mask.any()
    }


def _binned(probabilities: np.ndarray, right: np.ndarray) -> Reliability:
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(int)
    sums = (np.bincount(bins, weights) for weights in (probabilities, right, None))
    return Reliability(
        [
            Bin(float(stated / size), float(hits / size), int(size))
            for stated, hits, size in zip(*sums, strict=True)
            if size
        ]
    )
