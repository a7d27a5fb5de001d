"""Score a run on labelled data."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...compiler.cells import LabelMap, Source
from ...compiler.files import refuse_to_overwrite
from ...compiler.labels import match_test_labels, read_label_map
from ...compiler.matching import Matcher
from ...compiler.messages import logger
from ...compiler.options import Reading
from ...compiler.sources import read_source
from ..compute.torch_state import own_torch_state
from ..data.labelling import by_deepest_folder, with_targets
from ..data.sources import read_data
from ..data.splits import TEST, TRAIN, VALIDATION, part_of
from ..examples import Examples
from ..run.run import Run, files_of, load
from ..settings import Data, LabelledColumns
from .outcomes import collect
from .report import SIGNATURE_PATTERN, write_report
from .summary import Summary, kinds_of_rows, summarise

log = logger(__name__)


@own_torch_state()
def evaluate(
    run: Run | Path | str,
    data: Data | Examples,
    *,
    accuracy: float | None = None,
    label_map: LabelMap | None = None,
    ontology: Source | None = None,
    reading: Reading = Reading(),
    columns: LabelledColumns = LabelledColumns(),
    report: Path | str | None = None,
    force: bool = False,
) -> Summary:
    """Every metric, keyed in lower case. With `report`, also write that HTML page.

    `accuracy` asks for another accuracy than the run's own, and `label_map` adds to the
    run's own. `ontology` places the classes that were never trained.
    """
    if ontology is None:
        reading.allow_only((), "without --ontology")
    if report is not None:
        inputs = data, label_map, ontology, *reading.named_files(), *files_of(run)
        refuse_to_overwrite(Path(report), force, SIGNATURE_PATTERN, inputs)
    run = load(run)
    rows = part_of(read_data(data, run.columns(columns)), TEST, VALIDATION, TRAIN)
    label_map = run.label_map | read_label_map(label_map)
    # Below a concept, a folder that matches nothing is a class that was never trained.
    classes = set(run.tree.ids[: run.tree.class_count])
    rows = by_deepest_folder(rows, Matcher.of_tree(run.tree), label_map, classes)
    matched = match_test_labels(
        run.tree,
        dict.fromkeys(rows.labels),
        source=rows.source,
        label_map=label_map,
        wider=None if ontology is None else read_source(ontology, reading),
    )
    rows, rule = (
        with_targets(rows, run.tree, matched.indices),
        run.answer_rule(accuracy),
    )
    truth, unseen = (
        rows.targets,
        np.array([label in matched.unseen for label in rows.labels]),
    )
    encoded = run.encode(rows)
    batches = run.classified(encoded.features, rule["threshold"], encoded.tokens)
    outcomes = replace(
        collect(run.head, truth, batches), levels=rows.levels, groups=rows.groups
    )

    background = run.calibration.background if run.calibration else ()
    trained = run.was_trained_on(rows)
    summary = summarise(run.blueprint, outcomes, background, unseen, trained)
    summary["levels"] = rows.levels is not None
    summary["answering"] = rule
    if trained.any():
        log.warning(
            f"{rows.source}: {trained.sum():,} of {len(rows):,} rows were trained on. "
            "They say nothing of new data, and are scored apart."
        )
    _warn_of_shortfall(run, summary, rows.source)
    if report is not None:
        main = kinds_of_rows(run.tree, truth, background, unseen, trained)["main"]
        write_report(Path(report), run, rows, outcomes, main, summary)
    return summary


def _warn_of_shortfall(run: Run, summary: Summary, source: str) -> None:
    """Say so if the answers miss their accuracy by more than three standard errors."""
    asked, found = summary["answering"]["accuracy"], summary["answered_accuracy"]
    if run.calibration is None or asked is None or found is None:
        return
    sampling = 1 / (summary["rows"] * summary["answered"]) + 1 / (
        run.calibration.rows + 1
    )
    if asked - found > 3 * math.sqrt(asked * (1 - asked) * sampling):
        log.warning(
            f"{source}: {found:.1%} of the answers are right, not {100 * asked:g}%. "
            "These rows are harder than those that set the threshold. To get the "
            "accuracy on such data, train with --calibration and other rows of this "
            "kind."
        )
