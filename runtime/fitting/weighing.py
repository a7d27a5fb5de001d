"""Weigh the paths of a head by their logits on held-out rows."""

import numpy as np
import torch
from torch import Tensor

from ..calibration.held_out import HeldOut
from ..calibration.stacking import effective_rows, stack
from ..heads import Head

# How firmly the shares keep to their defaults: a standard deviation of 0.3.
PULL = 10.0
# Enough to find the scale of a member.
UNIT_ROWS = 1000
# In nats over all the rows of the trial. Chance gives this much one time in a hundred.
CLEAR_GAIN = 3.0


def weighted_sum(members: Tensor, weights: np.ndarray) -> Tensor:
    return torch.tensordot(torch.tensor(weights).to(members), members, 1)


def weigh(
    head: Head, held: HeldOut, shares: np.ndarray, offset: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's weight, and that weight in units of its own best temperature."""
    few = slice(None, None, 1 + len(held) // UNIT_ROWS)
    rows, one = held.loss_weights(), np.ones(1)
    units = np.concatenate(
        [
            stack(
                head,
                own[:, few],
                held.targets[few],
                rows[few],
                start=one,
                offset=offset,
            )
            for own in held.logits.split(1)
        ]
    ).clip(min=1e-3)
    weights = stack(
        head,
        held.logits,
        held.targets,
        rows,
        start=shares * units,
        offset=offset,
        pull=PULL / units**2,
    )
    return weights, weights / units


def try_path(head: Head, held: HeldOut, path: Tensor) -> tuple[np.ndarray, float]:
    """The best weights for the held-out logits and for those of one more path, and the
    share of the loss that the path takes away, or 0 if that may be chance."""
    rows, pair = held.loss_weights(), torch.stack((held.logits, path))

    def best(members: Tensor) -> tuple[np.ndarray, float]:
        weights = stack(
            head, members, held.targets, rows, start=np.eye(len(members))[0]
        )
        return weights, head.loss(
            weighted_sum(members, weights), held.targets, rows
        ).item()

    (_, before), (weights, after) = best(pair[:1]), best(pair)
    is_clear = before - after > CLEAR_GAIN / effective_rows(rows)
    return weights, 1 - after / before if is_clear else 0.0
