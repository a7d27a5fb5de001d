"""Weigh the members of the blend by their logits on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..heads import Head
from ..stacking import balancing_weights, stack

# How firmly the shares keep to their defaults: a standard deviation of 0.3.
PULL = 10.0
# In nats over all the rows of the trial. Chance gives this much one time in a hundred.
CLEAR_GAIN = 3.0
# A smaller share of the loss is not worth the time, or gates that serve two ends.
WORTHWHILE_GAIN = 0.02


@dataclass(frozen=True)
class Scored:
    logits: Tensor
    """[members, rows, classes]."""
    targets: Tensor
    seen: Tensor
    """Whether the members had any row of this row's class to learn from."""

    @staticmethod
    def pool(parts: Sequence["Scored"], members: int, offset: Tensor) -> "Scored":
        if len(parts) == 1:
            return parts[0]
        none = offset.new_zeros(0, dtype=torch.int64)
        no_logits = offset.new_zeros(members, 0, len(offset))
        return Scored(
            torch.cat([no_logits, *(part.logits for part in parts)], 1),
            torch.cat([none, *(part.targets for part in parts)]),
            torch.cat([none.bool(), *(part.seen for part in parts)]),
        )

    def first_members(self, count: int) -> "Scored":
        return Scored(self.logits[:count], self.targets, self.seen)

    def blend(self, weights: np.ndarray, offset: Tensor) -> Tensor:
        scales = torch.tensor(weights).to(self.logits)
        return torch.tensordot(scales, self.logits, 1) + offset

    def row_weights(self) -> Tensor:
        return balancing_weights(self.targets) * self.seen


def weigh(
    head: Head, scored: Scored, shares: np.ndarray, offset: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's weight, and that weight in units of its own best temperature."""
    rows = scored.row_weights()
    units = np.concatenate(
        [
            stack(head, member, scored.targets, rows, start=np.ones(1), offset=offset)
            for member in scored.logits.split(1)
        ]
    ).clip(min=1e-3)
    weights = stack(
        head,
        scored.logits,
        scored.targets,
        rows,
        start=shares * units,
        offset=offset,
        pull=PULL / units**2,
    )
    return weights, weights / units


def gated_path_helps(
    head: Head, scored: Scored, shares: np.ndarray, offset: Tensor
) -> bool:
    """Whether the last member clearly lowers the loss of the blend of the others."""
    rows, linear = scored.row_weights(), scored.first_members(len(shares))
    if not rows.any():
        return False
    without = linear.blend(weigh(head, linear, shares, offset)[0], offset)
    pair = torch.stack((without, scored.logits[-1]))

    def best_loss(members: Tensor) -> float:
        start = np.eye(len(members))[0]
        weights = stack(head, members, scored.targets, rows, start=start)
        logits = torch.tensordot(torch.tensor(weights).to(members), members, 1)
        return head.loss(logits, scored.targets, rows).item()

    before = best_loss(pair[:1])
    effective_rows = (rows.sum().square() / rows.square().sum()).item()
    needed = max(CLEAR_GAIN / effective_rows, WORTHWHILE_GAIN * before)
    return before - best_loss(pair) > needed
