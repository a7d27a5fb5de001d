"""Fit the default level predictor to a calibrated head's held-out predictions.

An answer that goes one node deeper along the chain lowers the symmetric difference if
that node is right and within the row's level, and raises it if not. So each depth gets
a logit for whether its node is worth naming, and a level's logit is their running sum.
A fixed threshold is the case where a depth's logit is its probability less a constant.
The learnt rule pays where some classes are to be named less deeply than others
(`python -m benchmarks.choices levels`).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...compiler.messages import logger
from ...compiler.tree import Tree
from ..ancestry import ancestry
from ..calibration.held_out import HeldOut
from ..compute.blocks import blocks
from ..fitting.descent import descend
from ..fitting.scaling import Affine
from ..fitting.splits import FOLDS, deal
from ..heads import Head

log = logger(__name__)

# The logit that a probability gains from 0 to 1, which does not affect the answers.
SLOPE = 8.0
# Precisions of the prior on the weights of the standardised class logits.
PENALTIES = (1e6, 1000.0, 100.0, 10.0)
CHAIN_PENALTY = 1.0
STEPS, BATCH, RATE = 200, 2048, 0.05


@dataclass(frozen=True)
class _Rows:
    logits: Tensor
    chain: Tensor
    """[rows, height]: the probabilities along the top class's chain."""
    worth: Tensor
    """[rows, height]: 1 where that node is right and no deeper than the level."""

    def cost(self, gains: Tensor) -> Tensor:
        """The symmetric difference under these logits of the depths, [rows, any,
        height], less that of answering with the root."""
        depths = functional.pad(gains.cumsum(2), (1, 0)).argmax(2)
        # A chain is padded with the probability 0, and no answer goes past its class.
        steps = (1 - 2 * self.worth) * (self.chain > 0)
        return functional.pad(steps.cumsum(1), (1, 0)).gather(1, depths)


