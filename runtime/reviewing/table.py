"""review.csv: each row's key, an empty label, the suggestion and the reason."""

import csv
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...compiler.files import replacing
from ...compiler.matching import EVERYTHING_BELOW
from ...compiler.tree import Tree
from ..data.cutouts import BOX_HEADINGS, Cutout, photo_of
from ..data.reviewed import KEYS, LABEL, REASON, SUGGESTED
from ..examples import Examples
from ..spreadsheets import as_cell
from .choosing import Choice


def table_of(
    tree: Tree, rows: Examples, choices: Sequence[Choice], folder: Path
) -> list[dict[str, str]]:
    def cells(choice: Choice) -> dict[str, str]:
        row, source = choice.row, rows.inputs[choice.row]
        key = (
            _from(folder, photo_of(source)) if rows.kind == "photos" else rows.name(row)
        )
        found = {KEYS[rows.kind]: key, LABEL: ""}
        found |= {
            SUGGESTED: label_of(tree.ids[int(choice.chances.argmax())]),
            REASON: choice.reason,
        }
        if isinstance(source, Cutout):
            found |= zip(BOX_HEADINGS, map(repr, source.box or ()), strict=True)
        if rows.group_names is not None:
            found["group"] = rows.group_names[row]
        return found

    return list(map(cells, choices))


def label_of(node: str) -> str:
    """As the source hierarchy calls it."""
    return node.removesuffix(EVERYTHING_BELOW)


def write_table(path: Path, table: Sequence[dict[str, str]]) -> None:
    # With the mark, a spreadsheet knows the file for UTF-8.
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        rows = [table[0], *(map(as_cell, row.values()) for row in table)]
        csv.writer(file).writerows(rows)


def _from(folder: Path, photo: Path) -> str:
    """Relative, so that a project can be moved whole."""
    whole = photo.parent.resolve() / photo.name
    with suppress(ValueError):  # On another drive.
        return Path(os.path.relpath(whole, folder.resolve())).as_posix()
    return str(whole)
