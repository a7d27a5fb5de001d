"""Logits for rows that the head behind them was not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..compute.device import upload
from ..examples import Examples


@dataclass(frozen=True)
class HeldOut:
    logits: Tensor
    """[rows, classes], or [members, rows, classes] while those are being weighed."""
    targets: Tensor
    rows: np.ndarray | None = None
    """Where each row stands in the data that it came from."""
    unseen: Tensor | None = None
    """Rows of a class that had no other row to learn from. They count towards the
    accuracy, but would only flatten the temperature."""
    weights: Tensor | None = None

    @classmethod
    def of(cls, logits: Tensor, examples: Examples, rows: np.ndarray) -> Self:
        targets = torch.tensor(examples.targets[rows], device=logits.device)
        weights = upload(examples.weights_of(rows), logits.device)
        return cls(logits, targets, rows, targets < 0, weights)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of parts that have every column."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        logits, targets, rows, *others = map(list, columns)
        return cls(
            torch.cat(logits, -2),
            torch.cat(targets),
            np.concatenate(rows),
            *map(torch.cat, others),
        )

    def __len__(self) -> int:
        return len(self.targets)

    def select(self, keep: Tensor) -> Self:
        keep = keep.cpu()
        return replace(
            self._map(lambda column: column[keep], self.logits[..., keep, :]),
            rows=None if self.rows is None else self.rows[keep.numpy()],
        )

    def to(self, device: torch.device | str) -> Self:
        return self._map(lambda column: column.to(device), self.logits.to(device))

    def _map(self, change: Callable[[Tensor], Tensor], logits: Tensor) -> Self:
        columns = {
            name: getattr(self, name) for name in ("targets", "unseen", "weights")
        }
        changed = {name: change(c) for name, c in columns.items() if c is not None}
        return replace(self, logits=logits, **changed)

    def loss_weights(self, balanced: bool = True) -> Tensor:
        """What each row counts for when weights or a temperature are fitted."""
        weights = (
            torch.ones_like(self.targets).float()
            if self.weights is None
            else self.weights
        )
        weights = balancing_weights(self.targets, weights) if balanced else weights
        return weights if self.unseen is None else weights * ~self.unseen


def balancing_weights(targets: Tensor, weights: Tensor | None = None) -> Tensor:
    """A weight for each row, such that every label weighs the same."""
    shares = torch.ones(len(targets)) if weights is None else weights.cpu().float()
    labels = targets.cpu()
    return (shares / torch.bincount(labels, shares)[labels]).to(targets.device)
