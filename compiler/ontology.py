"""The one model behind every reader: a directed graph of named nodes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from .tree import Tree

MOST_ALIASES = 1000
"""For one node. A table of specimens may give it any number of ids."""

FindingKind = Literal[
    "homonym", "case", "dangling", "dropped-edge", "disagreement", "other"
]


@dataclass(frozen=True)
class Finding:
    """Something odd in a source that does not stop it from compiling."""

    kind: FindingKind
    message: str
    source: str
    line: int | None = None
    nodes: tuple[str, ...] = ()
    """The nodes concerned, or none if the finding is about the whole source."""

    def __str__(self) -> str:
        location = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{location}: {self.message}"


@dataclass
class Ontology:
    """A hierarchy as its file gives it, before any parent or class is chosen.

    Nodes are keyed by public id. The mappings other than `parents` are sparse, since
    a source may have millions of nodes.
    """

    source: str
    read_as: str
    """How the file was understood, in words, for `hiergen show`."""
    parents: dict[str, tuple[str, ...]]
    """Every node, in default class order. Each parent is itself a key."""
    names: dict[str, str] = field(default_factory=dict)
    ranks: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Other ids, synonyms and translations."""
    descriptions: dict[str, str] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    classes: tuple[str, ...] | None = None
    """The source's own list of classes, if it has one. Else they are its leaves."""
    findings: list[Finding] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """What became of each column or key."""
    skipped: list[str] = field(default_factory=list)
    """The rows and the other parts of the source that were left out, and why."""
    tree: Tree | None = None
    """A generated head keeps exactly this tree."""

    def leaves(self) -> list[str]:
        inner = set().union(*self.parents.values())
        return [node for node in self.parents if node not in inner]

    def add_aliases(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Give each node its alias, unless it is already called so."""
        aliases, names = self.aliases, self.names
        for node, alias in pairs:
            if alias and alias != node and alias != names.get(node):
                known = aliases.setdefault(node, (alias,))
                if alias not in known and len(known) < MOST_ALIASES:
                    aliases[node] = (*known, alias)
