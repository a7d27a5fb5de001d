"""The member that is not linear: how like the centres of each class a row is."""

import copy

import numpy as np
import torch
from torch import Tensor

from ...compute.blocks import blocks, to_tensor
from ...heads import Landmarks
from ..scaling import Affine
from .kernel_ridge import Rows, solve
from .lda import LDA
from .table_metric import KNOTS, learn_metric
from .task import Task

MOST_ROWS, SAMPLE_ROWS = 50_000, 4096
# Up to this width, features are taken for the columns of a table. Their lengths then
# matter, and some columns may be noise.
TABLE_WIDTH = 128
SHRINKAGE = 0.5
MOST_AXES = 768
STRETCH = 1.5


def fit_landmarks(task: Task, lda: LDA) -> Landmarks:
    rng, classes = np.random.default_rng(task.seed), task.tree.class_count
    targets, features = task.examples.targets, task.features
    rows = rng.permutation(task.rows[targets[task.rows] < classes])[:MOST_ROWS]
    member = copy.deepcopy(task.head.landmarks)
    if len(rows) < 2:
        return member
    weights = task.examples.weights_of(rows)
    # Every class weighs the same, but for those with so few rows that it would be
    # noise.
    counts = np.bincount(targets[rows], weights)
    weights = weights / counts.clip(min=counts[counts > 0].mean() / 10)[targets[rows]]
    weights = to_tensor(weights / weights.mean()).to(features.device)
    labels, width = torch.from_numpy(targets[rows]), features.source.shape[1]

    def raw(chosen: np.ndarray) -> Tensor:
        return features.raw(features.source[chosen])

    if width <= TABLE_WIDTH:
        few = slice(SAMPLE_ROWS)
        sample = Rows(raw(rows[few]), labels[few], weights[few])
        learn_metric(member, sample, features.gain > 0, classes)
    else:
        whitening = lda.whitening(SHRINKAGE)[:, -MOST_AXES:]
        metric = features.on_raw(Affine(whitening, whitening[0] * 0))
        member.metric, member.offset = (
            metric.weight.to(weights),
            metric.bias.to(weights),
        )
    places = torch.cat([member.place(raw(b)) for b in blocks(rows, width * KNOTS)])
    solve(member, Rows(places, labels, weights), classes)
    # Among more classes, smaller probabilities still tell them apart.
    member.weight *= STRETCH * classes**0.5
    member.bias *= STRETCH * classes**0.5
    member.strength = weights.new_ones(1)
    return member
