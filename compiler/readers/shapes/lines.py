"""Plain text as a table: of delimited cells, or of one value to a line."""

import re
from dataclasses import replace
from itertools import compress

from ...errors import HiergenError
from ...options import Reading
from ..choosing import Candidate
from ..containers.delimited import (
    find_delimiter,
    numbered_lines,
    sample_lines,
    text_grid,
)
from ..containers.headers import load_headed
from ..containers.indented import has_headings, is_outline, outline_entries
from ..containers.table import TOP_ROWS, Table, is_spaced
from ..formats.publishers import read_joined_names
from ..formats.synsets import synset_lines
from ..formats.wordnet import is_synset
from ..vocabulary import is_heading, look_like_ids
from .codes import is_code
from .columns import counts_rows
from .paths import find_arrow, find_separator
from .tables import table_candidates

_HEADINGS = {"id", "name", "class index"}
"""What the parts of a line are called in --columns."""
_KEYED = re.compile(r"(\S+)(\s+[-–:=]\s+|\t|[:)]? )\s*(.+)")
_INDEXED = re.compile(r"(.*\S)\s+(\d+)")
_SYNTAX = re.compile(r"[{}];?$|^[{}]|^@\w|^#<|^</?\w.*>$|^\w+\s*=\s*[\[({\"']|->.*;$")


def text_candidates(
    text: str, source: str, reading: Reading, format: str
) -> list[Candidate]:
    """`format` is "text" where only the lines themselves can tell."""
    top = numbered_lines(text[:20_000], comments=True)[0]
    if format in ("markdown", "text") and 2 * sum(
        line[:2] == "| " and line[-1] == "|" for line in top
    ) > len(top):
        # A Markdown table: keep its rows, and their line numbers.
        text = re.sub(r"(?m)^(?!\|).*$|^[-|: ]+$|^\||\|$", "", text)
        return table_candidates(
            load_headed(text_grid(text, source, "|"), reading.columns), reading
        )

    if format == "markdown" or (format in ("text", "outline") and has_headings(top)):
        lines = numbered_lines(text, comments=True)
        return _outline_candidates(
            outline_entries(*lines, source, markdown=True), reading
        )
    if not (sample := sample_lines(text)):
        raise HiergenError(f"{source}: the file holds only comments. Add the classes.")
    if format not in ("text", "csv", "tsv"):
        return line_candidates(*numbered_lines(text), source, reading, format)
    if format == "text" and not reading.columns:
        _refuse_unknown_syntax(text, source)
    named = {entry.rpartition("=")[2] for entry in reading.columns}
    if named and named <= _HEADINGS and not _delimiter(text, sample, format, Reading()):
        return line_candidates(*numbered_lines(text), source, reading)
    delimiter = _delimiter(text, sample, format, reading)
    if delimiter or format != "text" or reading.columns:
        table = load_headed(text_grid(text, source, delimiter), reading.columns)
        if sum(map(any, table.columns)) > 1 or reading.columns:
            _refuse_cut_short(text, sample, table)
            return table_candidates(table, reading)
        if not is_outline(sample):
            column = next(filter(any, table.columns))
            return line_candidates(column, table.lines, source, reading, "text", table)
    return line_candidates(*numbered_lines(text), source, reading)


def _refuse_unknown_syntax(text: str, source: str) -> None:
    rows = list(zip(*numbered_lines(text[:100_000]), strict=True))
    marked = [row for row in rows if _SYNTAX.search(row[0].strip()[:500])]
    if marked and (marked[0] == rows[0] or 5 * len(marked) > len(rows)):
        raise _unknown(source, marked[0][1], marked[0][0], "is in some other syntax")


def _unknown(source: str, line: int, text: str, fault: str) -> HiergenError:
    return HiergenError(
        f'{source}:{line}: "{text.strip()[:60]}" {fault}, which hiergen does not'
        " read. Save the hierarchy as CSV or JSON. If each line is a class, add"
        " --format 'list'."
    )


def _refuse_cut_short(text: str, sample: list[str], table: Table) -> None:
    """A last line that has no ending, and is narrower than all the others."""
    last = text[text.rfind("\n") + 1 :]
    widths = [line.count(table.delimiter) for line in sample[-len(table) : -1]]
    if (
        last.strip(table.delimiter + " ")
        and len(widths) >= (2 if table.header else 20)
        and last.count(table.delimiter) < min(widths)
    ):
        raise HiergenError(
            f"{table.source}:{table.lines[-1]}: the last row lacks cells, as if the "
            "file were cut short. Complete the row or, if it is whole, end the line."
        )


