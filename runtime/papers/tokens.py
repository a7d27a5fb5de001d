"""Tokens, read from disk a batch at a time and put on a common scale."""

import mmap
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..compute.blocks import blocks
from ..compute.device import upload
from ..heads import Head, as_input

SAMPLE_ROWS = 64


def read_rows(source: np.ndarray, rows: np.ndarray, *within: Any) -> np.ndarray:
    """A copy of some rows. If the source is a file, its pages are then let go."""
    values = source[(rows, *within)]
    owner: object = source
    while isinstance(owner, np.ndarray):
        owner = owner.base
    # A writable map may hold changes that exist nowhere else.
    if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
        with suppress(AttributeError, OSError):  # Windows has no madvise.
            owner.madvise(mmap.MADV_DONTNEED)
    return values


def class_tokens(source: np.ndarray) -> np.ndarray:
    every = blocks(np.arange(len(source)), source[0].size)
    return np.concatenate([read_rows(source, rows, 0) for rows in every])


@torch.no_grad()
def logits_of(
    head: Head, path: Callable[[Tensor], Tensor], source: np.ndarray, rows: np.ndarray
) -> Tensor:
    """What one path of a head makes of some rows, on the CPU."""
    every = blocks(rows, max(source[0].size, head.out_features * 256))
    batches = (as_input(head, read_rows(source, block)) for block in every)
    return torch.cat([path(batch).cpu() for batch in batches])


class Tokens:
    """Centres and scales [rows, tokens, width], so that one rate suits any model."""

    def __init__(self, source: np.ndarray, device: torch.device) -> None:
        self.source, self.device, self.width = source, device, source.shape[2]
        rows = np.unique(np.linspace(0, len(source) - 1, SAMPLE_ROWS).astype(np.int64))
        sample = self._tensor(read_rows(source, rows)).flatten(0, 1)
        self._mean = sample.mean(0)
        spread = sample.sub_(self._mean).square_().mean().sqrt().item()
        self._gain = 1 / spread if spread else 1.0

    def __getitem__(self, rows: np.ndarray) -> Tensor:
        return self.scale(read_rows(self.source, rows))

    def scale(self, values: np.ndarray) -> Tensor:
        """Any rows like the source's, as this gives them. It may reuse `values`."""
        return self._tensor(values).sub_(self._mean).mul_(self._gain)

    @torch.no_grad()
    def fold_into(self, head: Head) -> None:
        """Make a head that attends to scaled tokens do the same to raw ones."""
        head.absorb(self._mean, self._gain)

    def _tensor(self, values: np.ndarray) -> Tensor:
        # torch widens half precision several times as fast as numpy does.
        native = values if values.dtype == np.float16 else np.asarray(values, "f4")
        return upload(native, self.device).float()
