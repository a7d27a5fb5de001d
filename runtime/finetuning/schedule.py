"""The optimiser, its rates over time, and the loss: hiergen's own, or a paper's."""

import math

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ...compiler.blueprint import Blueprint
from .. import distributed
from ..fitting.recipes import paper_recipe
from ..heads import Head
from ..settings import Training

EPOCHS = 10
BATCH_PER_PROCESS = 32
# Adam moves every weight by about its rate, and pretrained weights differ tenfold in
# size from one model to another. So the default rate is a share of a typical weight.
# Networks with batch norm did best on validation rows at the higher share.
RELATIVE_RATE, BATCH_NORM_RELATIVE_RATE = 0.0007, 0.003
HEAD_RATE_FACTOR = 10.0
WARM_UP = 0.1
GRADIENT_LIMIT = 1.0


class Schedule:
    def __init__(
        self, blueprint: Blueprint, settings: Training, backbone: nn.Module
    ) -> None:
        self.paper = paper = paper_recipe(blueprint) if blueprint.paper else None
        if paper:
            epochs, batch, rate = paper.epochs, paper.batch, paper.rate
        else:
            epochs, batch = EPOCHS, BATCH_PER_PROCESS * distributed.world_size()
            rate = _default_rate(backbone)
        self.epochs = settings.epochs or epochs
        self.batch_size = settings.batch_size or batch
        self.backbone_rate = settings.learning_rate or rate
        self.head_rate = self.backbone_rate * (1 if paper else HEAD_RATE_FACTOR)
        self.gradient_limit = math.inf if paper else GRADIENT_LIMIT

    def optimiser(self, backbone: nn.Module, head: Head) -> Optimizer:
        groups = [{"params": list(part.parameters())} for part in (backbone, head)]
        if self.paper:
            return self.paper.optimiser(groups)
        return torch.optim.Adam(groups, fused=True)

    def set_rates(self, optimiser: Optimizer, epochs_done: float) -> None:
        """`epochs_done` is taken at the middle of the coming step."""
        if self.paper:
            factor = self.paper.rate_factor(int(epochs_done))
        else:
            done = epochs_done / self.epochs
            factor = min(1, done / WARM_UP) * (1 + math.cos(math.pi * done)) / 2
        backbone, head = optimiser.param_groups
        backbone["lr"], head["lr"] = (
            factor * self.backbone_rate,
            factor * self.head_rate,
        )

    def loss(
        self,
        head: Head,
        features: Tensor,
        target: Tensor,
        level: Tensor | None,
        weight: Tensor,
        epoch: int,
    ) -> Tensor:
        if self.paper:
            return self.paper.loss(head, features, target, level, epoch, weight)
        # The default level predictor is fitted afterwards, to held-out predictions.
        return head(features, target, weight=weight)


@torch.no_grad()
def _default_rate(backbone: nn.Module) -> float:
    matrices = (weight for weight in backbone.parameters() if weight.ndim > 1)
    typical = float(torch.stack([w.square().mean().sqrt() for w in matrices]).median())
    has_batch_norm = any(isinstance(m, nn.BatchNorm2d) for m in backbone.modules())
    return typical * (BATCH_NORM_RELATIVE_RATE if has_batch_norm else RELATIVE_RATE)
