"""The encoder of rows that already are features."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from ...compiler.errors import HiergenError
from ...compiler.wording import some
from ..compute.blocks import slices
from ..compute.torch_state import seeded
from ..examples import Examples, Kind
from ..heads import pooled
from .protocol import KEY, THUMBNAIL, Front, Preview, Takes

SAMPLE_ROWS = 6
# An exported graph takes any number of tokens where no backbone fixes it.
SAMPLE_TOKENS = 7


@dataclass(frozen=True)
class ReadyFeatures:
    shape: tuple[int | None, ...]
    headings: tuple[str, ...] = ()
    """Those of the columns that a run was trained on, if they had any."""

    kind: ClassVar[Kind] = "features"
    name, folder = "features", ""
    weights = name_reader = narrower = None

    @property
    def identity(self) -> object:
        return self

    def keys(self, examples: Examples) -> np.ndarray:
        """Two sums of a row's bits under random factors, which collide by a chance of
        2^-64 at most. A cryptographic digest of each row takes ten times as long."""
        features = self.encode(examples)
        width = features[0].size
        stream = hashlib.shake_128(b"hiergen").digest(16 * width)
        factors = np.frombuffer(stream, "<u8").reshape(2, -1)
        sums = np.empty((len(features), 2), "<u8")
        for block in slices(len(features), width):
            bits = (
                (features[block].astype(np.float32, order="C") + 0)
                .view(np.uint32)
                .reshape(-1, width)
            )
            sums[block] = np.einsum("ij,kj->ik", bits.astype(np.uint64), factors)
        return sums.view(KEY).ravel()

    def source_files(self) -> dict[str, Path]:
        return {}

    def tokens(self, inputs: np.ndarray) -> None:
        return None

    def encode(self, examples: Examples) -> np.ndarray:
        if examples.inputs.ndim == 1:
            raise HiergenError(
                f"{examples.source} has only the ids of rows. It is data for train,"
                " after the features that were reviewed."
            )
        features, source = self._in_order(examples), examples.source
        if features.shape[-1] != self.shape[-1]:
            raise HiergenError(
                f"{source} has {features.shape[-1]:,} features a row, but the head "
                f"reads {self.shape[-1]:,}. Make them with the model that made the "
                "training rows."
            )
        if len(self.shape) == 1:
            return pooled(features)
        if features.ndim != 3:
            raise HiergenError(
                f"{source} has one vector a row, but an sgca head attends to tokens. "
                "Give features of shape [rows, tokens, width], the class token first."
            )
        return features

    def _in_order(self, examples: Examples) -> np.ndarray:
        given = examples.headings
        if not (given and self.headings) or given == self.headings:
            return examples.inputs
        columns = {heading: column for column, heading in enumerate(given)}
        if lacking := [f'"{name}"' for name in self.headings if name not in columns]:
            raise HiergenError(
                f"{examples.source} lacks numeric columns that the run was trained "
                f"on: {some(lacking)}."
            )
        return examples.inputs[:, [columns[name] for name in self.headings]]

    def stream(
        self, examples: Examples, compile: bool = False
    ) -> Iterator[tuple[Sequence[int], np.ndarray]]:
        features = self.encode(examples)
        for block in slices(len(features), features[0].size):
            yield range(block.start, block.stop), features[block]

    def preview(self, examples: Examples, row: int, side: int = THUMBNAIL) -> Preview:
        return Preview(examples.name(row))

    def front(self, takes: Takes) -> Front:
        sizes = [size or SAMPLE_TOKENS for size in self.shape]
        # The scale of the features is not known, and a wrong one hides faults.
        scales = torch.logspace(-2, 1, SAMPLE_ROWS).view(-1, *[1] * len(sizes))
        with seeded(0):
            samples = torch.randn(SAMPLE_ROWS, *sizes) * scales
        name = "features" if len(sizes) == 1 else "tokens"
        return Front(nn.Identity(), name, self.shape, samples, self._columns())

    def to_json(self) -> dict[str, Any]:
        return {"backbone": None} | self._columns()

    def _columns(self) -> dict[str, Any]:
        return {"columns": self.headings} if self.headings else {}
