"""One set of training rows, as every member of the blend sees it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...compiler.tree import Tree
from ..heads import Head
from .features import Features
from .labels import class_counts

MARGIN = 4.0
EPOCHS = 8
FEWEST_STEPS = 100
# Rows x classes that one descent visits before it makes do with fewer epochs.
WORK = 1e9


@dataclass(frozen=True)
class Task:
    tree: Tree
    head: Head
    """Any head for the tree, on the features' device. Only its loss is used."""
    features: Features
    rows: np.ndarray
    targets: np.ndarray
    """Parallel to `features`, of which only `rows` are read."""
    input_map: Tensor
    seed: int

    @property
    def batch_size(self) -> int:
        return 256

    @property
    def steps(self) -> int:
        affordable = WORK / (len(self.rows) * self.tree.class_count)
        epochs = min(EPOCHS, max(1.0, affordable))
        return max(FEWEST_STEPS, round(epochs * len(self.rows) / self.batch_size))

    def read(self, batch: np.ndarray) -> tuple[Tensor, Tensor]:
        """Whitened features, and targets."""
        targets = torch.from_numpy(self.targets[batch]).to(self.features.device)
        return self.features[batch] @ self.input_map, targets

    def balanced_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The head's loss, for logits that know nothing of how common a class is.

        Adding the log of each class's count does that with less noise than weighting
        the rows. A rare class must also win by a margin, as its rows are easy to fit.
        """
        offsets, margins = self._adjustments
        columns = targets.clamp(max=len(offsets) - 1)[:, None]
        logits = (logits + offsets).scatter_add_(1, columns, -margins[targets, None])
        return self.head.loss(logits, targets)

    @cached_property
    def _adjustments(self) -> tuple[Tensor, Tensor]:
        counts = class_counts(self.tree, self.targets[self.rows]).clip(min=0.5)
        margins = np.zeros(len(self.tree))
        margins[: len(counts)] = MARGIN / np.sqrt(counts)
        device = self.features.device
        return (
            torch.from_numpy(np.log(counts)).float().to(device),
            torch.from_numpy(margins).float().to(device),
        )
