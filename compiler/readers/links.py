"""Tables whose rows point to each other: edges, parent ids and child lists."""

from collections import Counter
from itertools import compress
from operator import contains

from ..cells import NOTHING
from ..errors import HiergenError
from ..ontology import Finding, Ontology
from .disagreements import find_disagreements
from .layout import Layout, first_with_role, split_list
from .table import Table
from .vocabulary import fold, look_like_ids, with_role

_NO_PARENT = NOTHING | {"", "0", "-1", "none", "nil", "~"}


def read_links(
    table: Table, layout: Layout, synonyms: dict[str, list[str]]
) -> Ontology:
    """`synonyms` holds further aliases, by the id of the accepted row."""
    assert layout.id is not None
    if not all(table.columns[layout.id]):
        _handle_missing_ids(table, layout, layout.id)
    ids = table.columns[layout.id]
    if layout.children is not None:
        shape = f'child lists in {table.container}, "{table.title(layout.children)}"'
    else:
        shape = "an edge list" if layout.edges else "an id and parent table"
        shape += f" in {table.container}, parent {table.title(layout.parent or 0)}"
    read_as = f"{shape}, id {table.title(layout.id)}"
    lines = dict(zip(ids, table.lines, strict=True))
    if len(lines) < len(ids):
        lines.update(zip(reversed(ids), reversed(table.lines), strict=True))
    ontology = Ontology(table.source, read_as, dict.fromkeys(lines, ()), lines=lines)
    _describe(ontology, table, layout, ids)
    if layout.children is not None:
        _link_children(ontology, table, ids, table.columns[layout.children])
    elif layout.parent is not None:
        cells = table.columns[layout.parent]
        _link_parents(ontology, table, layout, ids, cells)
        if not layout.edges:
            ontology.findings += find_disagreements(ontology, table, ids, cells)
    for node, others in synonyms.items():
        if node in ontology.parents:
            ontology.aliases[node] = (*ontology.aliases.get(node, ()), *others)
    if layout.index is not None:
        ontology.classes = _numbered_classes(table, ids, layout.index)
    return ontology


def _handle_missing_ids(table: Table, layout: Layout, place: int) -> None:
    """An edge with no child declares its parent. Any other row needs an id."""
    ids = table.columns[place]
    for row in [row for row, node in enumerate(ids) if not node]:
        if layout.edges and layout.parent is not None:
            ids[row] = table.columns[layout.parent][row]
        elif any(
            table.columns[at][row]
            for at in (layout.parent, layout.name, layout.children)
            if at is not None
        ):
            raise HiergenError(
                f"{table.source}:{table.lines[row]}: this row has nothing in the "
                f'column "{table.title(place)}". Give it an id, or delete it.'
            )
    table.keep_rows(list(ids))


def _describe(ontology: Ontology, table: Table, layout: Layout, ids: list[str]) -> None:
    def by_id(column: list[str]) -> dict[str, str]:
        return dict(compress(zip(ids, column, strict=True), column))

    if layout.name is not None:
        names = table.columns[layout.name]
        ontology.names = by_id(names)
        if len(ontology.parents) < len(ids):
            _refuse_reused_ids(ontology, table, ids, names)
    if layout.rank is not None:
        column = table.columns[layout.rank]
        lowered = {rank: rank.lower() for rank in set(column)}
        ontology.ranks = by_id(list(map(lowered.__getitem__, column)))
    aliases, lists = ontology.aliases, first_with_role(table, "alias")
    for place in layout.aliases:
        column = table.columns[place]
        if place in (layout.id, layout.name):
            continue
        if not aliases and place != lists:
            aliases.update(compress(zip(ids, zip(column), strict=True), column))
            continue
        for node, cell in compress(zip(ids, column, strict=True), column):
            others = split_list(cell) if place == lists else (cell,)
            aliases[node] = (*aliases.get(node, ()), *others)


def _refuse_reused_ids(
    ontology: Ontology, table: Table, ids: list[str], names: list[str]
) -> None:
    seen: dict[str, tuple[str, int]] = {}
    for node, name, line in compress(zip(ids, names, table.lines, strict=True), names):
        other, other_line = seen.setdefault(node, (name, line))
        if other != name:
            raise HiergenError(
                f'{ontology.source}:{line}: the id "{node}" is "{name}" here, but '
                f'"{other}" on line {other_line}. Give each its own id.'
            )


