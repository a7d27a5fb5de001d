"""Tables that hold a hierarchy by where their cells stand, made into plain ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from ..containers.table import Table
from ..vocabulary import look_like_ids, with_role

_MOST_ROWS = 200_000


def rearranged(table: Table) -> Table:
    """An outline or an edge list, if the table is a staircase or lists its groups."""
    if len(table) > _MOST_ROWS or table.depths or all(map(all, table.columns)):
        return table
    if with_role(table.header, "parent"):
        return table
    return _staircase(table) or (not table.header and _member_lists(table)) or table


def _staircase(table: Table) -> Table | None:
    """Each row is a name, or a code and its title, and starts in its level's column."""
    rows = [[(at, cell) for at, cell in enumerate(row) if cell] for row in table.rows]
    if {len(row) for row in rows} not in ({1}, {2}):
        return None
    depths = [row[0][0] for row in rows]
    firsts, lasts = ([row[side][1] for row in rows] for side in (0, -1))
    if depths[0] != min(depths) or len(set(depths)) < 2:
        return None
    if len(rows[0]) == 1:
        return replace(table, header=("name",), columns=[firsts], depths=depths)
    if not look_like_ids(firsts) or look_like_ids(lasts):
        return None
    return replace(
        table, header=("code", "title"), columns=[firsts, lasts], depths=depths
    )


def _member_lists(table: Table) -> Table | None:
    """Each row, or each column, is a group and then its members."""
    rows, heads = table.rows, table.columns[0]
    members = list(filter(None, chain.from_iterable(table.columns[1:])))
    named = list(filter(None, heads))
    if len(set(members)) < 0.9 * len(members) or len(set(named)) < len(named):
        return None
    lines, has_inner = table.lines, 3 * len({*named} & {*members}) >= len(named)
    # Members are of one kind with their groups, unlike an id and its name.
    kinds = {look_like_ids(column) for column in table.columns if any(column)}
    if len(kinds) > 1 and (not has_inner or heads[-1].isdecimal()):
        return None
    are_columns = (
        len(table) > 3 and all(rows[0]) and all(rows[1]) and _are_packed(table.columns)
    )
    if are_columns and not has_inner and not any(map(look_like_ids, table.columns)):
        cells = (zip(column[1:], lines[1:], strict=True) for column in table.columns)
        edges = [
            (head, *cell)
            for head, one in zip(rows[0], cells, strict=True)
            for cell in one
        ]
    elif (
        len(table.columns) > 2
        and _are_packed(rows)
        and (has_inner or not look_like_ids(heads))
    ):
        edges = [
            (row[0], cell, line)
            for row, line in zip(rows, lines, strict=True)
            for cell in row[1:]
        ]
    else:
        return None
    parents, children, lines = map(
        list, zip(*(edge for edge in edges if edge[1]), strict=True)
    )
    return Table(
        table.source,
        ("parent", "child"),
        [parents, children],
        lines,
        f"lists of members in {table.container}",
        skipped=table.skipped,
    )


def _are_packed(lists: Iterable[Sequence[str]]) -> bool:
    """Whether each starts with a value, and has its empty cells at its end."""
    return all(one[0] and all(one[: len(one) - one.count("")]) for one in lists)