def _delimiter(text: str, sample: list[str], format: str, reading: Reading) -> str:
    """The delimiter of a table, or nothing if each line is one value."""
    delimiter, agreement = find_delimiter(text)
    lines = [line.strip() for line in sample]
    if reading.columns:
        return delimiter or (" " if is_spaced(text) else "")
    marked = [line for line in lines if delimiter and delimiter in line]
    # In running text a comma has a space after it, and in a table it has none.
    spaced = sum(not re.search(f"[{delimiter}](?! |$)", line) for line in marked)
    if delimiter in (",", ";") and spaced >= 0.9 * len(marked):
        starts = [line.partition(delimiter)[0] for line in lines]
        is_keyed = look_like_ids(starts) or is_heading(starts[0])
        in_paths = (find_arrow if agreement >= 0.9 else find_separator)(lines)
        in_names = agreement < 0.9 and (format == "text" or not is_keyed)
        if (in_paths and not is_keyed) or in_names or is_synset(lines[0].split()[0]):
            delimiter = ""
    if format != "text" or (delimiter and agreement >= 0.9):
        return delimiter
    if delimiter != "\t" and 2 * sum("   " in line for line in lines) > len(lines):
        return ""
    if delimiter == "\t" and 2 * len(marked) > len(lines):
        return delimiter
    if is_outline(sample) or (find_separator(lines) or delimiter) != delimiter:
        return ""
    if delimiter:
        return delimiter if 2 * len(marked) > len(lines) else ""
    return " " if is_spaced(text) and _are_spaced_cells(lines) else ""


def _are_spaced_cells(lines: list[str]) -> bool:
    """Unlike names of two words, such as "orange juice" and "blood orange"."""
    rows = [line.split() for line in lines]
    if find_arrow(lines):
        return False
    columns = [list(column) for column in zip(*rows, strict=True)]
    parents, children = sorted(map(set, columns[:2]), key=len)
    return (
        all(map(is_heading, rows[0]))
        or all(map(look_like_ids, columns))
        or (len(rows) > 20 and len(columns) > 2 and look_like_ids(columns[0]))
        or (len(parents) < len(rows) and 3 * len(parents & children) >= len(parents))
    )


def line_candidates(
    texts: list[str],
    lines: list[int],
    source: str,
    reading: Reading,
    format: str = "text",
    origin: Table | None = None,
) -> list[Candidate]:
    """One value to a line: an outline, synsets, codes, paths or a flat list."""
    stripped, inferring = [text.strip() for text in texts], format == "text"
    if format == "outline" or (
        inferring and is_outline(texts) and not find_arrow(stripped)
    ):
        return _outline_candidates(outline_entries(texts, lines, source), reading)
    if inferring or format == "wordnet":
        ontology = synset_lines(stripped, lines, source, sure=not inferring)
        if ontology := ontology or read_joined_names(stripped, lines, source):
            return [Candidate(lambda: ontology)]
    table = Table(source, ("name",), [stripped], lines, "text")
    if origin:
        table = replace(table, container=origin.container, skipped=origin.skipped)
    if format == "list":
        return table_candidates(table, replace(reading, columns=("name",)))
    table = _with_keys(table)
    aligned = [row for row, text in enumerate(table.columns[-1]) if "   " in text]
    if inferring and 2 * len(aligned) > len(table) > 20 and not find_arrow(stripped):
        raise _unknown(
            source,
            table.lines[aligned[0]],
            table.columns[-1][aligned[0]],
            "is set in columns by spaces",
        )
    if format == "paths":
        return table_candidates(table, replace(reading, columns=("path=name",)))
    return table_candidates(table, reading)


def _outline_candidates(table: Table, reading: Reading) -> list[Candidate]:
    if not table.lines:
        raise HiergenError(f"{table.source}: it names no classes. Add some.")
    return table_candidates(_with_keys(table), reading)


def _with_keys(table: Table) -> Table:
    """Take a code off the start of each line, or a class number off its end."""
    texts = table.columns[0]
    found = [_KEYED.fullmatch(text) for text in texts]
    keyed = [bool(one and (is_code(one[1]) or "://" in one[1])) for one in found]
    keys = [one[1].rstrip(".:)") for one in compress(found, keyed) if one]
    if 2 * len(keys) > len(texts) and (look_like_ids(keys) or "://" in keys[0]):
        start = keyed.index(True)
        is_set_off = all(one and one[2] != " " for one in found[start:])
        is_unique = len(set(keys)) == len(keys) > (0 if is_set_off else 2)
        if is_unique and start < TOP_ROWS and all(keyed[start:]):
            titles = (f"line {line}, a title" for line in table.lines[:start])
            names = [one[3] for one in found[start:] if one]
            table = table.only(keyed, *titles)
            return replace(table, header=("id", "name"), columns=[keys, names])
        if (
            not table.depths
            and len(keys) > 20
            and (is_unique or 2 * len(set(keys)) > len(keys))
        ):
            row = keyed.index(False, start) if not all(keyed[start:]) else start
            raise _unknown(
                table.source,
                table.lines[row],
                texts[row],
                "breaks the pattern of a code of its own and a title",
            )
    indexed = [one for one in map(_INDEXED.fullmatch, texts) if one]
    numbers = [one[2] for one in indexed]
    if len(indexed) == len(texts) > 1 and numbers[0] == "0" and counts_rows(numbers):
        columns = [[one[1] for one in indexed], numbers]
        return replace(table, header=("name", "class index"), columns=columns)
    return table
