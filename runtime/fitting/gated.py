"""Train the gated path, and with it the gates."""

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ..heads import Head, build_head
from .descent import descend
from .task import Task

RATE = 0.01
DECAY = 0.1
NOISE = 0.5
FEWEST_STEPS = 200
MOST_GATE_STEPS = 600


def fit_gated(blueprint: Blueprint, task: Task, *, gates_only: bool = False) -> Head:
    """A whole head, trained on its own, that reads the task's whitened features.

    `gates_only` is for a path that gets no say in the logits.
    """
    device = task.features.device
    head = seeded_head(blueprint, task.features.width, task.seed).to(device)
    generator = torch.Generator(device).manual_seed(task.seed)

    def loss(batch: np.ndarray) -> Tensor:
        inputs, targets = task.read(batch)
        noise = torch.randn(inputs.shape, generator=generator, device=device)
        logits, gate_logits = head.outputs(inputs.add_(noise, alpha=NOISE))
        gates = head.gate_loss(gate_logits, targets)
        if gates_only:
            return gates
        return task.balanced_loss(logits, targets) + blueprint.gate_loss_weight * gates

    steps = max(FEWEST_STEPS, task.steps)
    descend(
        head.parameters(),
        loss,
        task.rows,
        steps=min(steps, MOST_GATE_STEPS) if gates_only else steps,
        batch_size=task.batch_size,
        rate=RATE,
        decay=DECAY,
        seed=task.seed,
    )
    return head


def seeded_head(blueprint: Blueprint, width: int, seed: int) -> Head:
    """A new head, whose weights leave the caller's random numbers as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build_head(blueprint, width)
