"""Learn how to measure distance between the rows of a table.

Each column first goes to the normal score of its rank, which tames skew and outliers.
Then each direction, and each stretch of a column, is lengthened by how much a fit
changes along it, as in the recursive feature machines of Radhakrishnan and others
(2024).
"""

from dataclasses import replace

import torch
from torch import Tensor

from ...heads import Landmarks
from ..scaling import eigen
from .kernel_ridge import FEWEST_POINTS, Rows, solve

KNOTS, MOST_SCORE = 33, 2.3
ROUNDS = 4
# A table's columns mean something each, so the metric is drawn towards them.
DIAGONAL_SHARE = 0.5
# A stretch of a column keeps its length, as if this many more rows said so.
PRIOR_ROWS = 10


def learn_metric(member: Landmarks, raw: Rows, varies: Tensor, classes: int) -> None:
    """From rows in random order. Each round reads others, while there are any."""
    _set_curves(member, raw.values, varies)
    metric = torch.eye(len(varies), device=varies.device)
    size = min(FEWEST_POINTS, len(raw.labels))
    for number in range(ROUNDS):
        own = torch.arange(number * size, (number + 1) * size) % len(raw.labels)
        rows = Rows(raw.values[own], raw.labels[own], raw.weights[own])
        _set_metric(member, rows.values, metric)
        gradients = _gradients(member, rows, classes)
        scatter = gradients.T @ gradients
        variances, axes = eigen(scatter.lerp(scatter.diag().diag(), DIAGONAL_SHARE))
        metric = axes * (variances + 1e-3 * variances.max() + 1e-30).sqrt()
        if number:
            _stretch_curves(member, rows.values, gradients.square())
    _set_metric(member, raw.values, metric)


def _set_curves(member: Landmarks, sample: Tensor, varies: Tensor) -> None:
    """Equal values share their middle rank."""
    ordered = sample.cpu().sort(0).values.T.contiguous()
    shares = torch.special.ndtr(torch.linspace(-MOST_SCORE, MOST_SCORE, KNOTS))
    shares[0], shares[-1] = 0, 1
    knots = ordered[:, (shares * (len(sample) - 1)).round().long()].contiguous()
    ranks = sum(torch.searchsorted(ordered, knots, right=end) for end in (False, True))
    scores = torch.special.ndtri(ranks / (2 * len(sample))).clamp(
        -MOST_SCORE, MOST_SCORE
    )
    slopes = (scores.diff() / knots.diff()).nan_to_num(0, 0, 0).to(sample)
    member.knots, member.slopes = knots.to(sample), slopes * varies[:, None]


def _set_metric(member: Landmarks, sample: Tensor, metric: Tensor) -> None:
    """Scaled so that rows lie about 1 from their centre."""
    scores = member.normal_scores(sample)
    spread = ((scores - scores.mean(0)) @ metric).square().sum(1).mean().sqrt()
    member.metric = metric / spread.clamp(min=1e-12)
    member.offset = -scores.mean(0) @ member.metric


def _gradients(member: Landmarks, rows: Rows, classes: int) -> Tensor:
    """Of the fit to each row's own class, by the row's normal scores."""
    places = member.place(rows.values)
    solve(member, replace(rows, values=places), classes)
    # A row's own landmark says nothing of the directions that matter.
    own = member.weight.T[rows.labels.to(places.device)].fill_diagonal_(0)
    with torch.enable_grad():
        fit = (member.likeness(places.requires_grad_()) * own).sum()
        return torch.autograd.grad(fit, places)[0] @ member.metric.T


def _stretch_curves(member: Landmarks, sample: Tensor, changes: Tensor) -> None:
    values, usual = sample.unsqueeze(2), changes.mean(0).clamp(min=1e-30)
    inside = (values >= member.knots[:, :-1]) & (values <= member.knots[:, 1:])
    sums = ((changes / usual).unsqueeze(2) * inside).sum(0)
    member.slopes *= ((sums + PRIOR_ROWS) / (inside.sum(0) + PRIOR_ROWS)).sqrt()
