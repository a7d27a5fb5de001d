"""`hiergen predict`."""

import csv
import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..compiler.errors import HiergenError
from ..runtime.settings import Answering
from .options import Json, RunFolder, with_groups


@with_groups
def command(
    run: RunFolder,
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="INPUT...",
            help="Photos, folders of photos, a CSV of paths, or an .npz of features.",
        ),
    ],
    answering: Answering,
    as_json: Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Name each photo or row, as exactly as the run can be sure of."""
    if as_json and as_csv:
        raise HiergenError("Give --json or --csv, not both.")
    from ..runtime.run_format import load

    # Quotes also hold a cell together where a spreadsheet splits at semicolons.
    table = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row, prediction in enumerate(load(run).stream(inputs, answering)):
        if as_csv:
            cells = prediction.to_cells()
            table.writerows([cells.values()] if row else [cells, cells.values()])
        else:
            print(json.dumps(prediction.to_json()) if as_json else prediction)
