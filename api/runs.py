"""The functions that make and use runs. torch is imported only once one is called."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Union

from ..compiler.cells import Source
from ..compiler.declaring import CLASSES, Group, Option, with_keywords
from ..compiler.options import Compiling, Reading, Selection
from ..runtime.settings import (
    Calibrating,
    Data,
    Degrading,
    ExportFormat,
    LabelledColumns,
    LabelMapOption,
    OtherAccuracy,
    Reviewing,
    Training,
)
from .hierarchies import Force

if TYPE_CHECKING:
    from ..runtime.encoders.cache import CacheUsage
    from ..runtime.papers.degrading.build import Degraded
    from ..runtime.reviewing.review import Review
    from ..runtime.run.run import Run


DATA_HELP = (
    "Class folders, a table of text or path and label, COCO JSON, or an .npz of"
    " features."
)
SEVERAL = "Where several label one input, the last wins."
DataArgument = Annotated[Data, Option(DATA_HELP, path=True, argument="DATA")]
RunArgument = Annotated[
    "Run | Path | str", Option("A saved run.", path=True, argument="RUN")
]
NewRun = Annotated[Path | str | None, Option("The folder for the run.", path=True)]


@dataclass(frozen=True, eq=False, repr=False)
class Train(Compiling, Training):
    data: Annotated[
        Data | Sequence[Data],
        Option(f"{DATA_HELP} {SEVERAL}", path=True, argument="DATA"),
    ]
    _: KW_ONLY
    output: NewRun = None
    ontology: Annotated[
        Source | None,
        Option("The hierarchy. By default, the folders or the labels.", path=True),
    ] = None
    force: Force = False


@with_keywords(Train)
def train(given: Train) -> "Run":
    """Fit and calibrate a head on texts, photos or features."""
    from ..runtime.training.train import train

    settings = given.part(Training)
    return train(
        given.data, given.output, given.ontology, given.options, settings, given.force
    )


@dataclass(frozen=True, eq=False, repr=False)
class Adopt(Selection, Reading, Calibrating):
    model: Annotated[
        str | Path,
        Option(
            "A timm, CLIP, SigLIP or sentence model, by name or in a folder.",
            argument="MODEL",
        ),
    ]
    _: KW_ONLY
    output: NewRun = None
    ontology: Annotated[
        Source | None, Option("The hierarchy. For ImageNet models, WordNet.", path=True)
    ] = None
    force: Force = False


@with_keywords(Adopt)
def adopt(given: Adopt) -> "Run":
    """Make a run with no training, from a flat classifier or from the names alone."""
    from ..runtime.training.adopt import adopt

    parts = given.part(Reading), given.part(Selection), given.part(Calibrating)
    return adopt(str(given.model), given.output, given.ontology, *parts, given.force)


def load(run: Path | str) -> "Run":
    """Open a saved run. No code or pickle in its folder is run."""
    from ..runtime.run.run import load

    return load(run)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluate(Reading, LabelledColumns):
    run: RunArgument
    data: DataArgument
    _: KW_ONLY
    report: Annotated[
        Path | str | None,
        Option("Also write this self-contained HTML page.", path=True),
    ] = None
    per_class: Annotated[
        Path | str | None,
        Option(
            "Also write each node's precision, recall and F1 to this CSV.", path=True
        ),
    ] = None
    against: Annotated[
        Union["Run", Path, str, None],
        Option("Compare with this run, on the same rows.", path=True),
    ] = None
    accuracy: OtherAccuracy = None
    force: Force = False
    ontology: Annotated[
        Source | None,
        Option("A hierarchy that has the classes never trained.", CLASSES, path=True),
    ] = None
    label_map: LabelMapOption = None


@with_keywords(Evaluate)
def evaluate(given: Evaluate) -> dict[str, Any]:
    """Score a run on labelled data.

    Returns every metric, keyed in lower case.
    """
    from ..runtime.evaluation.evaluate import evaluate

    return evaluate(
        given.run,
        given.data,
        accuracy=given.accuracy,
        label_map=given.label_map,
        ontology=given.ontology,
        reading=given.part(Reading),
        columns=given.part(LabelledColumns),
        report=given.report,
        per_class=given.per_class,
        against=given.against,
        force=given.force,
    )


@dataclass(frozen=True, eq=False, repr=False)
class ReviewOptions(Reviewing):
    run: RunArgument
    data: Annotated[
        Data,
        Option(
            "Rows with labels to check, or without, to choose from.",
            path=True,
            argument="DATA",
        ),
    ]
    output: Annotated[
        Path | str, Option("The folder for review.html and review.csv.", path=True)
    ]
    _: KW_ONLY
    force: Force = False


@with_keywords(ReviewOptions)
def review(given: ReviewOptions) -> "Review":
    """Find the labels that are probably wrong, and the rows to label next."""
    from ..runtime.reviewing.review import review

    settings = given.part(Reviewing)
    return review(given.run, given.data, Path(given.output), settings, given.force)


@dataclass(frozen=True, eq=False, repr=False)
class Export(Group):
    run: RunArgument
    output: Annotated[Path | str, Option("The file to write.", path=True)]
    _: KW_ONLY
    format: Annotated[
        ExportFormat | None, Option("By default, the suffix of the file.")
    ] = None
    head_only: Annotated[bool, Option("Take features, and leave out the backbone.")] = (
        False
    )
    any_size: Annotated[
        bool, Option("Take whole photos, and scale and crop them in the graph.")
    ] = False
    accuracy: OtherAccuracy = None
    force: Force = False


@with_keywords(Export)
def export(given: Export) -> None:
    """Write a run as one file that runs without hiergen."""
    from ..runtime.exporting.export import export

    export(
        given.run,
        given.output,
        given.format,
        head_only=given.head_only,
        any_size=given.any_size,
        accuracy=given.accuracy,
        force=given.force,
    )


@dataclass(frozen=True, eq=False, repr=False)
class Degrade(Degrading):
    data: Annotated[
        Data,
        Option(
            "Class folders, or a CSV of path and label.", path=True, argument="DATA"
        ),
    ]
    output: Annotated[Path | str, Option("The folder to write.", path=True)]
    annotator: Annotated[
        "Run | Path | str",
        Option("The run that gives each photo its level.", path=True),
    ]
    _: KW_ONLY
    force: Force = False


@with_keywords(Degrade)
def degrade(given: Degrade) -> "Degraded":
    """Distort photos, and label each with a level.

    That is the deepest at which the annotator is right.
    """
    from ..runtime.papers.degrading.build import degrade

    settings = given.part(Degrading)
    return degrade(given.data, given.output, given.annotator, settings, given.force)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Upkeep(Group):
    clear: Annotated[bool, Option("Delete all that hiergen keeps there.")] = False


@with_keywords(Upkeep)
def cache(given: Upkeep) -> "CacheUsage":
    """Show where the cache of features is, and how full."""
    from ..runtime.encoders.cache import usage

    return usage(given.clear)
