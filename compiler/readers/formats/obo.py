"""OBO files. Only the few tags that make the hierarchy are read."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ...errors import HiergenError
from ...ontology import Ontology
from ...options import Reading
from ...wording import counted
from ..shapes.linking import dangling_parent
from ..vocabulary import fold

Stanza = dict[str, list[str]]

_TAGS = {"id", "name", "is_a", "relationship", "alt_id", "synonym"}
_TAGS |= {"is_obsolete", "replaced_by", "def"}
_VALUE = re.compile(r"(?:[^\\!{]++|\\.|(?<!\s)[!{]|\{(?![^{}=]*=))*+")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"\s*(\w*)')
_STANZA = re.compile(r"(\[\w+\])\s*(!.*)?")
_CONDITION = re.compile(r"[^!]*\{[^}]*\bgci_relation\s*=")
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}


def read_obo(text: str, source: str, reading: Reading) -> Ontology:
    stanzas = list(_stanzas(text, source))
    followed = _relations(stanzas, source, reading)
    ontology = Ontology(source, " and ".join(["OBO, by is_a", *reading.relations]), {})
    links: dict[str, list[str]] = defaultdict(list)
    aliases: dict[str, list[str]] = defaultdict(list)
    obsolete = 0
    for kind, line, tags in stanzas:
        if kind != "[Term]":
            continue
        if not any(tags["id"][:1]):
            raise HiergenError(
                f"{source}:{line}: this term has no id. Add one, or check whether the "
                "file was cut short."
            )
        node = tags["id"][0]
        if "true" in map(str.lower, tags["is_obsolete"]):
            obsolete += 1
            if len(tags["replaced_by"]) == 1:
                aliases[tags["replaced_by"][0]].append(node)
            continue
        ontology.lines.setdefault(node, line)
        if any(tags["name"][:1]):
            ontology.names[node] = tags["name"][0]
        if any(tags["def"][:1]):
            ontology.descriptions[node] = tags["def"][0]
        related = [value.split() for value in tags["relationship"]]
        links[node] += tags["is_a"]
        links[node] += [r[1] for r in related if len(r) > 1 and fold(r[0]) in followed]
        aliases[node] += tags["alt_id"] + tags["synonym"]
    ontology.skipped += [counted(obsolete, "obsolete term")] * bool(obsolete)
    current = {old: node for node in links for old in aliases[node]}
    for node, targets in links.items():
        parents = dict.fromkeys(t if t in links else current.get(t, t) for t in targets)
        ontology.parents[node] = tuple(p for p in parents if p in links and p != node)
        ontology.findings += [
            dangling_parent(ontology, node, parent, ontology.lines[node])
            for parent in parents
            if parent not in links
        ]
        if others := tuple(dict.fromkeys(filter(None, aliases[node]))):
            ontology.aliases[node] = others
    return ontology


def _relations(
    stanzas: list[tuple[str, int, Stanza]], source: str, reading: Reading
) -> set[str]:
    """The relations asked for, which a file may know by a code such as BFO:0000050."""
    used = {
        value.split()[0]: value.split()[0]
        for _, _, tags in stanzas
        for value in filter(None, tags["relationship"])
    }
    for kind, _, tags in stanzas:
        if kind == "[Typedef]" and tags["id"] and tags["name"]:
            used[tags["name"][0]] = tags["id"][0]
    codes = {fold(name): fold(code) for name, code in used.items()} | {"isa": "isa"}
    for relation in reading.relations:
        if fold(relation) not in codes:
            raise HiergenError(
                f'{source}: it has no relation "{relation}". Give --relations one of: '
                f"{', '.join(sorted(used)) or 'is_a'}."
            )
    return {codes[fold(relation)] for relation in reading.relations}


def _stanzas(text: str, source: str) -> Iterator[tuple[str, int, Stanza]]:
    kind, start = "", 1
    tags: Stanza = defaultdict(list)
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        tag, colon, value = line.partition(":")
        if line.startswith("[") and (stanza := _STANZA.fullmatch(line)):
            yield kind, start, tags
            kind, start, tags = stanza[1], number, defaultdict(list)
        elif line and not colon and not line.startswith("!"):
            raise HiergenError(
                f'{source}:{number}: a line of OBO reads "tag: value". Correct this '
                "one, or check whether the file was cut short."
            )
        elif (tag := tag.rstrip()) in _TAGS:
            value = value.strip()
            if tag in ("synonym", "def"):
                found = _QUOTED.match(value)
                value = (
                    found[1] if found and (tag == "def" or found[2] == "EXACT") else ""
                )
            elif "gci_" in value and _CONDITION.match(value):
                continue  # It holds only in some context, such as one taxon.
            elif found := _VALUE.match(value):
                value = found[0].strip()
            if "\\" in value:
                value = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), value)
            tags[tag].append(value)
    yield kind, start, tags
