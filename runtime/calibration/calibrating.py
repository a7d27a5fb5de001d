"""The steps of calibration, for a fitted head and for an adopted one."""

from dataclasses import dataclass

import numpy as np
import torch

from ...compiler.errors import HiergenError
from ...compiler.tree import Tree
from ..compute.torch_state import own_torch_state
from ..heads import Head
from ..settings import Prior, check_accuracy
from .held_out import HeldOut
from .stacking import stack
from .threshold import Calibration, conformal_scores

HIGHEST_TEMPERATURE = 100.0
# With fewer rows than this in a quarter, the temperature would be mostly noise.
FEWEST_TEMPERATURE_ROWS = 20


@dataclass(frozen=True)
class CalibrationSettings:
    accuracy: float = 0.95
    prior: Prior = "balanced"
    background: tuple[int, ...] = ()
    """Indices whose rows are left out, with the rows of every class below them."""

    def __post_init__(self) -> None:
        check_accuracy(self.accuracy)
        if self.prior not in ("balanced", "data"):
            raise HiergenError(f"--prior is balanced or data, not {self.prior!r}.")


@own_torch_state()
def calibrate(
    head: Head,
    tree: Tree,
    held_out: HeldOut,
    settings: CalibrationSettings = CalibrationSettings(),
    *,
    class_counts: np.ndarray | None = None,
    reserved: HeldOut | None = None,
) -> Calibration:
    """Calibrate a head that was fitted with balanced classes.

    `class_counts` are the training rows of each class, for the data's prior.
    `reserved` rows, if given, set the threshold and nothing else.
    """
    rows = _counted(tree, held_out, settings.background)
    if settings.prior == "data":
        if class_counts is None:
            raise ValueError("the data's prior needs the counts of the classes")
        # The classes without a row share half of one, so that none is impossible.
        counts = np.maximum(class_counts, 0.5 / max(1, (class_counts == 0).sum()))
        head.log_prior.copy_(torch.from_numpy(np.log(counts / counts.sum())))
    else:
        head.log_prior.zero_()
    _set_temperature(head, rows, balanced=settings.prior == "balanced")
    if reserved is None:
        return _set_threshold(head, rows, settings, guaranteed=False)
    rows = _counted(tree, reserved, settings.background)
    return _set_threshold(head, rows, settings, guaranteed=True)


def calibrate_adopted(
    head: Head,
    tree: Tree,
    rows: HeldOut,
    settings: CalibrationSettings = CalibrationSettings(),
) -> Calibration:
    """Calibrate another model's logits, leaving its top class as it is.

    A quarter of the rows set the temperature, so that the others serve the threshold
    alone.
    """
    rows = _counted(tree, rows, settings.background)
    if len(rows) >= 4 * FEWEST_TEMPERATURE_ROWS:
        order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
        quarter = order < len(rows) // 4
        _set_temperature(head, rows.select(quarter), balanced=False)
        rows = rows.select(~quarter)
    return _set_threshold(head, rows, settings, guaranteed=True)


def _counted(tree: Tree, rows: HeldOut, background: tuple[int, ...]) -> HeldOut:
    """The rows that are labelled with a class outside the background."""
    counts = [index not in background for index in range(len(tree))]
    for index in tree.top_down:
        counts[index] &= counts[tree.parents[index]]
    targets = rows.targets.cpu()
    return rows.select(torch.tensor(counts)[targets] & (targets < tree.class_count))


def _set_temperature(head: Head, rows: HeldOut, *, balanced: bool) -> None:
    rows = rows.to(head.temperature.device)
    weights, logits = rows.loss_weights(balanced), rows.logits.float()[None]
    (scale,) = stack(
        head, logits, rows.targets, weights, start=np.ones(1), offset=head.log_prior
    )
    head.temperature.fill_(1 / max(scale, 1 / HIGHEST_TEMPERATURE))


@torch.no_grad()
def _set_threshold(
    head: Head, rows: HeldOut, settings: CalibrationSettings, *, guaranteed: bool
) -> Calibration:
    calibration = Calibration(
        settings.accuracy,
        guaranteed,
        settings.prior,
        settings.background,
        conformal_scores(head, rows),
    )
    head.threshold.fill_(calibration.threshold())
    return calibration
