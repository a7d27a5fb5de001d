"""`hiergen compile`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ..compiler.options import Options, Reading, Selection, Shape
from .options import Force, Source, with_groups

log = logging.getLogger(__name__)


@with_groups
def command(
    source: Source,
    output: Annotated[Path, Option("--output", "-o", help="The .py file to write.")],
    reading: Reading,
    selection: Selection,
    shape: Shape,
    check: Annotated[
        bool, Option("--check", help="Write nothing, and fail if the file is stale.")
    ] = False,
    force: Force = False,
) -> None:
    """Compile a hierarchy to a standalone PyTorch module."""
    from ..compiler.pipeline import compile_file
    from ..compiler.staleness import staleness

    options = Options(reading, selection, shape)
    if not check:
        changed = compile_file(source, output, options, force)
        log.info("Wrote %s." if changed else "%s is up to date.", output)
    elif differences := staleness(source, output, options):
        print(differences)
        log.error("Run the same command without --check to regenerate %s.", output)
        raise Exit(1)
