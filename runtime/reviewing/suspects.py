"""Which labels are probably wrong: those that a fit to the other rows disagrees
with."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...compiler.tree import Tree
from ..ancestry import ancestry
from ..calibration.stacking import stack
from ..class_counts import log_counts
from ..compute.blocks import blocks
from ..examples import Examples
from ..fitting.members.direct import fit_direct
from ..fitting.members.lda import LDA
from ..fitting.members.task import Task
from ..fitting.members.tree_prior import TreePrior
from ..fitting.scaling import Affine, Features
from ..fitting.splits import FOLDS, deal
from ..heads import Head

SHRINKAGE, PENALTY = 0.3, 100.0
# With fewer rows for each class, the direct path adds nothing to LDA but its time.
ROWS_FOR_DIRECT_PATH = 60
WEIGHING_ROWS = 2000
# At 1, a hard row of a common confusion would come before a label that is plainly
# wrong.
RIVAL_WEIGHT = 0.5

Chances = Callable[[np.ndarray], Tensor]
"""For some rows, the probability of each class, on the CPU."""


def out_of_fold(tree: Tree, head: Head, rows: Examples) -> Chances:
    """The run has learnt these rows' labels, wrong ones too, so it is no judge of them.

    The members of its ensemble that are quick, and that wrong labels sway least, are
    fitted again without each fifth of the rows.
    """
    features, prior = Features(rows.features, head.temperature.device), TreePrior(tree)
    groups = np.arange(len(rows))
    if rows.groups is not None and len(np.unique(rows.groups)) >= 4 * FOLDS:
        groups = np.unique(rows.groups, return_inverse=True)[1]
    parts = deal(groups, rows.targets, FOLDS, 0)
    offset = log_counts(tree, rows.targets).to(features.device)
    is_large = len(rows) >= ROWS_FOR_DIRECT_PATH * len(np.unique(rows.targets))
    models, weights = {}, None
    for part in np.unique(parts).tolist():
        train, held = np.flatnonzero(parts != part), np.flatnonzero(parts == part)
        lda = LDA(prior, features, train, rows)
        members = [lda.discriminant(SHRINKAGE)]
        if is_large:
            task = Task(tree, head, features, train, rows, lda.input_map(0.5), 0)
            members += fit_direct(task, [PENALTY])
        if weights is None:
            few = held[:: 1 + len(held) // WEIGHING_ROWS]
            logits = torch.stack([member(features[few]) for member in members])
            targets = torch.from_numpy(rows.targets[few]).to(features.device)
            start, even = np.full(len(members), 0.3), torch.ones_like(targets).float()
            weights = stack(
                head, logits, targets, even, start=start, offset=offset
            ).clip(1e-3)
        nothing = Affine(torch.zeros_like(members[0].weight), offset)
        models[part] = sum(map(Affine.__mul__, members, weights.tolist()), nothing)

    def chances(chosen: np.ndarray) -> Tensor:
        found = torch.empty(len(chosen), tree.class_count)
        for part, model in models.items():
            own = parts[chosen] == part
            found[own] = model(features[chosen[own]]).softmax(1).cpu()
        return found

    return chances


def doubts(
    tree: Tree, chances: Chances, rows: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """For each of the rows, how unlikely its label is, and how likely another class."""
    found, classes = [np.zeros(0)], np.arange(tree.class_count)
    for block in blocks(np.arange(len(rows)), tree.class_count):
        inside = torch.from_numpy(
            ancestry(tree).contains(targets[block, None], classes)
        )
        own = chances(rows[block]).double()
        rival, label = (own * ~inside).amax(1) + 1e-30, (own * inside).sum(1) + 1e-30
        found.append((RIVAL_WEIGHT * rival.log() - label.log()).numpy())
    return np.concatenate(found)
