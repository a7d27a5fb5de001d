"""Folds that hold out whole clusters of look-alike rows within each label.

New data differs from the training rows at least as much as such a cluster does from
the rest of its class. Random folds hide that, since each row has neighbours in them.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..class_counts import rows_by_label
from ..compute.blocks import blocks
from .scaling import Features
from .splits import FOLDS, Fold

ROUNDS = 6
# So many rows fix the share of wrong answers to within half a point.
ENOUGH_ROWS = 2500
# Labels are cut until they hold so many rows, and none of them weighs much alone.
MOST_CUT_ROWS = 50_000
# The centres of a label's clusters are found among at most so many of its rows.
SAMPLE_ROWS = 512


def hard_folds(
    features: Features, targets: np.ndarray, groups: np.ndarray, seed: int
) -> list[Fold]:
    """No fold divides one of the `groups`. Of large data, only some labels are cut."""
    rng, labelled = np.random.default_rng(seed), list(rows_by_label(targets).values())
    part, cut = np.full(len(targets), -1), 0
    for label in rng.permutation(len(labelled)):
        part[labelled[label]] = _clusters(features, labelled[label], groups, rng)
        if (cut := cut + len(labelled[label])) > MOST_CUT_ROWS and cut > 20 * len(
            labelled[label]
        ):
            break
    # A group with several labels goes where one of its rows, drawn by chance, has gone.
    of_group, order = np.zeros(groups.max() + 1, int), rng.permutation(len(targets))
    of_group[groups[order]] = part[order]
    part, folds = of_group[groups], []
    for number in range(FOLDS):
        # A label that is held out whole has nothing left to be compared with.
        train = np.flatnonzero(part != number)
        held = np.flatnonzero((part == number) & np.isin(targets, targets[train]))
        if len(held):
            folds.append(Fold(train, np.sort(rng.permutation(held)[:ENOUGH_ROWS])))
        if sum(len(fold.held) for fold in folds) >= ENOUGH_ROWS:
            break
    return folds


def _clusters(
    features: Features, rows: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Spherical k-means. Rows that belong together follow their first."""
    _, firsts, members = np.unique(groups[rows], return_index=True, return_inverse=True)

    def directions(chosen: np.ndarray) -> Tensor:
        return functional.normalize(features[chosen]).cpu()

    sample = directions(rng.permutation(rows[firsts])[:SAMPLE_ROWS])
    centres = sample[:FOLDS]
    for _ in range(ROUNDS):
        nearest = functional.one_hot((sample @ centres.T).argmax(1), len(centres))
        centres = functional.normalize(nearest.T.float() @ sample)
    every = blocks(rows[firsts], features.width)
    nearest = torch.cat([(directions(block) @ centres.T).argmax(1) for block in every])
    return rng.permutation(FOLDS)[nearest.numpy()][members]
