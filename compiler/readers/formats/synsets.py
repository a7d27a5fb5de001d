"""Lists of WordNet ids or synset names, which take their hierarchy from WordNet."""

import re
from collections.abc import Sequence

from ...ontology import Ontology
from ..containers.table import Table
from ..vocabulary import role_of
from .wordnet import is_synset, read_synsets

_NUMBER = re.compile(r"\d+[\s:.,;]+")
_ENTRY = re.compile(r"(n\d{8}(?=[-_.][^\W\d])|[^\s,;:|]+)[-\s,;:|_.]*(.*)", re.DOTALL)


def synset_lines(
    texts: Sequence[str], lines: Sequence[int] | None, source: str, sure: bool = False
) -> Ontology | None:
    """Entries such as `n01440764 tench` or `n02085620-Chihuahua`, if these are such."""
    entries, names = [], {}
    for text in texts:
        number = _NUMBER.match(text)
        parts = _ENTRY.match(text[number.end() :] if number else text)
        entry, name = parts.groups() if parts else (text, "")
        # A second id or a line number makes an edge of it.
        linked = any(map(is_synset, name.split())) or name.isdecimal()
        is_other = len(entries) == 3 and not any(map(is_synset, entries))
        if not sure and (linked or is_other):
            return None
        entries.append(entry)
        if name := _NUMBER.sub("", name, count=1) if _NUMBER.match(name) else name:
            names[entry] = name.strip('"')
    if not sure and 2 * sum(map(is_synset, entries)) <= len(entries):
        return None
    places = dict(zip(entries, lines, strict=True)) if lines else None
    ontology = read_synsets(entries, source, names, places)
    if ontology.classes and len(ontology.classes) == len(texts):
        for node, entry, text in zip(ontology.classes, entries, texts, strict=True):
            if text != entry:
                ontology.aliases[node] = (*ontology.aliases.get(node, ()), text)
    return ontology


def synset_table(table: Table) -> Ontology | None:
    """A column of synsets beside, at most, their numbers and their names."""
    columns = [column for column in table.columns if any(column)]
    synsets = [one for one in columns if all(map(is_synset, one[:20]))]
    if len(synsets) != 1 or "parent" in map(role_of, table.header):
        return None
    others = [one for one in columns if one is not synsets[0]]
    if any(2 * len(set(column)) <= len(column) or "-1" in column for column in others):
        return None
    numbers = [one for one in others if all(map(str.isdecimal, one))]
    texts = [one for one in others if one not in numbers]
    rows = list(range(len(table)))
    if numbers and len(set(numbers[0])) == len(rows):
        rows.sort(key=lambda row: numbers[0][row].zfill(20))
    entries = [synsets[0][row] for row in rows]
    names = (
        {a: b for a, b in zip(synsets[0], texts[0], strict=True) if b} if texts else {}
    )
    lines = dict(zip(synsets[0], table.lines, strict=True))
    return read_synsets(entries, table.source, names, lines)
