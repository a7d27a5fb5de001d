"""Documents whose nesting is the hierarchy: mappings of groups, or nested records."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import HiergenError
from ..ontology import Ontology
from .lineages import TOP, Lineages
from .vocabulary import fold, look_like_ids, rank_of, role_of, with_role


def is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def text_of(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).strip() if isinstance(value, str) else ""


def is_node(value: dict[str, Any]) -> bool:
    """Whether a mapping describes one node, where others map names to members."""
    if any(
        role_of(k) in ("id", "name") and isinstance(v, str) for k, v in value.items()
    ):
        return True
    return [key for key, one in value.items() if not is_scalar(one)] == ["children"]


def is_members_key(key: str) -> bool:
    """Such as `children`, `species` or `families`."""
    word = fold(key)
    singulars = (word, word[:-1], word[:-2], word[:-3] + "y")
    return (
        role_of(key) == "children"
        or word == "genera"
        or (word.endswith("s") and any(map(rank_of, singulars)))
        or word in ("labels", "names", "leaves")
    )


@dataclass
class _Entry:
    parent: int
    name: str
    line: int
    id: str = ""
    rank: str = ""
    aliases: list[str] = field(default_factory=list)


class NestedReader:
    def __init__(
        self, text: str, source: str, container: str, relations: Sequence[str]
    ) -> None:
        self.text, self.source, self.container = text, source, container
        self.relations = set(map(fold, relations))
        self.skipped: dict[str, None] = {}
        self._knows_members = False
        self._offset, self._line, self._misses = 0, 1, 0

    def line_of(self, value: Any) -> int:
        """JSON keeps no lines, so its scalars are looked for, in document order."""
        if isinstance(value, list):
            lines = [self.line_of(one) for one in value if is_scalar(one)]
            return lines[0] if lines else self._line
        if hasattr(value, "line"):
            return value.line
        if isinstance(value, str) and self._misses < 20:
            for spelling in (f'"{value}"', json.dumps(value), value):
                end = self._offset + 100_000
                found = self.text.find(spelling, self._offset, end)
                if found >= 0:
                    self._line += self.text.count("\n", self._offset, found)
                    self._offset = found + 1
                    return self._line
            self._misses += 1
        return self._line

    def read(self, value: Any) -> Ontology:
        entries = self._entries(value)
        names = [entry.name for entry in entries]
        shape = f"nested {self.container}"
        if self.skipped:
            shape += f", without {', '.join(self.skipped)} (see --relations)"
        if all(entry.id for entry in entries):
            return self._by_id(entries, [entry.id for entry in entries], shape)
        if _are_child_lists(entries):
            return self._by_id(entries, names, f"child lists in {self.container}")
        leaves = set(range(len(entries))) - {entry.parent for entry in entries}
        if look_like_ids(names) and not any(
            entries[at].name.isdigit() for at in leaves
        ):
            return self._by_id(entries, names, shape)
        lineages, nodes = Lineages(self.source), []
        for entry in entries:
            parent = TOP if entry.parent == TOP else nodes[entry.parent]
            node = lineages.child(parent, entry.name, entry.line, entry.rank, entry.id)
            lineages.aliases[node] += [entry.id, *entry.aliases]
            nodes.append(node)
        lineages.order_classes(zip(nodes, (one.id for one in entries), strict=True))
        return lineages.ontology(shape)

    def _entries(self, value: Any) -> list[_Entry]:
        entries: list[_Entry] = []
        pending: list[tuple[int, Any]] = [(TOP, value)]
        while pending:
            parent, one = pending.pop()
            members: list[Any] = []
            if isinstance(one, tuple):
                key, inside = one
                entries.append(_Entry(parent, text_of(key), self.line_of(key)))
                parent, members = len(entries) - 1, [inside]
                if isinstance(inside, dict) and self._describes(inside):
                    members = self._describe(entries[-1], inside)
                elif isinstance(inside, str) and inside.isdecimal():
                    entries[-1].id, members = str(inside), []
                if not entries[-1].name:
                    parent = entries.pop().parent
            elif isinstance(one, list):
                members = one
            elif isinstance(one, dict) and is_node(one):
                entries.append(_Entry(parent, "", self.line_of(one)))
                parent, members = len(entries) - 1, self._describe(entries[-1], one)
                if not entries[-1].name:
                    parent = entries.pop().parent
            elif isinstance(one, dict):
                members = list(one.items())
            elif name := text_of(one):
                entries.append(_Entry(parent, name, self.line_of(one)))
            pending += [(parent, member) for member in reversed(members)]
        return entries

    def _describes(self, value: dict[str, Any]) -> bool:
        """Whether the mapping under a name holds its fields, and not its members."""
        notes = [key for key in value if role_of(key) == "note"]
        return is_node(value) or any(isinstance(value[key], str) for key in notes)

    def _describe(self, entry: _Entry, record: dict[str, Any]) -> list[Any]:
        """Copy a record's fields to its entry, and return its members."""
        keys = list(record)

        def texts(role: str) -> list[str]:
            found = (text_of(record[keys[at]]) for at in with_role(keys, role))
            return list(filter(None, found))

        ids, names = texts("id"), texts("name")
        entry.id = ids[0] if ids else ""
        entry.name = entry.name or (names + ids + [""])[0]
        entry.rank = (texts("rank") or [""])[0].lower()
        entry.aliases = ids[1:] + names + texts("alias")
        for key in (keys[at] for at in with_role(keys, "alias")):
            if isinstance(record[key], list):
                entry.aliases += map(text_of, record[key])
        lists = [key for key in keys if record[key] and not is_scalar(record[key])]
        chosen = [k for k in lists if is_members_key(k) or fold(k) in self.relations]
        others = [
            key
            for key in lists
            if key not in chosen
            and role_of(key) is None
            and isinstance(record[key], list)
            and isinstance(record[key][0], dict)
            and is_node(record[key][0])
        ]
        self._knows_members = self._knows_members or bool(chosen)
        if len(others) == 1 and not self._knows_members:
            chosen, others = others, []
        self.skipped.update(dict.fromkeys(map(str, others)))
        return [record[key] for key in chosen]

    def _by_id(self, entries: list[_Entry], ids: list[str], shape: str) -> Ontology:
        ontology = Ontology(self.source, shape, {})
        parents: dict[str, dict[str, None]] = {}
        for node, entry in zip(ids, entries, strict=True):
            above = parents.setdefault(node, {})
            if entry.parent != TOP and ids[entry.parent] != node:
                above[ids[entry.parent]] = None
            first = ontology.lines.setdefault(node, entry.line)
            if entry.name != node:
                name = ontology.names.setdefault(node, entry.name)
                if name != entry.name:
                    raise HiergenError(
                        f'{self.source}:{entry.line}: the id "{node}" is '
                        f'"{entry.name}" here, but "{name}" on line {first}. '
                        "Give each its own id."
                    )
            if entry.rank:
                ontology.ranks[node] = entry.rank
            if aliases := [a for a in entry.aliases if a not in ("", node, entry.name)]:
                ontology.aliases[node] = tuple(dict.fromkeys(aliases))
        ontology.parents = {node: tuple(above) for node, above in parents.items()}
        return ontology


def _are_child_lists(entries: list[_Entry]) -> bool:
    """Whether the lists of a flat mapping name other keys of that mapping."""
    keys = {entry.name for entry in entries if entry.parent == TOP}
    members = [entry for entry in entries if entry.parent != TOP]
    return all(entries[one.parent].parent == TOP for one in members) and any(
        one.name in keys and one.name != entries[one.parent].name for one in members
    )
