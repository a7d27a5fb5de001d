"""Read a hierarchy from wherever it is: on disk, in memory, or in the labels alone."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .cells import NOTHING, Source, as_text, columns_of, is_frame
from .errors import HiergenError
from .ontology import Ontology
from .options import Reading
from .readers import limits, read
from .readers.choosing import choose
from .readers.containers.delimited import Grid
from .readers.containers.table import load_table
from .readers.containers.text import tidy
from .readers.homonyms import find_homonyms
from .readers.lists import add_names
from .readers.shapes.lineages import TOP, Lineages
from .readers.shapes.tables import table_candidates

IN_MEMORY = "the hierarchy"
SEPARATORS = (" > ", "/", ">", "\\", ";", "|")


def read_source(source: Source, reading: Reading = Reading()) -> Ontology:
    if isinstance(source, str | os.PathLike):
        return read(Path(source), reading)
    if is_frame(source):
        reading.allow_only(
            ("names", "columns", "relations", "blanks"), "for a DataFrame"
        )
        ontology = _read_frame(source, reading)
    else:
        reading.allow_only(("names",), "for a hierarchy in memory")
        ontology = _read_object(source)
    if not ontology.parents:
        raise HiergenError("The hierarchy names no classes. Add some.")
    if reading.names is not None:
        add_names(ontology, Path(reading.names))
    ontology.findings += find_homonyms(ontology)
    return ontology


def read_labels(labels: Collection[str], source: str) -> Ontology:
    """Labels that are paths are their own hierarchy, and others are a flat one."""
    return _read_texts(sorted(labels, key=_natural_order), source)


def _natural_order(text: str) -> list[tuple[int, str]]:
    """So that 10 follows 9."""
    parts = re.split(r"(\d+)", text)
    return [(len(part) * (number % 2), part) for number, part in enumerate(parts)]


def _read_texts(texts: Sequence[str], source: str) -> Ontology:
    separator = next((one for one in SEPARATORS if _are_paths(texts, one)), None)
    if separator is None:
        return Ontology(source, "a flat list", dict.fromkeys(texts, ()))
    lineages = Lineages(source)
    for text in texts:
        steps = [text] if text in NOTHING else text.split(separator)
        node = lineages.add([step.strip() for step in steps], None)
        if node != TOP:
            lineages.aliases[node].append(text)
    return lineages.ontology(f'paths split at "{separator.strip()}"')


def _are_paths(texts: Sequence[str], separator: str) -> bool:
    """A slash in "AC/DC" or a sign in ">50K" groups nothing."""
    firsts = [text.strip(separator).partition(separator) for text in texts]
    counts = Counter(first.strip() for first, _, _ in firsts)
    marked = [first.strip() for first, found, _ in firsts if found]
    grouped = sum(counts[first] > 1 for first in marked)
    if separator == " > " and len(marked) == len(texts):
        return True
    return 2 * grouped > len(marked)


def _read_frame(frame: Any, reading: Reading) -> Ontology:
    columns = columns_of(frame)
    cells = zip(*map(as_text, columns.values()), strict=True)
    rows = enumerate(([tidy(cell) for cell in row] for row in (columns, *cells)), 1)
    # Columns that nobody named are numbered from 0.
    is_named = list(columns) != [str(number) for number in range(len(columns))]
    if not is_named:
        next(rows)
    grid = Grid(IN_MEMORY, "a DataFrame", rows)
    table = load_table(grid, lambda _: 0 if is_named else None)
    return choose(table_candidates(table, reading), IN_MEMORY)


def _read_object(source: Any) -> Ontology:
    if hasattr(source, "is_directed"):
        return _read_graph(source)
    if isinstance(source, Mapping):
        return _read_mapping(source)
    if not _is_several(source):
        raise HiergenError(
            f"A hierarchy cannot be a {type(source).__name__}. Give a path, a nested "
            "dict, a list of edges or of paths, a DataFrame or a networkx graph."
        )
    rows = _in_order(source)
    if not any(map(_is_several, rows)):
        return _read_texts([text for text in map(_name, rows) if text], IN_MEMORY)
    if any(isinstance(row, Mapping) for row in rows):
        raise HiergenError(
            "The hierarchy is a list of dicts. Give records as a DataFrame, and groups "
            "as one dict."
        )
    paths = [list(map(_name, row if _is_several(row) else [row])) for row in rows]
    if all(len(path) == 2 for path in paths):
        return _read_edges(paths, "Write each edge as (parent, child).")
    lineages = Lineages(IN_MEMORY)
    for path in paths:
        lineages.add(path, None)
    return lineages.ontology("a list of paths")


def _read_graph(graph: Any) -> Ontology:
    if not graph.is_directed():
        raise HiergenError(
            "The graph is undirected, so it does not say which node is the parent. "
            "Give networkx.bfs_tree(graph, root)."
        )
    edges = [("", _name(node)) for node in graph]
    edges += [(_name(parent), _name(child)) for parent, child in graph.edges()]
    ontology = _read_edges(edges, "Give graph.reverse(), whose edges lead down.")
    for node, values in graph.nodes(data=True):
        if name := _name(values.get("name", values.get("label"))):
            ontology.names[_name(node)] = name
        if rank := _name(values.get("rank")):
            ontology.ranks[_name(node)] = rank
    return ontology


def _read_mapping(groups: Mapping[Any, Any]) -> Ontology:
    values = list(groups.values())
    if not any(map(_is_several, values)):
        edges = [(_name(parent), _name(child)) for child, parent in groups.items()]
        return _read_edges(edges, "Map each child to its parent, or a group to a list.")
    edges = [
        (_name(group), _name(member))
        for group, members in groups.items()
        for member, _ in _members(members)
    ]
    is_shallow = all(inner is None for one in values for _, inner in _members(one))
    keys = dict.fromkeys(map(_name, groups))
    if is_shallow and any(child in keys and child != above for above, child in edges):
        # A member that is a key as well is that very group.
        lone = [("", key) for key in keys]
        return _read_edges([*edges, *lone], "Map each group to its members.")
    lineages = Lineages(IN_MEMORY)
    pending = [(TOP, *pair, 0) for pair in reversed(list(_members(groups)))]
    while pending:
        parent, name, members, depth = pending.pop()
        if depth > limits.DEPTH:
            raise limits.too_deep(IN_MEMORY)
        node = lineages.child(parent, _name(name), None) if _name(name) else parent
        pending += [(node, *pair, depth + 1) for pair in [*_members(members)][::-1]]
    return lineages.ontology("a nested dict")


def _members(members: Any) -> Iterator[tuple[Any, Any]]:
    """Each member of a group, with its own members or None."""
    if isinstance(members, Mapping):
        yield from members.items()
    elif _is_several(members):
        for member in _in_order(members):
            yield from _members(member)
    elif members is not None:
        yield members, None


def _read_edges(edges: Iterable[Sequence[str]], remedy: str) -> Ontology:
    """An empty name at either end stands for no node."""
    parents: dict[str, dict[str, None]] = {}
    for parent, child in edges:
        for node in filter(None, (parent, child)):
            parents.setdefault(node, {})
        if parent and child and parent != child:
            parents[child][parent] = None
    concepts = {parent for above in parents.values() for parent in above}
    roots = [node for node in concepts if not parents[node]]
    leaves = [node for node, above in parents.items() if above and node not in concepts]
    if len(roots) > len(leaves) > 0:
        raise HiergenError(
            f'The hierarchy is upside down: "{leaves[0]}" is a class with '
            f'"{next(iter(parents[leaves[0]]))}" above it, and there are more roots '
            f"than classes. {remedy}"
        )
    graph = {node: tuple(above) for node, above in parents.items()}
    return Ontology(IN_MEMORY, "edges from parent to child", graph)


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _in_order(values: Iterable[Any]) -> list[Any]:
    """A set's order changes from process to process, and the classes' must not."""
    is_set = isinstance(values, set | frozenset)
    return sorted(values, key=str) if is_set else list(values)


def _name(value: object) -> str:
    return tidy(as_text([value])[0])
