"""`hiergen adopt`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..compiler.options import Reading, Selection
from ..runtime.settings import Calibrating
from .options import Force, NewRun, with_groups

log = logging.getLogger(__name__)


@with_groups
def command(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A timm model, by name or in a folder.")
    ],
    output: NewRun,
    settings: Calibrating,
    reading: Reading,
    selection: Selection,
    ontology: Annotated[
        Path | None, Option(help="The hierarchy. For ImageNet models, WordNet.")
    ] = None,
    force: Force = False,
) -> None:
    """Make an existing flat classifier hierarchical, with no training."""
    from ..runtime.adoption import adopt

    adopt(model, output, ontology, reading, selection, settings, force)
    log.info("Saved %s.", output)
