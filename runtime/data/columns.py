"""The columns that any kind of data may have: labels, groups and levels."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...compiler.cells import NOTHING
from ...compiler.errors import HiergenError
from ..examples import Examples, objects

Column = Callable[..., Sequence[str] | None]
"""The cells under the first of some headings that the data has."""
Locate = Callable[[int], str]
"""Where a row is, for a message."""

LABEL, GROUP, LEVEL = ("label", "labels"), ("group", "groups"), ("level", "levels")
ID = ("ids", "id")


def with_labels(
    examples: Examples, labels: Sequence[str], column: Column, locate: Locate
) -> Examples:
    if empty := [row for row, cell in enumerate(labels) if not cell]:
        raise HiergenError(
            f"{locate(empty[0])}: the label is empty ({len(empty):,} of "
            f"{len(labels):,} rows have none). Label each with a class or a concept, "
            "or remove it."
        )
    return replace(
        examples,
        labels=objects(plain_labels(labels)),
        groups=_groups(column(*GROUP)),
        levels=_levels(column(*LEVEL), locate),
    )


def plain_labels(cells: Iterable[str]) -> list[str]:
    return list(map(_plain_spaces, cells))


def _groups(cells: Sequence[str] | None) -> np.ndarray | None:
    """A row that was given no group has one to itself."""
    if cells is None or not any(cells):
        return None
    numbers: dict[str | int, int] = {}
    groups = [
        numbers.setdefault(_plain_spaces(cell) or row, len(numbers))
        for row, cell in enumerate(cells)
    ]
    return np.array(groups, dtype=np.int64)


def _plain_spaces(cell: str) -> str:
    return cell.replace("\N{NO-BREAK SPACE}", " ")


def _levels(cells: Sequence[str] | None, locate: Locate) -> np.ndarray | None:
    if cells is None or not any(cells):
        return None
    levels = np.full(len(cells), -1, dtype=np.int64)
    for row, cell in enumerate(cells):
        if not cell or not NOTHING.isdisjoint((cell, cell.upper(), cell.lower())):
            continue
        depth = math.nan
        with suppress(ValueError):
            # A spreadsheet or pandas writes 2.0 in a column that has gaps.
            depth = float(cell.replace(",", "."))
        if not (depth.is_integer() and -1 <= depth < 2**31):
            raise HiergenError(
                f'{locate(row)}: the level is "{cell}". A level is a depth: 0 for the '
                "root, 1 for its children, and so on. Leave it empty if unknown."
            )
        levels[row] = depth
    return levels
