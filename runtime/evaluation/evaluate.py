"""Score a run on labelled data."""

import math
from pathlib import Path

from ...compiler.cells import LabelMap, Source
from ...compiler.files import refuse_to_overwrite
from ...compiler.labels import read_label_map
from ...compiler.messages import logger
from ...compiler.options import Reading
from ...compiler.sources import read_source
from ..compute.torch_state import own_torch_state
from ..data.sources import read_data
from ..data.splits import TEST, TRAIN, VALIDATION, part_of
from ..examples import Examples
from ..run.run import Run, files_of, load
from ..settings import Data, LabelledColumns
from . import per_node
from .against import both_hierarchies, compare
from .pages import SIGNATURE_PATTERN
from .report import write_report
from .scoring import score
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
    per_class: Path | str | None = None,
    against: Run | Path | str | None = None,
    force: bool = False,
) -> Summary:
    """Every metric, keyed in lower case. With `report`, also write that HTML page.

    `accuracy` asks for another accuracy than the run's own, and `label_map` adds to the
    run's own. `ontology` places the classes that were never trained.
    """
    if ontology is None:
        reading.allow_only((), "without --ontology")
    inputs = [data, label_map, ontology, *reading.named_files(), *columns.named_files()]
    inputs += files_of(run) + (files_of(against) if against else [])
    for path, mark in (
        (report, SIGNATURE_PATTERN),
        (per_class, per_node.SIGNATURE_PATTERN),
    ):
        if path is not None:
            refuse_to_overwrite(Path(path), force, mark, inputs)
            inputs.append(path)
    run, other = load(run), None if against is None else load(against)
    rows = part_of(read_data(data, run.columns(columns)), TEST, VALIDATION, TRAIN)
    wider = None if ontology is None else read_source(ontology, reading)
    wider = wider or (other and both_hierarchies(run, other))
    label_map = read_label_map(label_map)
    scored = score(run, rows, accuracy, label_map, wider)
    outcomes, unseen, trained = scored.outcomes, scored.unseen, scored.trained

    background = run.calibration.background if run.calibration else ()
    summary = summarise(run.blueprint, outcomes, background, unseen, trained)
    summary["levels"] = rows.levels is not None
    summary["answering"] = run.answer_rule(accuracy)
    if rows.unboxed:
        summary["no_box"] = rows.unboxed
    if other is not None:
        before = score(other, rows, accuracy, run.label_map | label_map, wider)
        summary["against"] = compare(scored, before)
    if trained.any():
        log.warning(
            f"{rows.source}: {trained.sum():,} of {len(rows):,} rows were trained on. "
            "They say nothing of new data, and are scored apart."
        )
    _warn_of_shortfall(run, summary, rows.source)
    main = kinds_of_rows(run.tree, outcomes.truth, background, unseen, trained)["main"]
    if report is not None:
        write_report(Path(report), run, scored.rows, outcomes, main, summary)
    if per_class is not None:
        # A background class has a precision and a recall too.
        of_classes = ~unseen & ~trained & (outcomes.truth < run.tree.class_count)
        per_node.write_per_node(Path(per_class), run.tree, outcomes.select(of_classes))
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
