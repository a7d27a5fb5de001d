"""Check the rows, and choose the recipe that suits a kind of head."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ...compiler.messages import logger
from ...compiler.tree import Tree
from ...compiler.wording import some
from ..class_counts import class_counts
from ..compute.device import choose_device
from ..compute.torch_state import deterministic, own_torch_state
from ..examples import Examples
from .ensemble import fit_ensemble
from .finetuning.schedule import Schedule
from .named import fit_named
from .result import FitSettings, Fitted

log = logger(__name__)


class Recipe(NamedTuple):
    fit: Callable[[Blueprint, Examples, Examples | None, FitSettings], Fitted]
    schedule: type[Schedule]
    """For fine-tuning."""


def recipe_for(blueprint: Blueprint, has_words: bool = False) -> Recipe:
    """`has_words` says that the classes' names, or the rows' words, can be read."""
    # The papers' recipes are built from the parts in this package.
    from ..papers import attention, fitting, schedules

    if blueprint.paper:
        return Recipe(fitting.fit_paper, schedules.PaperSchedule)
    if blueprint.reads_tokens:
        return Recipe(attention.fit_attention, schedules.AttentionSchedule)
    return Recipe(fit_named if has_words else fit_ensemble, Schedule)


@own_torch_state()
def fit(
    blueprint: Blueprint,
    examples: Examples,
    *,
    validation: Examples | None = None,
    settings: FitSettings = FitSettings(),
) -> Fitted:
    """Fit a head with balanced classes. It still has to be calibrated.

    Every choice is made on the `validation` rows or, without them, out of fold.
    """
    _check(blueprint.tree, examples, validation)
    if settings.names is None:
        _warn_of_missing_classes(blueprint.tree, examples.targets)
    with deterministic(settings.device or choose_device()):
        has_words = settings.names is not None or examples.tokens is not None
        recipe = recipe_for(blueprint, has_words)
        fitted = recipe.fit(blueprint, examples, validation, settings)
    counts = {"rows": len(examples), "held_out_rows": len(fitted.held_out)}
    return replace(fitted, record={"seed": settings.seed} | counts | fitted.record)


def _check(tree: Tree, examples: Examples, validation: Examples | None) -> None:
    for name, rows in (("training", examples), ("validation", validation)):
        if rows is None:
            continue
        if len(rows) == 0:
            raise HiergenError(f"There are no {name} rows.")
        if len(rows.features) != len(rows):
            raise HiergenError(
                f"There are {len(rows.features):,} {name} rows of features, but "
                f"{len(rows):,} labels. Give one label for each row."
            )
        stray = np.flatnonzero((rows.targets < 0) | (rows.targets >= len(tree)))
        if len(stray):
            raise HiergenError(
                f"The target of {name} row {stray[0]} is {rows.targets[stray[0]]}, "
                f"which is no index among the tree's {len(tree):,} nodes. Build "
                "targets through the tree's index."
            )
        if rows.features.shape[1:] != examples.features.shape[1:]:
            raise HiergenError(
                f"A {name} row has the shape {list(rows.features.shape[1:])}, but a "
                f"training row {list(examples.features.shape[1:])}. Compute both with "
                "the same model."
            )


def _warn_of_missing_classes(tree: Tree, targets: np.ndarray) -> None:
    named = np.bincount(targets, minlength=len(tree))[: tree.class_count] > 0
    covered = class_counts(tree, targets) > 0
    only_child = np.array([tree.sizes[p] == 1 for p in tree.parents[: tree.root]])
    for missing, problem in (
        (~covered, "no training row, and so little chance of being predicted"),
        (
            covered & ~named & ~only_child,
            "only coarse labels, which cannot tell a class from its siblings",
        ),
    ):
        if count := int(missing.sum()):
            names = some([tree.names[index] for index in np.flatnonzero(missing)])
            log.warning(
                f"{count:,} of {tree.class_count:,} classes "
                f"{'has' if count == 1 else 'have'} {problem}: {names}."
            )
