"""Choose the concepts that get a gate, by the first paper's two rules."""

from .tree import Tree


def condense(tree: Tree, tau: float, delta: int) -> tuple[int, ...]:
    """The concepts that survive, each after its surviving ancestors.

    A concept goes if it has fewer than `delta` classes, or if it has at least `tau`
    of the classes of its nearest surviving ancestor.
    """
    survivor = {tree.root: tree.root}
    gates = []
    for concept in range(tree.root + 1, len(tree)):
        above = survivor[tree.parents[concept]]
        size = tree.sizes[concept]
        if size >= delta and size / tree.sizes[above] < tau:
            gates.append(concept)
            above = concept
        survivor[concept] = above
    return tuple(gates)


def condensed_children(tree: Tree, gates: tuple[int, ...]) -> dict[int, list[int]]:
    """For the root and each gate, the gates and then the classes right below it."""
    children: dict[int, list[int]] = {index: [] for index in (tree.root, *gates)}
    survivor = {tree.root: tree.root}
    for index in tree.top_down:
        above = survivor[tree.parents[index]]
        if index in children or index < tree.class_count:
            children[above].append(index)
        survivor[index] = index if index in children else above
    return children


def condensed_height(tree: Tree, gates: tuple[int, ...]) -> int:
    """The most edges from the root to a class in the condensed tree."""
    depths = {tree.root: 0}
    for parent, children in condensed_children(tree, gates).items():
        depths.update(dict.fromkeys(children, depths[parent] + 1))
    return max(depths.values())
