"""Precision, recall and F1 of the top class at each node, and the commonest
confusions."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...compiler.files import replacing
from ...compiler.tree import Tree
from .. import metrics
from ..ancestry import ancestry
from ..spreadsheets import as_cell
from .outcomes import Outcomes

HEADER = (
    "id",
    "name",
    "parent",
    "rank",
    "kind",
    "precision",
    "recall",
    "f1",
    "support",
)
HEADER += ("predicted", "most_often_taken_for")
SIGNATURE_PATTERN = rf"\A{','.join(HEADER)}\s"


@dataclass(frozen=True)
class NodeScores:
    """For each node, the rows whose label, whose top class, and whose both lie
    below."""

    support: np.ndarray
    predicted: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, tree: Tree, rows: Outcomes) -> Self:
        support, right = metrics.node_counts(tree, rows.truth, rows.predicted)
        return cls(support, ancestry(tree).count_below(rows.predicted), right)

    def at(self, node: int) -> tuple[float | None, ...]:
        """Precision, recall and F1."""
        predicted, support, right = (
            self.predicted[node],
            self.support[node],
            self.right[node],
        )
        return tuple(
            metrics.ratio(right, n)
            for n in (predicted, support, (predicted + support) / 2)
        )

    def macro_f1(self, classes: int) -> float | None:
        """Over the classes that have a row or a prediction, as scikit-learn takes
        it."""
        both = (self.support + self.predicted)[:classes]
        return metrics.ratio(
            (2 * self.right[:classes] / both.clip(1)).sum(), (both > 0).sum()
        )


def confusions(
    tree: Tree, rows: Outcomes, count: int | None = None
) -> list[dict[str, Any]]:
    wrong = np.column_stack((rows.truth, rows.predicted))[rows.truth != rows.predicted]
    pairs, counts = np.unique(wrong, axis=0, return_counts=True)
    support = np.bincount(rows.truth)
    return [
        {
            "id": tree.ids[true],
            "name": tree.names[true],
            "taken_for": {"id": tree.ids[taken], "name": tree.names[taken]},
            "rows": int(counts[at]),
            "share": float(counts[at] / support[true]),
        }
        for at in np.argsort(-counts, kind="stable")[:count]
        for true, taken in [pairs[at]]
    ]


def write_per_node(path: Path, tree: Tree, rows: Outcomes) -> None:
    """Each node stands after its parent."""
    scores = NodeScores.of(tree, rows)
    taken_for = {
        one["id"]: one["taken_for"]["id"] for one in reversed(confusions(tree, rows))
    }
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(HEADER)
        for node in np.argsort(ancestry(tree).starts).tolist():
            parent = "" if node == tree.root else tree.ids[tree.parents[node]]
            kind = "class" if node < tree.root else "concept"
            texts = tree.ids[node], tree.names[node], parent, tree.ranks[node], kind
            shares = (None if one is None else round(one, 6) for one in scores.at(node))
            counts = scores.support[node], scores.predicted[node]
            other = as_cell(taken_for.get(tree.ids[node]))
            table.writerow((*map(as_cell, texts), *shares, *counts, other))
