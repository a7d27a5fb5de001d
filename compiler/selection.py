"""From an ontology, which is a graph, to the tree of the chosen classes."""

from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .corrections import correct
from .errors import HiergenError
from .graph import (
    Graph,
    children_of,
    deepest_parents,
    find_cycle,
    first_parents,
    reach,
    top_down,
)
from .labels import LABEL_REMEDY, refuse_incomplete
from .matching import EVERYTHING_BELOW, Matcher
from .messages import logger
from .ontology import Finding, Ontology
from .options import Selection
from .tree import Tree

log = logger(__name__)

MOST_UNLABELLED = 20_000
"""A larger source, such as WordNet, is one to pick from."""
_LABELS = "the training data"


def select_tree(
    ontology: Ontology,
    selection: Selection = Selection(),
    *,
    paper: bool = False,
    labels: Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
    unlabelled: bool = False,
) -> tuple[Tree, list[Finding]]:
    """The tree, and what is odd about it, with the ontology's findings on its nodes.

    Without `selection.classes`, the classes are those of the training data's `labels`
    that have no other label below them, or without labels the source's own. With
    `unlabelled`, the source's classes that lie below none of those are classes too.
    """
    if ontology.tree is not None:
        if selection == Selection():
            return ontology.tree, list(ontology.findings)
        labels = None  # A generated head keeps its classes.
    graph = correct(ontology, selection)
    findings = list(ontology.findings)
    labelled: dict[str, str] = {}
    if selection.classes is not None:
        classes = _listed_classes(ontology, selection.classes, label_map)
        findings += _left_out(ontology, [node for node in classes if node not in graph])
    elif labels is not None:
        matcher = Matcher.of_ontology(ontology)
        # Loose matches are reported when the rows are matched to the finished tree.
        labelled = matcher.require(
            labels, _LABELS, label_map, LABEL_REMEDY, report=False
        )
        classes = _labelled_classes(ontology, graph, labelled, unlabelled)
    else:
        classes = ontology.classes or _leaves(ontology, graph)
    classes = [node for node in classes if node in graph]

    # A cycle has no leaf, so where every leaf is wanted, every node is looked at.
    if selection.classes is not None or labels is not None:
        wanted = reach(graph, [*classes, *labelled.values()])
        graph = {node: graph[node] for node in wanted}
    order = top_down(graph)
    if len(order) < len(graph):
        raise _cycle_error(ontology, find_cycle(graph, order))
    if not classes:
        raise HiergenError(
            f"{ontology.source}: no class is left. "
            "Check --classes, --root and --exclude."
        )

    chosen = first_parents(graph) if paper else deepest_parents(graph, order)
    tree, indices = _build(ontology, classes, chosen)
    if any(len(parents) > 1 for parents in graph.values()):
        tree = replace(tree, incomplete=_incomplete(tree, indices, graph, order))
    elif (before := ontology.tree) is not None:
        lacking = (tree.index.get(before.ids[index]) for index in before.incomplete)
        concepts = sorted(p for p in lacking if p is not None and p > tree.root)
        tree = replace(tree, incomplete=tuple(concepts))
    refuse_incomplete(tree, labelled, _LABELS)
    relevant = [f for f in findings if not f.nodes or graph.keys() & f.nodes]
    return tree, [*relevant, *_dropped_edges(ontology, graph, chosen, indices)]


def _listed_classes(
    ontology: Ontology,
    listing: Path | Sequence[str],
    label_map: Mapping[str, str] | None,
) -> list[str]:
    source, entries = "--classes", listing
    if isinstance(entries, Path):
        from .readers import read_list

        source, entries = str(entries), read_list(entries)
    nodes = Matcher.of_ontology(ontology).require(entries, source, label_map)
    first: dict[str, str] = {}
    for entry in entries:
        node = nodes[entry]
        # A label map may merge classes on purpose. Any other repeat would silently
        # shift the index of every class after it.
        if node in first and not label_map:
            raise HiergenError(
                f'{source}: "{first[node]}" and "{entry}" are the same class, '
                f'"{node}". List each class once.'
            )
        first.setdefault(node, entry)
    return list(first)


def _labelled_classes(
    ontology: Ontology, graph: Graph, labelled: Mapping[str, str], unlabelled: bool
) -> list[str]:
    outside = [f'"{label}"' for label, node in labelled.items() if node not in graph]
    if outside:
        raise HiergenError(
            f"--root or --exclude leaves out labels of {_LABELS}: "
            f"{', '.join(outside)}. Remove those rows, or change the option."
        )
    nodes = set(labelled.values())
    nodes -= set(reach(graph, (parent for node in nodes for parent in graph[node])))
    leaves = ontology.classes or _leaves(ontology, graph)
    if unlabelled and len(leaves) <= MOST_UNLABELLED:
        nodes.update(set(leaves).difference(reach(children_of(graph), nodes)))
    classes = [node for node in leaves if node in nodes]
    inner = nodes.difference(classes)
    if inner or len(classes) < len(leaves):
        log.info(
            f"The labels name {len(classes):,} of the {len(leaves):,} classes of "
            f"{ontology.source}"
            + f", and {len(inner):,} other nodes that become classes"
            * bool(inner)
        )
    if inner and ontology.classes:
        return classes + [node for node in graph if node in inner]
    return [node for node in graph if node in nodes] if inner else classes


