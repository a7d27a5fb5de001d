"""The rows of delimited text, before any has a meaning."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from ...errors import HiergenError

Row = tuple[int, list[str]]
"""A line number and its cells."""

NCBI_DELIMITER = "\t|\t"
_DELIMITERS = "\t;,|*"
_QUOTED = re.compile(r'"[^"]*"')
_STRAY_QUOTE = re.compile(r'"(?<=[\t\n]")[^"\t\n]*+(\t[^"\n]*+\n|"[^"\t\n ]| ?" +\w)')
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')


@dataclass
class Grid:
    source: str
    container: str
    rows: Iterator[Row]
    delimiter: str = ""


def sample_lines(text: str) -> list[str]:
    """The first lines that are neither empty nor comments."""
    lines = text[:200_000].split("\n")
    whole = lines[:-1] if len(text) > 200_000 and len(lines) > 1 else lines
    return [line for line in whole if line.strip() and not is_comment(line)][:1000]


def is_comment(line: str) -> bool:
    return line.startswith(("# ", "##", "// ")) or line == "#"


def find_delimiter(text: str) -> tuple[str, float]:
    """The likeliest delimiter, and the share of lines that agree on their width.

    Under two lines of title, `csv.Sniffer` misses it in 16 of 33 published tables, and
    this in 1.
    """
    if hint := _EXCEL_HINT.match(text):
        return hint[1], 1.0
    if NCBI_DELIMITER in text[:200]:
        return NCBI_DELIMITER, 1.0
    joined = _QUOTED.sub('"', "\n".join(sample_lines(text)))
    lines = joined.split("\n")
    best, best_score = "", (False, 0.0, 0.0)
    for delimiter in _DELIMITERS:
        counts = [line.count(delimiter) for line in lines]
        # Titles come before the table, and have no say in its width.
        titles = next((at for at, count in enumerate(counts[:6]) if count), 0)
        body = counts[titles:] if len(counts) > 2 * titles else counts
        widths = Counter(count for count in body if count)
        if delimiter == "*" and (len(widths) != 1 or min(body) < 2 or "**" in joined):
            continue
        if widths and any(delimiter in line.strip() for line in lines):
            agreement = max(widths.values()) / len(body)
            # One that always has a space after it may stand inside the cells.
            is_tight = 2 * joined.count(f"{delimiter} ") < joined.count(delimiter)
            score = (
                is_tight and agreement > 0.9,
                widths.total() / len(body),
                agreement,
            )
            if sum(score) > sum(best_score):
                best, best_score = delimiter, score
    return best, best_score[2]


def text_grid(text: str, source: str, delimiter: str) -> Grid:
    """`delimiter` is a space for any white space, and empty for a single column."""
    if delimiter == NCBI_DELIMITER:
        lines = enumerate(_lines(text), 1)
        rows = ((at, line.rstrip("\t|\n").split(delimiter)) for at, line in lines)
        return Grid(source, "NCBI dump", rows, delimiter)
    if delimiter == " ":
        rows = ((at, line.split()) for at, line in enumerate(_lines(text), 1))
        return Grid(source, "text", rows, delimiter)
    container = "TSV" if delimiter == "\t" else "CSV"
    return Grid(source, container, _csv_rows(text, source, delimiter), delimiter)


def _lines(text: str) -> Iterator[str]:
    """Lines with their endings. A StringIO of it all takes four bytes a letter."""

    def blocks() -> Iterator[io.StringIO]:
        start = 0
        while start < len(text):
            end = text.find("\n", start + (1 << 20)) + 1 or len(text)
            yield io.StringIO(text[start:end])
            start = end

    return chain.from_iterable(blocks())


def _csv_rows(text: str, source: str, delimiter: str) -> Iterator[Row]:
    skipped = 1 if _EXCEL_HINT.match(text) else 0
    lines = islice(_lines(text), skipped, None)
    # Dumps separated by tabs quote nothing, so a quote in them may stand alone.
    if delimiter and (
        '"' not in text or (delimiter == "\t" and _STRAY_QUOTE.search(text))
    ):
        yield from enumerate((line.split(delimiter) for line in lines), skipped + 1)
        return
    at = skipped + 1
    reader = csv.reader(
        chain(lines, ["\n", "\0"]), delimiter=delimiter or "\x1e", skipinitialspace=True
    )
    try:
        for cells in reader:
            # The mark added at the end is a row of its own, unless a quote is open.
            if cells and cells[-1].endswith("\0"):
                if cells != ["\0"]:
                    raise csv.Error
                return
            yield at, cells
            at = reader.line_num + skipped + 1
    except csv.Error:
        raise HiergenError(
            f"{source}:{at}: a quote opens here and never closes, or the cell is far "
            "too long. Close the quote, or check whether the file was cut short."
        ) from None


def numbered_lines(text: str, comments: bool = False) -> tuple[list[str], list[int]]:
    """The lines that hold something, and their numbers."""
    kept = [
        (line.rstrip(), number)
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and (comments or not is_comment(line.strip()))
    ]
    return [line for line, _ in kept], [number for _, number in kept]
