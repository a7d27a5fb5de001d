"""Compare two runs on the same rows.

A row of a class that a run lacks counts as its mistake. Left out, it would flatter the
run that knows fewer classes.
"""

import math
from typing import Any

import numpy as np

from ...compiler.errors import HiergenError
from ...compiler.ontology import Ontology
from ...compiler.readers.formats.generated import ontology_of
from ...compiler.staleness import tree_changes
from .. import metrics
from ..run.run import Run
from .scoring import Scored
from .shares import is_answer


def both_hierarchies(run: Run, other: Run) -> Ontology:
    """Every node that either knows. Where they differ, it is as `run` has it."""
    own = [ontology_of(one.tree, "", "") for one in (other, run)]
    joined = Ontology("the two runs' hierarchies", "", {})
    for part in filter(None, (other.hierarchy, own[0], run.hierarchy, own[1])):
        for table in ("parents", "names", "aliases"):
            getattr(joined, table).update(getattr(part, table))
    return joined


def compare(new: Scored, old: Scored) -> dict[str, Any]:
    """On the rows of a class of either run, which neither was trained on."""
    has_class = [
        ~s.unseen & (s.rows.targets < s.run.tree.class_count) for s in (new, old)
    ]
    is_fresh = ~new.trained & ~old.trained
    if not (rows := np.flatnonzero(is_fresh & (has_class[0] | has_class[1]))).size:
        raise HiergenError(
            f"{new.rows.source} has no row of a class of either run that neither was "
            "trained on. Compare them on test data."
        )
    groups = rows if new.rows.groups is None else new.rows.groups[rows]
    own, other = ({k: v[rows] for k, v in _by_row(s).items()} for s in (new, old))
    is_shared = (has_class[0] & has_class[1])[rows]
    shared = own["top1"][is_shared], other["top1"][is_shared]
    return {
        "rows": len(rows),
        "trained": int((~is_fresh).sum()),
        **{key: _paired(own[key], other[key], groups) for key in own},
        "top1_of_shared_classes": _paired(*shared, groups[is_shared])
        if is_shared.any()
        else None,
        **_classes(new, old, rows, own["top1"], other["top1"]),
        "hierarchy": list(tree_changes(old.run.tree, new.run.tree, "renumbered")),
    }


def _by_row(scored: Scored) -> dict[str, np.ndarray]:
    tree, found = scored.run.tree, scored.outcomes
    is_within = metrics.is_right(tree, found.predicted, found.truth) & ~scored.unseen
    is_right = metrics.is_right(tree, found.truth, found.answers)
    # Where only the other run has the label as a class, an answer below it is right.
    is_right |= metrics.is_right(tree, found.answers, found.truth) & ~scored.unseen
    answered = is_answer(tree, found.answers)
    return {
        "top1": is_within,
        "right_class": is_right & (found.answers < tree.class_count),
        "right_answer": is_right & answered,
        "wrong_answer": ~is_right & answered,
    }


def _paired(new: np.ndarray, old: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    """The 95% interval takes each group for one observation. As in Agresti and Min's,
    half a row each way keeps it open where the runs never differ."""
    gains = new.astype(float) - old
    spread = np.square(np.bincount(groups, gains - gains.mean())).sum() + 1
    gain, reach = float(gains.mean()), 1.96 * math.sqrt(spread) / len(gains)
    return {
        "run": float(new.mean()),
        "other": float(old.mean()),
        "difference": gain,
        "interval": [max(-1.0, gain - reach), min(1.0, gain + reach)],
    }


def _classes(
    new: Scored, old: Scored, rows: np.ndarray, own: np.ndarray, other: np.ndarray
) -> dict[str, Any]:
    """Those that gained and those that lost the most rows, in that order."""

    def node(row: int) -> tuple[str, str]:
        scored = old if new.unseen[row] else new
        tree, index = scored.run.tree, scored.rows.targets[row]
        return tree.ids[index], tree.names[index]

    numbers: dict[tuple[str, str], int] = {}
    classes = [numbers.setdefault(node(row), len(numbers)) for row in rows]
    counts, right, before = (np.bincount(classes, w) for w in (None, own, other))
    entries = [
        {"id": id, "name": name, "rows": int(counts[at])}
        | {
            "run": float(right[at] / counts[at]),
            "other": float(before[at] / counts[at]),
        }
        for (id, name), at in numbers.items()
    ]
    order: list[int] = np.argsort(before - right, kind="stable").tolist()
    return {
        "better": [entries[at] for at in order if right[at] > before[at]],
        "worse": [entries[at] for at in reversed(order) if right[at] < before[at]],
    }
