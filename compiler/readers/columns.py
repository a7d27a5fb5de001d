"""The layout of a table as `--columns` states it."""

from collections.abc import Sequence

from ..errors import HiergenError
from .layout import (
    Layout,
    ambiguous,
    first_with_role,
    inferred_layout,
    may_be_numbered_apart,
)
from .table import Table
from .vocabulary import role_of

COLUMN_ROLES = ("id", "child", "parent", "children", "path", "name", "alias", "rank")
COLUMN_ROLES += ("index",)


def chosen_layout(table: Table, columns: Sequence[str]) -> Layout:
    """`--columns`: ranks from coarse to fine, and entries such as `parent=NAME`."""
    layout = Layout()
    if not table.header and not any("=" in one or one.isdigit() for one in columns):
        if len(columns) != len(table.columns):
            raise _no_column(table, columns[0])
        table.header = tuple(columns)
    plain = []
    for entry in columns:
        role, _, name = entry.partition("=")
        if role.strip().lower() in COLUMN_ROLES and name:
            _assign(layout, role.strip().lower(), _place(table, name.strip()))
        else:
            plain.append(_place(table, entry))
    roles = {role_of(table.title(place)) for place in plain}
    if "parent" in roles and len(plain) > 1 and not roles <= {"parent", None}:
        headings = enumerate(table.header)
        table.header = tuple(name if at in plain else "" for at, name in headings)
        table.columns = [
            column if at in plain else [""] * len(column)
            for at, column in enumerate(table.columns)
        ]
        return inferred_layout(table)
    layout.levels = plain
    linked = layout.parent is not None or layout.children is not None
    if len(plain) == 2 and not linked:
        above, below = (table.columns[place] for place in plain)
        inner = {b for a, b in zip(above, below, strict=True) if a != b} - {""}
        chained = 2 * len(inner.intersection(above)) >= len(set(above))
        if chained and len(inner) > 1 and not may_be_numbered_apart(above, below):
            (layout.parent, layout.id), layout.levels = plain, []
            layout.edges = True
    if linked and layout.id is None:
        layout.id = layout.name if layout.name is not None else next(iter(plain), None)
    if layout.id is None if linked else not plain and layout.path is None:
        raise ambiguous(table, "--columns does not say where the hierarchy is")
    if linked and layout.name is None and not layout.edges:
        layout.name = first_with_role(table, "name")
    return layout


def _assign(layout: Layout, role: str, place: int) -> None:
    if role == "alias":
        layout.aliases.append(place)
    elif role == "child":
        layout.id, layout.edges = place, True
    else:
        setattr(layout, role, place)


def _place(table: Table, name: str) -> int:
    place = table.place(name)
    if place is None and name in map(str, range(1, len(table.columns) + 1)):
        place = int(name) - 1
    if place is None:
        raise _no_column(table, name)
    return place


def _no_column(table: Table, name: str) -> HiergenError:
    return ambiguous(table, f'there is no column "{name}"')
