"""Walks over a graph that maps each node to its parents. None of them recurses."""

from collections.abc import Iterable, Mapping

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
    # Only an error needs networkx, which is slow to import.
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
    children = children_of(graph)
    roots = sorted((node for node in graph if not graph[node]), reverse=True)
    stack: list[tuple[str, str | None]] = [(root, None) for root in roots]
    chosen = {}
    while stack:
        node, parent = stack.pop()
        if node in chosen:
            continue
        if parent is not None:
            chosen[node] = parent
        below = sorted(children.get(node, ()), reverse=True)
        stack.extend((child, node) for child in below)
    return chosen
