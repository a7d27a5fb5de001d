"""Which rows to label next: those that stand for the most doubt among their like.

Each pick in turn is the row that brings doubtful rows nearest to a labelled one, as in
the uncertainty herding of Bae, Sutherland and Oliveira (2025). So picks are typical of
many rows, and unlike each other.
"""

import heapq

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..compute.blocks import slices
from ..fitting.scaling import Features, eigen

# The likeness of every two of these is held, at four bytes each.
MOST_CANDIDATES = 6000
AXES, SHRINKAGE = 256, 0.8
LEAST_DOUBT = 0.1


def pick(
    features: np.ndarray, doubt: np.ndarray, is_open: np.ndarray, count: int
) -> np.ndarray:
    """The most useful first, among the rows that are open. The others have a label.

    `doubt` has a number for each open row.
    """
    rng, rows = np.random.default_rng(0), np.flatnonzero(is_open)
    # By rank, since a run with few labels doubts every row nearly alike.
    weights = LEAST_DOUBT + np.searchsorted(np.sort(doubt), doubt) / len(doubt)
    if len(rows) > (most := max(MOST_CANDIDATES, 2 * count)):
        # Drawn by their doubt, each then stands for as much of it as any other.
        rows = np.sort(rng.choice(rows, most, replace=False, p=weights / weights.sum()))
        weights = np.ones(most)
    known = np.sort(rng.permutation(np.flatnonzero(~is_open))[:MOST_CANDIDATES])
    places = _places(features[np.concatenate((rows, known))])
    candidates, labelled = places.split([len(rows), len(known)])
    worth = torch.tensor(weights).float()
    likeness = _likeness(candidates, candidates).mul_(worth)
    covered = torch.zeros(len(rows))
    if len(known):
        covered = _likeness(candidates, labelled).amax(1) * worth
    return rows[_greedily(likeness, covered, min(count, len(rows)))]


def _places(values: np.ndarray) -> Tensor:
    """Directions, in which no few strong components outweigh all the others."""
    scaled = Features(values, torch.device("cpu"))[np.arange(len(values))]
    variances, axes = eigen(scaled.T @ scaled)
    spread = variances.lerp(variances.mean(), SHRINKAGE).clamp(min=1e-12).sqrt()
    return functional.normalize(scaled @ (axes / spread)[:, -AXES:])


def _likeness(first: Tensor, second: Tensor) -> Tensor:
    return (first @ second.T).clamp_(min=0).square_()


def _greedily(likeness: Tensor, covered: Tensor, count: int) -> list[int]:
    """A row's gain only ever falls, so most need not be worked out again."""
    every = slices(*likeness.shape)
    gains = torch.cat([(likeness[block] - covered).relu_().sum(1) for block in every])
    queue = [(-gain, row) for row, gain in enumerate(gains.tolist())]
    heapq.heapify(queue)
    values, reached, chosen = likeness.numpy(), covered.numpy(), []
    while len(chosen) < count:
        _, row = heapq.heappop(queue)
        gain = float((values[row] - reached).clip(min=0).sum())
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        else:
            chosen.append(row)
            reached = np.maximum(reached, values[row])
    return chosen
