"""The member that is not linear: kernel ridge regression on a sample of the rows.

With a fixed number of landmarks (Nyström's method), its time is linear in the rows.
"""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...compute.blocks import blocks, to_tensor
from ...heads import Landmarks
from ..scaling import eigen
from .task import Task

MOST_POINTS, MOST_ROWS, SAMPLE_ROWS = 2048, 50_000, 4096
# Points x classes, which bounds what the member adds to a run and to a prediction.
MOST_WEIGHTS = 1 << 21
# Up to this width, features are taken for the columns of a table. Their lengths then
# matter, and some columns may be noise.
TABLE_WIDTH = 128
SHRINKAGE = 0.5
MOST_AXES = 256
RIDGE = 0.05
SHARPNESS = 1.0
METRIC_ROUNDS, METRIC_ROWS = 3, 1024


def can_fit(classes: int) -> bool:
    return MOST_WEIGHTS // classes >= classes


def fit_landmarks(task: Task) -> Landmarks:
    rng, classes = np.random.default_rng(task.seed), task.tree.class_count
    targets, device = task.examples.targets, task.features.device
    rows = rng.permutation(task.rows[targets[task.rows] < classes])[:MOST_ROWS]
    member = copy.deepcopy(task.head.landmarks)
    if len(rows) < 2:
        return member
    weights = task.examples.weights_of(rows)
    # Every class weighs the same, but for those with so few rows that it would be
    # noise.
    counts = np.bincount(targets[rows], weights)
    weights = weights / counts.clip(min=counts[counts > 0].mean() / 10)[targets[rows]]
    weights = to_tensor(weights / weights.mean()).to(device)
    labels = torch.from_numpy(targets[rows]).to(device)

    def raw(chosen: np.ndarray) -> Tensor:
        return task.features.raw(task.features.source[chosen])

    sample = raw(rows[:SAMPLE_ROWS])
    _choose_squashing(member, sample)
    squashed, is_table = member.squash(sample), sample.shape[1] <= TABLE_WIDTH
    spread = squashed.std(0)
    metric = (
        torch.diag(torch.where(spread > 1e-6, 1 / spread, 0))
        if is_table
        else _half_whitening(squashed, labels[:SAMPLE_ROWS])
    )
    _set_metric(member, squashed, metric, is_table)
    for _ in range(METRIC_ROUNDS * is_table):
        few = slice(METRIC_ROWS)
        _solve(member, member.place(sample[few]), labels[few], weights[few], classes)
        metric = _sensitivity(member, sample[few], labels[few])
        _set_metric(member, squashed, metric, is_table)
    places = torch.cat(
        [member.place(raw(block)) for block in blocks(rows, sample.shape[1])]
    )
    _solve(member, places, labels, weights, classes)
    return member


def _choose_squashing(member: Landmarks, sample: Tensor) -> None:
    """Only outliers are tamed, unless a column is less skewed as a logarithm."""

    def skews() -> Tensor:
        centred = member.squash(sample) - member.squash(sample).mean(0)
        return centred.pow(3).mean(0).abs() / centred.std(0).pow(3).clamp(min=1e-12)

    ordered = sample.sort(0).values
    least, low, middle, high = (
        ordered[int(share * (len(sample) - 1))] for share in (0, 0.1, 0.5, 0.9)
    )
    width = torch.where(high > low, high - low, sample.std(0))
    # As in the other members, a spread that is only rounding is not magnified.
    varies = width > (1e-6 * middle.abs()).clamp(min=1e-30)
    varies &= (width > 1e-6) | (width > 1e-4 * width.median())
    step = torch.where(low > least, low - least, width / 10)
    options = [
        (middle, torch.where(varies, 1 / width, 0)),
        (least, torch.where(varies, 1 / step, 0)),
    ]
    found = []
    for member.centre, member.scale in options:
        found.append(skews())
    is_skewed = (
        (found[0] > 0.5) & (found[1] < found[0]) & (sample.shape[1] <= TABLE_WIDTH)
    )
    member.centre, member.scale = (
        b.where(is_skewed, a) for a, b in zip(*options, strict=True)
    )
    if sample.shape[1] > TABLE_WIDTH:
        # The columns of an embedding share a unit.
        member.scale = member.scale.clamp(max=member.scale.median()) / 2


