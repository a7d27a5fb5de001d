"""Features for many rows: from the cache, and from a model for the rest."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar, Protocol

import numpy as np
import torch
from tqdm import tqdm

from ...compiler.messages import logger
from ..compute import distributed
from ..compute.blocks import gather, slices
from ..compute.device import choose_device
from ..examples import Examples, Kind
from .cache import Cache
from .protocol import UnreadableRows

log = logger(__name__)


@dataclass(frozen=True)
class Batch:
    rows: list[int]
    """Ascending. Rows that could not be read are left out."""
    values: np.ndarray
    problems: list[str]
    """A message for each of those."""


class Model(Protocol):
    """An encoder whose features are worth keeping."""

    kind: ClassVar[Kind]

    @property
    def identity(self) -> object: ...

    @property
    def blank(self) -> np.ndarray:
        """The features of no rows, which gives their shape and type."""
        ...

    def precision(self, device: torch.device) -> torch.dtype: ...

    def keys(self, examples: Examples) -> np.ndarray: ...

    def batches(self, inputs: np.ndarray) -> Iterator[Batch]: ...


def extract(model: Model, examples: Examples) -> np.ndarray:
    """What `Encoder.encode` gives.

    The model is asked only for rows that the cache lacks, and once for equal rows.
    """
    blank = model.blank
    keys = model.keys(examples).tolist() if distributed.is_first() else []
    lacking: dict[bytes, list[int]] = {}

    def cached(cache: Cache) -> Iterator[tuple[list[int], np.ndarray]]:
        for block in slices(len(keys), math.prod(blank.shape[1:])):
            found = dict(enumerate(cache.get(keys[block]), block.start))
            for row in (row for row, value in found.items() if value is None):
                lacking.setdefault(keys[row], []).append(row)
            values = {row: value for row, value in found.items() if value is not None}
            content = np.frombuffer(b"".join(values.values()), blank.dtype)
            yield list(values), content.reshape(-1, *blank.shape[1:])

    def computed(cache: Cache) -> Iterator[tuple[list[int], np.ndarray]]:
        if known := len(keys) - sum(map(len, lacking.values())):
            log.info(f"Features of {known:,} of {len(keys):,} {model.kind} are cached")
        rows = distributed.from_first([equal[0] for equal in lacking.values()])
        batches = distributed.to_first(_own_share(model, examples.inputs, rows))
        for firsts, values in reported(batches, len(lacking), model.kind):
            new = [keys[row] for row in firsts]
            cache.put(zip(new, map(np.ndarray.tobytes, values), strict=True))
            copies = [len(lacking[key]) for key in new]
            yield [row for key in new for row in lacking[key]], values.repeat(copies, 0)

    precision = model.precision(choose_device())
    with closing(Cache((model.identity, precision))) as cache:
        pieces = chain(cached(cache), computed(cache))
        return gather((len(keys), *blank.shape[1:]), blank.dtype, pieces)


def reported(
    batches: Iterable[Batch], total: int, kind: Kind
) -> Iterator[tuple[list[int], np.ndarray]]:
    """With a progress bar, and at the end one error for the rows that failed."""
    problems: list[str] = []
    hidden = None if total else True
    with tqdm(
        desc=kind.title(), total=total, unit=f" {kind}", delay=1, disable=hidden
    ) as bar:
        for batch in batches:
            problems += batch.problems
            bar.update(len(batch.rows) + len(batch.problems))
            if batch.rows:
                yield batch.rows, batch.values
    if problems := distributed.from_first(problems):
        raise UnreadableRows.of(problems)


def _own_share(model: Model, inputs: np.ndarray, rows: list[int]) -> Iterator[Batch]:
    share = rows[distributed.rank() :: distributed.world_size()]
    for batch in model.batches(inputs[share]) if share else ():
        yield replace(batch, rows=[share[row] for row in batch.rows])
