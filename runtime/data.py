"""Read what a command is given: class folders, a list of photos, or features."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from ..compiler.errors import HiergenError
from ..compiler.readers import read_table
from ..compiler.readers.folders import PHOTO_SUFFIXES
from .arrays import array_names, as_array, as_text, checked_features, read_array
from .photos import find_photos

Data = Path | str | Mapping[str, Any]
"""A path, or the arrays that an .npz would hold."""

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".gz")
PATH_COLUMNS = ("path", "file_path", "file_name", "image_path")
# How spreadsheets, pandas and R write a level that is missing.
UNKNOWN = frozenset({"", "na", "n/a", "#n/a", "nan"})
KINDS = (
    "a folder of class folders, a CSV with path and label columns, or an .npz with "
    "features and labels"
)


@dataclass(frozen=True)
class Rows:
    """Photos or features, never both, with whatever is known about each."""

    source: str
    inputs: tuple[str, ...]
    """What to call each row: its path, its id, or else its number from 0."""
    labels: tuple[str, ...] | None = None
    groups: np.ndarray | None = None
    """int64. A row that was given no group has one to itself."""
    levels: np.ndarray | None = None
    """int64, or -1 where a row was given none."""
    photos: tuple[Path, ...] | None = None
    features: np.ndarray | None = None
    """[rows, width] or [rows, tokens, width], finite, and maybe a memory map."""

    def __len__(self) -> int:
        return len(self.inputs)


def read_data(data: Data) -> Rows:
    """Labelled rows, from class folders, a CSV of photos or an .npz of features."""
    if isinstance(data, Mapping):
        return _feature_rows(
            "The data", list(data), lambda name: as_array(data[name]), True
        )
    path = Path(data)
    if path.is_dir():
        return _class_folders(path)
    if path.is_file() and path.suffix.lower() in PHOTO_SUFFIXES:
        raise HiergenError(f"{path} is one photo, with no label. Give {KINDS}.")
    return _read_file(path, labelled=True)


def read_inputs(paths: Iterable[Path | str]) -> Rows:
    """Rows to predict, in the order given: photos, folders, CSVs, or .npz files."""
    parts = [_read_input(Path(path)) for path in paths]
    if not parts:
        raise HiergenError("There is nothing to predict. Give photos or features.")
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts:
        if _kind(part) != _kind(first):
            raise HiergenError(
                f"{first.source} holds {_kind(first)}, but {part.source} holds "
                f"{_kind(part)}. Predict them separately."
            )
    source = f"{first.source} and {len(parts) - 1:,} more"
    inputs = tuple(name for part in parts for name in part.inputs)
    if features := [part.features for part in parts if part.features is not None]:
        return Rows(source, inputs, features=np.concatenate(features))
    photos = tuple(photo for part in parts for photo in part.photos or ())
    return Rows(source, inputs, photos=photos)


def _kind(rows: Rows) -> str:
    if rows.features is None:
        return "photos"
    return f"features of shape {list(rows.features.shape[1:])}"


def _read_input(path: Path) -> Rows:
    if path.is_dir():
        photos = _photos_below(path)
    elif path.exists() and path.suffix.lower() not in (".npz", ".npy", *TABLE_SUFFIXES):
        photos = (path,)
    else:
        return _read_file(path, labelled=False)
    return Rows(str(path), tuple(map(str, photos)), photos=photos)


def _read_file(path: Path, labelled: bool) -> Rows:
    if not path.exists():
        raise HiergenError(f"{path}: there is no such file or folder.")
    if path.suffix.lower() in (".npz", ".npy"):
        read = partial(read_array, path)
        return _feature_rows(str(path), array_names(path), read, labelled)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return _photo_list(path, labelled)
    raise HiergenError(
        f"{path} is not a kind of data that hiergen reads. Give {KINDS}."
    )


def _photos_below(folder: Path) -> tuple[Path, ...]:
    if photos := find_photos(folder):
        return tuple(photos)
    files = [file for end in ("npz", "csv") for file in sorted(folder.glob(f"*.{end}"))]
    hint = f" To use a file in it, name the file, as in {files[0]}." if files else ""
    raise HiergenError(f"{folder}: there are no photos in this folder.{hint}")


def _class_folders(folder: Path) -> Rows:
    photos = _photos_below(folder)
    if loose := [photo for photo in photos if photo.parent == folder]:
        raise HiergenError(
            f"{folder}: {len(loose):,} of {len(photos):,} photos are in no class "
            f"folder, such as {loose[0].name}. Move each into a folder named after "
            "its label, or list them in a CSV with path and label columns."
        )
    labels = tuple(photo.parent.relative_to(folder).as_posix() for photo in photos)
    return Rows(str(folder), tuple(map(str, photos)), labels, photos=photos)


def _photo_list(path: Path, labelled: bool) -> Rows:
    table = read_table(path, (*PATH_COLUMNS, "label"))

    def place(row: int) -> str:
        return f"{path}:{table.lines[row]}"

    bare_list = not labelled and not table.header and len(table.columns) == 1
    names = table.columns[0] if bare_list else table.require(*PATH_COLUMNS)
    photos = _listed_photos(names, path.parent, place)
    if not labelled:
        return Rows(str(path), tuple(names), photos=photos)
    labels = table.require("label", "labels")
    if table.delimiter and not table.header[-1]:
        extra = table.columns[-1]
        if cell := next(filter(None, extra), None):
            raise HiergenError(
                f'{place(extra.index(cell))}: "{cell}" is in a column with no heading. '
                "Name the column, or put quotes around the cell that it is part of."
            )
    return Rows(
        str(path),
        tuple(names),
        _labels(labels, place),
        _groups(table.find("group", "groups")),
        _levels(table.find("level", "levels"), place),
        photos=photos,
    )


def _listed_photos(
    names: Sequence[str], folder: Path, place: Callable[[int], str]
) -> tuple[Path, ...]:
    """Relative paths start from the list's folder, or else all from the current one."""
    photos = [listed_photo(name, folder) for name in names]
    if not all(photos) and all(here := [listed_photo(name, Path()) for name in names]):
        photos = here
    if missing := [row for row, photo in enumerate(photos) if photo is None]:
        lines = [f'{place(row)}: no photo at "{names[row]}".' for row in missing[:10]]
        raise HiergenError(
            "\n".join(lines)
            + f"\n{len(missing):,} of {len(names):,} photos are missing. Correct or "
            f"remove those rows. Relative paths start from {folder.absolute()}."
        )
    return tuple(filter(None, photos))


