"""Hand each kind of data to its reader."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image
from torch import Tensor

from ...compiler.cells import is_frame
from ...compiler.errors import HiergenError
from ...compiler.folders import is_photo
from ...compiler.readers import read_table
from ..examples import Examples, objects
from ..settings import Data
from .arrays import as_array, checked_features, read_arrays
from .columns import LABEL
from .folders import photo_examples, photos_below, read_class_folders
from .frames import read_frame
from .npz import array_names, read_array
from .tables import PATH_COLUMNS, read_photo_list

Input = str | os.PathLike | Image
Inputs = (
    Examples
    | Data
    | np.ndarray
    | Tensor
    | Input
    | Iterable[Input]
    | Sequence[Sequence[float]]
)

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".gz")
ARRAY_SUFFIXES = (".npz", ".npy")
KINDS = (
    "a folder of class folders, a CSV with path and label columns, or an .npz with "
    "features and labels"
)


def read_data(data: Data | Examples, group_column: str | None = None) -> Examples:
    """Labelled rows, of every split that the data has."""
    if not isinstance(data, str | os.PathLike):
        return _read_object(data, True, group_column)
    path = Path(data)
    if path.is_dir():
        return read_class_folders(path)
    if path.is_file() and is_photo(path.name):
        raise HiergenError(f"{path} is one photo, with no label. Give {KINDS}.")
    return _read_file(path, True, group_column)


def read_inputs(inputs: Inputs) -> Examples:
    """Rows to predict, in the order given."""
    if isinstance(inputs, Examples | Mapping) or is_frame(inputs):
        return _read_object(inputs, labelled=False)
    given: Any = [inputs] if isinstance(inputs, Input) else inputs
    holds_objects = isinstance(given, np.ndarray) and given.dtype.kind in "UO"
    if hasattr(given, "shape") and not holds_objects and not hasattr(given, "iloc"):
        return _read_features(given)
    items = list(given) if isinstance(given, Iterable) else [given]
    if not items:
        return Examples()
    if not any(isinstance(item, Input) for item in items):
        return _read_features(items)
    if not all(isinstance(item, Input) for item in items):
        raise HiergenError("Give paths, PIL images, or one array of features.")
    return _joined([_read_input(item, number) for number, item in enumerate(items)])


def _read_features(values: Any) -> Examples:
    features, source = as_array(values), "The array"
    features = features[None] if features.ndim == 1 else features
    return Examples(inputs=checked_features(features, source), source=source)


def _read_object(
    data: Any, labelled: bool, group_column: str | None = None
) -> Examples:
    if isinstance(data, Examples):
        return data
    if is_frame(data):
        return read_frame(data, labelled, group_column)
    if isinstance(data, Mapping):
        return read_arrays(
            "The data", list(data), lambda n: as_array(data[n]), labelled, group_column
        )
    raise HiergenError(
        f"The data cannot be a {type(data).__name__}. Give a path, a DataFrame, or a "
        'dict such as {"features": x, "labels": y}.'
    )


def _read_input(item: Input, number: int) -> Examples:
    if isinstance(item, Image):
        return photo_examples("The list", [item], [str(number)])
    path = Path(item)
    if path.is_dir():
        return photo_examples(str(path), photos_below(path))
    if path.exists() and path.suffix.lower() not in (*ARRAY_SUFFIXES, *TABLE_SUFFIXES):
        return photo_examples(str(path), [path])
    return _read_file(path, labelled=False)


def _read_file(path: Path, labelled: bool, group_column: str | None = None) -> Examples:
    if not path.exists():
        raise HiergenError(f"{path}: there is no such file or folder.")
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return read_arrays(
            str(path),
            array_names(path),
            partial(read_array, path),
            labelled,
            group_column,
        )
    if path.suffix.lower() in TABLE_SUFFIXES:
        table = read_table(path, (*PATH_COLUMNS, *LABEL))
        return read_photo_list(table, path.parent, labelled, group_column)
    raise HiergenError(
        f"{path} is not a kind of data that hiergen reads. Give {KINDS}."
    )


def _joined(parts: Sequence[Examples]) -> Examples:
    def content(part: Examples) -> str:
        shape = list(part.inputs.shape[1:])
        return f"{part.kind} of shape {shape}" if shape else part.kind

    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts:
        if content(part) != content(first):
            raise HiergenError(
                f"{first.source} holds {content(first)}, but {part.source} holds "
                f"{content(part)}. Predict them separately."
            )
    return Examples(
        kind=first.kind,
        inputs=np.concatenate([part.inputs for part in parts]),
        names=objects([part.name(row) for part in parts for row in range(len(part))]),
        source=f"{first.source} and {len(parts) - 1:,} more",
    )
