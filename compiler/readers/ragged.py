"""Tables without a header in which each row, or each column, lists one group."""

from collections.abc import Iterable, Sequence
from itertools import chain

from .table import Table


def as_edges(table: Table) -> Table | None:
    """The same hierarchy as an edge list, if the table is of this kind."""
    if table.header or len(table) > 50_000 or all(map(all, table.columns)):
        return None
    rows, heads = table.rows, table.columns[0]
    members = list(filter(None, chain.from_iterable(table.columns[1:])))
    if len(set(members)) < len(members) or not _are_packed(rows[:1]):
        return None
    inner = set(heads).intersection(members)
    if len(table.columns) > 2 and len(set(heads)) == len(heads) <= 2 * len(inner):
        edges = [
            (row[0], member, line)
            for row, line in zip(rows, table.lines, strict=True)
            for member in filter(None, row[1:])
        ]
        return _edge_table(table, edges) if _are_packed(rows) else None
    named = list(filter(None, heads))
    if inner - {""} or len(set(named)) < len(named) or len(table) < 4:
        return None
    if not (all(rows[0]) and all(rows[1]) and _are_packed(table.columns)):
        return None
    table.warn(
        "each column was read as a group and its members. If the columns are levels, "
        "list them with --columns."
    )
    edges = [
        (column[0], member, line)
        for column in table.columns
        for member, line in zip(column[1:], table.lines[1:], strict=True)
        if member
    ]
    return _edge_table(table, edges)


def _are_packed(lists: Iterable[Sequence[str]]) -> bool:
    """Whether each starts with a value, and has its empty cells at its end."""
    return all(one[0] and all(one[: len(one) - one.count("")]) for one in lists)


def _edge_table(table: Table, edges: list[tuple[str, str, int]]) -> Table:
    columns = [[edge[0] for edge in edges], [edge[1] for edge in edges]]
    lines = [line for _, _, line in edges]
    header = ("parent", "child")
    return Table(
        table.source, header, columns, lines, table.container, "", table.findings
    )
