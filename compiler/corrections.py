"""Apply --parent, --exclude and --root to the graph of an ontology."""

from collections.abc import Sequence

from .errors import HiergenError
from .graph import Graph, children_of, reach
from .matching import Matcher
from .ontology import Ontology
from .options import Selection


def correct(ontology: Ontology, selection: Selection) -> Graph:
    """The nodes that remain, in their order, with the parents that remain."""
    matcher = Matcher.of_ontology(ontology)
    graph: Graph = ontology.parents
    if selection.parent:
        graph = {**graph, **_moves(matcher, selection.parent)}
    if selection.root is None and not selection.exclude:
        return graph
    excluded = set(matcher.require(selection.exclude, "--exclude").values())
    children = children_of(graph)
    if selection.root is None:
        # What lies below an excluded node stays if it has a way up that avoids it.
        inside = graph.keys() - reach(children, excluded)
    else:
        inside = set(matcher.require([selection.root], "--root").values())
    root = None if selection.root is None else min(inside)
    for node in excluded:
        children.pop(node, None)
    inside = set(reach(children, inside)) - excluded
    return {
        node: () if node == root else tuple(up for up in parents if up in inside)
        for node, parents in graph.items()
        if node in inside
    }


def _moves(matcher: Matcher, corrections: Sequence[str]) -> Graph:
    moves = {}
    for correction in corrections:
        child, parent = _sides(matcher, correction)
        nodes = matcher.require([child, parent], f"--parent {correction}")
        above = () if nodes[child] == nodes[parent] else (nodes[parent],)
        if moves.setdefault(nodes[child], above) != above:
            raise HiergenError(f'--parent gives "{child}" two parents. Keep one.')
    return moves


def _sides(matcher: Matcher, correction: str) -> tuple[str, str]:
    cuts = [
        (correction[:at].strip(), correction[at + 1 :].strip())
        for at, character in enumerate(correction)
        if character == "="
    ]
    cuts = [cut for cut in cuts if all(cut)]
    if not cuts:
        raise HiergenError(f"--parent {correction}: write it as CHILD=PARENT.")
    if len(cuts) > 1:  # An id may hold "=", as an IRI with a query does.
        cuts = [cut for cut in cuts if not matcher.match(cut).leftovers] or cuts
    return cuts[0]
