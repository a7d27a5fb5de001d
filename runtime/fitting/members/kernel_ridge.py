"""Kernel ridge regression on centres of the rows.

With a fixed number of centres (Nyström's method), its time is linear in the rows.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ...class_counts import rows_by_label
from ...compute.blocks import slices
from ...heads import Landmarks

FEWEST_POINTS, MOST_POINTS, ROWS_A_POINT = 1024, 2048, 6
# Points x classes, which bounds what the member adds to a run and to a prediction.
MOST_WEIGHTS = 1 << 21
CLUSTERING_ROUNDS = 2
BAND = 256
TABLE_RIDGE, EMBEDDING_RIDGE = 0.05, 0.27


@dataclass(frozen=True)
class Rows:
    values: Tensor
    labels: Tensor
    """On the CPU."""
    weights: Tensor


def can_fit(classes: int) -> bool:
    return MOST_WEIGHTS // classes >= classes


def solve(member: Landmarks, rows: Rows, classes: int) -> None:
    """Set the points and their weights, from the places of rows in random order."""
    places, is_table = rows.values, member.knots.numel() > 0
    wanted = max(FEWEST_POINTS, len(places) // ROWS_A_POINT, 2 * classes)
    count = min(
        MOST_POINTS if is_table else wanted, MOST_POINTS, MOST_WEIGHTS // classes
    )
    is_exact = len(places) <= 1.25 * count
    member.points = places.clone() if is_exact else _centres(rows, count, is_table)
    # On the CPU, since not every accelerator has double precision.
    own, weights = member.likeness(member.points).cpu().double(), rows.weights.cpu()
    prior = torch.bincount(rows.labels, weights, classes) / weights.sum()
    ridge = TABLE_RIDGE if is_table else EMBEDDING_RIDGE
    if is_exact:
        mean, system = torch.zeros(len(own)), own + torch.diag(ridge / weights)
        sums = functional.one_hot(rows.labels, classes) - prior
    else:
        mean, system, sums = _moments(member, rows, classes)
        system, sums = system + ridge * own, sums.T - sums.sum(0)[:, None] * prior
    weight = torch.cholesky_solve(sums.double(), _factor(system))
    member.weight = weight.float().to(places)
    member.bias = (prior - mean.double() @ weight).float().to(places)


def _moments(member: Landmarks, rows: Rows, classes: int) -> tuple[Tensor, ...]:
    """Of the rows' likeness to the points: the mean, and around that the scatter and
    each class's sum. Single precision would lose those beside the mean."""
    places, weights, count = rows.values, rows.weights, len(member.points)
    few = slice(FEWEST_POINTS)
    mean = weights[few] @ member.likeness(places[few]) / weights[few].sum()
    scatter, sums = places.new_zeros(count, count), torch.zeros(classes, count)
    for block in slices(len(places), count):
        roots = weights[block, None].sqrt()
        rooted = member.likeness(places[block]).sub_(mean).mul_(roots)
        # Cholesky's method reads only the lower half.
        for end in range(BAND, count + BAND, BAND):
            band = slice(end - BAND, end)
            scatter[band, :end].addmm_(rooted[:, band].T, rooted[:, :end])
        sums.index_add_(0, rows.labels[block], rooted.mul_(roots).cpu())
    return mean.cpu(), scatter.cpu(), sums


def _factor(system: Tensor) -> Tensor:
    """Points that nearly coincide leave the system singular, to within its rounding."""
    for share in (1e-6, 1e-5, 1e-4, 1e-3, 1e-2):
        system.diagonal().add_(share * system.diagonal().mean())
        factor, failed = torch.linalg.cholesky_ex(system)
        if not failed:
            return factor
    return torch.diag(system.diagonal().sqrt())


def _centres(rows: Rows, count: int, is_table: bool) -> Tensor:
    """By k-means within each class. On CIFAR-100, as many rows drawn by chance are four
    points of top-1 worse."""
    places, found = rows.values.cpu(), []
    labelled = rows_by_label(rows.labels.numpy()).values()
    for own in (places[indices] for indices in labelled):
        centres = own[: 1 + (count - len(labelled)) * len(own) // len(places)]
        for _ in range(CLUSTERING_ROUNDS):
            nearest = (own @ centres.T - centres.square().sum(1) / 2).argmax(1)
            sizes = 1e-6 + torch.bincount(nearest, minlength=len(centres))
            centres = (1e-6 * centres).index_add(0, nearest, own) / sizes[:, None]
            centres = centres if is_table else functional.normalize(centres)
        found.append(centres)
    return torch.cat(found).to(rows.values)