@torch.no_grad()
def fit_level_predictor(
    head: Head,
    tree: Tree,
    held_out: HeldOut,
    levels: np.ndarray,
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Set the head's level layers, and say what was chosen.

    `levels` and `groups` belong to the data that `held_out.rows` number.
    """
    indices = np.arange(len(held_out)) if held_out.rows is None else held_out.rows
    targets, asked = held_out.targets.numpy(), levels[indices]
    # A coarse label cannot say whether an answer below it is right.
    judged = (targets < tree.class_count) | (asked <= ancestry(tree).depths[targets])
    known = judged & (asked >= 0)
    held_out, indices = held_out.select(torch.from_numpy(known)), indices[known]
    if not len(indices):
        log.warning(
            "No held-out row has a level, so the level predictor will only name the "
            "deepest node that is more likely than not. Add rows with levels."
        )
        _set_layers(head, _threshold_rule(head, 0.5))
        return {"rows": 0, "rule": "threshold", "threshold": 0.5}

    rows = _describe(head, tree, held_out, levels[indices])
    threshold = best_threshold(rows.chain, rows.worth)
    rule, name = _threshold_rule(head, threshold), "threshold"
    units = np.unique(
        indices if groups is None else groups[indices], return_inverse=True
    )
    if len(units[0]) >= 4 * FOLDS:
        parts = torch.from_numpy(deal(units[1], held_out.targets.numpy(), FOLDS, seed))
        if learnt := _learn(rows, parts, threshold, seed):
            rule, name = learnt, "learnt"
    _set_layers(head, rule)
    return {"rows": len(indices), "rule": name, "threshold": round(threshold, 4)}


def best_threshold(chain: Tensor, worth: Tensor) -> float:
    """The threshold on the chain's probabilities of the least symmetric difference."""
    values, order = chain[chain > 0].sort(descending=True)
    edges = torch.cat((values.new_ones(1), values, values.new_zeros(1)))
    savings = functional.pad((2 * worth[chain > 0][order] - 1).cumsum(0), (1, 0))
    # No threshold parts equal probabilities.
    savings[1:][edges[1:-1] == edges[2:]] = -torch.inf
    best = int(savings.argmax())
    return edges[best : best + 2].mean().item()


def _describe(head: Head, tree: Tree, held_out: HeldOut, levels: np.ndarray) -> _Rows:
    predictions = [
        head.predict(held_out.logits[block].to(head.temperature), 1.0)
        for block in blocks(np.arange(len(held_out)), tree.class_count)
    ]
    top = torch.cat([part["class_index"] for part in predictions]).cpu().numpy()
    chain = torch.cat([part["chain_probability"] for part in predictions]).cpu()
    nodes = ancestry(tree)
    right = nodes.depths[nodes.common(held_out.targets.numpy(), top)]
    worth = np.arange(chain.shape[1]) < np.minimum(levels, right)[:, None]
    return _Rows(held_out.logits.float(), chain, torch.from_numpy(worth).float())


def _threshold_rule(head: Head, threshold: float) -> Affine:
    """A rule maps the chain's probabilities and the logits to each depth's logit."""
    height = head.lineages.shape[1] - 1
    weight = SLOPE * torch.eye(height + head.out_features, height)
    return Affine(weight, torch.full((height,), -SLOPE * threshold))


def _learn(rows: _Rows, parts: Tensor, threshold: float, seed: int) -> Affine | None:
    """The best logistic rule, if out of fold it clearly beats the best threshold."""
    height, classes = rows.chain.shape[1], rows.logits.shape[1]
    centred = rows.logits - rows.logits.mean(1, keepdim=True)
    inputs = torch.cat((rows.chain, centred), 1)
    mean = inputs.mean(0)
    inputs -= mean
    spread = inputs[:, height:].square().mean().sqrt().clamp(min=1e-6)
    gain = torch.cat((torch.full((height,), SLOPE), (1 / spread).expand(classes)))
    inputs *= gain

    # Every penalty is fitted without each fold, and on all rows, in the same passes.
    shape = (FOLDS + 1, len(PENALTIES), height)
    start = torch.eye(height + classes, height)[:, None, None]
    moves = torch.zeros(len(start), *shape, requires_grad=True)
    bias = (SLOPE * (mean[:height] - threshold)).repeat(*shape[:2], 1).requires_grad_()
    # Weights are moves in units of their prior's deviation, so one rate suits all.
    deviation = torch.tensor(PENALTIES).rsqrt().repeat(len(start), 1)[:, None, :, None]
    deviation[:height] = CHAIN_PENALTY**-0.5
    counted = (parts[:, None] != torch.arange(FOLDS + 1))[..., None, None]

    def gains(batch: np.ndarray | slice) -> Tensor:
        return torch.tensordot(inputs[batch], start + moves * deviation, 1) + bias

    def loss(batch: np.ndarray) -> Tensor:
        worth = rows.worth[batch, None, None].expand(-1, *shape)
        errors = functional.binary_cross_entropy_with_logits(
            gains(batch), worth, reduction="none"
        )
        prior = moves.square().sum() / (2 * len(inputs))
        return (errors * counted[batch]).sum() / len(batch) + prior

    every = np.arange(len(inputs))
    descend(
        (moves, bias), loss, every, steps=STEPS, batch_size=BATCH, rate=RATE, seed=seed
    )
    others = (parts != fold for fold in range(FOLDS))
    fixed = torch.tensor([best_threshold(rows.chain[o], rows.worth[o]) for o in others])
    savings = rows.cost((rows.chain - fixed[parts, None])[:, None]) - rows.cost(
        gains(slice(None))[every, parts]
    )
    best = int(savings.mean(0).argmax())
    if savings[:, best].mean() <= savings[:, best].std() / len(inputs) ** 0.5:
        return None
    weight = (start + moves * deviation)[:, FOLDS, best] * gain[:, None]
    offset = bias[FOLDS, best] - mean @ weight
    weight[height:] -= weight[height:].mean(0)
    return Affine(weight, offset)


def _set_layers(head: Head, rule: Affine) -> None:
    height = len(rule.bias)
    weight = functional.pad(rule.weight.cumsum(1), (1, 0))
    from_logits, from_chain = head.layers("level")
    from_chain.weight.copy_(weight[:height].T)
    from_logits.weight.copy_(weight[height:].T)
    from_logits.bias.copy_(functional.pad(rule.bias.cumsum(0), (1, 0)))
