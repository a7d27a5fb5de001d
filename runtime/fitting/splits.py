"""Stratified splits that never divide a group, or rows that are near-duplicates."""

import math
from dataclasses import dataclass

import numpy as np

from ..compute.device import choose_device
from ..examples import Examples
from .near_duplicates import join, near_duplicates
from .scaling import Features

FOLDS = 5
# So many independent rows fix an accuracy of 95% to within 0.3 points.
ENOUGH_HELD_OUT = 5000
HELD_OUT_LOGITS = 1 << 24
FEWEST_SCORED, MOST_SCORED = 1000, 50_000


@dataclass(frozen=True, eq=False)
class Fold:
    train: np.ndarray
    held: np.ndarray
    """The held-out rows that are scored, which for very large data are not all."""
    groups: np.ndarray | None = None
    """Of all training rows, where the folds are dealt from those."""


def find_groups(features: Features, examples: Examples) -> np.ndarray:
    """The given groups, joined where they share near-duplicates, numbered from 0."""
    groups = near_duplicates(features, examples.targets)
    if examples.tokens is not None:
        # The same words are one row, however many labels they have.
        first: dict[bytes, int] = {}
        same = [
            first.setdefault(own.tobytes(), row)
            for row, own in enumerate(examples.tokens)
        ]
        links, rows = np.stack((groups, groups[same]), 1), np.arange(len(groups))
        groups = join(links, np.ones_like(rows), np.full(len(rows), np.inf))[groups]
    if examples.groups is not None:
        _, given, sizes = np.unique(
            examples.groups, return_inverse=True, return_counts=True
        )
        links = np.unique(np.stack((given, given[groups]), 1), axis=0)
        # A few frames that look alike must not chain every site into one.
        groups = join(links, sizes, np.full(len(sizes), len(given) / 2))[given]
    return np.unique(groups, return_inverse=True)[1]


def deal(groups: np.ndarray, targets: np.ndarray, parts: int, seed: int) -> np.ndarray:
    """Each row's part. Groups are dealt like cards, sorted by their rarest label."""
    rarity = np.bincount(targets)[targets] * (targets.max() + 1) + targets
    strata = np.full(groups.max() + 1, rarity.max())
    np.minimum.at(strata, groups, rarity)
    rng = np.random.default_rng(seed)
    order = np.lexsort((rng.random(len(strata)), strata))
    # Without a random start, the first part would take a row of the rarest class.
    return ((np.argsort(order) + rng.integers(parts)) % parts)[groups]


def hold_out(
    examples: Examples, share: float = 0.1, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the held-out rows, of which there may be none.

    Every label keeps a training row.
    """
    groups = find_groups(Features(examples.features, choose_device()), examples)
    parts = min(max(2, round(1 / share)), groups.max() + 1)
    held = deal(groups, examples.targets, parts, seed) == 1
    lost = ~np.isin(examples.targets, examples.targets[~held])
    held &= ~np.isin(groups, groups[lost])
    return np.flatnonzero(~held), np.flatnonzero(held)


def make_folds(
    groups: np.ndarray, targets: np.ndarray, classes: int, seed: int
) -> tuple[Fold, ...]:
    """Five folds or, where those hold out more rows than needed, some of them."""
    if groups.max() == 0:
        return ()
    # The commonest class may be a background, which tells calibration nothing.
    commonest = np.bincount(targets, minlength=classes)[:classes].argmax()
    telling = len(np.unique(groups[(targets < classes) & (targets != commonest)]))
    wanted = min(ENOUGH_HELD_OUT, _most_scored(classes))
    parts = min(max(FOLDS, telling // wanted), groups.max() + 1)
    used = min(parts, math.ceil(parts * wanted / max(telling, 1)))
    part = deal(groups, targets, parts, seed)
    scored = rows_to_score(np.flatnonzero(part < used), targets, classes, seed)
    folds = [
        Fold(np.flatnonzero(part != k), scored[part[scored] == k], groups)
        for k in range(used)
    ]
    return tuple(fold for fold in folds if len(fold.held))


def rows_to_score(
    rows: np.ndarray, targets: np.ndarray, classes: int, seed: int
) -> np.ndarray:
    """A sample whose logits fit in memory. Rows labelled with a class come first."""
    rows = np.random.default_rng(seed).permutation(rows)
    fine, coarse = rows[targets[rows] < classes], rows[targets[rows] >= classes]
    most = _most_scored(classes)
    coarse = coarse[: min(ENOUGH_HELD_OUT, max(0, most - len(fine)))]
    return np.sort(np.concatenate((fine[:most], coarse)))


def _most_scored(classes: int) -> int:
    return min(max(HELD_OUT_LOGITS // classes, FEWEST_SCORED), MOST_SCORED)