def listed_photo(name: str, folder: Path) -> Path | None:
    # Lists travel: Windows writes backslashes, and macOS decomposes accents.
    portable = os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111
    for spelling in (name, normalize("NFC", portable), normalize("NFD", portable)):
        with suppress(OSError):
            if (folder / spelling).is_file():
                return folder / spelling
    return None


def _feature_rows(
    source: str, names: list[str], read: Callable[[str], np.ndarray], labelled: bool
) -> Rows:
    for wanted in ("features", "labels") if labelled else ("features",):
        if wanted not in names:
            raise HiergenError(
                f'{source} has no array named "{wanted}", only {names}. '
                "Name them as in np.savez(path, features=x, labels=y)."
            )
    features = checked_features(read("features"), source)

    def column(*spellings: str) -> list[str] | None:
        name = next((name for name in names if name.lower() in spellings), None)
        if name is None:
            return None
        values = read(name)
        if values.shape not in ((len(features),), (len(features), 1)):
            raise HiergenError(
                f'{source}: "{name}" has shape {list(values.shape)}, but there are '
                f"{len(features):,} rows of features. Give one value for each row."
            )
        return as_text(values.ravel())

    inputs = tuple(column("ids", "id") or map(str, range(len(features))))
    if not labelled:
        return Rows(source, inputs, features=features)

    def place(row: int) -> str:
        return f"{source}: row {row} (counting from 0)"

    return Rows(
        source,
        inputs,
        _labels(column("labels") or [], place),
        _groups(column("group", "groups")),
        _levels(column("level", "levels"), place),
        features=features,
    )


def _labels(cells: Sequence[str], place: Callable[[int], str]) -> tuple[str, ...]:
    if empty := [row for row, cell in enumerate(cells) if not cell]:
        raise HiergenError(
            f"{place(empty[0])}: the label is empty ({len(empty):,} of {len(cells):,} "
            "rows have none). Label each with a class or a concept, or remove it."
        )
    return tuple(map(_plain_spaces, cells))


def _plain_spaces(cell: str) -> str:
    return cell.replace("\N{NO-BREAK SPACE}", " ")


def _groups(cells: Sequence[str] | None) -> np.ndarray | None:
    if cells is None or not any(cells):
        return None
    numbers: dict[str | int, int] = {}
    groups = [
        numbers.setdefault(_plain_spaces(cell) or row, len(numbers))
        for row, cell in enumerate(cells)
    ]
    return np.array(groups, dtype=np.int64)


def _levels(
    cells: Sequence[str] | None, place: Callable[[int], str]
) -> np.ndarray | None:
    if cells is None or not any(cells):
        return None
    levels = np.full(len(cells), -1, dtype=np.int64)
    for row, cell in enumerate(cells):
        if cell.lower() in UNKNOWN:
            continue
        depth = math.nan
        with suppress(ValueError):
            # A spreadsheet or pandas writes 2.0 in a column that has gaps.
            depth = float(cell.replace(",", "."))
        if not (depth.is_integer() and -1 <= depth < 2**31):
            raise HiergenError(
                f'{place(row)}: the level is "{cell}". A level is a depth: 0 for the '
                "root, 1 for its children, and so on. Leave it empty if unknown."
            )
        levels[row] = depth
    return levels
