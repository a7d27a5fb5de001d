"""Rows that are ready to fit: features, and labels as places in the tree."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    """[rows, width], or [rows, tokens, width] with the class token first. Any float
    type. It may be a read-only memory map that is larger than memory."""
    targets: np.ndarray
    """[rows], int64: the place of a class, or of a concept for a coarse label."""
    groups: np.ndarray | None = None
    """[rows], int64: rows with one value stay on one side of every split."""
    levels: np.ndarray | None = None
    """[rows], int64: how deep to answer, or -1 where that is not known."""

    def __len__(self) -> int:
        return len(self.targets)
