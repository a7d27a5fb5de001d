"""One set of training rows, as every member of the ensemble sees it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....compiler.tree import Tree
from ...class_counts import indistinct_classes, log_counts
from ...compute.device import upload
from ...examples import Examples
from ...heads import Head, class_loss
from ..scaling import Features

MARGIN = 4.0
EPOCHS = 6
FEWEST_STEPS = 80
# Large data makes do with fewer epochs, down to one, past either of these: the steps,
# and the rows x (classes + width) that they visit.
MOST_STEPS = 2000
MOST_WORK = 1e9


@dataclass(frozen=True)
class Task:
    tree: Tree
    head: Head
    """Any head for the tree, on the features' device. Only its loss is used."""
    features: Features
    rows: np.ndarray
    examples: Examples
    """Parallel to `features`, of which only `rows` are read."""
    input_map: Tensor
    """The whitening under which gradient descent sees the features."""
    seed: int
    names: Tensor | None = None
    """[raw width, classes]: gives logits by the names, which the direct path
    corrects."""

    @property
    def batch_size(self) -> int:
        return 256 if len(self.rows) < 100_000 else 512

    @property
    def steps(self) -> int:
        epoch = len(self.rows) / self.batch_size
        work = self.batch_size * (self.tree.class_count + self.features.width)
        affordable = min(EPOCHS * epoch, MOST_STEPS, MOST_WORK / work)
        return math.ceil(max(FEWEST_STEPS, epoch, affordable))

    def read(self, batch: np.ndarray) -> tuple[Tensor, Tensor, Tensor | None]:
        """Whitened features, targets, and weights if the rows have any."""
        device, given = self.features.device, self.examples.weights
        weights = (
            None if given is None else upload(self.examples.weights_of(batch), device)
        )
        return (
            self._whitened[batch],
            upload(self.examples.targets[batch], device),
            weights,
        )

    def by_names(self, source: np.ndarray) -> Tensor:
        """Those logits, for raw features."""
        assert self.names is not None
        return self.features.raw(source) @ self.names

    def balanced_loss(
        self, logits: Tensor, targets: Tensor, weights: Tensor | None
    ) -> Tensor:
        """The head's loss, for logits of the `columns` that know nothing of how common
        a class is. A rare class must also win by a margin, as its rows are easy to
        fit."""
        offsets, margins, places = self._adjustments
        tied, sets, sizes = self._ties
        untied = 0.0
        if len(tied):
            # A coarse label would be content if any one of its classes took every row.
            sums = logits.new_zeros(len(logits), len(sizes))
            means = sums.index_add(1, sets, logits[:, tied]) / sizes
            apart = logits[:, tied] - means[:, sets]
            logits, untied = logits.index_add(1, tied, -apart), apart.square().mean()
        own = places[targets]
        logits = (logits + offsets).scatter_add_(
            1, own[:, None], -margins[targets, None]
        )
        if self._has_coarse_rows:
            return self.head.loss(logits, targets, weights) + untied
        return class_loss(logits, own, weights)

    @cached_property
    def columns(self) -> np.ndarray:
        """The classes that compete. One that nothing speaks for costs nothing."""
        if self._has_coarse_rows or self.names is not None:
            return np.arange(self.tree.class_count)
        return np.unique(self.examples.targets[self.rows])

    @cached_property
    def _has_coarse_rows(self) -> bool:
        return bool(self.examples.targets[self.rows].max() >= self.tree.class_count)

    @cached_property
    def _whitened(self) -> Features:
        return self.features.mapped(self.input_map)

    @cached_property
    def _ties(self) -> tuple[Tensor, ...]:
        tied, sets = indistinct_classes(self.tree, self.examples.targets[self.rows])
        tables = (tied, sets, np.bincount(sets))
        return tuple(torch.from_numpy(t).to(self.features.device) for t in tables)

    @cached_property
    def _adjustments(self) -> tuple[Tensor, ...]:
        targets, weights = (
            self.examples.targets[self.rows],
            self.examples.weights_of(self.rows),
        )
        offsets = log_counts(self.tree, targets, weights)
        margins = MARGIN * (-offsets / 2).exp()
        places = torch.zeros(len(self.tree), dtype=torch.long)
        places[self.columns] = torch.arange(len(self.columns))
        margins = functional.pad(margins, (0, len(self.tree) - len(margins)))
        tables = offsets[self.columns], margins, places
        return tuple(table.to(self.features.device) for table in tables)
