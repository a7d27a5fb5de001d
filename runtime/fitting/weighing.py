"""Weigh the members of the blend by their logits on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..heads import Head
from ..stacking import balancing_weights, stack

# How firmly the shares keep to their defaults: a standard deviation of 0.2.
PULL = 25.0
# In nats over all the rows of the trial. Chance gives this much one time in a hundred.
CLEAR_GAIN = 3.0


@dataclass(frozen=True)
class Scored:
    logits: Tensor
    """[members, rows, classes]."""
    targets: Tensor
    seen: Tensor
    """Whether the members had any row of this row's class to learn from."""

    @staticmethod
    def pool(
        parts: Sequence["Scored"], members: int, classes: int, device: torch.device
    ) -> "Scored":
        if len(parts) == 1:
            return parts[0]
        none = torch.zeros(0, dtype=torch.int64, device=device)
        no_logits = torch.zeros(members, 0, classes, device=device)
        return Scored(
            torch.cat([no_logits, *(part.logits for part in parts)], 1),
            torch.cat([none, *(part.targets for part in parts)]),
            torch.cat([none.bool(), *(part.seen for part in parts)]),
        )

    def with_member(self, logits: Tensor) -> "Scored":
        return Scored(torch.cat((self.logits, logits[None])), self.targets, self.seen)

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
    head: Head, linear: Scored, gated: Tensor, shares: np.ndarray, offset: Tensor
) -> bool:
    """Whether adding the gated path lowers the loss by more than chance would."""
    rows = linear.row_weights()
    if not rows.any():
        return False
    without = linear.blend(weigh(head, linear, shares, offset)[0], offset)
    pair = Scored(torch.stack((without, gated)), linear.targets, linear.seen)
    start = np.array([1.0, 0.0])
    weights = stack(head, pair.logits, pair.targets, rows, start=start)
    alone = stack(head, pair.logits[:1], pair.targets, rows, start=start[:1])
    gain = head.loss(without * alone.item(), pair.targets, rows) - head.loss(
        pair.blend(weights, torch.zeros_like(offset)), pair.targets, rows
    )
    return bool(gain * rows.sum().square() / rows.square().sum() > CLEAR_GAIN)
