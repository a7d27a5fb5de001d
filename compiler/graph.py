"""Walks over a graph that maps each node to its parents. None of them recurses.

Every compilation takes the first three. On networkx they are several times as slow
(`python -m benchmarks.choices graphs`), so it serves the walks that are seldom needed.
"""

from collections.abc import Iterable, Mapping
from typing import Any

Graph = Mapping[str, tuple[str, ...]]


def children_of(graph: Graph) -> dict[str, list[str]]:
    """The children of each node that has any."""
    children: dict[str, list[str]] = {}
    for node, parents in graph.items():
        for parent in parents:
            children.setdefault(parent, []).append(node)
    return children


def reach(edges: Mapping[str, Iterable[str]], start: Iterable[str]) -> list[str]:
    """`start` and everything that `edges` lead to from there, nearest first."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for node in found:
        for other in edges.get(node, ()):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def top_down(graph: Graph) -> list[str]:
    """Each node after all its parents, leaving out those on or below a cycle."""
    children = children_of(graph)
    waiting = {node: len(parents) for node, parents in graph.items()}
    order = [node for node, count in waiting.items() if not count]
    for node in order:
        for child in children.get(node, ()):
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    return order


def find_cycle(graph: Graph, order: Iterable[str]) -> list[str]:
    """A cycle among the nodes that `top_down` left out, each parent first."""
    import networkx

    stuck = graph.keys() - order
    # Each has a parent that is stuck too, so a walk upwards never has to turn back.
    upwards = [(node, min(stuck.intersection(graph[node]))) for node in stuck]
    cycle = networkx.find_cycle(networkx.DiGraph(upwards), source=min(stuck))
    return [edge[0] for edge in (cycle[0], *reversed(cycle))]


def deepest_parents(graph: Graph, order: Iterable[str]) -> dict[str, str]:
    """For each node, the parent with the longest path from a root, then least id."""
    depths: dict[str, int] = {}
    chosen = {}
    for node in order:
        parents = graph[node]
        if not parents:
            depths[node] = 0
            continue
        parent = parents[0]
        if len(parents) > 1:
            parent = min(parents, key=lambda other: (-depths[other], other))
        chosen[node] = parent
        depths[node] = depths[parent] + 1
    return chosen


def first_parents(graph: Graph) -> dict[str, str]:
    """For each node, the parent from which a depth-first search by id meets it."""
    import networkx

    top: Any = object()
    edges = [(up, node) for node in sorted(graph) for up in graph[node] or (top,)]
    chosen = networkx.dfs_predecessors(networkx.DiGraph(edges), top)
    return {node: parent for node, parent in chosen.items() if parent is not top}