def _half_whitening(squashed: Tensor, labels: Tensor) -> Tensor:
    """Of the spread within classes, on the axes along which the rows vary most."""
    members = functional.one_hot(labels).float()
    means = members.T @ squashed / members.sum(0).clamp(min=1)[:, None]
    centred = squashed - squashed.mean(0)
    axes = eigen(centred.T @ centred)[1][:, -MOST_AXES:]
    within = (squashed - means[labels]) @ axes
    variances, turn = eigen(within.T @ within)
    return (
        axes
        @ turn
        / torch.lerp(variances, variances.mean(), SHRINKAGE).clamp(min=1e-12).sqrt()
    )


def _set_metric(
    member: Landmarks, squashed: Tensor, metric: Tensor, is_table: bool
) -> None:
    """Scaled so that rows have a length of about 1."""
    mean = squashed.mean(0)
    length = ((squashed - mean) @ metric).square().sum(1).mean().sqrt()
    member.metric = metric / length.clamp(min=1e-12)
    member.offset = -mean @ member.metric
    member.radius = mean.new_tensor([3.0 if is_table else 0.01])
    member.sharpness = SHARPNESS * member.radius.clamp(min=1)


def _solve(
    member: Landmarks, places: Tensor, labels: Tensor, weights: Tensor, classes: int
) -> None:
    member.points = places[: min(MOST_POINTS, MOST_WEIGHTS // classes)].clone()
    own = member.likeness(member.points).cpu().double()
    prior = torch.bincount(labels.cpu(), weights.cpu().double(), classes) / float(
        weights.sum()
    )
    if len(places) == len(own):
        system = own + torch.diag(RIDGE / weights.cpu())
        weight = torch.linalg.solve(
            system, functional.one_hot(labels.cpu(), classes) - prior
        )
        mean = torch.zeros(len(own)).double()
    else:
        # Centred, since single precision would lose the differences beside the mean.
        mean, system, sums = own.mean(0), RIDGE * own, own.new_zeros(classes, len(own))
        for block in blocks(np.arange(len(places)), len(own)):
            centred = member.likeness(places[block]) - mean.to(places)
            weighted = centred * weights[block, None]
            system += (weighted.T @ centred).cpu()
            sums.index_add_(0, labels[block].cpu(), weighted.cpu().double())
        system.diagonal().add_(1e-6 * system.diagonal().mean())
        weight = torch.linalg.solve(system, sums.T - sums.sum(0)[:, None] * prior)
    member.weight, member.bias = weight.to(places), (prior - mean @ weight).to(places)


def _sensitivity(member: Landmarks, sample: Tensor, labels: Tensor) -> Tensor:
    """A metric that stretches each direction by how much the fit changes along it, as
    in the recursive feature machines of Radhakrishnan and others (2024)."""
    squashed = member.squash(sample)
    with torch.enable_grad():
        moved = (squashed @ member.metric + member.offset).requires_grad_()
        places = moved / (moved.square().sum(1, keepdim=True) + member.radius**2).sqrt()
        # A row's own landmark says nothing of the directions that matter.
        likeness = member.likeness(places) * (
            1 - torch.eye(len(sample), len(member.points), device=sample.device)
        )
        own = (likeness @ member.weight).gather(1, labels[:, None])
        (slopes,) = torch.autograd.grad(own.sum(), moved)
    spread = squashed.std(0).clamp(min=1e-6)
    slopes = slopes @ member.metric.T * spread
    variances, axes = eigen(slopes.T @ slopes)
    return (
        axes
        * (variances + 1e-3 * variances.max() + 1e-30).sqrt()
        / spread[:, None]
        * (spread > 1e-6)[:, None]
    )
