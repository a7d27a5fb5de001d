"""`hiergen show`."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from ..compiler.options import Options, Reading, Selection, Shape
from .options import Force, Json, Source, with_groups

log = logging.getLogger(__name__)


@with_groups
def command(
    source: Source,
    reading: Reading,
    selection: Selection,
    shape: Shape,
    plot: Annotated[
        Path | None,
        Option(help="Draw the full and the condensed tree to a .png, .svg or .pdf."),
    ] = None,
    in_features: Annotated[
        int, Option(help="The width of the features, for counting parameters.")
    ] = 2048,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Print how a hierarchy was read, its condensed tree, and every warning."""
    from ..compiler.overview import describe

    overview = describe(source, Options(reading, selection, shape), in_features)
    if plot is not None:
        from ..compiler.plot import plot as write_plot

        write_plot(overview.blueprint, plot, force)
        log.info("Wrote %s.", plot)
    print(json.dumps(overview.to_json()) if as_json else overview)
