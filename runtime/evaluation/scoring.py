"""Match labelled rows to a run, and keep what it makes of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...compiler.labels import match_test_labels
from ...compiler.matching import Matcher
from ...compiler.ontology import Ontology
from ..data.labelling import by_deepest_folder, with_targets
from ..examples import Examples
from ..run.run import Run
from .outcomes import Outcomes, collect


@dataclass(frozen=True)
class Scored:
    run: Run
    rows: Examples
    outcomes: Outcomes
    unseen: np.ndarray
    """Which rows are of a class that the run lacks."""
    trained: np.ndarray


def with_test_targets(
    run: Run, rows: Examples, label_map: Mapping[str, str], wider: Ontology | None
) -> tuple[Examples, np.ndarray]:
    """The rows with their targets, and which are of a class that the run lacks."""
    label_map = run.label_map | dict(label_map)
    # Below a concept, a folder that matches nothing is a class that was never trained.
    classes = set(run.tree.ids[: run.tree.class_count])
    rows = by_deepest_folder(rows, Matcher.of_tree(run.tree), label_map, classes)
    matched = match_test_labels(
        run.tree,
        dict.fromkeys(rows.labels),
        source=rows.source,
        label_map=label_map,
        wider=wider or run.hierarchy,
    )
    unseen = np.array([label in matched.unseen for label in rows.labels])
    return with_targets(rows, run.tree, matched.indices), unseen


def score(
    run: Run,
    rows: Examples,
    accuracy: float | None,
    label_map: Mapping[str, str],
    wider: Ontology | None,
) -> Scored:
    rows, unseen = with_test_targets(run, rows, label_map, wider)
    run.warn_of_other_framing(rows)
    encoded, threshold = run.encode(rows), run.answer_rule(accuracy)["threshold"]
    batches = run.classified(encoded.features, threshold, encoded.tokens)
    outcomes = collect(run.head, rows.targets, batches)
    outcomes = replace(outcomes, levels=rows.levels, groups=rows.groups)
    return Scored(run, rows, outcomes, unseen, run.was_trained_on(rows))
