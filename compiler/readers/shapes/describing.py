"""The columns that describe a row's node: its names, description, rank and number."""

import re
from dataclasses import replace
from itertools import compress

from ...errors import HiergenError
from ...ontology import Ontology
from ..vocabulary import words_of
from .columns import Column, split_list, with_role
from .layout import Layout

# Authors start with a capital or a bracket, or are such as "d'Orbigny" and "van Dam".
_AUTHORED = re.compile(
    r"([A-Z][a-zë-]+(?: \([A-Z][a-z]+\)(?= [a-z]))?"
    r"(?: (?!(?:van|von|de[rn]?|da|du|l[ae]) )(?:subsp\. |var\. |f\. )?[a-zë-]+(?="
    r" ))*) "
    r"(?:[(A-ZÀ-Þ]|d'|(?:van|von|de[rn]?|da|du|l[ae]) ).*"
)


def with_descriptions(
    layout: Layout, free: list[Column], language: str | None
) -> Layout:
    """Give the `free` columns, which the shape does not use, the roles still open."""

    def take(chosen: Column | None, candidates: list[Column]) -> Column | None:
        column = chosen or next((one for one in candidates if one in free), None)
        if column in free:
            free.remove(column)
        return column

    free = [column for column in free if column not in layout.uses]
    is_nested = not layout.uses.keys() - {layout.depth, layout.id, layout.name}
    own = [column for column in free if column.variety > 0.5 or is_nested]
    codes = [c for c in own if c.kind == "codes" and c.role in (None, "name")]
    ids = with_role(own, "id") + [c for c in codes if c.is_key or c.role == "name"]
    key = layout.key or take(None, [c for c in ids if c.variety > 0.9 or is_nested])
    texts = [column for column in own if column.kind in ("names", "prose")]
    names = with_role([c for c in own if c.kind != "prose"], "name", "child")
    is_coded = (
        layout.levels[-1].kind == "codes"
        if layout.levels
        else (key is None or key.kind != "names" or layout.code or is_nested)
    )
    if is_coded:
        # A code's title may be headed anything, and often is "Description".
        is_full = [c for c in texts if 2 * len(c.filled) > len(c.sample)]
        names += with_role(texts, "name") + with_role(is_full, "description")
        names += [] if layout.path else [c for c in is_full if c.role is None]
    if language or (
        names and re.search(r"[\W_][a-z]{2}\)?$", names[0].heading.lower())
    ):
        spoken = (language or "en").lower()
        names.sort(key=lambda c: spoken not in re.split(r"[\W_]", c.heading.lower()))
    name = take(layout.name, names)
    prose = [c for c in texts if c.kind == "prose" and c.role in (None, "note")]
    prose = [
        c
        for c in prose
        if not re.search("(?i)publish|accord|cit|refer|source", c.heading)
    ]
    is_title = name is not None and name.role == "description"
    described = [
        c
        for c in with_role(free, "description")
        if not (is_title and _renames(c, layout, name))
    ]
    description = take(layout.description, described + prose)
    aliases = [
        column
        for column in free
        if column.role == "alias"
        or (column in own and column.variety > 0.9 and _renames(column, layout, name))
    ]
    return replace(
        layout,
        id=None if layout.code or layout.child else key,
        name=name,
        description=description,
        rank=take(layout.rank, with_role(free, "rank")),
        index=take(layout.index, with_role(free, "index")),
        aliases=(*layout.aliases, *aliases),
    )


def _renames(column: Column, layout: Layout, name: Column | None) -> bool:
    if column.role in ("id", "name", "child"):
        return len(column.filled) > 0.95 * len(column.sample) or column.role == "name"
    if name and column.role == "description" == name.role:
        return words_of(column.heading) == words_of(name.heading)
    is_own = column.kind == "names" and len(column.filled) > 0.9 * len(column.sample)
    return bool(layout.levels) and column.role is None and is_own


def other_names(layout: Layout) -> list[Column]:
    columns = (layout.id, layout.name, *layout.aliases)
    return [c for c in dict.fromkeys(columns) if c and c not in layout.levels]


def describe(ontology: Ontology, layout: Layout, nodes: list[str]) -> None:
    """`nodes` has the node of each row, or an empty id for a row that has none."""

    def by_node(cells: list[str]) -> dict[str, str]:
        found = dict(compress(zip(nodes, cells, strict=True), cells))
        found.pop("", None)
        return found

    is_named = layout.key and layout.key.raw == nodes and not layout.levels

    for column in other_names(layout):
        if column.raw == nodes or (column is layout.name and is_named):
            continue
        pairs = filter(all, zip(nodes, column.cells, strict=True))
        if column.role == "alias" or column.kind == "lists":
            pairs = ((node, one) for node, cell in pairs for one in split_list(cell))
        ontology.add_aliases(pairs)
    for column in (*layout.levels[-1:], layout.name):
        if (
            column
            and "scientific" in column.heading.lower()
            and any(map(_AUTHORED.fullmatch, column.filled))
        ):
            found = zip(nodes, map(_AUTHORED.fullmatch, column.cells), strict=True)
            ontology.add_aliases((node, one[1]) for node, one in found if node and one)
    if layout.description:
        ontology.descriptions = by_node(layout.description.cells)
    if layout.rank:
        lowered = {rank: rank.lower() for rank in set(layout.rank.cells)}
        ontology.ranks |= by_node(list(map(lowered.__getitem__, layout.rank.cells)))
    if layout.index:
        ontology.classes = _numbered_classes(nodes, layout.index)
    elif (
        layout.id
        and layout.id.are_whole_numbers
        and not (layout.parent or layout.children)
    ):
        _order_by_number(ontology, by_node(layout.id.cells))


def _numbered_classes(nodes: list[str], index: Column) -> tuple[str, ...]:
    numbered: dict[int, str] = {}
    for node, cell, line in zip(nodes, index.cells, index.table.lines, strict=True):
        if not node or cell in ("", "-1"):
            continue
        valid = cell.isdecimal() and len(cell) < 19
        if not valid or numbered.setdefault(int(cell), node) != node:
            raise HiergenError(
                f'{index.table.source}:{line}: "{cell}" in the column "{index.title}" '
                "should be a class number that no other row has. Correct it."
            )
    return tuple(dict.fromkeys(numbered[number] for number in sorted(numbered)))


def _order_by_number(ontology: Ontology, numbers: dict[str, str]) -> None:
    """The leaves' ids are the class order, if they count from 0 or 1."""
    leaves = ontology.leaves()
    by_number = {numbers.get(node, "x").lstrip("0") or "0": node for node in leaves}
    for first in (0, 1):
        order = [by_number.get(str(first + n), "") for n in range(len(leaves))]
        if all(order) and order != leaves:
            ontology.classes = tuple(order)
