"""Lines that are indented by spaces, tabs, dashes, bullets, headings or numbering."""

import re
from collections.abc import Sequence

from ...errors import HiergenError
from .table import Table

# The branches that `tree` draws count as indentation.
_INDENT = re.compile(r"(?:[\s│├└─┃┣┗━]|\|(?=[-\s])|[`+\\](?=--)|-(?=[-\s])|(?<=-)-)*+")
_DASH = re.compile(r"-(?=[^\W\d])")
_BULLET = re.compile(r"(?:[*+•◦▪·]+|\d+[.)])\s+")
_HEADING = re.compile(r"(#+)\s+(.*)")
_NUMBERED = re.compile(r"(\d+(?:\.\d+)*)\.?\s+(.+)")
_LINK = re.compile(r"\[(.+)\]\([^()]*\)|\*\*(.+)\*\*|`(.+)`")
_TREE_SUMMARY = re.compile(r"\d+ director(y|ies)(, \d+ files?)?")


def is_outline(texts: Sequence[str]) -> bool:
    """Stray spaces do not make one: several lines, or a fair share, must be deeper."""
    depths = [depth for depth, _ in _entries(texts[:2000], headings=False)]
    steps = [depth - min(depths) for depth in depths if depth > min(depths)]
    if not steps or depths[0] > min(depths):
        return False
    return 3 * len(steps) >= len(depths) or (len(steps) > 1 and min(steps) > 1)


def has_headings(texts: Sequence[str]) -> bool:
    """Whether lines that start with # are Markdown headings, and not comments."""
    marks = [found[1] for found in map(_HEADING.match, texts[:2000]) if found]
    bullets = sum(text.lstrip().startswith(("- ", "* ")) for text in texts[:2000])
    return len(marks) > 1 and len(marks) + bullets == len(texts[:2000])


def _entries(texts: Sequence[str], headings: bool) -> list[tuple[int, str]]:
    """The depth and the name on each line. Only the order of depths matters."""
    numbered = [_NUMBERED.fullmatch(text.strip()) for text in texts]
    if all(numbered) and _are_numbered_in_order([one[1] for one in numbered if one]):
        return [(found[1].count("."), found[2]) for found in numbered if found]
    entries = []
    dashed = any(text.startswith("--") for text in texts) or (
        2 * sum(bool(_DASH.match(text)) for text in texts) >= len(texts)
    )
    for text in texts:
        if headings and (heading := _HEADING.match(text)):
            entries.append((len(heading[1]) - 100, heading[2].strip()))
            continue
        indent = _INDENT.match(text)
        end = indent.end() if indent else 0
        end += dashed and bool(_DASH.match(text, end))
        depth = len(text[:end].expandtabs(4))
        if bullet := _BULLET.match(text, end):
            depth += 2 if bullet[0][0].isdigit() else 1 + len(bullet[0].strip())
            end = bullet.end()
        entries.append((depth, text[end:].strip()))
    return entries


def _are_numbered_in_order(numbers: list[str]) -> bool:
    """As an outline's 1, 1.1 and 1.2 are. Any other numbers are codes."""
    expected = {"1"}
    for number in numbers:
        if number not in expected:
            return False
        parts = number.split(".")
        later = (
            ".".join([*parts[:at], str(int(part) + 1)]) for at, part in enumerate(parts)
        )
        expected = {f"{number}.1", *later}
    return any("." in number for number in numbers)


def outline_entries(
    texts: Sequence[str], lines: Sequence[int], source: str, markdown: bool = False
) -> Table:
    """A table of the names, with their depths."""
    entries = _entries(texts, markdown)
    has_bullets = any(depth > 0 for depth, _ in entries)
    table = Table(source, ("name",), [[]], [], "text")
    depths: list[int] = []
    opened: list[int] = []
    for (depth, name), line in zip(entries, lines, strict=True):
        if markdown and depth == 0 and has_bullets:
            table.skipped.append(f"line {line}, prose")
            continue
        if not name or name == "." or _TREE_SUMMARY.fullmatch(name):
            continue
        closed = None
        while opened and opened[-1] >= depth:
            closed = opened.pop()
        if closed not in (None, depth) and depth >= 0:
            raise HiergenError(
                f'{source}:{line}: "{name}" is indented like no line above it in its '
                "group, so its parent is unclear. Line it up with its siblings."
            )
        if markdown and (marked := _LINK.fullmatch(name)):
            name = marked[marked.lastindex or 0]
        opened.append(depth)
        depths.append(depth)
        table.columns[0].append(name.removesuffix(":").rstrip() or name)
        table.lines.append(line)
    table.depths = depths
    return table
