"""The sheets of a spreadsheet, as grids."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...errors import HiergenError
from .. import limits
from .delimited import Grid, Row


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def sheet_grids(data: bytes, source: str, sheet: str | None) -> dict[str, Grid]:
    """The sheet asked for, or else every visible sheet that holds something."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    try:
        _check_packing(data, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = SheetVisibleEnum.Visible
        names = [one.name for one in book.sheets_metadata if one.visible == visible]
        if sheet is not None:
            names = [_named_sheet(book.sheet_names, sheet, source)]
        values = {
            name: _values(book.get_sheet_by_name(name, load_merged_cells=True))
            for name in names
        }
    except HiergenError:
        raise
    except Exception as error:  # Each layer of a damaged workbook has its own.
        raise HiergenError(
            f"{source}: this is not a whole spreadsheet ({error}). Save it again as "
            "xlsx without a password or, if it is an archive, get a fresh copy."
        ) from error
    grids = {
        name: Grid(source, f'sheet "{name}"', _sheet_rows(rows))
        for name, rows in values.items()
        if rows
    }
    if not grids:
        raise HiergenError(f"{source}: the sheet is empty. Check that it was saved.")
    return grids


def _values(sheet: Any) -> list[list]:
    """A cell that is merged down a column stands for each of its rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _named_sheet(names: list[str], sheet: str, source: str) -> str:
    for name in names:
        if name.strip().casefold() == sheet.strip().casefold():
            return name
    if sheet in map(str, range(1, len(names) + 1)):
        return names[int(sheet) - 1]
    raise HiergenError(
        f'{source}: there is no sheet "{sheet}". '
        f"Give --sheet one of: {', '.join(names)}."
    )


def _sheet_rows(rows: list[list]) -> Iterator[Row]:
    for at, row in enumerate(rows, 1):
        yield at, [cell if type(cell) is str else _cell_text(cell) for cell in row]


def _cell_text(value: object) -> str:
    """A spreadsheet holds the id 7 as 7.0."""
    whole = isinstance(value, float) and value.is_integer()
    return f"{value:.0f}" if whole else str(value)


def _check_packing(data: bytes, source: str) -> None:
    """Refuse a workbook that packing, shared text or far cells swell beyond reason."""
    if not data.startswith(b"PK"):
        return
    limit = limits.unpacked_bytes(len(data))
    lengths: list[int] = []
    uses: Counter[bytes] = Counter()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        for member in archive.infolist() if size <= limit else ():
            content = archive.read(member)
            if b"sheetData" in content:
                _check_span(content, source)
            if member.filename.lower().endswith("sharedstrings.xml"):
                lengths = list(map(len, re.split(rb"<(?:\w+:)?si\b", content)[1:]))
            uses.update(
                re.findall(rb"""["']s["'][^<>]*+>\s*<[\w:]+>(\d{1,9})<""", content)
            )
    size += sum(
        n * lengths[int(at)] for at, n in uses.items() if int(at) < len(lengths)
    )
    if size > limit:
        raise limits.too_large(source, limit, "save the sheet as CSV")


def _check_span(content: bytes, source: str) -> None:
    """The library holds a sheet as one full rectangle."""
    cell = rb"""\sr\s*=\s*["']"""
    letters = set(re.findall(cell + rb"([A-Za-z]{1,8})\d+[\"']", content))
    numbers = set(re.findall(cell + rb"[A-Za-z]{1,8}(\d{1,12})[\"']", content))
    cells = max(map(_column_number, letters), default=0) * max(
        map(int, numbers), default=0
    )
    if cells > max(limits.FREE_CELLS, len(content)):
        raise HiergenError(
            f"{source}: a sheet spans {cells:,} cells, nearly all empty, which is over "
            "the limit. Delete the stray cells far from the table."
        )


def _column_number(letters: bytes) -> int:
    digits = enumerate(reversed(letters.upper()))
    return sum((letter - ord("A") + 1) * 26**power for power, letter in digits)