def _link_parents(
    ontology: Ontology, table: Table, layout: Layout, ids: list[str], cells: list[str]
) -> None:
    known = ontology.parents
    distinct = dict.fromkeys(cells)
    resolve = _Resolver(ontology)
    no_parent = _NO_PARENT - {"0"} if layout.edges else _NO_PARENT
    links = {
        cell: () if cell in no_parent and cell not in known else resolve(cell)
        for cell in distinct
    }
    missing = {one for link in links.values() for one in link if one not in known}
    # Where parents have rows of their own, one that has none is a mistake.
    inner = any(one in known for link in links.values() for one in link)
    declared = not layout.edges and (() in links.values() or inner)
    has_names = layout.name is not None
    dangling = declared and (() in links.values() or has_names)
    dropped = missing if dangling and look_like_ids(sorted(missing)) else set()
    if len(known) == len(ids) and not missing:
        linked = list(map(links.__getitem__, cells))
        known.update(zip(ids, linked, strict=True))
        for node in compress(ids, map(contains, linked, ids)):
            known[node] = tuple(parent for parent in known[node] if parent != node)
        return
    several: dict[str, dict[str, None]] = {}
    for node, cell, line in zip(ids, cells, table.lines, strict=True):
        link = links[cell]
        if not missing.isdisjoint(link):
            for parent in (one for one in link if one in missing):
                if dangling and parent not in known:
                    kept = parent not in dropped
                    ontology.findings.append(
                        dangling_parent(ontology, node, parent, line, kept)
                    )
                if parent not in dropped and parent not in known:
                    known[parent], ontology.lines[parent] = (), line
            link = tuple(one for one in link if one not in dropped)
        if node in link:
            link = tuple(one for one in link if one != node)
        if known[node]:
            several.setdefault(node, dict.fromkeys(known[node])).update(
                dict.fromkeys(link)
            )
        else:
            known[node] = link
    known.update((node, tuple(parents)) for node, parents in several.items())
    for place in with_role(table.header, "parent"):
        if place != layout.parent and fold(table.header[place]).endswith("name"):
            for cell, name in zip(cells, table.columns[place], strict=True):
                if name and cell in known:
                    ontology.names.setdefault(cell, name)


def dangling_parent(
    ontology: Ontology, node: str, parent: str, line: int | None, kept: bool = False
) -> Finding:
    outcome = "It was added at the top" if kept else "The link was left out"
    return Finding(
        "dangling",
        f'"{ontology.names.get(node, node)}" has the parent "{parent}", which the '
        f"source does not define. {outcome}. Add the parent, or correct the link.",
        ontology.source,
        line,
        (node,),
    )


class _Resolver:
    """The nodes that a cell points to: by id, by name, or as a list of those."""

    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self.by_name: dict[str, str | None] | None = None

    def __call__(self, cell: str) -> tuple[str, ...]:
        known = self.ontology.parents
        if cell in known:
            return (cell,)
        if (node := self._named(cell)) is not None:
            return (node,)
        parts = [self._named(part) or part for part in split_list(cell)]
        is_list = (
            "\x1f" in cell
            or cell.startswith("[")
            or all(map(known.__contains__, parts))
        )
        return tuple(dict.fromkeys(parts)) if is_list else (cell,)

    def _named(self, name: str) -> str | None:
        ontology = self.ontology
        if name in ontology.parents or look_like_ids([name]):
            return None
        if self.by_name is None:
            uses = Counter(ontology.names.values())
            self.by_name = {
                one: node if uses[one] == 1 else None
                for node, one in ontology.names.items()
            }
        if name in self.by_name and self.by_name[name] is None:
            lines = [ontology.lines[a] for a, b in ontology.names.items() if b == name]
            raise HiergenError(
                f'{ontology.source}: a link points to "{name}", which names the rows '
                f"on lines {lines[0]} and {lines[1]}. Write the id in its place."
            )
        return self.by_name.get(name)


def _link_children(
    ontology: Ontology, table: Table, ids: list[str], cells: list[str]
) -> None:
    resolve, known = _Resolver(ontology), ontology.parents
    parents: dict[str, dict[str, None]] = {}
    for node, cell, line in zip(ids, cells, table.lines, strict=True):
        members = () if cell in NOTHING or not cell else resolve(cell)
        if members == (cell,) and cell not in known:
            members = split_list(cell)
        for child in members:
            ontology.lines.setdefault(child, line)
            if child != node:
                parents.setdefault(child, {})[node] = None
    undefined = [child for child in parents if child not in known]
    known.update((child, tuple(above)) for child, above in parents.items())
    for child in undefined if "" in cells else ():
        message = f'the child "{child}" has no entry of its own. It is kept as a class.'
        line = ontology.lines[child]
        ontology.findings.append(
            Finding("dangling", message, ontology.source, line, (child,))
        )


def _numbered_classes(table: Table, ids: list[str], place: int) -> tuple[str, ...]:
    numbered: dict[int, str] = {}
    column = table.columns[place]
    for node, cell, line in compress(
        zip(ids, column, table.lines, strict=True), column
    ):
        if cell in NOTHING or cell == "-1":
            continue
        valid = cell.isdecimal() and len(cell) < 19
        if not valid or numbered.setdefault(int(cell), node) != node:
            raise HiergenError(
                f'{table.source}:{line}: "{cell}" in the column "{table.title(place)}" '
                "should be a class number that no other row has. Correct it."
            )
    return tuple(dict.fromkeys(numbered[number] for number in sorted(numbered)))
