"""What a user can decide about training and answering. Importing this is cheap."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from ..compiler.cells import Frame, LabelMap
from ..compiler.declaring import (
    ANSWERS,
    CLASSES,
    DATA,
    FINETUNING,
    PAPERS,
    Group,
    Option,
)
from ..compiler.errors import HiergenError

Data = str | os.PathLike[str] | Mapping[str, Any] | Frame
"""A path, a DataFrame, or the arrays that an .npz would hold."""

LabelMapOption = Annotated[
    LabelMap | None,
    Option("A table of labels and the nodes that they mean.", CLASSES, path=True),
]
OtherAccuracy = Annotated[
    float | None, Option("Answer at this accuracy, and not at the run's own.")
]
Seed = Annotated[int, Option("The same seed gives the same result.", least=0)]
ExportFormat = Literal["onnx", "pt2", "tensorrt"]
Prior = Literal["balanced", "data"]

MOST_REVIEWED = 10_000
DISTORTIONS = ("noise", "blur", "downsample", "cutout")


def check_accuracy(accuracy: float) -> float:
    if not 0 < accuracy < 1:
        raise HiergenError(
            f"--accuracy must lie between 0 and 1, such as 0.95, not {accuracy:g}."
        )
    return accuracy


@dataclass(frozen=True, kw_only=True)
class Cropping(Group):
    boxes: Annotated[
        str | Path | None,
        Option(
            "Take each box as a row: from MegaDetector or COCO JSON, a table, or four "
            "columns such as x,y,width,height.",
            DATA,
        ),
    ] = None
    box_confidence: Annotated[
        float | None,
        Option(
            "The least for a detection. By default, what the file advises, or 0.2.",
            DATA,
            least=0,
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not str(self.boxes).lower().endswith((".json", ".json.gz")):
            self.refuse(("box_confidence",), "without a detector's --boxes")

    @property
    def box_columns(self) -> tuple[str, ...]:
        names = tuple(map(str.strip, str(self.boxes).split(",")))
        return names if len(names) == 4 and not Path(str(self.boxes)).exists() else ()


@dataclass(frozen=True, kw_only=True)
class TextColumns(Cropping):
    text_column: Annotated[
        Sequence[str],
        Option("The columns that make up a text. By default, text.", DATA, commas=True),
    ] = ()


@dataclass(frozen=True, kw_only=True)
class LabelledColumns(TextColumns):
    label_column: Annotated[
        str | None, Option("The column of labels. By default, label.", DATA)
    ] = None

    @property
    def label_headings(self) -> tuple[str, ...]:
        return (self.label_column,) if self.label_column else ("label", "labels")


@dataclass(frozen=True, kw_only=True)
class Columns(LabelledColumns):
    group_column: Annotated[
        str | None,
        Option(
            "Rows with one value in it are never split. By default a column such as "
            "group or site; `none` for none.",
            DATA,
        ),
    ] = None

    needs_labels: ClassVar[bool] = True


class PartlyLabelled(Columns):
    """For data in which a row, or every row, may have no label."""

    needs_labels = False


@dataclass(frozen=True, kw_only=True)
class Reviewing(Columns):
    count: Annotated[int, Option("How many rows to show.", least=1)] = 200
    label_map: LabelMapOption = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.count > MOST_REVIEWED:
            raise HiergenError(
                f"--count is at most {MOST_REVIEWED:,}. Smaller rounds need fewer"
                " labels."
            )


@dataclass(frozen=True, kw_only=True)
class Calibrating(LabelledColumns):
    """How probabilities and the threshold are set, when training or adopting."""

    accuracy: Annotated[float, Option("The share of answers that must be right.")] = (
        0.95
    )
    calibration: Annotated[
        Data | None,
        Option("Separate data, which can guarantee the accuracy.", ANSWERS, path=True),
    ] = None
    background: Annotated[
        Sequence[str],
        Option("An easy, common class to keep out of calibration.", ANSWERS),
    ] = ()
    label_map: LabelMapOption = None
    with_backbone: Annotated[
        bool, Option("Copy the backbone into the run, for a machine with no network.")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_accuracy(self.accuracy)


@dataclass(frozen=True, kw_only=True)
class Training(Calibrating, Columns):
    backbone: Annotated[
        str | None,
        Option(
            "A timm, CLIP or sentence model. By default, DINOv2-S or all-MiniLM-L6-v2."
        ),
    ] = None
    image_size: Annotated[
        int | None, Option("The side of the backbone's input, in pixels.", least=1)
    ] = None
    pooled_only: Annotated[
        bool, Option("Use only the backbone's usual output, and no early block.")
    ] = False
    seed: Seed = 0
    val: Annotated[
        Data | None,
        Option(
            "Validation data. Without it, folds of the data serve.", ANSWERS, path=True
        ),
    ] = None
    prior: Annotated[
        Prior,
        Option("Expect classes equally often, or as often as in the data.", ANSWERS),
    ] = "data"
    finetune: Annotated[
        bool, Option("Train the backbone too, from the fitted head.", FINETUNING)
    ] = False
    epochs: Annotated[
        int | None,
        Option(
            "Passes over the data. Also for the papers' heads.", FINETUNING, above=0
        ),
    ] = None
    batch_size: Annotated[
        int | None,
        Option("Photos in a step. By default, 32 a process.", FINETUNING, above=0),
    ] = None
    learning_rate: Annotated[
        float | None,
        Option("The backbone's. By default, from its weights.", FINETUNING, above=0),
    ] = None
    compile: Annotated[
        bool, Option("Compile the model that is fine-tuned.", FINETUNING)
    ] = False
    resume: Annotated[
        bool, Option("Go on with the run in the output folder, if any.", FINETUNING)
    ] = False
    label_vectors: Annotated[
        str | Path | None,
        Option(
            "For sgca: a GloVe text file, a sentence encoder, or `random`. By default, "
            "all-MiniLM-L6-v2.",
            PAPERS,
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.finetune:
            self.refuse(
                ("batch_size", "learning_rate", "compile"), "without --finetune"
            )


@dataclass(frozen=True, kw_only=True)
class Answering(TextColumns):
    accuracy: OtherAccuracy = None
    top: Annotated[int | None, Option("Also list this many classes.", least=1)] = None
    ranking: Annotated[
        Literal["probability", "distance"],
        Option("Rank classes by probability, or by expected distance in the tree."),
    ] = "probability"
    within: Annotated[
        Sequence[str], Option("Choose only below this node, or from this checklist.")
    ] = ()
    rank: Annotated[
        str | int | None, Option("Answer at this rank, such as family, or this depth.")
    ] = None
    compile: Annotated[
        bool, Option("Compile the model first. It pays on long jobs.")
    ] = False
    by_group: Annotated[
        bool,
        Option("One answer for each group: by a column, or by folders and EXIF times."),
    ] = False
    group_column: Annotated[
        str | None,
        Option("For --by-group. By default, one such as sequence or group.", DATA),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.by_group:
            self.refuse(("group_column",), "without --by-group")
        if self.rank is not None:
            self.refuse(("accuracy",), "with --rank, which sets the answer")


@dataclass(frozen=True, kw_only=True)
class Degrading(Group):
    distortions: Annotated[
        Sequence[str],
        Option(f"Draw only from some of {','.join(DISTORTIONS)}.", commas=True),
    ] = ()
    boxes: Annotated[
        Path | str | None,
        Option("A table of path, x, y, width and height, for cutout.", path=True),
    ] = None
    parts: Annotated[
        Path | str | None, Option("A table of path, x and y, for cutout.", path=True)
    ] = None
    copies: Annotated[int, Option("Distorted copies of each photo.", least=1)] = 1
    attempts: Annotated[
        int, Option("Draws of one copy before it is given up.", least=1)
    ] = 10
    label_map: LabelMapOption = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for kind in self.distortions:
            if kind not in DISTORTIONS:
                kinds = ", ".join(DISTORTIONS)
                raise HiergenError(f"--distortions takes {kinds}, not {kind!r}.")
        if self.distortions and "cutout" not in self.distortions:
            self.refuse(("boxes", "parts"), "without cutout")
