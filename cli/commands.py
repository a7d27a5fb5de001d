"""Each command: one call of the function of its name, and what it prints."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import typer

from ..api import hierarchies, runs
from ..api.hierarchies import Check, Compile, Force, Show
from ..api.runs import (
    DATA_HELP,
    SEVERAL,
    Adopt,
    Degrade,
    Evaluate,
    Export,
    ReviewOptions,
    RunArgument,
    Train,
    Upkeep,
)
from ..compiler.declaring import PAPERS, Group, Option
from ..compiler.errors import HiergenError
from ..compiler.files import refuse_inputs
from ..compiler.messages import logger
from ..compiler.wording import counted, printable
from ..runtime.settings import Answering
from .flags import command

log = logger(__name__)

Json = Annotated[bool, Option("Print JSON, for scripts.")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Printing(Group):
    json: Json = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Listing(Printing):
    all_metrics: Annotated[bool, Option("Print the papers' metrics too.", PAPERS)] = (
        False
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sources(Group):
    source: Annotated[
        Sequence[str], Option("The hierarchies to check.", argument="SOURCE...")
    ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predict(Answering):
    run: RunArgument
    inputs: Annotated[
        Sequence[str],
        Option(
            "Photos, folders, a table of texts or paths, or an .npz of features.",
            argument="INPUT...",
        ),
    ] = ()
    text: Annotated[Sequence[str], Option("A text to classify. Repeatable.")] = ()
    json: Json = False
    csv: Annotated[bool, Option("Print CSV.")] = False
    output: Annotated[
        Path | None,
        Option(
            "Write to this .csv or .jsonl. After an interruption, run it again to"
            " go on.",
            path=True,
            is_extra=True,
        ),
    ] = None
    force: Force = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Several(Group):
    data: Annotated[Sequence[str], Option(f"{DATA_HELP} {SEVERAL}", argument="DATA...")]


@command("taxonomy.csv -o head.py", hierarchies.compile, Compile)
def compile(**options: Any) -> None:
    from ..compiler.staleness import StaleHead

    try:
        hierarchies.compile(**options)
    except StaleHead as stale:
        differences, remedy = stale.args
        print(*map(printable, differences.split("\n")), sep="\n")
        raise HiergenError(remedy) from stale


@command("taxonomy.xlsx --plot tree.png", hierarchies.show, Show, Printing)
def show(json: bool, **options: Any) -> None:
    overview = hierarchies.show(**options)
    print(dumps(overview.to_json()) if json else overview)


@command("taxonomy.csv --strict", hierarchies.check, Check, Sources)
def check(source: list[str], **options: Any) -> None:
    def passes(one: str) -> bool:
        try:
            report = hierarchies.check(one, **options)
        except HiergenError as error:
            log.error("%s", error)
            return False
        print(report, flush=True)
        if not report and report.mismatch is None:
            log.error(f"{one} has warnings, and --strict allows none.")
        return bool(report)

    # A source that fails does not stop the others from being checked.
    if not all(list(map(passes, source))):
        raise typer.Exit(1)


@command(
    "photos/train --ontology taxonomy.xlsx -o runs/birds", runs.train, Train, Several
)
def train(**options: Any) -> None:
    from ..runtime.compute import distributed
    from ..runtime.evaluation.summary_text import describe_answering, describe_answers

    with distributed.process_group():
        run = runs.train(**options)
        if not distributed.is_first():
            return
    held_out, rule = run.record["held_out"], run.answer_rule()
    # A finished run is not trained again, and one of format 1 has no such figures.
    if "split" in held_out:
        if rule["threshold"] is not None:
            print(describe_answers(held_out))
        print(printable(f"Measured on {held_out['split']}."), end=" ")
    print(describe_answering(rule))
    log.info(f"Saved {options['output']}.")


@command("timm/resnet50.a1_in1k -o runs/imagenet", runs.adopt, Adopt)
def adopt(**options: Any) -> None:
    runs.adopt(**options)
    log.info(f"Saved {options['output']}.")


@command("runs/birds photos/test --top 3", None, Predict)
def predict(
    run: str,
    inputs: list[str] | None,
    text: list[str] | None,
    json: bool,
    csv: bool,
    output: str | None,
    force: bool,
    **options: Any,
) -> None:
    """Name each text, photo or row, as exactly as the run can be sure of."""
    from ..runtime.run.predicting import Predicting, Predictor
    from ..runtime.run.run import files_of
    from ..runtime.run.writing import Lines, write_predictions

    if force and output is None:
        raise HiergenError("--force would do nothing without --output. Leave it out.")
    if json and csv:
        raise HiergenError("Give --json or --csv, not both.")
    if not (inputs or text):
        raise HiergenError("Give an INPUT, or a text with --text.")
    loaded = runs.load(run)
    if text and loaded.encoder.kind != "texts":
        raise HiergenError(
            f"{run} was trained on {loaded.encoder.kind}, so it takes no --text."
        )
    options["inputs"] = [*map(Path, inputs or ()), *(text or ())]
    predictor = Predictor(loaded, Predicting(**options))
    format = "csv" if csv else "json" if json else None
    if output is None:
        lines = Lines(predictor, format or "text")
        for _, prediction in predictor.numbered():
            sys.stdout.write(lines(prediction))
        return
    refuse_inputs(Path(output), files_of(run))
    write_predictions(predictor, Path(output), format, force)
    log.info(f"Wrote {output}.")


@command(
    "runs/birds photos/test --report report.html", runs.evaluate, Evaluate, Listing
)
def evaluate(json: bool, all_metrics: bool, **options: Any) -> None:
    from ..runtime.evaluation.summary_text import format_summary

    summary = runs.evaluate(**options)
    print(dumps(summary) if json else format_summary(summary, all_metrics))
    for path in filter(None, (options["report"], options["per_class"])):
        log.info(f"Wrote {path}.")


@command("runs/birds photos/new -o review", runs.review, ReviewOptions)
def review(**options: Any) -> None:
    made = runs.review(**options)
    log.info(
        f"Wrote {counted(len(made.rows), 'row')} to {made.page}. Label them in a"
        f" browser, save {made.table}, and add that to the DATA of train."
    )


@command("runs/birds -o birds.onnx", runs.export, Export)
def export(output: str, **options: Any) -> None:
    runs.export(output=output, **options)
    size = Path(output).stat().st_size / 1e6
    log.info(f"Wrote {output} ({size:.1f} MB). Loaded back, it matches the run.")


@command("photos/train --annotator runs/birds -o degraded", runs.degrade, Degrade)
def degrade(**options: Any) -> None:
    made = runs.degrade(**options)
    total = sum(made.levels.values())
    print(f"{made.table}: {total:,} photos with model-labelled levels")
    for level, count in made.levels.items():
        print(f"  level {level}: {count:,} ({count / total:.0%})")
    print(
        f"Drew {made.redrawn:,} again, and gave up on {made.given_up:,} after "
        f"{options['attempts']:,} attempts.\nExamples: {made.sheet}"
    )
    paths = made.table, Path(options["annotator"], "head.py")
    table, hierarchy = (shlex.quote(str(path)) for path in paths)
    log.info(
        "A level is a depth in the annotator's hierarchy, so train on that:\n  "
        f"hiergen train {table} --ontology {hierarchy} --level-predictor -o RUN"
    )


@command("--clear", runs.cache, Upkeep)
def cache(**options: Any) -> None:
    print(runs.cache(**options))


COMMANDS = (
    train,
    predict,
    evaluate,
    review,
    export,
    adopt,
    show,
    compile,
    check,
    degrade,
    cache,
)
