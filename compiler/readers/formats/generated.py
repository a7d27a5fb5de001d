"""Read the hierarchy back from a head that hiergen generated, without running it."""

import json
import re

from ...errors import HiergenError
from ...ontology import Ontology
from ...signature import SIGNATURE
from ...tree import Tree

NODE_TABLE = re.compile(r'^_NODE_TABLE = r"""\r?\n(.*?)\r?\n"""', re.M | re.S)
INCOMPLETE_TABLE = re.compile(r'^_INCOMPLETE_TABLE = """([^"]*)"""', re.M)


def is_generated(text: str) -> bool:
    return text.startswith(SIGNATURE)


def read_generated(text: str, source: str) -> Ontology:
    return ontology_of(read_tree(text, source), source, "a head that hiergen generated")


def ontology_of(tree: Tree, source: str, read_as: str) -> Ontology:
    ids = tree.ids
    return Ontology(
        source=source,
        read_as=read_as,
        parents={
            node: () if parent < 0 else (ids[parent],)
            for node, parent in zip(ids, tree.parents, strict=True)
        },
        names=dict(zip(ids, tree.names, strict=True)),
        ranks={node: rank for node, rank in zip(ids, tree.ranks, strict=True) if rank},
        aliases={n: names for n, names in zip(ids, tree.aliases, strict=True) if names},
        tree=tree,
    )


def read_tree(text: str, source: str) -> Tree:
    table, incomplete = NODE_TABLE.search(text), INCOMPLETE_TABLE.search(text)
    try:
        rows = json.loads("[" + (table[1] if table else "").replace("\n", ",") + "]")
        if any(not isinstance(cell, str | None) for row in rows for cell in row[1:]):
            raise ValueError("a name is not text")
        parents = tuple(row[0] for row in rows)
        return Tree(
            ids=tuple(row[1] or "" for row in rows),
            names=tuple(row[1] if row[2] is None else row[2] for row in rows),
            parents=parents,
            ranks=tuple(row[3] or "" for row in rows),
            aliases=tuple(tuple(filter(None, row[4:])) for row in rows),
            class_count=parents.index(-1),
            incomplete=tuple(map(int, incomplete[1].split())) if incomplete else (),
        )
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise HiergenError(
            f"{source}: the table of nodes at the end of this head is missing or "
            "damaged. Regenerate it with the command in its header."
        ) from error
