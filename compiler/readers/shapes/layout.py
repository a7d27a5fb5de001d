"""Which column plays which part: what a shape proposes, and what --columns says."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum

from ...errors import HiergenError
from ..containers.table import Table
from .columns import Column


class Evidence(IntEnum):
    """How well the data bears a reading out. Only the best kind found is weighed."""

    NONE = 0
    """A flat list."""
    HEADINGS = 1
    GROUPING = 2
    """Values repeat as those of levels would, which a mere attribute's do too."""
    STRUCTURE = 3
    """Values point to each other or spell the tree out, as chance hardly would."""
    STATED = 4
    """Likewise, and the file says so."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The first six give the shape, and the others describe each row's node."""

    levels: tuple[Column, ...] = ()
    parent: Column | None = None
    children: Column | None = None
    path: Column | None = None
    code: Column | None = None
    depth: Column | None = None
    child: Column | None = None
    """Like `id`, but rows are edges, so that a parent needs no row of its own."""
    id: Column | None = None
    name: Column | None = None
    description: Column | None = None
    rank: Column | None = None
    index: Column | None = None
    aliases: tuple[Column, ...] = ()

    @property
    def key(self) -> Column | None:
        """What identifies the node of a row."""
        return self.code or self.child or self.id

    @property
    def uses(self) -> dict[Column, str]:
        uses = {one: f"level {n}" for n, one in enumerate(self.levels, 1)}
        for role in _ROLES:
            if column := getattr(self, role):
                uses.setdefault(column, role)
        return uses | {one: "alias" for one in self.aliases if one not in uses}

    def as_option(self) -> str:
        """The value of --columns that gives this layout."""
        entries = [_spell(column) for column in self.levels]
        roles = ((role, getattr(self, role)) for role in _ROLES)
        return ",".join(entries + [f"{r}={_spell(one)}" for r, one in roles if one])


_ROLES = tuple(field.name for field in fields(Layout))[1:-1]
Proposals = list[tuple[Evidence, Layout]]


def _spell(column: Column) -> str:
    """By its heading, unless that could be misread."""
    heading = column.heading
    is_plain = heading.isprintable() and {*",='\"`"}.isdisjoint(heading)
    is_own = column.table.place(heading) == column.place and not heading.isdecimal()
    return heading if heading and is_plain and is_own else str(column.place + 1)


def parse_layout(table: Table, columns: list[Column], entries: Sequence[str]) -> Layout:
    """Levels from coarse to fine, and entries such as `parent=NAME`."""
    by_place = {column.place: column for column in columns}

    def find(name: str) -> Column:
        place = table.place(name)
        if place is None and name in map(str, range(1, len(table.columns) + 1)):
            place = int(name) - 1
        if place is None:
            raise unreadable(table, f'there is no column "{name}"')
        return by_place.get(place) or Column(table, place)

    levels, aliases, roles = [], [], {}
    for entry in entries:
        role, _, name = (part.strip() for part in entry.partition("="))
        if name and role.lower() == "alias":
            aliases.append(find(name))
        elif name and role.lower() in _ROLES:
            roles[role.lower()] = find(name)
        else:
            levels.append(find(entry))
    if ("parent" in roles or "children" in roles) and not {"id", "child"} & {*roles}:
        roles["id"] = roles.get("name") or next(iter(levels), None)
        if roles["id"] is None:
            raise unreadable(table, "--columns names no column of ids")
    return Layout(levels=tuple(levels), aliases=tuple(aliases), **roles)


def unreadable(table: Table, cause: str) -> HiergenError:
    places = [place for place, column in enumerate(table.columns) if any(column)]
    return HiergenError(
        f"{table.source}: {cause}. Give --columns the levels from coarse to fine, or "
        "roles, as in id=COLUMN,parent=COLUMN. The columns are: "
        f"{', '.join(map(table.title, places[:30]))}."
    )
