"""Find rows that are near-copies of each other, such as the frames of a burst.

Near-duplicates are far closer than two rows of one label usually are, and they form a
cluster: every other row is much farther away. The dense middle of a class is no
cluster. Rows are sorted so that close ones become neighbours, and compared only inside
windows, so the time is linear in the rows.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..compute.blocks import blocks
from .scaling import Features, eigen

# Pairs are looked for within this share of the usual squared distance in their label.
# Their distances are then measured in that reach.
REACH = 0.5
# So close a pair needs no gap around it.
TOUCHING = 0.05
GAP = 1.5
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
    share = torch.from_numpy(np.minimum(REACH, GAP * chance)).float()
    reach = share * _usual_distance(sketch, torch.tensor(targets))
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
    links = _clusters(pairs[nearest_first], distances[nearest_first], limits)
    return join(links, np.ones(len(targets), dtype=int), limits)


def join(pairs: np.ndarray, sizes: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Merge the members of each pair in turn, unless that passes their size limit."""
    leaders, size, limit = list(range(len(sizes))), sizes.tolist(), limits.tolist()
    for first, second in zip(pairs[:, 0].tolist(), pairs[:, 1].tolist(), strict=True):
        a, b = _leader(leaders, first), _leader(leaders, second)
        if a != b and size[a] + size[b] <= max(limit[first], limit[second]):
            leaders[b] = a
            size[a] += size[b]
    return np.array([_leader(leaders, member) for member in range(len(sizes))])


def _leader(leaders: list[int], member: int) -> int:
    """Union-find on a list. scipy's takes three times as long, after a slow import."""
    while leaders[member] != member:
        leaders[member] = leaders[leaders[member]]
        member = leaders[member]
    return member


def _clusters(
    pairs: np.ndarray, distances: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """The pairs, given nearest first, that hold a cluster together.

    This is single linkage. A cluster is a cluster if the link that would next enlarge
    it is much longer than its own longest.
    """
    leaders, size = list(range(len(limits))), [1] * len(limits)
    longest: dict[int, float] = {}
    pending: dict[int, list[int]] = {}
    kept = distances < TOUCHING

    def close(cluster: int, next_link: float) -> list[int]:
        links = pending.pop(cluster, [])
        if links and next_link >= GAP * longest[cluster]:
            kept[links] |= size[cluster] <= limits[cluster]
            return []
        return links

    for link, ((first, second), distance) in enumerate(
        zip(pairs.tolist(), distances.tolist(), strict=True)
    ):
        a, b = _leader(leaders, first), _leader(leaders, second)
        if a != b:
            fewer, more = sorted((close(a, distance), close(b, distance)), key=len)
            more += [*fewer, link]
            leaders[b], pending[a], longest[a] = a, more, distance
            size[a] += size[b]
    for cluster in list(pending):
        close(cluster, 1.0)
    return pairs[kept]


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
    residuals = torch.empty(len(sketch))
    for block in blocks(np.arange(len(sketch)), sketch.shape[1]):
        own = means[targets[block]]
        residuals[block] = functional.pairwise_distance(sketch[block], own, eps=0) ** 2
    usual = 2 * torch.bincount(targets, residuals) / (counts - 1).clamp(min=1)
    known = usual[counts > 1]
    shared = known.mean() if len(known) else sketch.square().sum(1).mean()
    return torch.where(counts < FEW_ROWS, shared, usual)[targets]


def _close_pairs(sketch: Tensor, reach: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    distances = torch.cdist(sketch[rows], sketch[rows]).square_()
    distances.fill_diagonal_(torch.inf)
    near = torch.nonzero(distances.amin(1) < reach[rows]).flatten()
    nearest, others = distances[near].topk(min(NEIGHBOURS, len(rows)), largest=False)
    first, second = rows[near, None].expand_as(others), rows[others]
    nearest = nearest / torch.minimum(reach[first], reach[second])
    close = nearest < 1
    pairs = torch.stack((first[close], second[close]), 1)
    return pairs.sort(1).values, nearest[close]
