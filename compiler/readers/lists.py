"""A list of classes, and a file of names for ids."""

import re
from pathlib import Path
from typing import Any

from ..errors import HiergenError
from ..ontology import Ontology
from .containers.delimited import (
    NCBI_DELIMITER,
    find_delimiter,
    numbered_lines,
    text_grid,
)
from .containers.documents import is_scalar, load_json, load_yaml, text_of
from .containers.table import Table, load_table, read_table
from .containers.text import decode, read_bytes, suffix_of
from .containers.workbooks import is_workbook
from .formats.folders import class_folders
from .shapes.columns import counts_rows
from .vocabulary import ROLES, look_like_ids, with_role

_CLASS_HEADINGS = ("class", "classes", "species", "label", "labels", *ROLES["name"])
_HEADINGS = (*_CLASS_HEADINGS, "category", "path", "index", *ROLES["id"])
_NUMBERED = re.compile(r"(\d+)(?:\s*[:.)]?\s+)(.+)")
_KEYED = re.compile(r"([^\s,;]+)(?:\s+[-:=]\s+|\s*[,;]\s*|\s+)(.*)")


def read_list(path: Path) -> list[str]:
    """The entries of a file, or the class folders of a folder, in order."""
    if path.is_dir():
        return ["/".join(parts) for parts in class_folders(path)]
    content = _load(path)
    if isinstance(content, Table):
        entries = _class_column(content)
    elif isinstance(content, str):
        entries = _line_entries([line.strip() for line in numbered_lines(content)[0]])
    else:
        entries = _document_entries(content)
    if not (entries := list(filter(None, entries))):
        raise HiergenError(f"{path}: it lists no classes. Write one on each line.")
    return entries


def _load(path: Path) -> Any:
    """A table, the value of a document, or text."""
    data, suffix = read_bytes(path), suffix_of(path)
    if is_workbook(data) or suffix in (".csv", ".tsv"):
        return read_table(path, _HEADINGS)
    text = decode(data, str(path))
    if suffix in (".json", ".yaml", ".yml"):
        return (load_json if suffix == ".json" else load_yaml)(text, str(path))
    return text


def _class_column(table: Table) -> list[str]:
    columns = [column for column in table.columns if any(column)]
    if len(columns) == 1:
        return columns[0]
    # Names with commas in them, which nobody quoted.
    is_ragged = not table.header and not all(columns[1])
    is_split = is_ragged or sum(map(bool, table.header)) == 1
    if table.delimiter == "," and is_split and not look_like_ids(columns[0]):
        return [", ".join(filter(None, row)) for row in table.rows]
    if not table.header:
        if len(columns) > 3 and look_like_ids(columns[0]):
            return columns[0]
        texts = [column for column in columns if not counts_rows(column)]
        if len(texts) == 1 or (texts and look_like_ids(texts[0])):
            return texts[0]
    named = [table.find(heading) for heading in _HEADINGS]
    filled = [
        one for one in named if one and len(set(one) - {""}) == sum(map(bool, one)) > 0
    ]
    column = next((one for one in filled if not counts_rows(one)), None)
    if column is None and not filled:
        raise HiergenError(
            f'{table.source}: it has several columns. Head the right one "class".'
        )
    return column or filled[0]


def _line_entries(lines: list[str]) -> list[str]:
    """Whole lines, but for a running number before each, or names after an id."""
    numbered = [found for found in map(_NUMBERED.fullmatch, lines) if found]
    if len(numbered) == len(lines) > 1 and counts_rows([one[1] for one in numbered]):
        return [found[2] for found in numbered]
    if all(re.match(r"n\d{8}[\s:,]", line) for line in lines):
        return [line[:9] for line in lines]
    return lines


