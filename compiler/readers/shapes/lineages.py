"""Sources without ids, where a node is its path from the top."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ...ontology import Ontology
from .. import limits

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
        self.keys: dict[int, str] = {}
        """The file's own ids, which become the public ones if every node has one."""
        self.namesakes: set[int] = set()
        self.epithets: set[int] = set()
        self.second_parents: list[tuple[int, int]] = []
        self.ids: list[str] = []

    def child(
        self, parent: int, name: str, line: int | None, rank: str = "", key: str = ""
    ) -> int:
        node = self.nodes.setdefault((parent, name, ""), len(self.lines))
        if key and self.keys.setdefault(node, key) != key:
            other = self.nodes.setdefault((parent, name, key), len(self.lines))
            self.namesakes.update((node, other))
            node, self.keys[other] = other, key
        if node == len(self.lines):
            self.lines.append(line)
            self.ranks.append(rank)
        return node

    def add(self, path: Sequence[str], line: int | None) -> int:
        """Add a path, skipping its gaps, and return its last node."""
        if len(path) > limits.DEPTH:
            raise limits.too_deep(self.source, line)
        node = TOP
        for name in filter(None, path):
            node = self.child(node, name, line)
        return node

    def ontology(self, read_as: str) -> Ontology:
        self.ids = ids = self._public_ids()
        ontology = Ontology(self.source, read_as, {})
        above = [(node,) for node in ids] + [()]
        for (parent, name, _), node in self.nodes.items():
            ontology.parents[ids[node]] = above[parent]
            if name != ids[node]:
                ontology.names[ids[node]] = name
        for node, parent in dict.fromkeys(self.second_parents):
            if parent != TOP and ids[parent] not in ontology.parents[ids[node]]:
                ontology.parents[ids[node]] += (ids[parent],)
        ontology.lines = {a: b for a, b in zip(ids, self.lines, strict=True) if b}
        ontology.ranks = {a: b for a, b in zip(ids, self.ranks, strict=True) if b}
        ontology.add_aliases((ids[node], alias) for node, alias in self._aliases())
        return ontology

    def _aliases(self) -> Iterable[tuple[int, str]]:
        # Levels that each count from 1 give their classes' numbers, and no others.
        uses = Counter(self.keys.values())
        inner = (
            {parent for parent, _, _ in self.nodes}
            if len(uses) < len(self.keys)
            else ()
        )
        yield from (
            p for p in self.keys.items() if uses[p[1]] == 1 or p[0] not in inner
        )
        for node, aliases in self.aliases.items():
            yield from ((node, alias) for alias in aliases if node != TOP)

    def _public_ids(self) -> list[str]:
        count = len(self.lines)
        if len(set(self.keys.values())) == len(self.keys) == count:
            return [self.keys[node] for node in range(count)]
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
        leaves = set(range(count)) - {parent for parent, _, _ in self.nodes}
        leaves, starred = leaves - self.epithets, set()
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
        for (parent, name, _), node in self.nodes.items():
            if uses[name] == 1 and node not in starred:
                ids.append(name)
                continue
            if node in starred:
                public = f"{name}/*"
            elif node in self.namesakes:
                public = self.keys[node]
            elif parent == TOP:
                public = name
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
