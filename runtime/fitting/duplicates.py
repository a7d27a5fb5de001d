"""Find rows that are near-copies of each other, such as the frames of a burst.

Two rows are near-duplicates when they are far closer than two rows of one label
usually are. Rows are sorted so that such pairs become neighbours, and compared only
inside windows, so the time is linear in the rows.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .features import Features, blocks, eigen

# A pair's squared distance, as a share of the usual one within its label.
CLOSENESS = 0.3
SKETCH_WIDTH = 64
SAMPLE_ROWS = 2048
WINDOW = 512
NEIGHBOURS = 4
# A label with fewer rows says too little of its own spread.
FEW_ROWS = 12
# A chain of neighbours must leave its label some rows to learn from.
LARGEST_SHARE = 0.6


def near_duplicates(features: Features, targets: np.ndarray) -> np.ndarray:
    """A number for each row, which near-duplicates share."""
    sketch, dimension = _sketch(features)
    label_rows = np.bincount(targets)[targets]
    # In few dimensions, rows come close by chance, and more so the more there are.
    chance = (10.0 * label_rows) ** (-2 / dimension)
    closeness = torch.from_numpy(np.minimum(CLOSENESS, chance)).float()
    reach = closeness * _usual_distance(sketch, torch.tensor(targets))
    generator = torch.Generator().manual_seed(0)
    found = []
    # Sorting by label finds most pairs, and sorting without it those labelled apart.
    for by_label in (True, True, True, False, False):
        directions = torch.randn(sketch.shape[1], 16, generator=generator)
        cells = ((sketch @ directions > 0) * 2 ** torch.arange(16)).sum(1).numpy()
        order = np.lexsort((cells, targets) if by_label else (cells,))
        shift = WINDOW * len(found) // 5
        windows = np.split(order, range(shift or WINDOW, len(order), WINDOW))
        close = [_close_pairs(sketch, reach, torch.from_numpy(w)) for w in windows]
        found.append([torch.cat(part) for part in zip(*close, strict=True)])
    pairs, distances = (torch.cat(part).numpy() for part in zip(*found, strict=True))
    _, distinct = np.unique(pairs[:, 0] * len(targets) + pairs[:, 1], return_index=True)
    nearest_first = distinct[np.argsort(distances[distinct], kind="stable")]
    limits = np.maximum(FEW_ROWS, LARGEST_SHARE * label_rows)
    return join(pairs[nearest_first], np.ones(len(targets), dtype=int), limits)


def join(pairs: np.ndarray, sizes: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Merge the members of each pair in turn, unless that passes their size limit."""
    leaders, size, limit = list(range(len(sizes))), sizes.tolist(), limits.tolist()

    def leader(member: int) -> int:
        while leaders[member] != member:
            leaders[member] = leaders[leaders[member]]
            member = leaders[member]
        return member

    for first, second in zip(pairs[:, 0].tolist(), pairs[:, 1].tolist(), strict=True):
        a, b = leader(first), leader(second)
        if a != b and size[a] + size[b] <= max(limit[first], limit[second]):
            leaders[b] = a
            size[a] += size[b]
    return np.array([leader(member) for member in range(len(sizes))])


def _sketch(features: Features) -> tuple[Tensor, float]:
    """Each row's leading components, and how many dimensions they really fill.

    They are whitened in part, since a few strong components would make every two rows
    of a class look alike.
    """
    every = np.arange(len(features))
    sample = features[np.random.default_rng(0).permutation(every)[:SAMPLE_ROWS]]
    variances, axes = eigen(sample.T @ sample / len(sample))
    variances, axes = variances[-SKETCH_WIDTH:], axes[:, -SKETCH_WIDTH:]
    softened = variances + variances.mean() / 4 + 1e-12
    projection = axes / softened.sqrt()
    sketch = torch.empty(len(features), projection.shape[1])
    for block in blocks(every, features.source.shape[1]):
        sketch[block] = (features[block] @ projection).cpu()
    filled = variances / softened + 1e-6
    return sketch, float(filled.sum().square() / filled.square().sum())


def _usual_distance(sketch: Tensor, targets: Tensor) -> Tensor:
    """For each row, the mean squared distance between two rows of its label."""
    counts = torch.bincount(targets)
    means = torch.zeros(len(counts), sketch.shape[1]).index_add_(0, targets, sketch)
    means /= counts.clamp(min=1)[:, None]
    residuals = functional.pairwise_distance(sketch, means[targets], eps=0).square()
    usual = 2 * torch.bincount(targets, residuals) / (counts - 1).clamp(min=1)
    shared = usual[counts > 1].median() if (counts > 1).any() else sketch.var(0).sum()
    return torch.where(counts < FEW_ROWS, shared, usual)[targets]


def _close_pairs(sketch: Tensor, reach: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    distances = torch.cdist(sketch[rows], sketch[rows]).square_()
    distances.fill_diagonal_(torch.inf)
    near = torch.nonzero(distances.amin(1) < reach[rows]).flatten()
    nearest, others = distances[near].topk(min(NEIGHBOURS, len(rows)), largest=False)
    first, second = rows[near, None].expand_as(others), rows[others]
    close = nearest < torch.minimum(reach[first], reach[second])
    pairs = torch.stack((first[close], second[close]), 1)
    return pairs.sort(1).values, nearest[close]
