"""Plain text: which of the shapes made of lines, or of delimited cells, it has."""

import re

from ..errors import HiergenError
from ..ontology import Ontology
from ..options import Reading
from .grids import NCBI_DELIMITER, find_delimiter, is_comment, sample_lines, text_grid
from .layout import Layout
from .links import read_links
from .outlines import has_headings, is_outline, read_outline
from .paths import (
    find_arrow,
    find_separator,
    read_joined_names,
    read_path_column,
    split_ids,
)
from .synsets import synset_lines
from .table import Table, is_spaced, load_table
from .tabular import load_grid
from .vocabulary import is_heading, look_like_ids
from .wordnet import is_synset

_DARKNET_LINE = re.compile(r"(.*\S)\s+(-?\d{1,9})")


def numbered_lines(text: str, comments: bool = False) -> tuple[list[str], list[int]]:
    """The lines that hold something, and their numbers."""
    kept = [
        (line.rstrip(), number)
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and (comments or not is_comment(line.strip()))
    ]
    return [line for line, _ in kept], [number for _, number in kept]


def read_plain(
    text: str, source: str, reading: Reading, format: str
) -> Ontology | Table:
    """`format` is "text" where the shape is to be inferred.

    A table is handed back unread, so that the caller can first let go of the text.
    """
    sample = sample_lines(text)
    if format == "markdown" or (
        format in ("text", "outline")
        and has_headings(numbered_lines(text[:20_000], comments=True)[0])
    ):
        return read_outline(*numbered_lines(text, comments=True), source, markdown=True)
    if not sample:
        raise HiergenError(f"{source}: the file holds only comments. Add the classes.")
    if format == "ncbi" or NCBI_DELIMITER in sample[0]:
        return _read_ncbi(text, source)
    if format == "darknet" or (format == "text" and _is_darknet(sample)):
        return _read_darknet(text, source)
    if format in ("text", "csv", "tsv"):
        delimiter = _delimiter(text, sample, format, reading)
        if delimiter or format != "text" or reading.columns:
            table = load_grid(text_grid(text, source, delimiter), reading)
            if sum(map(any, table.columns)) > 1 or reading.columns:
                _refuse_cut_short(text, sample, table)
                return table
            if not is_outline(sample):
                column = next(filter(any, table.columns))
                return read_lines(column, table.lines, source, "text", table.container)
        format = "text"
    return read_lines(*numbered_lines(text), source, format)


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
    # In running text a comma has a space after it, and in a table it has none.
    if delimiter == "," and not any(re.search(r",(?! )", line) for line in lines):
        starts = [line.partition(",")[0] for line in lines]
        is_keyed = look_like_ids(starts) or is_heading(starts[0])
        in_paths = (find_arrow if agreement >= 0.9 else find_separator)(lines)
        in_names = format == "text" and agreement < 0.9
        if (in_paths and not is_keyed) or in_names or is_synset(lines[0].split()[0]):
            delimiter = ""
    if format != "text" or (delimiter and agreement >= 0.9):
        return delimiter
    if is_outline(sample) or (find_separator(lines) or delimiter) != delimiter:
        return ""
    if delimiter:
        is_common = 2 * sum(delimiter in line for line in lines) > len(lines)
        return delimiter if is_common else ""
    return " " if is_spaced(text) and _are_spaced_cells(lines) else ""


def _are_spaced_cells(lines: list[str]) -> bool:
    """Unlike names of two words, such as binomials, whose words play one part each."""
    rows = [line.split() for line in lines]
    columns = [list(column) for column in zip(*rows, strict=True)]
    return (
        all(map(is_heading, rows[0]))
        or all(map(look_like_ids, columns))
        or any(a != b and a in columns[1] for a, b, *_ in rows)
    )


def read_lines(
    texts: list[str],
    lines: list[int],
    source: str,
    format: str,
    container: str = "text",
) -> Ontology:
    """One value to a line: an outline, synsets, paths or a flat list."""
    stripped = [text.strip() for text in texts]
    inferring = format == "text"
    if format == "outline" or (
        inferring and is_outline(texts) and not find_arrow(stripped)
    ):
        return read_outline(texts, lines, source)
    if inferring or format == "wordnet":
        if ontology := synset_lines(stripped, lines, source, sure=not inferring):
            return ontology
        if ontology := read_joined_names(stripped, lines, source):
            return ontology
    ids, paths = split_ids(stripped)
    table = Table(source, (), [paths, ids or []], lines, container)
    layout = Layout(path=0, id=1 if ids else None)
    ontology = read_path_column(table, layout, flat=format == "list")
    ontology.findings += table.findings
    return ontology


def _is_darknet(sample: list[str]) -> bool:
    """A name and the line of its parent, which comes before it, or -1."""
    found = [_DARKNET_LINE.fullmatch(line.strip()) for line in sample]
    return all(
        one and not one[1].isdecimal() and -1 <= int(one[2]) < place
        for place, one in enumerate(found)
    )


def _read_darknet(text: str, source: str) -> Ontology:
    texts, lines = numbered_lines(text)
    ids, above = [], []
    for line, entry in zip(lines, texts, strict=True):
        found = _DARKNET_LINE.fullmatch(entry.strip())
        if not found or not -1 <= int(found[2]) < len(texts):
            raise HiergenError(
                f"{source}:{line}: a line of a Darknet tree is a name and the number "
                "of its parent's line, from 0, or -1. Correct this one."
            )
        ids.append(found[1])
        above.append(int(found[2]))
    if len(set(ids)) < len(ids):
        names, ids = ids, list(map(str, range(len(ids))))
    else:
        names = [""] * len(ids)
    parents = ["" if place < 0 else ids[place] for place in above]
    table = Table(source, (), [ids, parents, names], lines)
    ontology = read_links(table, Layout(id=0, parent=1, name=2), {})
    ontology.read_as = "a Darknet tree"
    return ontology


def _read_ncbi(text: str, source: str) -> Ontology:
    grid = text_grid(text, source, NCBI_DELIMITER)
    grid.rows = ((line, cells[:3]) for line, cells in grid.rows)
    table = load_table(grid, lambda top: None)
    if len(table.columns) < 3 or not table.columns[1][0].isdecimal():
        raise HiergenError(
            f"{source}: this NCBI dump holds no parents. Give nodes.dmp as the source, "
            "and names.dmp to --names."
        )
    if not text.rstrip().endswith("|"):
        raise HiergenError(
            f"{source}:{table.lines[-1]}: the file is cut short. Get a fresh copy."
        )
    ontology = read_links(table, Layout(id=0, parent=1, rank=2), {})
    ontology.ranks = {a: b for a, b in ontology.ranks.items() if b != "no rank"}
    ontology.read_as = "NCBI nodes.dmp"
    return ontology
