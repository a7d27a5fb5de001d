"""Set a head's temperature, prior and threshold from its logits on held-out rows."""

import logging
import math
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor

from ..compiler.errors import HiergenError
from ..compiler.tree import Tree
from .heads import Head
from .stacking import BLOCK_VALUES, balancing_weights, stack

log = logging.getLogger(__name__)

Prior = Literal["balanced", "data"]
HIGHEST_TEMPERATURE = 100.0
# With fewer rows than this in a quarter, the temperature would be mostly noise.
FEWEST_TEMPERATURE_ROWS = 20


@dataclass(frozen=True)
class HeldOut:
    """Logits for rows that the head behind them was not fitted to."""

    logits: Tensor
    targets: Tensor
    rows: np.ndarray | None = None
    """Where each row stands in the data that it came from."""
    unseen: Tensor | None = None
    """Rows of a class that had no other row to learn from. They count towards the
    rate, but would only flatten the temperature."""

    def __len__(self) -> int:
        return len(self.targets)

    def select(self, keep: Tensor) -> "HeldOut":
        keep = keep.cpu()
        return HeldOut(
            self.logits[keep],
            self.targets[keep],
            None if self.rows is None else self.rows[keep.numpy()],
            None if self.unseen is None else self.unseen[keep],
        )


def _check_accuracy(accuracy: float) -> None:
    if not 0 < accuracy < 1:
        raise HiergenError(
            f"--accuracy must lie between 0 and 1, such as 0.95, not {accuracy:g}."
        )


@dataclass(frozen=True)
class CalibrationSettings:
    accuracy: float = 0.95
    prior: Prior = "balanced"
    background: tuple[int, ...] = ()
    """Places whose rows are left out, with the rows of every class below them."""

    def __post_init__(self) -> None:
        _check_accuracy(self.accuracy)
        if self.prior not in ("balanced", "data"):
            raise HiergenError(f"--prior is balanced or data, not {self.prior!r}.")


@dataclass(frozen=True, eq=False)
class Calibration:
    """What it takes to find the threshold for any rate."""

    accuracy: float
    guaranteed: bool
    """Whether the rows served nothing else. If not, the rate is an estimate."""
    prior: Prior
    background: tuple[int, ...]
    scores: np.ndarray = field(repr=False)
    """Ascending. For each row, the highest probability of a wrong node on its chain."""

    def threshold(self, accuracy: float | None = None) -> float:
        """The split conformal quantile. A threshold of 1 answers with the root."""
        accuracy = self.accuracy if accuracy is None else accuracy
        _check_accuracy(accuracy)
        # Rounded, since 0.55 x 100 is a little over 55 in binary.
        rank = max(1, math.ceil(round((len(self.scores) + 1) * accuracy, 9)))
        if rank <= len(self.scores):
            return float(self.scores[rank - 1])
        log.warning(
            f"Too few rows for an accuracy of {accuracy:g}: it needs "
            f"{math.ceil(round(accuracy / (1 - accuracy), 6)):,} held-out rows "
            f"labelled with a class, and there are {len(self.scores):,}. Every answer "
            "will be the root. Add rows, or ask for a lower --accuracy."
        )
        return 1.0

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "background": list(self.background),
            "scores": self.scores.tolist(),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            float(data["accuracy"]),
            bool(data["guaranteed"]),
            data["prior"],
            tuple(data["background"]),
            np.sort(np.array(data["scores"], dtype=np.float32)),
        )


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
    counts = [place not in background for place in range(len(tree))]
    for place in tree.top_down:
        counts[place] &= counts[tree.parents[place]]
    targets = rows.targets.cpu()
    return rows.select(torch.tensor(counts)[targets] & (targets < tree.class_count))


def _set_temperature(head: Head, rows: HeldOut, *, balanced: bool) -> None:
    if rows.unseen is not None:
        rows = rows.select(~rows.unseen)
    device = head.temperature.device
    targets = rows.targets.to(device)
    (scale,) = stack(
        head,
        rows.logits.to(device, torch.float32)[None],
        targets,
        balancing_weights(targets) if balanced else torch.ones_like(targets).float(),
        start=np.ones(1),
        offset=head.log_prior,
    )
    head.temperature.fill_(1 / max(scale, 1 / HIGHEST_TEMPERATURE))


@torch.no_grad()
def _set_threshold(
    head: Head, rows: HeldOut, settings: CalibrationSettings, *, guaranteed: bool
) -> Calibration:
    device = head.temperature.device
    size = max(1, BLOCK_VALUES // len(head.log_prior))
    scores = np.zeros(len(rows), dtype=np.float32)
    for first in range(0, len(rows), size):
        block = slice(first, first + size)
        predicted = head.predict(rows.logits[block].to(device), 1.0)
        wrong = predicted["chain"] != head.lineages[rows.targets[block].to(device), 1:]
        scores[block] = (predicted["chain_probability"] * wrong).amax(1).cpu().numpy()
    calibration = Calibration(
        settings.accuracy,
        guaranteed,
        settings.prior,
        settings.background,
        np.sort(scores),
    )
    head.threshold.fill_(calibration.threshold())
    return calibration
