"""Train a rival on standardised features, and a paper's head by its own recipe."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from hiergen.compiler.blueprint import Blueprint
from hiergen.compiler.tree import Tree
from hiergen.runtime.ancestry import ancestry
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting import FitSettings, fit
from hiergen.runtime.fitting.descent import descend
from hiergen.runtime.heads import Head

VALIDATION_SHARE = 0.2


def subset(examples: Examples, rows: np.ndarray) -> Examples:
    columns = vars(examples).values()
    return Examples(*(None if column is None else column[rows] for column in columns))


def membership(tree: Tree) -> Tensor:
    """[classes, nodes]: 1 where the node is the class or above it."""
    nodes, classes = np.arange(len(tree)), np.arange(tree.class_count)[:, None]
    return torch.from_numpy(ancestry(tree).contains(nodes, classes)).float()


def train_rival(
    build: Callable[[], nn.Module],
    loss: Callable[..., Tensor],
    examples: Examples,
    *,
    seed: int,
    steps: int,
    rate: float,
    decay: float = 0.0,
) -> Callable[[np.ndarray], Tensor]:
    """Minimise `loss(model, inputs, rows)`. The result reads raw features."""
    mean, spread = examples.features.mean(0), examples.features.std(0)
    inputs = torch.from_numpy((examples.features - mean) / spread)
    torch.manual_seed(seed)
    model = build()
    descend(
        model.parameters(),
        lambda rows: loss(model, inputs[rows], rows),
        np.arange(len(examples)),
        steps=steps,
        batch_size=128,
        rate=rate,
        decay=decay,
        seed=seed,
    )
    model.eval().requires_grad_(False)
    return lambda features: model(torch.from_numpy((features - mean) / spread))


def paper_head(
    blueprint: Blueprint,
    examples: Examples,
    seed: int,
    label_vectors: np.ndarray | None = None,
) -> Head:
    """The head of `train --paper`, without the folds that only calibration needs."""
    settings = FitSettings(seed, label_vectors=label_vectors)
    unused = subset(examples, np.arange(1))
    return fit(blueprint, examples, validation=unused, settings=settings).head
