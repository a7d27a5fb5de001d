"""`hiergen export`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from .options import Force, Rate, RunFolder

log = logging.getLogger(__name__)


def command(
    run: RunFolder,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    format: Annotated[
        Literal["onnx", "pt2", "tensorrt"] | None,
        Option(help="By default, the suffix of the file."),
    ] = None,
    head_only: Annotated[
        bool, Option("--head-only", help="Take features, and leave out the backbone.")
    ] = False,
    accuracy: Rate = None,
    force: Force = False,
) -> None:
    """Write a run as one file that runs without hiergen."""
    from ..runtime.exporting import export

    export(run, output, format, head_only=head_only, accuracy=accuracy, force=force)
    size = output.stat().st_size / 1e6
    log.info("Wrote %s (%.1f MB). Loaded back, it matches the run.", output, size)
