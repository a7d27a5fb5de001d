"""`compile`, `show` and `check`. The compiler is imported only once one is called."""

import re
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ..compiler.cells import Source
from ..compiler.declaring import Option, with_keywords
from ..compiler.messages import logger
from ..compiler.options import Compiling

if TYPE_CHECKING:
    from ..compiler.overview import Overview
    from ..verify.check import Report

log = logger(__name__)

SourceArgument = Annotated[
    Source,
    Option(
        "A hierarchy: a file, a folder tree, a generated head, or `wordnet`.",
        path=True,
        argument="SOURCE",
    ),
]
Force = Annotated[bool, Option("Replace what is already there.")]


@dataclass(frozen=True, eq=False, repr=False)
class Compile(Compiling):
    source: SourceArgument
    output: Annotated[
        Path | str | None, Option("The .py file to write.", path=True)
    ] = None
    _: KW_ONLY
    check: Annotated[bool, Option("Write nothing, and fail if the file is stale.")] = (
        False
    )
    force: Force = False


@with_keywords(Compile)
def compile(given: Compile) -> str:
    """Compile a hierarchy to a standalone PyTorch module.

    Returns the module's source.
    """
    from ..compiler.files import refuse_to_overwrite, write_if_changed
    from ..compiler.pipeline import compile_source
    from ..compiler.signature import SIGNATURE
    from ..compiler.staleness import refuse_stale

    if given.output is None:
        given.refuse(("check", "force"), "without --output")
        return compile_source(given.source, given.options)
    output = Path(given.output)
    if not given.check:
        mark = rf"\A{re.escape(SIGNATURE)}"
        refuse_to_overwrite(output, given.force, mark, given.named_files("output"))
    head = compile_source(given.source, given.options, output)
    if given.check:
        refuse_stale(output, head)
    elif write_if_changed(output, head.encode()):
        log.info(f"Wrote {output}.")
    else:
        log.info(f"{output} is up to date.")
    return head


@dataclass(frozen=True, eq=False, repr=False)
class Show(Compiling):
    source: SourceArgument
    _: KW_ONLY
    plot: Annotated[
        Path | str | None,
        Option(
            "Draw the full and the condensed tree to a .png, .svg or .pdf.", path=True
        ),
    ] = None
    paths: Annotated[
        Path | str | None,
        Option("Write the tree to a file, one path to a line.", path=True),
    ] = None
    in_features: Annotated[
        int, Option("The width of the features, for counting parameters.", least=1)
    ] = 2048
    force: Force = False


@with_keywords(Show)
def show(given: Show) -> "Overview":
    """Say how a hierarchy was read and what head it gives, or describe a run.

    Print the result, or call its `to_json`.
    """
    from ..compiler.files import refuse_inputs, refuse_to_overwrite, write_if_changed
    from ..compiler.overview import describe
    from ..runtime.run.describing import RunOverview, is_run

    for output in filter(None, (given.paths, given.plot)):
        refuse_inputs(Path(output), given.named_files("paths", "plot"))
    if isinstance(given.source, Path) and is_run(given.source):
        idle = set(given.given()) - {"source", "plot", "paths", "force"}
        given.refuse(idle, "for a run, whose head is settled")
        overview = RunOverview.of(given.source)
    else:
        overview = describe(given.source, given.options, given.in_features)
    if given.paths is not None:
        refuse_to_overwrite(Path(given.paths), given.force)
        write_if_changed(Path(given.paths), overview.as_paths().encode())
        log.info(f"Wrote {given.paths}.")
    if given.plot is not None:
        from ..compiler.plot import plot

        plot(overview.blueprint, given.plot, given.force, overview.label_rows)
        log.info(f"Wrote {given.plot}.")
    return overview


@dataclass(frozen=True, eq=False, repr=False)
class Check(Compiling):
    source: SourceArgument
    _: KW_ONLY
    strict: Annotated[bool, Option("Fail on warnings too.")] = False


@with_keywords(Check)
def check(given: Check) -> "Report":
    """Report faults in a hierarchy, and test its head.

    The report is true if the check passes.
    """
    from ..verify.check import check_source

    return check_source(given.source, given.options, given.strict)
