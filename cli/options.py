"""The groups of options that several commands take, each declared once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ..compiler.options import Reading, Selection, Shape
from ..runtime.settings import Answering, Calibrating, Degrading, Training

Source = Annotated[
    Path,
    Argument(
        metavar="SOURCE",
        help="A hierarchy: a file, a folder tree, a generated head, or `wordnet`.",
    ),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A saved run.")]
Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="Class folders, a CSV of path and label, or an .npz of features and "
        "labels.",
    ),
]
Force = Annotated[bool, Option("--force", help="Replace what is already there.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
NewRun = Annotated[Path, Option("--output", "-o", help="The folder for the run.")]

LABEL_MAP_HELP = "A table of labels and the nodes that they mean."
RATE_HELP = "Answer at this accuracy, and not at the one saved with the run."
LabelMap = Annotated[Path | None, Option(help=LABEL_MAP_HELP)]
Rate = Annotated[float | None, Option(help=RATE_HELP)]

Texts = list[str] | None

# The type and the help of each field of a group. Defaults come from the group itself.
GROUPS: dict[type, dict[str, tuple[Any, str]]] = {
    Reading: {
        "format": (str | None, "How to read the source, where that is not inferred."),
        "columns": (Texts, "The columns that hold the hierarchy, joined by commas."),
        "sheet": (str | None, "The sheet of a workbook, or the top key of a document."),
        "language": (str | None, "The language of the names, such as de."),
        "relations": (Texts, "Relations to follow besides is-a, such as part_of."),
        "names": (Path | None, "A file of names for the ids."),
    },
    Selection: {
        "classes": (Path | None, "A list or a folder of the classes, in order."),
        "root": (str | None, "Keep only what lies below this node."),
        "parent": (Texts, "CHILD=PARENT: give a node another parent. Repeatable."),
        "exclude": (Texts, "Leave out a node and what hangs from it. Repeatable."),
    },
    Shape: {
        "head": (Literal["gated", "flat", "sgca"], "The kind of head."),
        "paper": (bool, "Follow the head's paper exactly."),
        "level_predictor": (bool, "Add a layer that predicts how deep to answer."),
        "tau": (float, "No gate for a concept with this share of the classes above."),
        "delta": (int | None, "No gate for a concept with fewer classes than this."),
        "width": (int | None, "The most units for a concept, or those of a query."),
        "blocks": (int, "The number of blocks in an sgca head."),
        "attention_heads": (int, "The number of attention heads in each block."),
        "gate_loss": (Literal["bce", "mse"], "The loss on the gates."),
        "gate_loss_weight": (float, "The weight of that loss."),
        "attributes": (Path | None, "A class x attribute matrix to predict as well."),
    },
    Calibrating: {
        "calibration": (Path | None, "Separate data, which guarantees the accuracy."),
        "accuracy": (float, "The share of answers that must be right."),
        "background": (Texts, "An easy, common class to keep out of calibration."),
        "label_map": (Path | None, LABEL_MAP_HELP),
    },
    Answering: {
        "accuracy": (float | None, RATE_HELP),
        "top": (int | None, "Also list this many classes."),
        "ranking": (
            Literal["probability", "distance"],
            "Rank classes by probability, or by expected distance in the tree.",
        ),
        "within": (Texts, "Choose only below this node, or from this checklist."),
        "rank": (str | None, "Answer at this rank, such as family, or this depth."),
        "compile": (bool, "Compile the model first. It pays on long jobs."),
    },
}
GROUPS[Training] = GROUPS[Calibrating] | {
    "backbone": (str | None, "A timm model. By default, DINOv2-S at 224 px."),
    "image_size": (int | None, "The side of the backbone's input, in pixels."),
    "val": (Path | None, "Validation data. Without it, folds of DATA serve."),
    "prior": (
        Literal["balanced", "data"],
        "Expect all classes equally often, or as often as in DATA.",
    ),
    "seed": (int, "The same seed gives the same run."),
    "label_vectors": (
        str | None,
        "For sgca: a GloVe text file, a sentence encoder, or `random`. By default, "
        "all-MiniLM-L6-v2.",
    ),
    "epochs": (int | None, "Passes over the data, in place of the recipe's own."),
    "finetune": (bool, "Train the backbone too, starting from the fitted head."),
    "batch_size": (int | None, "Photos in a step. By default, 32 for each process."),
    "learning_rate": (float | None, "The backbone's. By default, from its weights."),
    "compile": (bool, "Compile the model that is fine-tuned."),
    "resume": (bool, "Go on with the run in the output folder, if there is one."),
}
GROUPS[Degrading] = {
    "distortions": (Texts, "Draw only from some of noise,blur,downsample,cutout."),
    "boxes": (Path | None, "A table of path, x, y, width and height, for cutout."),
    "parts": (Path | None, "A table of path, x and y, for cutout."),
    "copies": (int, "Distorted copies of each photo."),
    "attempts": (int, "Draws of one copy before it is given up."),
    "label_map": (Path | None, LABEL_MAP_HELP),
    "seed": (int, "The same seed gives the same photos."),
}
JOINED_BY_COMMAS = ("columns", "relations", "distortions")


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each parameter whose type is a group into that group's options."""
    declared = inspect.signature(command).parameters.values()
    groups = {p.name: p.annotation for p in declared if p.annotation in GROUPS}

    @functools.wraps(command)
    def collect(**values: Any) -> None:
        built = {name: _build(group, values) for name, group in groups.items()}
        command(**values, **built)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in declared]
    parameters = [p for p in parameters if p.name not in groups]
    parameters += [p for group in groups.values() for p in _parameters(group)]
    vars(collect)["__signature__"] = inspect.Signature(parameters)
    collect.__annotations__ = {p.name: p.annotation for p in parameters}
    return collect


def _parameters(group: type) -> list[inspect.Parameter]:
    parameters = []
    for field in fields(group):
        kind, text = GROUPS[group][field.name]
        option = Option("--" + field.name.replace("_", "-"), help=text)
        parameters.append(
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None if kind is Texts else field.default,
                annotation=Annotated[kind, option],
            )
        )
    return parameters


def _build(group: type, values: dict[str, Any]) -> object:
    """Take a group's options out of `values`."""
    chosen = {}
    for name, (kind, _) in GROUPS[group].items():
        value = values.pop(name)
        if name in JOINED_BY_COMMAS:
            value = [part.strip() for text in value or () for part in text.split(",")]
        chosen[name] = tuple(value or ()) if kind is Texts else value
    return group(**chosen)
