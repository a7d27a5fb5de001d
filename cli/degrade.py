"""`hiergen degrade`."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..runtime.settings import Degrading
from .options import Force, with_groups

log = logging.getLogger(__name__)


@with_groups
def command(
    data: Annotated[
        Path,
        Argument(metavar="DATA", help="Class folders, or a CSV of path and label."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")],
    annotator: Annotated[
        Path, Option(metavar="RUN", help="The run that gives each photo its level.")
    ],
    settings: Degrading,
    force: Force = False,
) -> None:
    """Distort photos, and label each with the deepest level that a run gets right."""
    from ..runtime.degrading import degrade

    made = degrade(data, output, annotator, settings, force)
    total = sum(made.levels.values())
    print(f"{made.table}: {total:,} photos with model-labelled levels")
    for level, count in made.levels.items():
        print(f"  level {level}: {count:,} ({count / total:.0%})")
    print(
        f"Drew {made.redrawn:,} again, and gave up on {made.given_up:,} after "
        f"{settings.attempts:,} attempts.\nExamples: {made.sheet}"
    )
    table, hierarchy = (
        shlex.quote(str(p)) for p in (made.table, annotator / "head.py")
    )
    log.info(
        "A level is a depth in the annotator's hierarchy, so train on that:\n  "
        f"hiergen train {table} --ontology {hierarchy} --level-predictor -o RUN"
    )
