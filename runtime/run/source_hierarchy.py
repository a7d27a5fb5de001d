"""The whole hierarchy that a run's classes were chosen from, if it is small enough."""

import json

from ...compiler.ontology import Ontology
from ...compiler.tree import Tree

MOST_NODES = 50_000


def remember(source: Ontology, tree: Tree) -> bytes:
    """Nothing, where the run's own tree has all of it."""
    if len(source.parents) > MOST_NODES or source.parents.keys() <= tree.index.keys():
        return b""
    return json.dumps(
        [source.parents, source.names, source.aliases, source.ranks]
    ).encode()


def recall(content: bytes) -> Ontology | None:
    if not content:
        return None
    parents, names, aliases, ranks = json.loads(content)
    parents, aliases = ({k: tuple(v) for k, v in t.items()} for t in (parents, aliases))
    return Ontology("the run's hierarchy", "", parents, names, ranks, aliases)
