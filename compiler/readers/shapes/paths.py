"""A column of paths or lineages, such as `A > B > C`, `a/b/c` or `k__A; p__B`."""

import re
from collections import Counter
from itertools import pairwise

from .columns import LIST_MARK, Column
from .layout import Evidence, Layout, Proposals
from .lineages import Lineages

ARROWS = (LIST_MARK, " -> ", " >> ", " > ", "→", "»", "›", "::", "->", ">")
"""These are seldom part of a name."""
_MARKS = (" / ", "/", "\\", ";", "|", "--", ":", ".")
_BARE_RANK = re.compile(r"[a-z]__|D_\d+__")


def propose_paths(columns: list[Column]) -> Proposals:
    found = []
    for column in columns:
        is_other = column.role in ("alias", "note", "children", "description")
        if (
            is_other
            or column.kind == "measures"
            or 2 * len(column.filled) < len(column.sample)
        ):
            continue
        if "://" in column.filled[0][:12]:
            continue
        is_headed = column.role == "path"
        if column.kind == "lists" and not is_headed:
            continue
        if separator := find_separator(column.filled):
            steps = sum(len(steps_of(cell, separator)) for cell in column.filled)
            is_deep = (
                steps > 2.5 * len(column.filled)
                and column.kind != "codes"
                and column.role != "id"
            )
            is_plain = (
                is_headed or is_deep or separator in ARROWS or "__" in column.filled[-1]
            )
            evidence = Evidence.STRUCTURE if is_plain else Evidence.GROUPING
            found.append((evidence, Layout(path=column)))
    return sorted(found, key=lambda one: one[1].path and one[1].path.kind == "codes")


def find_arrow(texts: list[str]) -> str | None:
    sample = texts[:2000]
    for arrow in filter("\n".join(sample).__contains__, ARROWS):
        marked = [text for text in sample if arrow in text.strip(arrow)]
        is_common = 3 * len(marked) >= len(sample) > 0 and arrow != ">"
        if (
            is_common
            or (arrow == LIST_MARK and any(arrow in t for t in sample))
            or (
                (arrow[0] == " " or 5 * len(marked) > len(sample))
                and _is_tree(sample, arrow)
            )
        ):
            return ">" if arrow == " > " and _is_unspaced_too(sample) else arrow
    return None


def _is_unspaced_too(texts: list[str]) -> bool:
    """Whether some typed `A>B` where others have `A > B`, and not a name `>5 kg`."""
    names = {part.strip() for text in texts for part in text.split(" > ")}
    return any(name.partition(">")[0].strip() in names for name in names if ">" in name)


def find_separator(texts: list[str]) -> str | None:
    if arrow := find_arrow(texts):
        return arrow
    for mark in filter("\n".join(texts).__contains__, _MARKS):
        marked = [text.strip(mark) for text in texts if mark in text.strip(mark)]
        heads = [text.partition(mark)[0] for text in marked]
        if mark in ".:" and (
            any(" " in one for one in marked) or all(map(str.isdecimal, heads))
        ):
            continue
        # One prefix for all, as in CL:0000236, groups nothing.
        if (
            mark in ".:"
            and len(set(heads)) == 1
            and max(t.count(mark) for t in marked) == 1
        ):
            continue
        # Folders by initial, as in /a/airfield, only sort the names.
        if all(
            len(head) == 1 and one[2:3] == head
            for head, one in zip(heads, marked, strict=True)
        ):
            continue
        is_common = (5 if mark == "/" else 2) * len(marked) >= len(texts)
        if is_common and (
            _is_tree(texts, mark) or (mark == "/" and len(marked) == len(texts) < 4)
        ):
            return mark
    return None


def _is_tree(texts: list[str], separator: str) -> bool:
    """Whether first steps recur, and stay first, unlike the members of a list."""
    paths = [steps_of(text, separator) for text in dict.fromkeys(texts)]
    longer = [path for path in paths if len(path) > 1]
    heads = Counter(path[0] for path in paths if path)
    later = {step for path in longer for above, step in pairwise(path) if step != above}
    grouped = sum(heads[path[0]] > 1 for path in longer)
    is_edges = all(len(path) == 2 for path in paths) and separator in ARROWS
    return 2 * grouped > len(longer) and (
        is_edges or 2 * len(later & {*heads}) <= len(heads)
    )


def steps_of(text: str, separator: str) -> list[str]:
    steps = (step.strip() for step in text.split(separator))
    return [
        s
        for s in steps
        if s and s != "." and not (s[-1] == "_" and _BARE_RANK.fullmatch(s))
    ]


def paths_of(column: Column) -> tuple[list[list[str]], str]:
    """Each row's path, and the separator."""
    separator = find_separator(column.filled)
    separator = separator or next(
        (m for m in _MARKS[:5] if any(m in c for c in column.filled)), "\0"
    )
    known = {cell: steps_of(cell, separator) for cell in set(column.cells)}
    return list(map(known.__getitem__, column.cells)), separator


def are_edges(paths: list[list[str]]) -> bool:
    """Lines such as `a -> b` and `b -> c`, where many parents are also children."""
    if any(len(path) != 2 for path in paths):
        return False
    parents = {parent for parent, _ in paths}
    inner = parents.intersection(child for parent, child in paths if child != parent)
    return 5 * len(inner) >= len(parents) > 1


def add_paths(
    lineages: Lineages, paths: list[list[str]], layout: Layout, lines: list[int]
) -> list[int]:
    """The node of each row."""
    names = layout.name.cells if layout.name and layout.name is not layout.path else []
    # Where rows share a path, their names are items that are filed under it.
    is_shared = len(set(map(tuple, paths))) < 0.9 * len(set(names))
    if is_shared and 2 * sum(
        p[-1:] == [n] for p, n in zip(paths, names, strict=True)
    ) < len(names):
        paths = [[*path, name] for path, name in zip(paths, names, strict=True)]
    return list(map(lineages.add, paths, lines))
