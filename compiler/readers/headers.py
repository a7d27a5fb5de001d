"""Which row of a hierarchy's table is its header, if any is."""

from collections import Counter
from collections.abc import Sequence

from ..errors import HiergenError
from .table import TOP_ROWS, Table
from .vocabulary import fold, is_heading, look_like_ids, rank_of, role_of


def find_header(top: list[list[str]], named: Sequence[str] = ()) -> int | None:
    """The row that holds the `named` columns, or else well-known headings."""
    wanted = {fold(name) or name for name in named if not name.isdigit()}
    for place, row in enumerate(top[:TOP_ROWS] if wanted else ()):
        if wanted <= {fold(cell) or cell for cell in row}:
            return place
    sizes = [sum(map(bool, row)) for row in top]
    best, best_count = None, 0
    for place, row in enumerate(top[:TOP_ROWS]):
        if sizes[place] < min(2, max(sizes)) or not any(map(is_heading, row)):
            continue
        below = [other for other in top[place + 1 :] if other != row]
        headings = [
            cell
            for at, cell in enumerate(row)
            if is_heading(cell) and all(other[at : at + 1] != [cell] for other in below)
        ]
        count = len(headings)
        certain = count > 2 or (count == 2 and "parent" in map(fold, headings))
        values = set().union(*below)
        # Above a header stand only titles, which are shorter or are phrases.
        likely = (count == 2 or values.isdisjoint(filter(None, row))) and all(
            size < sizes[place] or (" " in "".join(title) and values.isdisjoint(title))
            for size, title in zip(sizes, top[:place], strict=False)
        )
        if count > best_count and (certain or likely):
            best, best_count = place, count
    return best


def needed_columns(header: tuple[str, ...]) -> list[bool]:
    """Leave out what cannot matter, since the table may have millions of rows."""
    if len(header) < 3:
        return []
    roles = [role_of(heading) for heading in header]
    linked = {"id", "parent", "name"}.issubset(roles)
    return [
        role != "note"
        and (not linked or bool(role or rank_of(name)) or fold(name).endswith("id"))
        for name, role in zip(header, roles, strict=True)
    ]


def settle_first_row(table: Table) -> None:
    """Decide whether a first row of unfamiliar words is a header."""
    columns = [column for column in table.columns if any(column)]
    first = [column[0] for column in columns]
    rest = [column[1:5000] for column in columns]
    if len(table) < 2 or len(columns) < 2 or "" in first[1:]:
        return
    if set(filter(None, first)) & set().union(*rest):
        return
    pairs = list(zip(first, rest, strict=True))
    if codes := [cell for cell, values in pairs if look_like_ids(values)]:
        if not any(look_like_ids([cell]) for cell in codes):
            _promote(table)
        return
    if any(_ends_alike(cell, values) for cell, values in pairs):
        return
    groups = min(map(Counter, rest), key=len)
    lone = sum(count == 1 for count in groups.values())
    shown = ",".join(first)
    numbers = ",".join(str(at + 1) for at, one in enumerate(table.columns) if any(one))
    as_header = f"If it is a header, add --columns '{shown}'"
    as_data = f"If it is data, add --columns {numbers}"
    order = ", listed from coarse to fine."
    line = table.lines[0]
    if any(_cased_unlike(*pair) for pair in pairs) or (not lone and len(groups) > 4):
        table.warn(f"this row was read as a header. {as_data}{order}", line)
        _promote(table)
    elif len(table) < 7 or 2 * lone >= len(groups):
        table.warn(f"this row was read as data. {as_header}{order}", line)
    else:
        raise HiergenError(
            f"{table.source}:{line}: this row may be a header or data. "
            f"{as_header}. {as_data}. List the columns from coarse to fine."
        )


def _promote(table: Table) -> None:
    table.header = tuple(column.pop(0) for column in table.columns)
    del table.lines[0]


def _ends_alike(cell: str, values: list[str]) -> bool:
    """As the names of families do."""
    alike = sum(value[-4:] == cell[-4:] for value in values)
    return len(cell) > 4 and 2 * alike >= len(values)


def _cased_unlike(cell: str, values: list[str]) -> bool:
    styles = {(value[0].isupper(), value.isupper()) for value in values if value}
    own = (cell[:1].isupper(), cell.isupper())
    return len(values) > 3 and len(styles) == 1 and bool(cell) and own not in styles
