"""review.html: one file, in which a person labels the rows from the keyboard."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...compiler.tree import Tree
from ..ancestry import ancestry
from ..compute.device import usable_cores
from ..compute.prefetch import prefetch
from ..data.reviewed import LABEL
from ..encoders.choosing import encoder_for
from ..evaluation.pages import source_title, write_html
from ..examples import Examples
from ..run.run import Run
from ..spreadsheets import as_cell
from .choosing import NO_LABEL, Choice
from .table import label_of

# A digit chooses each of these, so there are at most nine in all.
ANCESTORS, OTHER_CLASSES = 5, 3
MOST_ALIASES = 24
# Photos are as large as keeps the page near 50 MB.
LARGEST_PHOTO, SMALLEST_PHOTO, ALL_PIXELS = 720, 256, 4e8


def write_page(
    path: Path,
    run: Run,
    rows: Examples,
    choices: Sequence[Choice],
    table: Sequence[dict[str, str]],
) -> None:
    tree, encoder = run.tree, encoder_for(rows, run.encoder)
    side = int(
        np.clip((ALL_PIXELS / len(choices)) ** 0.5, SMALLEST_PHOTO, LARGEST_PHOTO)
    )
    cores = usable_cores()
    previews = prefetch(
        lambda one: encoder.preview(rows, one.row, side), choices, cores, 2 * cores
    )
    cells = [list(map(as_cell, row.values())) for row in table]
    entries = [
        {
            "name": preview.name,
            "photo": preview.jpeg and base64.b64encode(preview.jpeg).decode(),
            "text": rows.inputs[choice.row] if rows.kind == "texts" else None,
            "reason": choice.reason,
            "label": None
            if rows.targets[choice.row] == NO_LABEL
            else int(rows.targets[choice.row]),
            "cells": own,
            **_options(tree, choice),
        }
        for choice, preview, own in zip(choices, previews, cells, strict=True)
    ]
    review = {
        # The browser keeps each review's work under its own key.
        "key": hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:24],
        "header": list(table[0]),
        "labelColumn": list(table[0]).index(LABEL),
        "nodes": _nodes(run),
        "rows": entries,
    }
    write_html(
        path, "review.html.jinja", {"review": review, "data": source_title(rows)}
    )


def _options(tree: Tree, choice: Choice) -> dict[str, Any]:
    """Nodes with their probabilities: the top class's chain upwards, and its rivals."""
    nodes, chances = ancestry(tree), choice.chances.numpy()
    top, *others = choice.chances.topk(
        min(1 + OTHER_CLASSES, len(chances))
    ).indices.tolist()
    above = [
        at
        for at in tree.chain(top)[-2::-1]
        if nodes.says_something[at] and at not in tree.incomplete
    ]
    classes = np.arange(len(chances))

    def with_chance(node: int) -> tuple[int, float]:
        return node, round(float(chances @ nodes.contains(np.array(node), classes)), 3)

    return {
        "chain": [*map(with_chance, [top, *above[:ANCESTORS]])],
        "others": [*map(with_chance, others)],
    }


def _nodes(run: Run) -> list[dict[str, Any]]:
    """Those of the run's tree, and then the rest of its source, where a new class
    is."""
    tree, source, numbers = run.tree, run.hierarchy, dict(run.tree.index)
    entries = list(zip(tree.ids, tree.names, tree.parents, tree.aliases, strict=True))
    if source is not None:
        rest = [node for node in source.parents if node not in numbers]
        numbers |= {node: len(tree) + at for at, node in enumerate(rest)}
        for node in rest:
            parent = next(map(numbers.__getitem__, source.parents[node]), -1)
            entries.append(
                (
                    node,
                    source.names.get(node, node),
                    parent,
                    source.aliases.get(node, ()),
                )
            )
    barred = {tree.root, *tree.incomplete}
    return [
        {
            "label": None if at in barred else as_cell(label_of(node)),
            "name": name,
            "parent": parent,
            "aliases": aliases[:MOST_ALIASES],
        }
        for at, (node, name, parent, aliases) in enumerate(entries)
    ]
