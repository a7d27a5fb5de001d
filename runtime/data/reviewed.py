"""The table that `review` writes, read back with its labels filled in."""

from dataclasses import replace
from pathlib import Path

from ...compiler.errors import HiergenError
from ...compiler.readers.containers.table import Table
from ..examples import Examples
from ..settings import Columns
from ..spreadsheets import from_cell
from .arrays import named_rows
from .cutouts import BOX_HEADINGS
from .tables import read_photo_list
from .texts import read_texts, text_tables

LABEL, SUGGESTED, REASON = "label", "suggested", "reason"
KEYS = {"photos": "path", "texts": "text", "features": "id"}


def review_table(path: Path) -> Table | None:
    for table in text_tables(path, Columns(text_column=(SUGGESTED,))):
        has_key = table.place(*KEYS.values()) is not None
        if has_key and table.find(REASON) and table.find(LABEL):
            return table
    return None


def read_review(table: Table, folder: Path) -> Examples:
    """The rows that have a label. Those of features have only their ids as yet."""
    table = table.only(table.require(LABEL))
    if not len(table):
        raise HiergenError(
            f"{table.source}: no label is filled in. Save it from review.html, into "
            "that folder, or fill in its label column."
        )
    table.columns = [list(map(from_cell, column)) for column in table.columns]
    if table.find("path"):
        boxes = ",".join(BOX_HEADINGS) if table.find("width") else None
        rows = read_photo_list(table, folder, True, Columns(boxes=boxes))
    elif table.find("text"):
        rows = read_texts(table, True, Columns())
    else:
        rows = named_rows(table)
    return replace(rows, is_review=True)