def _leaves(ontology: Ontology, graph: Graph) -> list[str]:
    concepts = {parent for parents in graph.values() for parent in parents}
    if graph is not ontology.parents:
        # A concept that a correction emptied is no class, unless that correction
        # only undid a cycle or an edge that was written the wrong way round.
        for child, parents in ontology.parents.items():
            for parent in parents:
                if parent in concepts or parent not in graph:
                    continue
                if child not in reach(graph, [parent]):
                    concepts.add(parent)
    return [node for node in graph if node not in concepts]


def _build(
    ontology: Ontology, classes: list[str], chosen: Mapping[str, str]
) -> tuple[Tree, dict[str, int]]:
    """The tree, and each node's index: its concept's, where it is also a class."""
    # Concepts stand in the order in which the classes meet them, so the tree depends
    # on the order of the classes and not on that of the file's other rows.
    concepts: dict[str, None] = {}
    for node in classes:
        unmet = []
        while (node := chosen.get(node)) is not None and node not in concepts:
            unmet.append(node)
        concepts.update(dict.fromkeys(reversed(unmet)))
    nodes = [*classes, *concepts]
    tops = {node for node in nodes if node not in chosen}
    root = len(classes)
    if len(tops) > 1 or not concepts:
        nodes.insert(root, _unused("root", ontology.parents))
    indices = {node: index for index, node in enumerate(nodes)}
    parents = [indices[chosen[node]] if node in chosen else root for node in nodes]
    parents[root] = -1
    ids = list(nodes)
    aliases = [ontology.aliases.get(node, ()) for node in nodes]
    for index, node in enumerate(classes):
        if node in concepts:
            parents[index] = concept = indices[node]
            ids[concept] = _unused(node + EVERYTHING_BELOW, ontology.parents)
            aliases[concept] = ()
    tree = Tree(
        ids=tuple(ids),
        names=tuple(ontology.names.get(node, node) for node in nodes),
        parents=tuple(parents),
        ranks=tuple(ontology.ranks.get(node, "") for node in nodes),
        aliases=tuple(aliases),
        class_count=len(classes),
    )
    return tree, {node: at for node, at in indices.items() if node in ontology.parents}


def _unused(node: str, taken: Container[str]) -> str:
    while node in taken:
        node += "*"
    return node


def class_starts(tree: Tree) -> list[int]:
    """For each node, how many classes come before its own in depth-first order."""
    starts, free = [0] * len(tree), [0] * len(tree)
    for index in tree.top_down:
        starts[index] = free[index] = free[tree.parents[index]]
        free[tree.parents[index]] += tree.sizes[index]
    return starts


def _incomplete(
    tree: Tree, indices: Mapping[str, int], graph: Graph, order: list[str]
) -> tuple[int, ...]:
    """Concepts with a class that lies below them in the graph but not in the tree."""
    # In depth-first order a concept's classes are one span, so it is enough to know
    # the first and the last class that the graph puts below it.
    starts = class_starts(tree)
    firsts = {node: starts[index] for node, index in indices.items()}
    ends = {node: starts[index] + tree.sizes[index] for node, index in indices.items()}
    for node in reversed(order):
        for parent in graph[node] if node in firsts else ():
            firsts[parent] = min(firsts[node], firsts.get(parent, len(tree)))
            ends[parent] = max(ends[node], ends.get(parent, 0))
    return tuple(
        sorted(
            index
            for node, index in indices.items()
            if index > tree.root and ends[node] - firsts[node] > tree.sizes[index]
        )
    )


def _dropped_edges(
    ontology: Ontology, graph: Graph, chosen: Mapping[str, str], kept: Container[str]
) -> Iterator[Finding]:
    for node, parents in graph.items():
        if len(parents) > 1 and node in kept:
            others = sorted(set(parents) - {chosen[node]})
            yield Finding(
                "dropped-edge",
                f"{_quote(ontology, node)} stays under "
                f"{_quote(ontology, chosen[node])}, and its edge to "
                f"{' and '.join(_quote(ontology, other) for other in others)} is "
                "dropped. Choose with --parent CHILD=PARENT.",
                ontology.source,
                ontology.lines.get(node),
                (node,),
            )


def _left_out(ontology: Ontology, nodes: list[str]) -> list[Finding]:
    if not nodes:
        return []
    message = (
        f"--root or --exclude leaves out {len(nodes):,} of --classes, first "
        f"{_quote(ontology, nodes[0])}. The classes after them move up."
    )
    return [Finding("other", message, ontology.source)]


def _cycle_error(ontology: Ontology, cycle: list[str]) -> HiergenError:
    steps = [_quote(ontology, node) + _on_line(ontology, node) for node in cycle[:-1]]
    line = ontology.lines.get(cycle[0])
    return HiergenError(
        f"{ontology.source}{f':{line}' if line else ''}: the hierarchy has a cycle: "
        f"{' > '.join(cycle)}.\nEach of {', '.join(steps)} is the parent of the next. "
        "Remove one of these edges, or replace it with --parent CHILD=PARENT."
    )


def _quote(ontology: Ontology, node: str) -> str:
    name = ontology.names.get(node, node)
    return f'"{node}"' if name in node else f'"{name}" ({node})'


def _on_line(ontology: Ontology, node: str) -> str:
    return f" on line {ontology.lines[node]}" if node in ontology.lines else ""
