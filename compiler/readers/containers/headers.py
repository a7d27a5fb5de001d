"""Which row of a hierarchy's table is its header, if any is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..vocabulary import (
    fold,
    is_heading,
    look_like_ids,
    rank_of,
    role_of,
    suggests_level,
)
from .delimited import Grid
from .table import TOP_ROWS, Table, load_table

_USUAL = {"area", "brand", "city", "continent", "country", "field", "kind", "make"}
_USUAL |= {"maker", "manufacturer", "model", "occupation", "region", "state", "type"}


def load_headed(grid: Grid, columns: Sequence[str] = ()) -> Table:
    """The header is the row that holds the `columns` named, or well-known headings."""
    names = (entry.rpartition("=")[2].strip() for entry in columns)
    wanted = {fold(name) or name for name in names if not name.isdigit()}

    def find_header(top: list[list[str]]) -> int | None:
        for place, row in enumerate(top[:TOP_ROWS] if wanted else ()):
            if wanted <= {fold(cell) or cell for cell in row}:
                return place
        return _known_header(top)

    return load_table(grid, find_header, None if columns else _needed_columns)


def _known_header(top: list[list[str]]) -> int | None:
    sizes = [sum(map(bool, row)) for row in top]
    best, best_count = None, 0.0
    for place, row in enumerate(top[:TOP_ROWS]):
        weights = list(map(_weight, row))
        if sizes[place] < min(2, max(sizes)) or not any(weights):
            continue
        below = [other for other in top[place + 1 :] if other != row]
        count = sum(
            weight
            for at, (cell, weight) in enumerate(zip(row, weights, strict=True))
            if weight and all(other[at : at + 1] != [cell] for other in below)
        )
        certain = count > 2 or (count == 2 and "parent" in map(fold, row))
        values = set().union(*below)
        is_apart = values.isdisjoint(filter(None, row))
        is_apart &= not any(look_like_ids([cell]) for cell in row)
        # Above a header stand only titles, which are shorter or are phrases.
        likely = (count >= 2 or is_apart) and all(
            size < sizes[place]
            or (count > 1 and " " in "".join(title) and values.isdisjoint(title))
            for size, title in zip(sizes, top[:place], strict=False)
        )
        if count >= 1 and count > best_count and (certain or likely):
            best, best_count = place, count
    return best


def _weight(cell: str) -> float:
    """A phrase that only holds a telling word may be a name, as "Dairy product" is."""
    is_telling = len(cell) < 60 and (role_of(cell) or suggests_level(cell))
    return 1 if is_heading(cell) else 0.5 if is_telling or fold(cell) in _USUAL else 0


def _needed_columns(header: tuple[str, ...]) -> list[bool]:
    """A wide table of ids and parents may have millions of rows, and needs few."""
    roles = [role_of(heading) for heading in header]
    if len(header) < 12 or not {"id", "parent", "name"}.issubset(roles):
        return []
    return [
        role not in ("note", None) or bool(rank_of(name))
        for name, role in zip(header, roles, strict=True)
    ]


def with_and_without_header(table: Table) -> list[Table]:
    """Where the first row has no known heading: the table as the data bears it out.

    If that row could be a header or data, both tables are returned.
    """
    columns = [column for column in table.columns if any(column)]
    first = [column[0] for column in columns]
    rest = [column[1:5000] for column in columns]
    if table.header or len(table) < 3 or len(columns) < 2 or "" in first[1:]:
        return [table]
    headed = table.only([row > 0 for row in range(len(table))])
    headed = replace(headed, header=tuple(column[0] for column in table.columns))
    pairs = list(zip(first, rest, strict=True))
    codes = [cell for cell, values in pairs if look_like_ids(values)]
    if any(look_like_ids([cell]) or _is_letter(cell) for cell in codes):
        return [table]
    if len(codes) < 3 and set(filter(None, first)) & set().union(*rest):
        return [table]
    if codes:
        return [headed]
    if any(_looks_alike(*pair) for pair in pairs):
        return [table]
    groups = min(map(Counter, rest), key=len)
    if any(_cased_unlike(*pair) for pair in pairs) or (
        len(groups) > 9 and 1 not in groups.values()
    ):
        return [headed]
    return [headed, table]


def _is_letter(cell: str) -> bool:
    """The first section of a code list, which may lack digits."""
    return cell in ("A", "I")


def _looks_alike(cell: str, values: list[str]) -> bool:
    """As the names of families do, or paths."""
    alike = sum(value[-4:] == cell[-4:] for value in values)
    marks = (mark for mark in (">", ";", "__", "/") if mark in cell)
    is_path = any(
        2 * sum(mark in one for one in values) > len(values) for mark in marks
    )
    return is_path or (len(cell) > 4 and 2 * alike >= len(values))


def _cased_unlike(cell: str, values: list[str]) -> bool:
    styles = {(value[0].isupper(), value.isupper()) for value in values if value}
    own = (cell[:1].isupper(), cell.isupper())
    return len(values) > 3 and len(styles) == 1 and bool(cell) and own not in styles
