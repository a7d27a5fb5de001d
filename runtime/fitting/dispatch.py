"""Choose the recipe that suits a kind of head."""

import logging

import numpy as np

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ...compiler.tree import Tree
from ..device import choose_device, deterministic
from ..examples import Examples
from .attention import fit_attention
from .blend import fit_blend
from .labels import class_counts
from .paper import fit_paper
from .result import FitSettings, Fitted

log = logging.getLogger(__name__)

NAMES_SHOWN = 8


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
    _warn_of_missing_classes(blueprint.tree, examples.targets)
    with deterministic(settings.device or choose_device()):
        if blueprint.paper:
            return fit_paper(blueprint, examples, validation, settings)
        if blueprint.head == "sgca":
            return fit_attention(blueprint, examples, validation, settings)
        return fit_blend(blueprint, examples, validation, settings)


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
                f"which is no place among the tree's {len(tree):,} nodes. Build "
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
            names = [tree.names[p] for p in np.flatnonzero(missing)[:NAMES_SHOWN]]
            log.warning(
                f"{count:,} of {tree.class_count:,} classes "
                f"{'has' if count == 1 else 'have'} {problem}: {', '.join(names)}"
                f"{', ...' if count > NAMES_SHOWN else '.'}"
            )
