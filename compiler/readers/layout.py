"""What each column of a table means, from its heading and its values."""

import re
from dataclasses import dataclass, field
from itertools import permutations

from ..cells import NOTHING
from ..errors import HiergenError
from .table import Table
from .vocabulary import fold, look_like_ids, rank_of, role_of, with_role

_LIST_ITEM = re.compile(r"[^|;,\[\]'\"\x1f]+")


@dataclass
class Layout:
    """Places of columns. One of parent, children, path and levels gives the shape."""

    id: int | None = None
    parent: int | None = None
    children: int | None = None
    path: int | None = None
    levels: list[int] = field(default_factory=list)
    name: int | None = None
    aliases: list[int] = field(default_factory=list)
    rank: int | None = None
    index: int | None = None
    edges: bool = False
    """Rows are edges, so a parent needs no row of its own."""


def first_with_role(table: Table, role: str) -> int | None:
    places = with_role(table.header, role)
    return next((place for place in places if any(table.columns[place])), None)


def split_list(cell: str) -> list[str]:
    """The members of a cell such as `a|b` or `["a", "b"]`."""
    parts = cell.split("\x1f") if "\x1f" in cell else _LIST_ITEM.findall(cell)
    return [part.strip() for part in parts if part.strip()]


def inferred_layout(table: Table) -> Layout:
    """The shapes that link rows. If none fits, the table is one of ranks."""
    layout = Layout(
        id=first_with_role(table, "id"),
        name=first_with_role(table, "name"),
        rank=first_with_role(table, "rank"),
        index=first_with_role(table, "index"),
    )
    ranks = sum(bool(rank_of(heading)) for heading in table.header)
    parent = first_with_role(table, "parent")
    children = first_with_role(table, "children")
    if parent is not None:
        layout.parent = parent
        _find_id(table, layout, parent)
    elif children is not None and not rank_of(table.header[children]):
        layout.children = children
        _find_id(table, layout, children)
    elif ranks < 2 and (path := _path_column(table)) is not None:
        layout.path = path
        others = [at for at in _filled(table) if at != path and not table.header]
        if others and look_like_ids(table.columns[others[0]]):
            layout.id = others[0]
    elif ranks < 3:
        _find_links(table, layout)
    roles = ("id", "child", "name", "alias")
    layout.aliases = [at for role in roles for at in with_role(table.header, role)]
    if layout.parent is not None:
        # iNaturalist numbers the nodes of each rank afresh, which identifies none.
        layout.aliases = [
            at
            for at in layout.aliases
            if at not in (layout.id, layout.name)
            and table.columns[at] != table.columns[layout.id or 0]
            and (role_of(table.header[at]) != "id" or is_unique(table.columns[at]))
        ]
    return layout


def is_unique(column: list[str]) -> bool:
    filled = list(filter(None, column[:50_000]))
    return len(set(filled)) == len(filled)


def _filled(table: Table) -> list[int]:
    return [place for place, column in enumerate(table.columns) if any(column)]


def _find_id(table: Table, layout: Layout, link: int) -> None:
    """The id is in the column that the links point to."""
    header, others = table.header, [at for at in _filled(table) if at != link]
    if not others:
        raise ambiguous(table, f'"{header[link]}" has no column of ids beside it')
    cells = set(table.columns[link][:5000]) - {""}
    targets = cells.union(*map(split_list, cells))
    declared = [*with_role(header, "child"), *with_role(header, "id")]
    declared += [at for at in others if re.search("(id|code|key)$", fold(header[at]))]
    declared = [at for at in dict.fromkeys(declared) if role_of(header[at]) != "parent"]
    declared = [at for at in declared if at in others and at != layout.index]
    named = [at for at in with_role(header, "name") if at in others]
    unknown = [at for at in others if not role_of(header[at])]

    def pointed_to(places: list[int]) -> int | None:
        hits = [len(targets.intersection(table.columns[at])) for at in places]
        return places[hits.index(max(hits))] if any(hits) else None

    found = pointed_to(declared)
    if found is None:
        found = pointed_to(named)
        # Parents go by name, but the ids still tell two rows of one name apart.
        if found is not None and declared and all(table.columns[declared[0]]):
            layout.name, found = found, declared[0]
    if found is None:
        found = pointed_to(unknown)
    layout.id = (declared + named + unknown + others)[0] if found is None else found
    if layout.name is None:
        children = [at for at in with_role(header, "child") if at != layout.id]
        layout.name = next(iter(children), None)
    if layout.name == layout.id:
        layout.name = None
    layout.edges = role_of(header[layout.id]) == "child"


