"""A DataFrame: of photos' paths, of feature vectors, or of one feature a column."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...compiler.cells import as_text, columns_of
from ...compiler.errors import HiergenError
from ...compiler.readers.containers.table import Table
from ...compiler.wording import some
from ..examples import Examples
from ..settings import Columns
from .arrays import as_array, read_arrays
from .columns import GROUP, ID, LEVEL, LIKE_GROUPS, SPLIT
from .tables import PATH_COLUMNS, read_photo_list
from .texts import texts_in_memory

SOURCE = "The DataFrame"
VECTOR_COLUMNS = ("features", "embedding", "embeddings")


def read_frame(frame: Any, labelled: bool, chosen: Columns) -> Examples:
    columns, group_column = columns_of(frame), chosen.group_column
    if len(frame) and (texts := texts_in_memory(SOURCE, columns, labelled, chosen)):
        return texts
    # The table finds headings, and numbers the rows from 0 where a file has lines.
    table = Table(
        SOURCE, tuple(columns), [[] for _ in columns], list(range(len(frame)))
    )

    def heading(*spellings: str) -> str | None:
        return None if (at := table.place(*spellings)) is None else table.header[at]

    if not len(table):
        raise HiergenError(f"{SOURCE} has no rows.")
    if labelled and chosen.needs_labels:
        table.require(*chosen.label_headings)
    roles = {names[0]: heading(*names) for names in (GROUP, LEVEL, ID, SPLIT)}
    roles["label"] = heading(*chosen.label_headings)
    for role in (*LIKE_GROUPS, *filter(None, [group_column])):
        # A column of measurements is a feature, whatever it is called.
        if (name := heading(role)) and (
            role == group_column or not _is_measured(columns[name])
        ):
            roles[role] = name
    vectors, headings = heading(*VECTOR_COLUMNS), ()
    if vectors is None and (paths := heading(*PATH_COLUMNS)):
        for name in filter(
            None, (paths, *roles.values(), *map(heading, chosen.box_columns))
        ):
            table.columns[table.header.index(name)] = as_text(columns[name])
        return read_photo_list(table, Path(), labelled, chosen)
    if vectors is None:
        others = {name: c for name, c in columns.items() if name not in roles.values()}
        headings = _numeric_headings(others, labelled and chosen.needs_labels)
        features = np.column_stack([columns[name] for name in headings])
    else:
        features = as_array(list(columns[vectors]))
    arrays = {role: columns[name] for role, name in roles.items() if name}
    arrays["features"] = features
    if "label" in arrays:
        arrays["labels"] = arrays.pop("label")
    examples = read_arrays(
        SOURCE,
        list(arrays),
        arrays.__getitem__,
        labelled,
        replace(chosen, label_column=None),
    )
    return replace(examples, headings=headings)


def _is_measured(column: np.ndarray) -> bool:
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def _numeric_headings(columns: Mapping[str, Any], labelled: bool) -> tuple[str, ...]:
    """To predict, other columns do no harm: a run takes its own by their headings."""
    numeric = tuple(name for name, c in columns.items() if c.dtype.kind in "fiub")
    others = [f'"{name}"' for name in columns if name not in numeric]
    if not numeric or (labelled and others):
        fault = (
            f"has other columns than numbers: {some(others)}"
            if others
            else "has no features"
        )
        raise HiergenError(
            f'{SOURCE} {fault}. Beside "label", "group", "level" and "id", give a'
            ' "text" column, a "path" column of photos, a "features" column of'
            " vectors, or only numbers."
        )
    return numeric
