"""How each paper trains its head."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import Optimizer

from ...compiler.blueprint import Blueprint
from ..heads import Head

MOMENTUM = 0.9


@dataclass(frozen=True)
class PaperRecipe:
    blueprint: Blueprint
    rate: float
    batch: int
    epochs: int
    decay_every_two_epochs: float = 1.0
    concept_epochs: int = 0
    """At the start, for so long, only the gates are learnt."""

    def optimiser(self, parameters: Iterable[Tensor] | Iterable[dict]) -> Optimizer:
        if self.blueprint.head == "sgca":
            return torch.optim.SGD(parameters, self.rate, MOMENTUM)
        from timm.optim.rmsprop_tf import RMSpropTF

        # The paper trains as Inception did, in TensorFlow. There the mean square starts
        # at 1, and an epsilon of 1 is added under the root, so a step is never larger
        # than the rate times the gradient. torch's RMSprop starts at 0 with an epsilon
        # of 1e-8, so its first step moves every weight by 3 times the rate, and wrecks
        # the head.
        return RMSpropTF(
            parameters,
            self.rate,
            alpha=0.9,
            eps=1.0,
            weight_decay=1e-4,
            momentum=MOMENTUM,
        )

    def rate_factor(self, epoch: int) -> float:
        return self.decay_every_two_epochs ** (epoch // 2)

    def loss(
        self,
        head: Head,
        inputs: Tensor,
        target: Tensor,
        level: Tensor | None,
        epoch: int,
        weight: Tensor | None = None,
    ) -> Tensor:
        if epoch < self.concept_epochs:
            gates = head.gate_loss(head.outputs(inputs)[1], target, weight)
            return self.blueprint.gate_loss_weight * gates
        levels = (level,) if self.blueprint.level_predictor else ()
        return head(inputs, target, *levels, weight=weight)


def paper_recipe(blueprint: Blueprint) -> PaperRecipe:
    if blueprint.head == "sgca":
        # The second paper's settings for photos of 224 px.
        return PaperRecipe(blueprint, rate=0.002, batch=32, epochs=50)
    # The first paper gives no number of epochs. By 100, its rate is a twentieth.
    has_gate_loss = bool(blueprint.gates and blueprint.gate_loss_weight)
    return PaperRecipe(blueprint, 0.1, 256, 100, 0.94, concept_epochs=2 * has_gate_loss)
