"""One answer for the rows of a burst, which are far from independent.

Multiplying their probabilities would count one look many times. They are averaged, and
a row counts for more the surer it is not to be empty.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...compiler.tree import Tree
from ..ancestry import ancestry
from ..compute.blocks import slices
from ..fitting.splits import Fold
from ..heads import Head
from .held_out import HeldOut

EMPTY = frozenset(
    {"empty", "blank", "background", "nothing", "no animal", "false trigger"}
)
# Fewer cannot tell one threshold from another.
FEWEST_BURSTS = 40


def shows_nothing(tree: Tree, background: Sequence[int]) -> np.ndarray:
    """Which nodes are the run's background or, without one, are called empty."""
    called = (name.casefold().replace("_", " ") for name in tree.names)
    nodes = background or [at for at, name in enumerate(called) if name in EMPTY]
    is_empty = ancestry(tree).count_above(np.array(nodes, np.int64)) > 0
    return is_empty & ~is_empty[: tree.root].all()


def pool(
    head: Head, logits: Tensor, bursts: np.ndarray, is_empty: np.ndarray
) -> tuple[Tensor, np.ndarray]:
    """Logits for each of the `bursts`, which are numbered from 0, and its clearest
    row."""
    is_something = torch.from_numpy(~is_empty[: logits.shape[1]])
    sums = torch.zeros(bursts.max() + 1, logits.shape[1], dtype=torch.float64)
    weights, clearness = torch.zeros(2, len(bursts), dtype=torch.float64)
    for block in slices(*logits.shape):
        chances = head.probabilities(logits[block]).cpu().double()
        seen = chances[:, is_something]
        weights[block] = seen.sum(1).pow(3).clamp(min=1e-200)
        clearness[block] = seen.amax(1)
        sums.index_add_(
            0, torch.from_numpy(bursts[block]), weights[block, None] * chances
        )
    order = np.lexsort((-clearness.numpy(), bursts))
    clearest = order[np.searchsorted(bursts[order], np.arange(len(sums)))]
    logs = (sums / sums.sum(1, keepdim=True)).clamp(min=1e-30).log().float().to(logits)
    return (logs - head.log_prior) * head.temperature, clearest


def held_out_bursts(
    head: Head,
    held: HeldOut,
    folds: Sequence[Fold],
    names: np.ndarray,
    is_empty: np.ndarray,
) -> tuple[HeldOut, list[Fold]] | None:
    """Each burst in the place of its clearest row, if there are enough of several rows.

    `names` are those of the held-out rows' bursts. One with two labels, besides the
    empty, has no one answer, and is left out.
    """
    bursts, targets = np.unique(names, return_inverse=True)[1], held.targets.numpy()
    labels = np.full(bursts.max() + 1, -1)
    labels[bursts] = targets
    is_something = ~is_empty[targets]
    labels[bursts[is_something]] = targets[is_something]
    is_mixed = np.bincount(bursts, is_something & (labels[bursts] != targets)) > 0
    if (~is_mixed & (np.bincount(bursts) > 1)).sum() < FEWEST_BURSTS:
        return None
    logits, clearest = pool(head, held.logits, bursts, is_empty)
    order = np.flatnonzero(~is_mixed)[np.argsort(clearest[~is_mixed])]
    assert held.rows is not None
    rows = held.rows[clearest[order]]
    folds = [replace(fold, held=fold.held[np.isin(fold.held, rows)]) for fold in folds]
    pooled = HeldOut(logits[order], torch.from_numpy(labels[order]), rows)
    return pooled, [fold for fold in folds if len(fold.held)]
