"""Train the gated path as a classifier of its own, or train only its gates."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ....compiler.blueprint import Blueprint
from ...compute.device import upload
from ...heads import Head, build_head
from ..descent import descend
from ..scaling import Affine
from .task import Task

RATE = 0.02
# The layers that read the features learn at this rate over the root of their width.
INPUT_RATE = 0.15
DECAY = 0.1
NOISE = 0.5
MIXING = 0.7
FEWEST_STEPS = 150
MOST_GATE_STEPS = 600


def fit_gated(blueprint: Blueprint, task: Task) -> Head:
    """A whole head, trained on its own, that reads the task's whitened features."""
    generator = torch.Generator(task.features.device).manual_seed(task.seed)
    columns = upload(task.columns, task.features.device)
    # Few features have no redundancy, so noise would only blur their classes.
    spread = NOISE * min(1.0, task.features.width / 128)

    def loss(head: Head, gain: float, batch: np.ndarray) -> Tensor:
        inputs, targets, weights = task.read(batch)
        noise = torch.empty_like(inputs).normal_(std=spread, generator=generator)
        logits, gate_logits = head.outputs(gain * (inputs + noise))
        gates = blueprint.gate_loss_weight * head.gate_loss(
            gate_logits, targets, weights
        )
        return task.balanced_loss(logits[:, columns], targets, weights) + gates

    return _train(blueprint, task, loss, max(FEWEST_STEPS, task.steps))


def fit_gates(blueprint: Blueprint, task: Task, classifier: Affine) -> Head:
    """A head of which only the gates are trained, to agree with `classifier`.

    They learn its choices on mixtures of two rows, which reach the borders between
    concepts where the rows themselves do not.
    """
    generator = torch.Generator(task.features.device).manual_seed(task.seed)
    rng = np.random.default_rng(task.seed)

    def loss(head: Head, gain: float, batch: np.ndarray) -> Tensor:
        inputs, *_ = task.read(batch)
        shares = torch.empty_like(inputs[:, :1]).uniform_(
            0, MIXING, generator=generator
        )
        partners = upload(rng.permutation(len(batch)), inputs.device)
        plain = task.features[batch]
        chosen = classifier(plain.lerp(plain[partners], shares)).argmax(1)
        _, gate_logits = head.outputs(gain * inputs.lerp(inputs[partners], shares))
        return head.gate_loss(gate_logits, chosen)

    steps = min(max(FEWEST_STEPS, task.steps), MOST_GATE_STEPS)
    return _train(blueprint, task, loss, steps)


@torch.no_grad()
def _train(
    blueprint: Blueprint,
    task: Task,
    loss: Callable[[Head, float, np.ndarray], Tensor],
    steps: int,
) -> Head:
    head = build_head(blueprint, task.features.width, task.seed)
    head.to(task.features.device)
    _start_gates_at_their_odds(head, blueprint)
    # Scaling the inputs sets the rate of the layers that read them.
    gain = INPUT_RATE / math.sqrt(task.features.width) / RATE
    readers = [layer.weight for layer in head.layers("input")]
    for weight in readers:
        weight /= gain
    descend(
        head.parameters(),
        lambda batch: loss(head, gain, batch),
        task.rows,
        steps=steps,
        batch_size=task.batch_size,
        rate=RATE,
        decay=DECAY,
        seed=task.seed,
    )
    for weight in readers:
        weight *= gain
    return head


def _start_gates_at_their_odds(head: Head, blueprint: Blueprint) -> None:
    """Else the first steps close a rare gate by killing the few units that feed it."""
    tree = blueprint.tree
    _, root = head.layers("input")
    root.bias.add_(0.5)
    for index, layer in zip(blueprint.gates, head.layers("concept"), strict=True):
        weight, bias = layer.parameters()
        inside = tree.sizes[index]
        weight[0] *= 0.3
        bias[0] = math.log(inside / max(1, tree.class_count - inside))
        bias[1:] += 0.5
