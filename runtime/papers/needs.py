"""What some heads need besides labels: epochs, levels, and label vectors."""

from dataclasses import replace

import numpy as np

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ...compiler.messages import logger
from ...compiler.options import Shape
from ..examples import Examples
from ..label_vectors import RANDOM, embed_labels, widened_for
from ..settings import Training

log = logger(__name__)

LEVEL_REMEDY = (
    "Add a `level` column that says how deep to answer each row, or let "
    "`hiergen degrade` make such data."
)


def check_options(shape: Shape, settings: Training) -> None:
    if not (shape.paper or shape.head == "sgca" or settings.finetune):
        settings.refuse(("epochs",), "without --finetune, --paper or --head sgca")
    if shape.head != "sgca":
        settings.refuse(("label_vectors",), "without --head sgca")


def with_levels(
    blueprint: Blueprint, shape: Shape, rows: Examples, validation: Examples | None
) -> Blueprint:
    """No head is left with a level predictor that nothing would train."""
    if not blueprint.level_predictor:
        return blueprint
    if not _has_levels(rows) and not shape.level_predictor:
        log.warning(
            f"{rows.source} has no levels, so the paper's level predictor is left out "
            f"and --accuracy sets the answers. {LEVEL_REMEDY}"
        )
        return replace(blueprint, level_predictor=False)
    # The paper's predictor learns from the training rows, the default from held-out.
    needed = rows if blueprint.paper or validation is None else validation
    if not _has_levels(needed):
        raise HiergenError(
            f"{needed.source} has no levels, which --level-predictor learns from. "
            f"{LEVEL_REMEDY}"
        )
    return blueprint


def with_label_vectors(
    blueprint: Blueprint, shape: Shape, settings: Training
) -> tuple[Blueprint, np.ndarray | None]:
    """The paper's head takes its width from the vectors, unless one was asked for."""
    if blueprint.head != "sgca" or settings.label_vectors == RANDOM:
        return blueprint, None
    vectors = embed_labels(blueprint.tree, settings.label_vectors, settings.seed)
    if blueprint.paper and shape.width is None:
        blueprint = widened_for(blueprint, vectors)
    return blueprint, vectors


def _has_levels(rows: Examples) -> bool:
    return rows.levels is not None and bool((rows.levels >= 0).any())
