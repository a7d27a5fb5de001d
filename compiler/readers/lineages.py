"""Sources without ids, where a node is its path from the top."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ..errors import HiergenError
from ..ontology import Ontology
from . import limits

TOP = -1


class Lineages:
    """Collects paths, and then gives each node its public id."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.nodes: dict[tuple[int, str, str], int] = {}
        """From the parent, the name and the file's own id, if it takes that to tell
        the node from a sibling, to the node's number."""
        self.lines: list[int | None] = []
        self.ranks: list[str] = []
        self.aliases: dict[int, list[str]] = defaultdict(list)
        self.ids: dict[int, str] = {}
        self.epithets: set[int] = set()
        self.classes: list[int] | None = None

    def child(
        self, parent: int, name: str, line: int | None, rank: str = "", key: str = ""
    ) -> int:
        node = self.nodes.setdefault((parent, name, key), len(self.lines))
        if node == len(self.lines):
            self.lines.append(line)
            self.ranks.append(rank)
        return node

    def add(
        self, path: Sequence[str], line: int | None, ranks: Iterable[str] = ()
    ) -> int:
        """Add a path, skipping its gaps, and return its last node."""
        if len(path) > limits.DEPTH:
            raise too_deep(self.source, line)
        node, remaining = TOP, iter(ranks)
        for name in path:
            rank = next(remaining, "")
            if name:
                node = self.child(node, name, line, rank)
        return node

    def leaves(self) -> set[int]:
        return set(range(len(self.lines))) - {parent for parent, _, _ in self.nodes}

    def order_classes(self, numbered: Iterable[tuple[int, str]]) -> None:
        """Take the leaves' numbers as the class order, if they count 0 or 1 upwards."""
        leaves = self.leaves()
        by_number = {number: node for node, number in numbered if node in leaves}
        for first in (0, 1):
            numbers = [str(number) for number in range(first, first + len(leaves))]
            order = [by_number.get(number, TOP) for number in numbers]
            if set(order) == leaves and order != sorted(order):
                self.classes = order

    def ontology(self, read_as: str) -> Ontology:
        ids = self._public_ids()
        ontology = Ontology(self.source, read_as, {})
        above = [(node,) for node in ids] + [()]
        for (parent, name, _), node in self.nodes.items():
            ontology.parents[ids[node]] = above[parent]
            if name != ids[node]:
                ontology.names[ids[node]] = name
        ontology.lines = {a: b for a, b in zip(ids, self.lines, strict=True) if b}
        ontology.ranks = {a: b for a, b in zip(ids, self.ranks, strict=True) if b}
        for node, aliases in self.aliases.items():
            known = ("", ids[node], ontology.names.get(ids[node]))
            if others := [one for one in dict.fromkeys(aliases) if one not in known]:
                ontology.aliases[ids[node]] = tuple(others)
        if self.classes is not None:
            ontology.classes = tuple(ids[node] for node in self.classes)
        return ontology

    def _public_ids(self) -> list[str]:
        count = len(self.lines)
        if len(set(self.ids.values())) == len(self.ids) == count:
            return [self.ids[node] for node in range(count)]
        names = [name for _, name, _ in self.nodes]
        uses = Counter(names)
        # The genus puma gives way to the species that is called puma, since a label
        # matches an id before an alias.
        others = {
            alias
            for node, aliases in self.aliases.items()
            for alias in aliases
            if uses.get(alias) == 1 and alias != names[node]
        }
        if len(uses) == count and not others:
            return names
        leaves, starred = self.leaves() - self.epithets, set()
        for node, name in enumerate(names if others else ()):
            if name in others and node not in leaves:
                uses[name] += 2
        pairs = Counter(
            (names[parent], name)
            for parent, name, _ in self.nodes
            if parent != TOP and uses[name] > 1
        )
        # A class named after its own group keeps the name, since labels mean it.
        for (parent, name, _), node in self.nodes.items():
            if uses[name] == 2 and node in leaves and pairs[name, name]:
                starred.add(parent)
                uses[name] = 1
        ids, taken = [], {name for name in names if uses[name] == 1}
        for (parent, name, key), node in self.nodes.items():
            if uses[name] == 1 and node not in starred:
                ids.append(name)
                continue
            if node in starred:
                public = f"{name}/*"
            elif key or parent == TOP:
                public = key or name
            elif pairs[names[parent], name] == 1:
                public = f"{names[parent]}/{name}"
            else:
                public = f"{ids[parent]}/{name}"
            if public in taken or len(public) > 1000:
                public = f"{name} #{node}"
            while public in taken:
                public += "'"
            taken.add(public)
            ids.append(public)
        return ids


def too_deep(
    source: str, line: int | None = None, limit: int = limits.DEPTH
) -> HiergenError:
    return HiergenError(
        f"{source}{f':{line}' if line else ''}: the nesting is deeper than the limit "
        f"of {limit:,} levels. Write a hierarchy so deep as a list of edges."
    )
