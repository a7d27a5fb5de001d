"""Ontologies written inline, for tests of what comes after the readers."""

from hiergen.compiler.ontology import Ontology
from hiergen.compiler.options import Selection
from hiergen.compiler.selection import select_tree


def ontology_of(rows, **columns):
    """Rows such as "animal>cat; animal>dog; rock". Each is a run of edges by id."""
    parents, lines = {}, {}
    for line, row in enumerate(rows.split(";"), start=1):
        above = ()
        for node in map(str.strip, row.split(">")):
            parents[node] = tuple(dict.fromkeys(parents.get(node, ()) + above))
            lines.setdefault(node, line)
            above = (node,)
    return Ontology("test.csv", "edges", parents, lines=lines, **columns)


def tree_of(rows, names=None, aliases=None, **selection):
    ontology = ontology_of(rows, names=names or {}, aliases=aliases or {})
    return select_tree(ontology, Selection(**selection))[0]


def paths_of(tree):
    """For each class in order, the ids from the root down."""
    return [
        ">".join(tree.ids[index] for index in [tree.root, *tree.chain(leaf)])
        for leaf in range(tree.class_count)
    ]
