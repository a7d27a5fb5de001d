"""Compare an exported model with the eager one."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ..heads import UNFAMILIAR, Head

# For probabilities, and for logits once they are divided by the temperature.
TOLERANCE = 2e-3
# Another order of summing moves a logit by up to this share of the largest.
ROUNDING = 1e-5


def differences(
    head: Head,
    threshold: float | None,
    eager: Mapping[str, Tensor],
    exported: Mapping[str, Tensor],
) -> list[str]:
    """The exported outputs that differ by more than rounding can explain: it may
    decide between two classes that tie, or for a node that is at the threshold."""
    if wrong := [n for n, value in exported.items() if value.shape != eager[n].shape]:
        return wrong
    scores = eager["logits"] / head.temperature + head.log_prior
    slack = TOLERANCE + ROUNDING * (eager["logits"] / head.temperature).abs().amax(1)
    chosen = exported["class_index"]
    is_chosen = torch.arange(scores.shape[1]) == chosen.unsqueeze(1)
    loss = scores.amax(1) - scores.where(is_chosen, -torch.inf).amax(1)
    tied = (chosen != eager["class_index"]) & (loss <= slack)
    undecided = tied
    if threshold is not None:
        margin = (
            eager["chain_probability"] - max(threshold, float(head.least_probability))
        ).abs()
        undecided = tied | (margin.where(eager["chain"] >= 0, 1.0).amin(1) <= slack)
    undecided = undecided | ((eager["familiarity"] - UNFAMILIAR).abs() <= slack)
    for name, value in exported.items():
        error = (value.double() - eager[name]).abs().reshape(len(value), -1).amax(1)
        agrees = error <= (slack if value.is_floating_point() else 0)
        if not (
            agrees | (undecided if name in ("answer_index", "status") else tied)
        ).all():
            wrong.append(name)
    return wrong
