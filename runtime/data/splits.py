"""Data that says which of its rows are for training, validation and testing."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from ...compiler.errors import HiergenError
from ...compiler.messages import logger
from ..examples import Examples

log = logger(__name__)

TRAIN, VALIDATION, TEST = range(3)
PARTS = ("training", "validation", "test")
_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}


def split_named(name: str) -> int | None:
    """As in "Train", "val2017" or "cis_test"."""
    words = re.findall("[a-z]+", name.lower())
    return next((_WORDS[word] for word in words if word in _WORDS), None)


def read_splits(
    cells: Sequence[str] | None, locate: Callable[[int], str]
) -> np.ndarray | None:
    """None for a column that names no split at all, such as one of numbered folds."""
    splits = {cell: split_named(cell) for cell in set(cells or ())}
    if cells is None or all(split is None for split in splits.values()):
        return None
    if odd := [row for row, cell in enumerate(cells) if splits[cell] is None]:
        raise HiergenError(
            f'{locate(odd[0])}: the split is "{cells[odd[0]]}". Write train, val or '
            "test, or remove the column."
        )
    return np.array([splits[cell] for cell in cells], np.int64)


def has_part(examples: Examples, split: int) -> bool:
    return examples.splits is not None and bool((examples.splits == split).any())


def part_of(examples: Examples, *wanted: int) -> Examples:
    """The first of the `wanted` splits that the data has, or all of unsplit data."""
    if examples.splits is None:
        return examples
    split = next((split for split in wanted if has_part(examples, split)), None)
    if split is None:
        raise HiergenError(
            f"{examples.source} marks no row for {PARTS[wanted[0]]}. Give other data, "
            "or remove its split column."
        )
    rows = np.flatnonzero(examples.splits == split)
    if len(rows) < len(examples):
        log.info(
            f"{examples.source}: {len(rows):,} of {len(examples):,} are "
            f"{PARTS[split]} rows"
        )
        examples = examples.select(rows)
    if unlabelled := [row for row, label in enumerate(examples.labels) if not label]:
        raise HiergenError(
            f"{examples.source}: {len(unlabelled):,} of its {PARTS[split]} rows have "
            f"no label, such as {examples.name(unlabelled[0])}. Give labelled rows."
        )
    return examples
