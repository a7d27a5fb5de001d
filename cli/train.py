"""`hiergen train`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from ..compiler.options import Options, Reading, Selection, Shape
from ..runtime.settings import Training
from .options import Data, Force, NewRun, with_groups

log = logging.getLogger(__name__)


@with_groups
def command(
    data: Data,
    output: NewRun,
    settings: Training,
    reading: Reading,
    selection: Selection,
    shape: Shape,
    ontology: Annotated[
        Path | None, Option(help="The hierarchy. By default, the folders of DATA.")
    ] = None,
    force: Force = False,
) -> None:
    """Fit and calibrate a head on photos or features."""
    from ..runtime import distributed
    from ..runtime.answer_rule import answer_rule
    from ..runtime.summary_text import format_summary
    from ..runtime.training import train

    options = Options(reading, selection, shape)
    with distributed.process_group():
        run = train(data, output, ontology, options, settings, force)
        if not distributed.is_first():
            return
    summary = run.record["held_out"] | {"answering": answer_rule(run, None)}
    print("On the validation rows:" if settings.val else "On held-out training rows:")
    print(format_summary(summary, brief=True))
    log.info("Saved %s.", output)