def _document_entries(value: Any) -> list[str]:
    for key in ("categories", "classes", "labels", "names", "id2label"):
        if isinstance(value, dict) and not is_scalar(value.get(key)):
            value = value[key]
    if isinstance(value, dict):
        pairs = [(str(key), _entry(one)) for key, one in value.items()]
        if not all(key.isdecimal() for key, _ in pairs):
            if not all(number.isdecimal() for _, number in pairs):
                return []
            pairs = [(number, key) for key, number in pairs]
        return [name for _, name in sorted(pairs, key=lambda pair: pair[0].zfill(20))]
    return list(map(_entry, value)) if isinstance(value, list) else []


def _entry(value: Any) -> str:
    if isinstance(value, dict):
        value = value.get("name") or value.get("label") or value.get("id")
    return text_of(value[0] if isinstance(value, list) and value else value)


def add_names(ontology: Ontology, path: Path) -> None:
    """`--names`: ids with their names, or one name for each node, in the same order."""
    content, known = _load(path), ontology.parents
    if isinstance(content, str) and NCBI_DELIMITER in content[:200]:
        pairs = _ncbi_names(content, str(path))
    elif isinstance(content, str):
        pairs = _line_names(content, str(path), ontology)
    elif isinstance(content, Table):
        pairs = _table_names(content, ontology)
    elif isinstance(content, dict):
        pairs = [(str(key), _entry(name)) for key, name in content.items()]
    else:
        records = content if isinstance(content, list) else []
        records = [one for one in records if isinstance(one, dict)]
        pairs = [(text_of(one.get("id")), _entry(one)) for one in records]
    names: dict[str, str] = {}
    for node, name in pairs:
        if node in known and name and names.setdefault(node, name) != name:
            ontology.aliases[node] = (*ontology.aliases.get(node, ()), name)
    if not names:
        raise HiergenError(
            f"{path}: it names none of the ids in {ontology.source}, such as "
            f'"{next(iter(known))}". Write an id and its name on each line, or one '
            f"name for each of the {len(known):,} nodes."
        )
    for node in names.keys() & ontology.names.keys():
        if (old := ontology.names[node]) != names[node]:
            ontology.aliases[node] = (*ontology.aliases.get(node, ()), old)
    ontology.names.update(names)


def _ncbi_names(text: str, source: str) -> list[tuple[str, str]]:
    """Scientific names first, since the first name of a node is the one shown."""
    kinds = ("scientific name", "genbank common name", "common name", "synonym")
    found: dict[str, list[tuple[str, str]]] = {kind: [] for kind in kinds}
    for _, cells in text_grid(text, source, NCBI_DELIMITER).rows:
        if len(cells) > 3 and cells[3] in found:
            found[cells[3]].append((cells[0], cells[1]))
    return [pair for pairs in found.values() for pair in pairs]


def _line_names(text: str, source: str, ontology: Ontology) -> list[tuple[str, str]]:
    lines = [line.strip() for line in numbered_lines(text)[0]]
    delimiter, agreement = find_delimiter(text)
    if delimiter == "\t" and agreement > 0.9:
        table = load_table(text_grid(text, source, delimiter), lambda top: None)
        return _table_names(table, ontology)
    keyed = [(one[1], one[2].strip('"')) for one in map(_KEYED.fullmatch, lines) if one]
    matched = sum(key in ontology.parents for key, _ in keyed)
    if len(lines) == len(ontology.parents) and 2 * matched < len(lines):
        return list(zip(ontology.parents, lines, strict=True))
    return keyed


def _table_names(table: Table, ontology: Ontology) -> list[tuple[str, str]]:
    columns = [column for column in table.columns if any(column)]
    if len(columns) == 1:
        aligned = len(table) == len(ontology.parents)
        return list(zip(ontology.parents, columns[0], strict=True)) if aligned else []
    ids = max(columns, key=lambda column: len(ontology.parents.keys() & column))
    place = next(iter(with_role(table.header, "name")), None)
    others = [column for column in columns if column is not ids]
    names = next((one for one in others if not look_like_ids(one)), others[0])
    if place is not None and table.columns[place] is not ids:
        names = table.columns[place]
    return list(zip(ids, names, strict=True))