def _path_column(table: Table) -> int | None:
    for place in _filled(table):
        values = list(filter(None, table.columns[place][:1000]))
        if 2 * sum(" > " in value for value in values) >= len(values):
            return place
    place = first_with_role(table, "path")
    if place is not None and re.search(r"(?i)\.(jpe?g|png)$", table.columns[place][0]):
        raise ambiguous(table, "it lists photos, and not a hierarchy")
    return place


def _find_links(table: Table, layout: Layout) -> None:
    """Without a telling header, a column is the parent if it repeats another."""
    places = _filled(table)
    relation = first_with_role(table, "relation")
    places = [at for at in places if at != relation]
    ends = [table.place("source", "from"), table.place("target", "to")]
    if None not in ends and ends[0] in places and ends[1] in places:
        places = [at for at in ends if at is not None]
    elif len(places) > 2:
        places = [at for at in places if not _is_weight(table.columns[at])]
    if len(places) == 2:
        left, right = (table.columns[at] for at in places)
        pairs = [(a, b) for a, b in zip(left, right, strict=True) if a != b]
        lefts, rights = {a for a, _ in pairs} - {""}, {b for _, b in pairs} - {""}
        shared = len(lefts & rights - NOTHING)
        ranked = any(rank_of(table.title(at)) for at in places)
        if ranked and all(map(str.isdecimal, lefts | rights)):
            return  # Each level numbers its own nodes.
        if None in ends and may_be_numbered_apart(left, right):
            raise ambiguous(
                table, "its numbers may be edges, or two levels that are numbered apart"
            )
        if shared and (not ranked or 2 * shared >= min(len(lefts), len(rights))):
            _orient(table, layout, places, (len(lefts), len(rights)))
        return
    found = [
        (node, parent)
        for node, parent in permutations(places[:12], 2)
        if not rank_of(table.title(parent))
        and not (table.header and all(map(str.isdecimal, table.columns[parent])))
        and _points_to(table.columns[parent], table.columns[node])
    ]
    if len(found) > 1:
        raise ambiguous(table, "more than one column could hold the parents")
    if found:
        layout.id, layout.parent = found[0]
        texts = [at for at in places if not look_like_ids(table.columns[at])]
        if layout.name is None and look_like_ids(table.columns[found[0][0]]):
            layout.name = next((at for at in texts if at not in found[0]), None)


def may_be_numbered_apart(left: list[str], right: list[str]) -> bool:
    """Whether each class number has a group number, and none is a root of its own."""
    fine, coarse = sorted((set(left), set(right)), key=len, reverse=True)
    counts = [{str(first + n) for n in range(len(left))} for first in (0, 1)]
    return coarse < fine and fine in counts


def _is_weight(column: list[str]) -> bool:
    return all(re.fullmatch(r"\d*\.\d+|\{.*\}|", cell) for cell in column[:100])


def _points_to(parents: list[str], nodes: list[str]) -> bool:
    if not all(nodes) or not is_unique(nodes):
        return False
    pairs = zip(parents[:50_000], nodes, strict=False)
    targets = {a for a, b in pairs if a != b} - NOTHING - {"", "0", "-1"}
    inside = targets.intersection(nodes)
    # Some row must be a root, or these are merely two columns of small numbers.
    rooted = not inside.issuperset(parents) or any(map(str.__eq__, parents, nodes))
    return bool(inside) and 2 * len(inside) >= len(targets) and rooted


def _orient(
    table: Table, layout: Layout, places: list[int], distinct: tuple[int, int]
) -> None:
    """A hierarchy has more children than parents, and a root has no parent."""
    columns = [table.columns[at] for at in places]
    blank = [not all(one) or not NOTHING.isdisjoint(one) for one in columns]
    tops = [not {"root", "Root", "ROOT", "-1"}.isdisjoint(one) for one in columns]
    if distinct[0] != distinct[1]:
        parent = int(distinct[1] < distinct[0])
    elif blank[0] != blank[1] or tops[0] != tops[1]:
        parent = int(blank[1] if blank[0] != blank[1] else tops[1])
    else:
        parent = 0
    layout.parent, layout.id = places[parent], places[1 - parent]
    layout.name, layout.edges = None, True
    is_tree = is_unique(columns[1 - parent]) and not is_unique(columns[parent])
    clear = is_tree or blank[parent] or tops[parent]
    if not clear and max(distinct) < 1.5 * min(distinct):
        other = f"parent={table.title(layout.id)},child={table.title(layout.parent)}"
        table.warn(
            f"column {table.title(layout.parent)} was read as the parent, but the "
            f"edges could run either way. To turn them, add --columns {other}."
        )


def ambiguous(table: Table, cause: str) -> HiergenError:
    titles = ", ".join(table.title(place) for place in _filled(table)[:30])
    return HiergenError(
        f"{table.source}: {cause}. Give --columns the ranks from coarse to fine, or "
        f"id=COLUMN,parent=COLUMN. The columns are: {titles}."
    )
