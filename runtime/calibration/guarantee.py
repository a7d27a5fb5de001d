"""Whether separate rows can guarantee an accuracy, and if not, why."""

from dataclasses import replace

import numpy as np

from ...compiler.messages import logger
from ...compiler.tree import Tree
from ...compiler.wording import some
from ..ancestry import ancestry
from ..compute.blocks import blocks, gather
from ..compute.device import choose_device
from ..examples import Examples
from ..fitting.near_duplicates import near_duplicates
from ..fitting.scaling import Features
from ..fitting.splits import find_groups
from ..heads import pooled
from .chains import Chains
from .threshold import CONFIDENCE, Steps, certify

log = logger(__name__)

# The share of the classes' rows that may lack from them, beyond what chance explains.
MISSING_SHARE = 0.1
# Some rows are near-duplicates of training rows in any new data.
NEAR_DUPLICATES = 0.2


def why_unlike_new_data(
    tree: Tree, reserved: Examples, shares: np.ndarray, training: Examples | None = None
) -> str | None:
    """`shares` are those that the classes are expected to have."""
    known = (
        () if training is None or training.group_names is None else training.group_names
    )
    own = () if reserved.group_names is None else reserved.group_names
    if shared := [f'"{name}"' for name in sorted(set(own) & set(known) - {""})]:
        return f"its groups are also trained on: {some(shared, 3)}"
    is_absent = ancestry(tree).count_above(reserved.targets)[: tree.root] == 0
    by_chance = shares @ (1 - shares) ** len(reserved)
    if shares @ is_absent > by_chance + MISSING_SHARE + len(reserved) ** -0.5:
        return f"it has no row of {is_absent.sum():,} of the {tree.root:,} classes"
    if (
        training
        and (share := _near_training_rows(training, reserved)) > NEAR_DUPLICATES
    ):
        return f"{share:.0%} of its rows are near-duplicates of training rows"
    return None


def _near_training_rows(training: Examples, reserved: Examples) -> float:
    sources = [pooled(rows.features) for rows in (training, reserved)]
    width, count = sources[0].shape[1], len(training)
    pieces = (
        ((first + block).tolist(), source[block].astype(np.float32))
        for first, source in zip((0, count), sources, strict=True)
        for block in blocks(np.arange(len(source)), width)
    )
    features = gather((count + len(reserved), width), np.dtype(np.float32), pieces)
    targets = np.concatenate((training.targets, reserved.targets))
    groups = near_duplicates(Features(features, choose_device()), targets)
    return float(np.isin(groups[count:], groups[:count]).mean())


def guarantee(
    tree: Tree, reserved: Examples, rows: Chains, accuracy: float, obstacle: str | None
) -> Steps:
    """The accuracies that are certain. It says so if `accuracy` is not among them."""
    rows, certified = rows.select(rows.weights > 0), Steps()
    if (
        obstacle is None
        and len(rows)
        and rows.weights.max() > 1.001 * rows.weights.min()
    ):
        obstacle = "its classes are not balanced, as --prior balanced assumes"
    if obstacle is None:
        # One row speaks for a burst. Below a coarse label, an answer counts as wrong.
        groups = find_groups(Features(reserved.features, choose_device()), reserved)
        order = np.random.default_rng(0).permutation(len(rows))
        rows = rows.select(
            order[np.unique(groups[rows.rows[order]], return_index=True)[1]]
        )
        is_right = ancestry(tree).contains(rows.nodes, rows.targets[:, None])
        certified = certify(
            tree, replace(rows, weights=np.ones(len(rows)), rightness=1.0 * is_right)
        )
        obstacle = (
            f"its {len(rows):,} independent rows show at most "
            f"{max(certified.accuracies, default=0):.1%} with {CONFIDENCE:.0%} "
            "confidence"
        )
    if certified.lowest_for(accuracy) is None:
        log.warning(
            f"{reserved.source} gives an estimate, and no guarantee: {obstacle}."
        )
    return certified
