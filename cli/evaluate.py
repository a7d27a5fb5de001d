"""`hiergen evaluate`."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from ..compiler.options import Reading
from .options import Data, Force, Json, LabelMap, Rate, RunFolder, with_groups

log = logging.getLogger(__name__)


@with_groups
def command(
    run: RunFolder,
    data: Data,
    reading: Reading,
    as_json: Json = False,
    report: Annotated[
        Path | None, Option(help="Also write this self-contained HTML page.")
    ] = None,
    accuracy: Rate = None,
    label_map: LabelMap = None,
    ontology: Annotated[
        Path | None, Option(help="A hierarchy that has the classes never trained.")
    ] = None,
    force: Force = False,
) -> None:
    """Score a run on labelled data."""
    from ..runtime.evaluation import evaluate
    from ..runtime.summary_text import format_summary

    summary = evaluate(
        run,
        data,
        accuracy=accuracy,
        label_map=label_map,
        ontology=ontology,
        reading=reading,
        report=report,
        force=force,
    )
    print(json.dumps(summary) if as_json else format_summary(summary))
    if report is not None:
        log.info("Wrote %s.", report)
