"""Tables of texts, a part at a time, so that one of any size can be predicted.

Unlike a hierarchy's table, every row here counts as it stands: a text may be empty,
start with #, or repeat the header.
"""

import codecs
import csv
import gzip
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from ...compiler.cells import as_text
from ...compiler.errors import HiergenError
from ...compiler.readers.containers.delimited import find_delimiter
from ...compiler.readers.containers.table import TOP_ROWS, Table
from ...compiler.readers.containers.text import encoding_of, read_bytes, suffix_of
from ...compiler.readers.containers.workbooks import sheet_grids
from ...compiler.readers.vocabulary import fold
from ..examples import Examples, objects
from ..settings import Columns
from .columns import labels_in, with_labels

TEXT = ("text", "texts")
RECORD_SUFFIXES = (".jsonl", ".ndjson", ".parquet")
PART_ROWS = 8192
_SAMPLE_BYTES = 1 << 20

Row = tuple[int, list[str]]


def text_examples(source: str, texts: Iterable[Any]) -> Examples:
    # Half of a character, which JSON can hold, would stop a tokenizer.
    cells = (text if isinstance(text, str) else as_text([text])[0] for text in texts)
    column = objects([cell.encode(errors="replace").decode() for cell in cells])
    return Examples(kind="texts", inputs=column, names=column, source=source)


def read_texts(table: Table, labelled: bool, columns: Columns) -> Examples:
    """Several columns make one text, with a line for each."""
    parts = [table.require(name) for name in columns.text_column] or [
        table.require(*TEXT)
    ]
    rows = zip(*parts, strict=True)
    examples = text_examples(
        table.source, ("\n".join(filter(None, row)) for row in rows)
    )
    if not labelled:
        return examples
    return with_labels(
        examples,
        labels_in(table, columns),
        table.find,
        lambda row: f"{table.source}:{table.lines[row]}",
        columns,
    )


def texts_in_memory(
    source: str, data: Mapping[str, Any], labelled: bool, columns: Columns
) -> Examples | None:
    """From named columns, if those are of texts, and not of photos or features."""
    table = Table(source, tuple(map(str, data)), [], [])
    has_others = table.place("features", "embedding", "embeddings", "path") is not None
    if not columns.text_column and (has_others or table.place(*TEXT) is None):
        return None
    table.columns = [as_text(column) for column in data.values()]
    if len(set(map(len, table.columns))) > 1:
        raise HiergenError(f"{source} has columns of different lengths.")
    table.lines = list(range(len(table.columns[0])))
    return read_texts(table, labelled, columns)


def text_tables(
    path: Path, columns: Columns, rows_each: int | None = None
) -> Iterator[Table]:
    """The file's rows, so many at a time, or nothing if it has no column of texts."""
    wanted = set(map(fold, columns.text_column or TEXT))
    rows = _rows(path)
    try:
        for _, header in islice(rows, TOP_ROWS):
            if not wanted.isdisjoint(map(fold, header)):
                break
        else:
            return
        empty = Table(str(path), tuple(map(str.strip, header)), [], [])
        parts = iter(lambda: list(islice(rows, rows_each)), [])
        if (first := next(parts, None)) is None:
            raise HiergenError(f"{path}: the table has no rows. Add some.")
        yield from (_table(empty, part) for part in chain([first], parts))
    except (OSError, EOFError, UnicodeError, csv.Error) as error:
        raise HiergenError(
            f"{path}: it is damaged, cut short or not all in one encoding ({error}). "
            "Save it again as UTF-8."
        ) from error


def lines_as_texts(path: Path) -> Iterator[Examples]:
    with _opened(path)[0] as file:
        while lines := list(islice(file, PART_ROWS)):
            yield text_examples(str(path), map(str.strip, lines))


def _table(empty: Table, rows: list[Row]) -> Table:
    width = len(empty.header)
    for line, cells in rows:
        if any(map(str.strip, cells[width:])):
            raise HiergenError(
                f"{empty.source}:{line}: this row has more cells than the header. Put "
                "quotes around a text that has the delimiter in it."
            )
    columns = [
        [c[at].strip() if at < len(c) else "" for _, c in rows] for at in range(width)
    ]
    return replace(empty, columns=columns, lines=[line for line, _ in rows])


def _rows(path: Path) -> Iterator[Row]:
    suffix = suffix_of(path)
    if suffix == ".parquet":
        return _parquet_rows(path)
    if suffix in RECORD_SUFFIXES:
        return _record_rows(path)
    if suffix == ".xlsx":
        grids = sheet_grids(read_bytes(path), str(path), None).values()
        sheets = ([row for row in grid.rows if any(row[1])] for grid in grids)
        return iter(max(sheets, key=len))
    return _delimited_rows(path)


def _opened(path: Path) -> tuple[IO[str], str]:
    """The file, and the start of its text."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        start = file.read(_SAMPLE_BYTES)
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if len(start) == _SAMPLE_BYTES and not is_wide:
        start = start[: start.rfind(b"\n") + 1] or start
    encoding = encoding_of(start, str(path))
    return opener(path, "rt", encoding=encoding), start.decode(encoding).replace(
        "\r", "\n"
    )


def _delimited_rows(path: Path) -> Iterator[Row]:
    file, start = _opened(path)
    csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
    top = start.strip().split("\n")
    # A header of one word is one column, whatever its texts have in them.
    is_lone = top[0].strip('" ').replace("_", "").isalnum()
    delimiter = "\t" if suffix_of(path) == ".tsv" else find_delimiter(start)[0] or ","
    with file:
        if delimiter == "\t" and not _are_quotes_whole(start):
            rows = (line.rstrip("\n").split("\t") for line in file)
            yield from (row for row in enumerate(rows, 1) if row[1] != [""])
            return
        reader = csv.reader(
            file,
            delimiter="\x1f" if is_lone else delimiter,
            strict=True,
            skipinitialspace=True,
        )
        line, width = 1, 0
        for cells in reader:
            # In a table of one column, an empty cell is a row.
            if any(map(str.strip, cells)) or len(cells) == width == 1:
                width = width or len(cells)
                yield line, cells
            line = reader.line_num + 1


def _are_quotes_whole(start: str) -> bool:
    """Dumps with tabs quote nothing, so a text in them may start with a quotation."""
    with suppress(csv.Error):
        return any(
            list(csv.reader(start.splitlines(True), delimiter="\t", strict=True))
        )
    return False


def _record_rows(path: Path) -> Iterator[Row]:
    def record(line: int, text: str) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(text), dict):
                return found
        raise HiergenError(
            f"{path}:{line}: this line is not one JSON object. Correct it."
        )

    with _opened(path)[0] as file:
        records = (
            (at, record(at, text)) for at, text in enumerate(file, 1) if text.strip()
        )
        top = list(islice(records, 1000))
        keys = list(dict.fromkeys(key for _, one in top for key in one))
        yield 0, keys
        for line, one in chain(top, records):
            yield line, as_text([one.get(key) for key in keys])


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            yield 0, file.schema_arrow.names
            batches = (batch.columns for batch in file.iter_batches(PART_ROWS))
            cells = (
                zip(*(as_text(c.to_pylist()) for c in b), strict=True) for b in batches
            )
            yield from enumerate(map(list, chain.from_iterable(cells)), 1)
    except pyarrow.ArrowException as error:
        raise HiergenError(
            f"{path}: this is not a whole Parquet file: {error}"
        ) from error


def are_texts(items: Sequence[Any]) -> bool:
    return all(isinstance(item, str) or not as_text([item])[0] for item in items)
