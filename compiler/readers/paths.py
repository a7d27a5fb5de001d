"""Paths such as `A > B > C`, `a/b/c` and `00001_Animalia_Annelida`."""

import re
from collections import Counter
from collections.abc import Sequence

from ..ontology import Ontology
from .layout import Layout
from .lineages import Lineages
from .links import read_links
from .ranks import describe_rows, read_ranks
from .table import Table
from .vocabulary import look_like_ids

ARROWS = ("\x1f", " -> ", " >> ", " > ", "→", "»", "›", "::", "->", ">")
_SEPARATORS = (" / ", "/", "\\", "|", ":", ".")
_ID_PREFIX = re.compile(r"(\S+)(?:\s+[-:=]\s+|\t)\s*(.+)")


def find_arrow(texts: Sequence[str]) -> str | None:
    """A separator that is seldom part of a name."""
    sample = texts[:2000]
    for arrow in ARROWS:
        count = sum(arrow in text for text in sample)
        if 3 * count >= len(sample) > 0 or (count and _has_groups(sample, arrow)):
            return ">" if arrow == " > " and _is_unspaced_too(sample) else arrow
    return None


def _is_unspaced_too(texts: Sequence[str]) -> bool:
    """Whether some typed `A>B` where others have `A > B`, and not a name `>5 kg`."""
    names = {part.strip() for text in texts for part in text.split(" > ")}
    return any(name.partition(">")[0].strip() in names for name in names if ">" in name)


def find_separator(texts: Sequence[str]) -> str | None:
    if arrow := find_arrow(texts):
        return arrow
    sample = texts[:2000]
    for separator in _SEPARATORS:
        marked = [text for text in sample if separator in text.strip(separator)]
        if separator in ".:" and any(" " in text for text in marked):
            continue
        heads = {text.partition(separator)[0] for text in marked}
        if separator == "." and all(map(str.isdecimal, heads)):
            continue
        common = 2 * len(marked) >= len(sample) > 0
        if marked and common and (separator == "/" or _has_groups(sample, separator)):
            return separator
        if (
            separator == "/"
            and 5 * len(marked) >= len(sample)
            and _has_groups(sample, "/")
        ):
            return separator
    return None


def _has_groups(texts: Sequence[str], separator: str) -> bool:
    """Whether most first parts start more than one line."""
    heads = Counter(text.strip(separator).split(separator)[0].strip() for text in texts)
    marked = [text for text in texts if separator in text.strip(separator)]
    starts = [text.strip(separator).split(separator)[0].strip() for text in marked]
    return 2 * sum(heads[start] > 1 for start in starts) > len(starts)


def split_ids(texts: list[str]) -> tuple[list[str] | None, list[str]]:
    """Take the ids off lines such as `3237 - Animals > Live Animals`."""
    if not texts or not all(map(_ID_PREFIX.fullmatch, texts)):
        return None, texts
    parts = [_ID_PREFIX.split(text)[1:3] for text in texts]
    ids = [key for key, _ in parts]
    if len(set(ids)) < len(ids) or not (look_like_ids(ids) or "://" in ids[0]):
        return None, texts
    return ids, [path for _, path in parts]


def read_path_column(table: Table, layout: Layout, flat: bool = False) -> Ontology:
    texts = table.columns[layout.path or 0]
    separator = (not flat and find_separator(texts)) or "\0"
    lineages = Lineages(table.source)
    paths = [
        [part.strip() for part in text.removesuffix(separator).split(separator)]
        for text in texts
    ]
    if layout.id is None and layout.name is None and _are_edges(paths):
        columns = list(map(list, zip(*paths, strict=True)))
        edges = Table(table.source, (), columns, table.lines, table.container)
        return read_links(edges, Layout(parent=0, id=1, edges=True), {})
    names = (
        None if layout.name in (None, layout.path) else table.columns[layout.name or 0]
    )
    # A name that does not end its path is an item filed under that path.
    if names and 2 * sum(a[-1] == b for a, b in zip(paths, names, strict=True)) < len(
        names
    ):
        paths = [[*path, name] for path, name in zip(paths, names, strict=True)]
    nodes = [
        lineages.add(path[1:] if path[0] == "." else path, line)
        for path, line in zip(paths, table.lines, strict=True)
    ]
    describe_rows(lineages, table, layout, nodes)
    shape = "a list" if separator == "\0" else f'paths split at "{separator.strip()}"'
    shape = "lists of ancestors" if separator == "\x1f" else shape
    return lineages.ontology(f"{shape} in {table.container}")


def _are_edges(paths: list[list[str]]) -> bool:
    """Lines such as `a -> b` and `b -> c`, where most parents are also children."""
    if any(len(path) != 2 for path in paths):
        return False
    parents = {parent for parent, _ in paths}
    inner = parents.intersection(child for parent, child in paths if child != parent)
    return 2 * len(inner) >= len(parents) > 1


def read_joined_names(
    texts: list[str], lines: list[int], source: str
) -> Ontology | None:
    """Names that join a class number and a whole lineage with underscores."""
    widths = {text.count("_") for text in texts}
    if len(widths) > 1 or min(widths, default=0) < 4:
        return None
    columns = list(map(list, zip(*(text.split("_") for text in texts), strict=True)))
    if not all(map(str.isdecimal, columns[0])):
        return None
    numbers = [number.lstrip("0") or "0" for number in columns[0]]
    table = Table(source, (), [*columns, numbers], lines, "names")
    table.columns.append(texts)
    last = len(columns)
    layout = Layout(levels=list(range(1, last)), index=last, aliases=[0, last + 1])
    ontology = read_ranks(table, layout, {})
    ontology.read_as = 'a class number and a lineage, joined by "_"'
    return ontology
