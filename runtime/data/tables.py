"""A table that lists photos."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from ...compiler.errors import HiergenError
from ...compiler.readers.containers.table import Table
from ..examples import Examples, objects
from ..settings import Columns
from .columns import Locate, labels_in, with_labels
from .cutouts import Box, Cutout, as_box
from .folders import photo_examples

PATH_COLUMNS = (
    "path",
    "file_path",
    "file_name",
    "image_path",
    "image",
    "photo",
    "file",
)
CORNER_HEADINGS = ("xmin", "ymin", "xmax", "ymax")


def read_photo_list(
    table: Table, folder: Path, labelled: bool, columns: Columns
) -> Examples:
    """Relative paths start from `folder`, or else all from the current one."""

    def locate(row: int) -> str:
        return f"{table.source}:{table.lines[row]}"

    needs_labels = labelled and columns.needs_labels
    bare_list = not needs_labels and not table.header and len(table.columns) == 1
    names = table.columns[0] if bare_list else table.require(*PATH_COLUMNS)
    examples = photo_examples(table.source, _find_all(names, folder, locate), names)
    if columns.box_columns:
        cutouts = map(Cutout, examples.inputs, boxes_in(table, columns.box_columns))
        examples = replace(examples, inputs=objects(list(cutouts)))
    if not labelled or bare_list:
        return replace(examples, labels=objects([""] * len(table) * labelled))
    labels = labels_in(table, columns)
    if table.delimiter and not table.header[-1]:
        extra = table.columns[-1]
        if cell := next(filter(None, extra), None):
            raise HiergenError(
                f'{locate(extra.index(cell))}: "{cell}" is in a column with no '
                "heading. Name the column, or put quotes around the cell that it is "
                "part of."
            )
    return with_labels(examples, labels, table.find, locate, columns)


def boxes_in(table: Table, headings: Sequence[str]) -> list[Box | None]:
    """The third heading tells a width from a right edge, such as xmax, x2 or right."""
    corners = re.search(r"max|2$|right|end", headings[2].lower()) is not None
    cells = zip(*map(table.require, headings), strict=True)
    return [
        as_box(row, f"{table.source}:{line}", corners)
        for row, line in zip(cells, table.lines, strict=True)
    ]


def _find_all(names: Sequence[str], folder: Path, locate: Locate) -> list[Path]:
    photos = [listed_photo(name, folder) for name in names]
    if not all(photos) and all(here := [listed_photo(name, Path()) for name in names]):
        photos = here
    if missing := [row for row, photo in enumerate(photos) if photo is None]:
        lines = [f'{locate(row)}: no photo at "{names[row]}".' for row in missing[:10]]
        raise HiergenError(
            "\n".join(lines)
            + f"\n{len(missing):,} of {len(names):,} photos are missing. Correct or "
            f"remove those rows. Relative paths start from {folder.absolute()}."
        )
    return list(filter(None, photos))


def listed_photo(name: str, folder: Path) -> Path | None:
    # Lists travel: Windows writes backslashes, and macOS decomposes accents.
    portable = os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111
    for spelling in (name, normalize("NFC", portable), normalize("NFD", portable)):
        with suppress(OSError):
            if (folder / spelling).is_file():
                return folder / spelling
    return None
