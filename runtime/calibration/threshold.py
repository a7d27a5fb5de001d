"""The threshold at which answers have an accuracy, by split conformal prediction."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch

from ...compiler.messages import logger
from ..compute.blocks import slices
from ..heads import Head
from ..settings import Prior, check_accuracy
from .held_out import HeldOut
from .stacking import effective_rows

log = logger(__name__)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What it takes to find the threshold for any accuracy."""

    accuracy: float
    guaranteed: bool
    """Whether the rows served nothing else. If not, the accuracy is an estimate."""
    prior: Prior
    background: tuple[int, ...]
    scores: np.ndarray = field(repr=False)
    """What `conformal_scores` gave."""

    def threshold(self, accuracy: float | None = None) -> float:
        """The split conformal quantile. A threshold of 1 answers with the root."""
        accuracy = self.accuracy if accuracy is None else accuracy
        check_accuracy(accuracy)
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


@torch.no_grad()
def conformal_scores(head: Head, rows: HeldOut) -> np.ndarray:
    """Ascending. For each row, the highest probability of a wrong node on its chain."""
    device, scores = head.temperature.device, np.zeros(len(rows), dtype=np.float32)
    for block in slices(len(rows), len(head.log_prior)):
        predicted = head.predict(rows.logits[block].to(device), 1.0)
        wrong = predicted["chain"] != head.lineages[rows.targets[block].to(device), 1:]
        scores[block] = (predicted["chain_probability"] * wrong).amax(1).cpu().numpy()
    if rows.weights is None or not len(rows):
        return np.sort(scores)
    # Unequal rows stand for as many equal ones as would tell as much.
    count, weights = round(effective_rows(rows.weights)), rows.weights.cpu().numpy()
    shares = (np.arange(count) + 0.5) / count
    return np.quantile(
        scores, shares, weights=weights.astype(float), method="inverted_cdf"
    )
