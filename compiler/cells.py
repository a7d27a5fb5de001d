"""Values from a data frame or an array, as the cells of a file would hold them."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from .errors import HiergenError

NOTHING = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "NaT"}
    | {"\\N", "-"}
)
"""What programs write in a cell that has no value."""


class Frame(Protocol):
    """A DataFrame of pandas, polars or the like."""

    @property
    def columns(self) -> Any: ...


Source = str | os.PathLike[str] | Mapping[Any, Any] | Iterable[Any] | Frame
"""A path, a nested dict, a list of edges or of paths, a DataFrame or a networkx
graph."""
LabelMap = Path | str | Mapping[Any, Any]


def is_frame(value: object) -> bool:
    return hasattr(value, "columns")


def columns_of(frame: Any) -> dict[str, Any]:
    """Each column as an array. An index that has a name is a column too."""
    index = getattr(frame, "index", None)
    if any(name not in (None, *frame.columns) for name in getattr(index, "names", ())):
        frame = frame.reset_index()
    names = list(map(str, frame.columns))
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise HiergenError(f'The DataFrame has two columns "{twice[0]}". Rename one.')
    return {str(name): frame[name].to_numpy() for name in frame.columns}


def as_text(values: Any) -> list[str]:
    """Each value as a person would write it: 7.0 is "7", and NaN is empty."""
    return list(map(_text, values.tolist() if hasattr(values, "tolist") else values))


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if str(value) in NOTHING else str(value).strip()
