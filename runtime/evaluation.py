"""Score a run on labelled data."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..compiler.files import refuse_to_overwrite
from ..compiler.labels import match_test_labels, read_label_map
from ..compiler.options import Reading
from .answer_rule import answer_rule
from .data import Data, Rows, read_data
from .labelled import check_levels
from .outcomes import collect
from .report import SIGNATURE, write_report
from .run import Run
from .run_format import load
from .summary import Summary, kinds_of_rows, summarise

log = logging.getLogger(__name__)


def evaluate(
    run: Run | Path | str,
    data: Data | Rows,
    *,
    accuracy: float | None = None,
    label_map: Mapping[str, str] | Path | str | None = None,
    ontology: Path | str | None = None,
    reading: Reading = Reading(),
    report: Path | str | None = None,
    force: bool = False,
) -> Summary:
    """Every metric, keyed in lower case. With `report`, also write that HTML page.

    `accuracy` asks for another rate than the run's own, and `label_map` adds to the
    run's own. `ontology` places the classes that were never trained.
    """
    if report is not None:
        refuse_to_overwrite(Path(report), force, SIGNATURE.encode())
    run = run if isinstance(run, Run) else load(run)
    rows = data if isinstance(data, Rows) else read_data(data)
    if isinstance(label_map, Path | str):
        label_map = read_label_map(Path(label_map))
    truth, unseen = _match(run, rows, label_map or {}, ontology, reading)
    rule = answer_rule(run, accuracy)
    threshold = rule["threshold"]

    batches = (run.classify(part, threshold) for _, part in run.feature_batches(rows))
    outcomes = replace(collect(run.head, truth, batches), levels=rows.levels)

    background = run.calibration.background if run.calibration else ()
    summary = summarise(run.blueprint, outcomes, background, unseen)
    summary["levels"] = rows.levels is not None
    summary["answering"] = rule
    _warn_of_shortfall(run, summary, rows.source)
    if report is not None:
        main = kinds_of_rows(run.tree, truth, background, unseen)["main"]
        write_report(Path(report), run, rows, outcomes, main, summary)
    return summary


def _match(
    run: Run,
    rows: Rows,
    label_map: Mapping[str, str],
    ontology: Path | str | None,
    reading: Reading,
) -> tuple[np.ndarray, np.ndarray]:
    """The place of each row's label, and whether its class was never trained."""
    from ..compiler.readers import read

    labels = rows.labels or ()
    matched = match_test_labels(
        run.tree,
        dict.fromkeys(labels),
        source=rows.source,
        label_map={**run.label_map, **label_map},
        wider=None if ontology is None else read(Path(ontology), reading),
    )
    check_levels(rows, run.tree)
    truth = np.array([matched.places[label] for label in labels], np.int64)
    return truth, np.array([label in matched.unseen for label in labels])


def _warn_of_shortfall(run: Run, summary: Summary, source: str) -> None:
    """Say so if the answers miss their rate by more than three standard errors."""
    asked, found = summary["answering"]["accuracy"], summary["answer_accuracy"]
    if run.calibration is None or asked is None or found is None:
        return
    sampling = 1 / summary["rows"] + 1 / (len(run.calibration.scores) + 1)
    if asked - found > 3 * math.sqrt(asked * (1 - asked) * sampling):
        log.warning(
            f"{source}: {found:.1%} of the answers are right, not {100 * asked:g}%. "
            "These rows are harder than those that set the threshold. To get the rate "
            "on such data, train with --calibration and other rows of this kind."
        )
