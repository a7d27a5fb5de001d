"""Weigh the paths of a head by their logits on held-out rows."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..calibration.held_out import HeldOut
from ..calibration.stacking import effective_rows, stack
from ..heads import Head

# How firmly the shares keep to their defaults: a standard deviation of 0.3.
PULL = 10.0
# In nats over all the rows of the trial. Chance gives this much one time in a hundred.
CLEAR_GAIN = 3.0


def weighted_sum(members: Tensor, weights: np.ndarray) -> Tensor:
    return torch.tensordot(torch.tensor(weights).to(members), members, 1)


def weigh(
    head: Head, held: HeldOut, shares: np.ndarray, offset: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's weight, and that weight in units of its own best temperature."""
    best = partial(
        stack, head, targets=held.targets, weights=held.loss_weights(), offset=offset
    )
    units = np.concatenate(
        [best(one, start=np.ones(1)) for one in held.logits.split(1)]
    )
    units = units.clip(min=1e-3)
    weights = best(held.logits, start=shares * units, pull=PULL / units**2)
    return weights, weights / units


def try_path(
    head: Head, held: HeldOut, path: Tensor, worthwhile: float = 0.0
) -> tuple[np.ndarray, bool]:
    """The best weights for the held-out logits and for those of one more path, and
    whether that path lowers the loss clearly, and by the `worthwhile` share of it."""
    rows, pair = held.loss_weights(), torch.stack((held.logits, path))

    def best(members: Tensor) -> tuple[np.ndarray, float]:
        weights = stack(
            head, members, held.targets, rows, start=np.eye(len(members))[0]
        )
        return weights, head.loss(
            weighted_sum(members, weights), held.targets, rows
        ).item()

    (_, before), (weights, after) = best(pair[:1]), best(pair)
    needed = max(CLEAR_GAIN / effective_rows(rows), worthwhile * before)
    return weights, before - after > needed
