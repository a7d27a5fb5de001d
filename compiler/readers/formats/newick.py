"""Newick trees, alone or in a NEXUS file. A loop reads them, so depth is no trouble."""

import re
from collections import Counter

from ...errors import HiergenError
from ...ontology import Ontology
from .. import limits

_TOKEN = re.compile(
    r"""\s+ | \[[^\]]*+\] | '(?:[^']|'')*+' | "[^"]*+" | :(?:[^(),;\[]++|\[[^\]]*+\])*+
    | [^(),;:\['"\s][^(),;:\[\n]*+ | .""",
    re.VERBOSE | re.DOTALL,
)
_NEXUS_TREE = re.compile(
    r"^[ \t]*u?tree\b(?:\[[^\]]*+\]|[^=\n\[])*+=", re.IGNORECASE | re.MULTILINE
)
_TRANSLATION = re.compile(r"\btranslate\b((?:'[^']*+'|[^;'])*+)", re.IGNORECASE)
_TRANSLATED = re.compile(r"([^\s,]+)\s+('(?:[^']|'')*+'|[^,]+)")
_SUPPORT = re.compile(r"(\d|\.\d)[\d.eE/+-]*")


def read_newick(text: str, source: str) -> Ontology:
    start, translation = 0, {}
    is_nexus = text.lstrip()[:6].upper() == "#NEXUS"
    if is_nexus:
        trees = list(_NEXUS_TREE.finditer(text))
        if len(trees) != 1:
            raise HiergenError(
                f"{source}: it holds {len(trees)} trees. Save one tree on its own."
            )
        start = trees[0].end()
        if table := _TRANSLATION.search(text, 0, start):
            pairs = _TRANSLATED.findall(table[1])
            translation = {key: _unquoted(name.strip()) for key, name in pairs}
    parents, labels, lines = _parse(text, start, source, is_nexus)
    inner = set(parents)
    for node, label in enumerate(labels):
        if node not in inner:
            labels[node] = translation.get(label, label)
        elif _SUPPORT.fullmatch(label):
            labels[node] = ""  # A number on a clade is its support, not its name.
    uses = Counter(labels)
    ids = [
        label if label and uses[label] == 1 else f"{label}#{node}"
        for node, label in enumerate(labels)
    ]
    ontology = Ontology(source, "a Newick tree", {})
    for node, parent, label, line in zip(ids, parents, labels, lines, strict=True):
        ontology.parents[node] = () if parent < 0 else (ids[parent],)
        ontology.lines[node] = line
        if label and label != node:
            ontology.names[node] = label
    if len(ontology.parents) < len(ids):
        raise HiergenError(f'{source}: a name ends in "#" and a number. Rename it.')
    return ontology


def _unquoted(token: str) -> str:
    return token[1:-1].replace("''", "'") if token[0] in "'\"" else token.strip()


def _parse(
    text: str, start: int, source: str, is_nexus: bool
) -> tuple[list[int], list[str], list[int]]:
    """The parent, the label and the line of each node, in preorder."""
    line = text.count("\n", 0, start) + 1
    parents, labels, lines = [-1], [""], [line]
    node, depth, closed, ended = 0, 0, False, False

    def fault(what: str) -> HiergenError:
        return HiergenError(
            f"{source}:{line}: this is not one whole Newick tree: {what}. Correct it, "
            "or check whether the file was cut short."
        )

    for found in _TOKEN.finditer(text, start):
        token = found[0]
        if token in ("[", "'", '"'):
            raise fault(f"{token} is never closed")
        if token[0] == "[" or token.isspace():
            pass
        elif ended:
            raise fault("more follows its semicolon")
        elif token in "(,":
            if token == "(" and (closed or labels[node]):
                raise fault("a comma is missing")
            if token == "," and not (closed or labels[node]):
                raise fault("a leaf has no name")
            if token == "," and not depth:
                raise fault("a comma stands outside all brackets")
            depth += token == "("
            if depth > limits.DEPTH:
                raise limits.too_deep(source, line)
            parents.append(node if token == "(" else parents[node])
            labels.append("")
            lines.append(line)
            node, closed = len(parents) - 1, False
        elif token in ");":
            if not closed and not labels[node]:
                raise fault("a leaf has no name")
            if token == ")" and not depth:
                raise fault("a bracket closes that never opened")
            if token == ";" and is_nexus:
                break
            ended = token == ";"
            if not ended:
                node, depth, closed = parents[node], depth - 1, True
        elif token[0] != ":":
            if labels[node]:
                raise fault("a comma is missing")
            labels[node], lines[node] = _unquoted(token), line
        line += token.count("\n")
    if depth or len(parents) < 2:
        raise fault("a bracket never closes" if depth else "it has no brackets")
    return parents, labels, lines
