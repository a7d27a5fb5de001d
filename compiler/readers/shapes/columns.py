"""What the values of a column say about it, and about its bond with another."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal

from ...cells import NOTHING
from ..containers.table import Table
from ..vocabulary import look_like_ids, preference, rank_of, role_of, suggests_level

LIST_MARK = "\x1f"
"""Ends each member of a list that a document has where a table has one cell."""

Kind = Literal["names", "codes", "prose", "measures", "flags", "lists"]

_BLOCKS, _BLOCK_ROWS = 40, 125
_FLAGS = frozenset({"0", "1", "true", "false", "yes", "no", "y", "n", "t", "f", "x"})
_MEASURE = re.compile(
    r"[-+$€£]?\d*[.,]\d+(e[-+]?\d+)?%?|-?\d+%?|\d{4}-\d\d-\d\d.*|\d\d?/\d\d?/\d+|\{.*\}"
)
_BARE_RANKS = frozenset(f"{letter}__" for letter in "dkpcofgst")
_LIST_ITEM = re.compile(r"[^|;,\[\]'\"]+")


@dataclass(eq=False)
class Column:
    """Evidence is taken from blocks of rows that are spread over the table."""

    table: Table
    place: int

    def __post_init__(self) -> None:
        self.heading = self.table.header[self.place] if self.table.header else ""
        self.title = self.table.title(self.place)
        self.role, self.rank = role_of(self.heading), rank_of(self.heading)
        self.raw = raw = self.table.columns[self.place]
        if len(raw) > _BLOCKS * _BLOCK_ROWS:
            starts = range(0, len(raw), len(raw) // _BLOCKS)
            raw = list(chain.from_iterable(raw[at : at + _BLOCK_ROWS] for at in starts))
        self.missing = missing_marks(raw)
        self.sample = ["" if cell in self.missing else cell for cell in raw]
        self.filled = list(filter(None, self.sample))
        self.values = set(self.filled)

    @cached_property
    def cells(self) -> list[str]:
        """Every row's, and empty where the file has a mark such as NA."""
        if self.missing.isdisjoint(self.raw):
            return self.raw
        return ["" if cell in self.missing else cell for cell in self.raw]

    @cached_property
    def kind(self) -> Kind:
        some = self.filled[:: len(self.filled) // 300 + 1]
        if any(LIST_MARK in cell for cell in some):
            return "lists"
        if len(self.values) < min(3, len(self.filled) - 1) and _FLAGS.issuperset(
            map(str.lower, self.values)
        ):
            return "flags"
        is_measured = all(map(_MEASURE.fullmatch, some)) and not self.are_whole_numbers
        if is_measured and self.role != "id" and not suggests_level(self.heading):
            return "measures"
        if look_like_ids(some):
            return "codes"
        words = sum(cell.count(" ") + 1 for cell in some)
        sentences = sum(cell.endswith(".") and cell.count(" ") > 2 for cell in some)
        return (
            "prose" if words > 10 * len(some) or 2 * sentences > len(some) else "names"
        )

    @cached_property
    def are_whole_numbers(self) -> bool:
        return all(cell.removeprefix("-").isdecimal() for cell in self.values)

    @property
    def variety(self) -> float:
        """The share of its filled cells that are distinct."""
        return len(self.values) / max(1, len(self.filled))

    @property
    def is_key(self) -> bool:
        """Whether every row has a value of its own."""
        return len(self.values) == len(self.sample)

    @property
    def is_id(self) -> bool:
        return self.kind == "codes" and self.is_key

    @property
    def is_grouping(self) -> bool:
        """Whether it could put the rows into groups."""
        is_named = self.kind == "names" and self.role not in ("rank", "relation")
        return is_named and 1 < len(self.values) < len(self.filled)


def columns_of(table: Table) -> list[Column]:
    """Those that hold something."""
    columns = (Column(table, at) for at, one in enumerate(table.columns) if any(one))
    return [column for column in columns if column.values or any(column.cells)]


def with_role(columns: list[Column], *roles: str) -> list[Column]:
    """The columns that are headed so, the preferred one first."""
    found = [column for column in columns if column.role in roles]
    return sorted(
        found, key=lambda c: (roles.index(c.role or ""), preference(c.heading))
    )


def missing_marks(cells: list[str]) -> frozenset[str]:
    """What stands for no value among these cells.

    NA is Namibia among country codes, and one None among names is a class.
    """
    marks = NOTHING | _BARE_RANKS
    if marks.isdisjoint(cells):
        return marks
    others = [cell for cell in cells if cell and cell not in marks]
    forms = Counter((len(cell), cell.isupper(), cell.islower()) for cell in others)
    names = {
        mark
        for mark in ("NA", "nan")
        if forms[len(mark), mark.isupper(), mark.islower()] > 0.9 * len(others) > 1
    }
    if cells.count("None") == 1 and len(set(cells)) == len(cells):
        names.add("None")
    return marks - names


def split_list(cell: str) -> list[str]:
    """The members of a cell such as `a|b` or `["a", "b"]`."""
    mark = next((mark for mark in (LIST_MARK, "|", "\n") if mark in cell), None)
    parts = cell.split(mark) if mark else _LIST_ITEM.findall(cell)
    return [part.strip() for part in parts if part.strip()]


def pairs_of(first: Column, second: Column) -> set[tuple[str, str]]:
    """The distinct pairs on rows where both are filled."""
    return set(filter(all, set(zip(first.sample, second.sample, strict=True))))


def splits(column: Column, levels: list[Column], share: float = 0.9) -> bool:
    """Whether a column tells apart rows that have the same path."""
    samples = [level.sample for level in levels]
    paths = set(zip(*samples, strict=True))
    return len(paths) < share * len(set(zip(column.sample, *samples, strict=True)))


def counts_rows(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2 and so on, or start from 1."""
    first = int(cells[:1] != ["0"])
    return all(cell == str(number) for number, cell in enumerate(cells, first))
