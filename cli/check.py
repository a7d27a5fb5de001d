"""`hiergen check`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..compiler.errors import HiergenError
from ..compiler.options import Options, Reading, Selection, Shape
from .options import with_groups

log = logging.getLogger(__name__)


@with_groups
def command(
    sources: Annotated[
        list[Path], Argument(metavar="SOURCE...", help="The hierarchies to check.")
    ],
    reading: Reading,
    selection: Selection,
    shape: Shape,
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Report faults in hierarchies, and test their heads against the reference."""
    from ..verify.check import check_source

    failed = []
    for source in sources:
        try:
            report = check_source(source, Options(reading, selection, shape))
        except HiergenError as error:
            log.error("%s", error)
            failed.append(source)
            continue
        print(report, flush=True)
        if not report.passes(strict):
            failed.append(source)
            if report.mismatch is None:
                log.error("%s has warnings, and --strict allows none.", source)
    if failed:
        raise Exit(1)
