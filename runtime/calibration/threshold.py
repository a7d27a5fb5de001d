"""The threshold at which answers have an accuracy: all of them, and those of
classes."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ...compiler.messages import logger
from ...compiler.tree import Tree
from ..settings import Prior, check_accuracy
from .chains import THRESHOLDS, Chains, Tally
from .stacking import effective_rows

log = logger(__name__)

CONFIDENCE = 0.9
# A guarantee must hold at all of these at once, so they are few.
CANDIDATES = np.searchsorted(
    THRESHOLDS, (0.5, 0.6, 0.7, 0.8, 0.86, 0.9, 0.94, 0.97, 0.99, 0.997)
)


class Steps(NamedTuple):
    """Rising thresholds, and the higher accuracy that each one reaches."""

    thresholds: tuple[float, ...] = ()
    accuracies: tuple[float, ...] = ()

    @classmethod
    def of(cls, thresholds: np.ndarray, accuracies: np.ndarray) -> "Steps":
        best = np.maximum.accumulate(accuracies.round(9))
        rises = np.diff(best, prepend=0) > 0
        return cls(tuple(thresholds[rises].tolist()), tuple(best[rises].tolist()))

    def lowest_for(self, accuracy: float) -> float | None:
        step = bisect_left(self.accuracies, round(accuracy, 9))
        return self.thresholds[step] if step < len(self.thresholds) else None


@dataclass(frozen=True)
class Calibration:
    """What it takes to find the threshold for any accuracy."""

    accuracy: float
    prior: Prior
    background: tuple[int, ...]
    rows: int
    """How many rows it rests on, or how many equal ones would tell as much."""
    estimated: Steps = field(repr=False)
    certified: Steps = field(default=Steps(), repr=False)
    """What rows that served nothing else show, with CONFIDENCE."""
    of_groups: Steps = field(default=Steps(), repr=False)
    """What the held-out rows' bursts show, if they had enough."""

    def threshold(self, accuracy: float | None = None) -> float:
        """A threshold of 1 gives no answer."""
        accuracy = check_accuracy(self.accuracy if accuracy is None else accuracy)
        for steps in (self.certified, self.estimated):
            if (threshold := steps.lowest_for(accuracy)) is not None:
                return threshold
        needed = math.ceil(round(accuracy / (1 - accuracy), 6))
        best = max(self.estimated.accuracies, default=0)
        cause = f"The best that {self.rows:,} held-out rows show is {best:.1%}"
        if self.rows < needed:
            cause = f"It needs {needed:,} held-out rows, and there are {self.rows:,}"
        log.warning(
            f"No threshold gives an accuracy of {accuracy:g}. {cause}. Every input "
            "will be unsure. Add rows, or ask for a lower --accuracy."
        )
        return 1.0

    def threshold_of_groups(self, accuracy: float | None = None) -> float:
        """Never below that of single rows, which has allowed for harder data."""
        own = self.threshold(accuracy)
        if not self.of_groups.thresholds:
            log.warning(
                "The run was trained on too few groups to measure their answers, so the"
                " accuracy is that of single rows. Train with a column such as"
                " sequence."
            )
            return own
        if (needed := self.of_groups.lowest_for(accuracy or self.accuracy)) is None:
            log.warning(
                "The best that held-out groups show is"
                f" {self.of_groups.accuracies[-1]:.1%}, so every group will be unsure."
                " Ask for a lower --accuracy."
            )
        return max(own, needed or 1.0)

    def is_guaranteed(self, accuracy: float | None = None) -> bool:
        return self.certified.lowest_for(accuracy or self.accuracy) is not None

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        names = "estimated", "certified", "of_groups"
        steps = (Steps(*map(tuple, data.get(name, ()))) for name in names)
        background = tuple(data["background"])
        return cls(
            float(data["accuracy"]), data["prior"], background, data["rows"], *steps
        )


def reached(tree: Tree, held: Chains, hard: Chains | None = None) -> np.ndarray:
    """The accuracy that each of the THRESHOLDS can be taken to give."""
    accuracy = _accuracy(held.tally(tree))
    # What lies below a coarse label is only estimated, so rows of classes must agree.
    if 0 < (is_class := held.targets < tree.class_count).sum() < len(held):
        tally = held.select(is_class).tally(tree)
        of_classes = np.minimum(_share(*tally[:2]), _share(*tally[2:]))
        accuracy = np.minimum(accuracy, of_classes)
    if hard is not None and len(hard):
        # A cluster may be a kind of its own, which nothing could name rightly. So here
        # an answer may be withheld, and no threshold need pass the accuracy itself.
        tally = hard.tally(tree)
        wrong = (tally.answered - tally.answered_right) / effective_rows(hard.weights)
        accuracy = np.minimum(accuracy, np.maximum(1 - wrong, THRESHOLDS))
    return accuracy


def threshold_for(
    accuracy: float, tree: Tree, held: Chains, hard: Chains | None = None
) -> float:
    return Steps.of(THRESHOLDS, reached(tree, held, hard)).lowest_for(accuracy) or 1.0


def _accuracy(tally: Tally) -> np.ndarray:
    # The next row may be a wrong one, as in conformal prediction.
    of_all = tally.answered_right / (tally.answered + 1)
    return np.minimum(of_all, _share(tally.named, tally.named_right))


def _share(rows: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.divide(right, rows, out=np.ones(len(rows)), where=rows > 0)


def certify(tree: Tree, independent: Chains) -> Steps:
    """Clopper-Pearson bounds, with Bonferroni's correction for the CANDIDATES."""
    from scipy.special import betaincinv

    def bound(rows: np.ndarray, right: np.ndarray) -> np.ndarray:
        risk = (1 - CONFIDENCE) / len(CANDIDATES)
        return np.nan_to_num(betaincinv(right, rows - right + 1, risk))

    tally = Tally(*(column[CANDIDATES] for column in independent.tally(tree)))
    return Steps.of(
        THRESHOLDS[CANDIDATES], np.minimum(bound(*tally[:2]), bound(*tally[2:]))
    )
