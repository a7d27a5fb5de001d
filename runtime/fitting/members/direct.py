"""The direct path: softmax regression, in which relatives share some weights."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....compiler.tree import Tree
from ..descent import descend
from ..scaling import Affine
from .task import Task

# A class's weights are its own, plus this share of its nearest ancestors'.
SHARE = 0.6
ANCESTORS = 3
RATE = 0.3
BIAS_SCALE = 5.0


def fit_direct(task: Task, penalties: Sequence[float]) -> list[Affine]:
    """One linear map for each L2 penalty, all fitted in the same passes.

    A penalty is the precision of a Gaussian prior: scikit-learn's 1/C.
    """
    tree, device = task.tree, task.features.device
    width, count = task.features.width, len(penalties)
    family, shares = _families(tree)
    # Only the nodes that rows reach get a vector. The others share the root's zeros.
    nodes = torch.cat(
        (family[task.columns].flatten(), torch.tensor([tree.root]))
    ).unique()
    numbers = torch.full((len(tree),), int(torch.searchsorted(nodes, tree.root)))
    numbers[nodes] = torch.arange(len(nodes))
    family, shares = numbers[family].to(device), shares.to(device)
    columns = torch.from_numpy(task.columns).to(device)
    vectors = torch.zeros(len(nodes), count * width, device=device, requires_grad=True)
    biases = torch.zeros(len(columns), count, device=device, requires_grad=True)
    competing = family[columns], shares[columns]
    precisions = torch.tensor(penalties, device=device).repeat_interleave(width)
    # The penalty's gradient, in one pass. As a term of the loss it would take five.
    values, pull = vectors.detach(), precisions / len(task.rows)
    vectors.register_hook(lambda gradient: gradient.addcmul_(values, pull))

    def layer(family: Tensor, shares: Tensor, biases: Tensor) -> Affine:
        """Its outputs are [classes, penalties], flattened."""
        weights = functional.embedding_bag(
            family, vectors, mode="sum", per_sample_weights=shares
        )
        return Affine(weights.view(-1, width).T, BIAS_SCALE * biases.flatten())

    def loss(batch: np.ndarray) -> Tensor:
        inputs, targets, weights = task.read(batch)
        logits = layer(*competing, biases)(inputs).view(len(batch), -1, count).mT
        if task.names is not None:
            logits = logits + task.by_names(task.features.source[batch]).unsqueeze(1)
        logits = logits.flatten(0, 1)
        weights = None if weights is None else weights.repeat_interleave(count)
        return count * task.balanced_loss(
            logits, targets.repeat_interleave(count), weights
        )

    descend(
        (vectors, biases),
        loss,
        task.rows,
        steps=task.steps,
        batch_size=task.batch_size,
        rate=RATE / math.sqrt(width),
        seed=task.seed,
    )
    with torch.no_grad():
        all_biases = biases.amin(0).repeat(tree.class_count, 1)
        all_biases[columns] = biases
        every = layer(family, shares, all_biases).after(task.input_map)
    return [
        Affine(every.weight[:, k::count], every.bias[k::count]) for k in range(count)
    ]


def _families(tree: Tree) -> tuple[Tensor, Tensor]:
    """[classes, 1 + ANCESTORS]: each class and its nearest ancestors that branch, and
    the share that it takes of each. The root pads a row, with a share of 0."""
    branching = np.full(len(tree), tree.root)
    for index in tree.top_down:
        parent = tree.parents[index]
        branches = len(tree.children[parent]) > 1
        branching[index] = parent if branches else branching[parent]
    columns = [np.arange(tree.class_count)]
    for _ in range(ANCESTORS):
        columns.append(branching[columns[-1]])
    family = torch.from_numpy(np.stack(columns, 1))
    shares = torch.where(family == tree.root, 0.0, SHARE)
    shares[:, 0] = 1.0
    return family, shares
