"""Build the graph of a table whose rows have ids, and point to each other by them."""

from collections import Counter
from collections.abc import Iterable
from itertools import compress
from operator import contains

from ...errors import HiergenError
from ...ontology import Finding, Ontology
from ..containers.table import Table
from ..vocabulary import look_like_ids
from .columns import LIST_MARK, Column, split_list
from .layout import Layout
from .links import NO_PARENT


def declare_nodes(table: Table, ids: list[str], name: Column | None) -> Ontology:
    """A node for each id, named, and as yet without parents."""
    lines = dict(zip(ids, table.lines, strict=True))
    if len(lines) < len(ids):
        lines.update(zip(reversed(ids), reversed(table.lines), strict=True))
    lines.pop("", None)
    ontology = Ontology(table.source, "", dict.fromkeys(lines, ()), lines=lines)
    if name is None:
        return ontology
    if len(lines) == len(ids):
        ontology.names = dict(compress(zip(ids, name.cells, strict=True), name.cells))
        return ontology
    for node, own, line in zip(ids, name.cells, table.lines, strict=True):
        if (
            node
            and own
            and ontology.names.setdefault(node, own).casefold() != own.casefold()
        ):
            raise HiergenError(
                f'{table.source}:{line}: the id "{node}" is "{own}" here, but '
                f'"{ontology.names[node]}" on line {lines[node]}. Give each its own id.'
            )
    return ontology


def add_edges(ontology: Ontology, edges: Iterable[tuple[str, str]]) -> None:
    """Each is a child and its parent, and both are nodes."""
    known = ontology.parents
    several: dict[str, dict[str, None]] = {}
    for child, parent in edges:
        if child == parent:
            continue
        if known[child]:
            several.setdefault(child, dict.fromkeys(known[child]))[parent] = None
        else:
            known[child] = (parent,)
    known.update((node, tuple(parents)) for node, parents in several.items())


def ids_of(layout: Layout) -> list[str]:
    """An edge with no child declares its parent. Any other row needs an id."""
    key, link = layout.key, layout.parent or layout.children
    assert key and link
    if all(key.raw):
        return key.raw
    if layout.child:
        return [own or above for own, above in zip(key.raw, link.cells, strict=True)]
    others = [column.cells for column in (link, layout.name) if column]
    for line, node, *cells in zip(key.table.lines, key.raw, *others, strict=True):
        if not node and any(cells):
            raise HiergenError(
                f"{key.table.source}:{line}: this row has nothing in the column "
                f'"{key.title}". Give it an id, or delete it.'
            )
    return key.raw


def link_parents(
    ontology: Ontology, layout: Layout, ids: list[str], link: Column
) -> None:
    known, resolve = ontology.parents, _Resolver(ontology)
    no_parent = NO_PARENT - {"0"} if layout.child else NO_PARENT
    links = {
        cell: () if cell in no_parent and cell not in known else resolve(cell)
        for cell in dict.fromkeys(link.raw)
    }
    missing = {one for parents in links.values() for one in parents if one not in known}
    # Where parents have rows of their own, one that has none is a mistake.
    has_inner = any(one in known for parents in links.values() for one in parents)
    is_dangling = not layout.child and (
        () in links.values() or (has_inner and layout.name)
    )
    dropped = missing if is_dangling and look_like_ids(sorted(missing)) else set()
    linked = list(map(links.__getitem__, link.raw))
    if len(known) == len(ids) and not missing:
        # A row for each node, as the largest sources have.
        known.update(zip(ids, linked, strict=True))
        for node in compress(ids, map(contains, linked, ids)):
            known[node] = tuple(parent for parent in known[node] if parent != node)
        return
    rows = zip(ids, linked, link.table.lines, strict=True)
    for node, parents, line in rows if missing else ():
        for parent in (one for one in parents if one not in known):
            if is_dangling:
                kept = parent not in dropped
                ontology.findings.append(
                    dangling_parent(ontology, node, parent, line, kept)
                )
            if parent not in dropped:
                known[parent], ontology.lines[parent] = (), line
    pairs = zip(ids, link.raw, strict=True)
    add_edges(
        ontology, ((n, up) for n, cell in pairs for up in links[cell] if up in known)
    )


def link_children(ontology: Ontology, ids: list[str], link: Column) -> None:
    known, resolve = ontology.parents, _Resolver(ontology)
    edges = []
    for node, cell, line in compress(
        zip(ids, link.cells, link.table.lines, strict=True), link.cells
    ):
        members = resolve(cell)
        for child in (
            split_list(cell) if members == (cell,) and cell not in known else members
        ):
            ontology.lines.setdefault(child, line)
            edges.append((child, node))
    undefined = dict.fromkeys(child for child, _ in edges if child not in known)
    known.update(dict.fromkeys(undefined, ()))
    add_edges(ontology, edges)
    for child in undefined if "" in link.raw else ():
        message = f'the child "{child}" has no entry of its own. It is kept as a class.'
        line = ontology.lines[child]
        ontology.findings.append(
            Finding("dangling", message, ontology.source, line, (child,))
        )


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
            LIST_MARK in cell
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
