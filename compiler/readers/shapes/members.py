"""Tables that hold a hierarchy by where their cells stand, made into plain ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, compress, pairwise

from ..containers.table import TOP_ROWS, Table
from ..vocabulary import look_like_ids, with_role
from .codes import is_code

_MOST_ROWS = 200_000


def rearranged(table: Table) -> Table:
    """An outline or an edge list, if the table is a staircase or lists its groups."""
    if len(table) > _MOST_ROWS or table.depths or all(map(all, table.columns)):
        return table
    if with_role(table.header, "parent"):
        return table
    return (
        _staircase(table)
        or _diagonal(table)
        or (not table.header and _member_lists(table))
        or table
    )


def _staircase(table: Table) -> Table | None:
    """In some columns side by side, each row has one cell: in that of its level."""
    columns, rows = table.columns, range(len(table))
    for start in (at for at, one in enumerate(columns[:8]) if one[0] and not all(one)):
        depths, cells, end = [0] * len(table), list(columns[start]), start
        for end in range(start + 1, len(columns) + 1):
            filled = list(compress(rows, columns[end])) if end < len(columns) else []
            if not filled or any(cells[row] for row in filled):
                break
            for row in filled:
                depths[row], cells[row] = end - start, columns[end][row]
        leaps = sum(below > above + 1 for above, below in pairwise(depths))
        are_keys = all(len(set(one)) in (1, len(one)) for one in columns[:start])
        if all(cells) and are_keys and 10 * leaps < len(cells):
            header = table.header or ("",) * len(columns)
            return replace(
                table,
                header=(
                    *header[:start],
                    "code" if look_like_ids(cells) else "name",
                    *header[end:],
                ),
                columns=[*columns[:start], cells, *columns[end:]],
                depths=depths,
            )
    return None


def _diagonal(table: Table) -> Table | None:
    """Each row is a code and its title, which both move right with its level."""
    rows = [
        [(at, cell) for at, cell in enumerate(row) if cell][:2] for row in table.rows
    ]
    kept = [
        len(r) == 2
        and r[1][0] == r[0][0] + 1
        and is_code(r[0][1])
        and not is_code(r[1][1])
        for r in rows
    ]
    rows, span = (
        list(compress(rows, kept)),
        "".join("x" if one else " " for one in kept),
    )
    depths = [row[0][0] for row in rows]
    # Only headings above the codes and notes below them may be left out.
    if (
        len(set(depths)) < 2
        or " " in span.strip()
        or len(rows) < len(table) - TOP_ROWS
        or 2 * len(rows) < len(table)
    ):
        return None
    codes, titles = ([row[side][1] for row in rows] for side in (0, 1))
    skipped = ["headings and notes"] * (not all(kept))
    return replace(
        table.only(kept, *skipped),
        header=("code", "title"),
        columns=[codes, titles],
        depths=depths,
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
