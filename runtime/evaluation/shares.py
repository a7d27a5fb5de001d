"""How often a run answers, and how often rightly. The root is never a right answer."""

import math
from typing import Any

import numpy as np

from ...compiler.tree import Tree
from ..ancestry import ancestry
from ..calibration.stacking import effective_rows
from ..heads import UNFAMILIAR


def is_answer(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    return ancestry(tree).says_something[nodes]


def answer_shares(
    tree: Tree,
    answers: np.ndarray,
    rightness: np.ndarray,
    familiarity: np.ndarray,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> dict[str, Any]:
    """Each share, or None if no row defines it, and under "intervals" its 95%
    interval."""
    weights = np.ones(len(answers)) if weights is None else weights
    groups = np.arange(len(answers)) if groups is None else groups
    named, answered = answers < tree.class_count, is_answer(tree, answers)
    unfamiliar = familiarity < UNFAMILIAR
    figures = {
        "named": (named, weights),
        "named_accuracy": (rightness, weights * named),
        "answered": (answered, weights),
        "answered_accuracy": (rightness, weights * answered),
        "unsure": (~answered & ~unfamiliar, weights),
        "unfamiliar": (unfamiliar, weights),
    }
    known = {
        key: _estimate(values, counts, groups)
        for key, (values, counts) in figures.items()
        if counts.any()
    }
    shares = {key: known[key][0] if key in known else None for key in figures}
    return shares | {"intervals": {key: bounds for key, (_, *bounds) in known.items()}}


def _estimate(
    values: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> tuple[float, float, float]:
    """Wilson's interval, for as many rows as these would be if they were
    independent."""
    share = float(np.average(values, weights=weights))
    variance = (
        np.square(np.bincount(groups, weights * (values - share))).sum()
        / weights.sum() ** 2
    )
    rows = effective_rows(np.bincount(groups, weights))
    if variance > 1e-12:
        rows = min(effective_rows(weights), share * (1 - share) / variance)
    prior = 1.96**2 / rows
    reach = math.sqrt(prior * share * max(1 - share, 0) + prior**2 / 4)
    low, high = ((share + prior / 2 + side) / (1 + prior) for side in (-reach, reach))
    return share, max(float(low), 0.0), min(float(high), 1.0)
