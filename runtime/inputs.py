"""Accept what a Python caller holds, and check it against what a head reads."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL.Image import Image
from torch import Tensor

from ..compiler.blueprint import Blueprint
from ..compiler.errors import HiergenError
from .arrays import checked_features
from .data import Rows, read_inputs

Input = str | PathLike[str] | Image
Inputs = Rows | np.ndarray | Tensor | Input | Iterable[Input]


def as_rows(inputs: Inputs) -> Rows:
    """Rows from paths, from PIL images, or from an array of features."""
    if isinstance(inputs, Rows):
        return inputs
    if isinstance(inputs, Tensor):
        inputs = inputs.detach().float().cpu().numpy()
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind not in "UO":
        source = "The array"
        features = checked_features(np.atleast_2d(inputs), source)
        return Rows(source, tuple(map(str, range(len(features)))), features=features)
    items = [inputs] if isinstance(inputs, str | PathLike | Image) else list(inputs)
    if not all(isinstance(item, str | PathLike | Image) for item in items):
        raise HiergenError("Give paths, PIL images, or one array of features.")
    paths = [Path(item) for item in items if not isinstance(item, Image)]
    if items and len(paths) == len(items):
        return read_inputs(paths)
    photos = tuple(item if isinstance(item, Image) else Path(item) for item in items)
    names = (n if isinstance(p, Image) else p for n, p in enumerate(photos))
    return Rows("The list", tuple(map(str, names)), photos=cast(Any, photos))


def head_features(rows: Rows, blueprint: Blueprint, width: int | None) -> np.ndarray:
    """The rows' own features, in the shape that the head reads."""
    features = rows.features
    assert features is not None
    if width is not None and features.shape[-1] != width:
        raise HiergenError(
            f"{rows.source} has {features.shape[-1]:,} features a row, but the head "
            f"reads {width:,}. Make them with the model that made the training rows."
        )
    if blueprint.head != "sgca":
        return features[:, 0] if features.ndim == 3 else features
    if features.ndim != 3:
        raise HiergenError(
            f"{rows.source} has one vector a row, but an sgca head attends to tokens. "
            "Give features of shape [rows, tokens, width], the class token first."
        )
    return features
