"""Fit the weights of exact words: a softmax regression on their TF-IDF."""

import math

import numpy as np
import torch
from torch import Tensor

from ....compiler.tree import Tree
from ...class_counts import log_counts
from ...compute.blocks import blocks
from ...examples import Examples
from ...heads import Head
from ...words import MOST_CLASSES, PAIR_BUCKETS, Words, padded, tf_idf, word_numbers
from ..descent import descend

PENALTY = 0.03
RATE = 1.5
PAIR_SHARE = 0.5
BATCH_SIZE = 512
EPOCHS, FEWEST_STEPS, MOST_STEPS = 8, 40, 300
# The commonest are kept, which bounds a run's size at 8 bytes for each.
MOST_WEIGHTS = 4_000_000


def fit_words(tree: Tree, head: Head, rows: Examples, seed: int) -> Words:
    """From `rows` with tokens. It learns nothing of how common a class is."""
    assert rows.tokens is not None
    tokens, classes, device = rows.tokens, tree.class_count, head.temperature.device
    vocabulary = 1 + max(int(own.max(initial=0)) for own in tokens)
    state = _entries(rows, vocabulary, classes)
    starts, columns = state["starts"].long(), state["classes"].long()
    weights = torch.zeros(len(columns), requires_grad=True)
    values = weights.detach()
    weights.register_hook(
        lambda gradient: gradient.add_(values, alpha=PENALTY / len(rows))
    )
    offsets = log_counts(tree, rows.targets, rows.weights)
    targets, given = torch.tensor(rows.targets), torch.from_numpy(rows.weights_of())

    def loss(batch: np.ndarray) -> Tensor:
        """As `Words.forward`, but without padding, which is most of its work."""
        numbers = word_numbers(padded(tokens[batch].tolist()), vocabulary)
        counts = (starts[numbers + 1] - starts[numbers]).flatten()
        word = torch.repeat_interleave(counts)
        firsts = starts[numbers].flatten() - counts.cumsum(0) + counts
        entries = firsts[word] + torch.arange(len(word))
        cells = word // numbers.shape[1] * classes + columns[entries]
        terms = (
            weights.index_select(0, entries)
            * tf_idf(state["rarities"][numbers]).flatten()[word]
        )
        logits = offsets.repeat(len(batch)).index_add(0, cells, terms).view(-1, classes)
        return head.loss(
            logits.to(device), targets[batch].to(device), given[batch].to(device)
        )

    epoch = math.ceil(len(rows) / BATCH_SIZE)
    steps = max(FEWEST_STEPS, epoch, min(EPOCHS * epoch, MOST_STEPS))
    every = np.arange(len(rows))
    descend(
        [weights], loss, every, steps=steps, batch_size=BATCH_SIZE, rate=RATE, seed=seed
    )
    return Words(state | {"weights": weights.detach()}, classes)


def _entries(rows: Examples, vocabulary: int, classes: int) -> dict[str, Tensor]:
    """Each word's rarity, and the classes that it gets a weight for."""
    assert rows.tokens is not None
    size = vocabulary + PAIR_BUCKETS + 1
    texts_with, seen = np.zeros(size), [np.zeros(1, np.int64)]
    for block in blocks(np.arange(len(rows)), 2 * max(1, *map(len, rows.tokens))):
        numbers = (
            word_numbers(padded(rows.tokens[block].tolist()), vocabulary)
            .sort(1)
            .values.numpy()
        )
        is_first = (np.diff(numbers, prepend=-1) > 0) & (numbers < size - 1)
        texts_with += np.bincount(numbers[is_first], minlength=size)
        targets = rows.targets[block, None]
        seen.append((numbers * classes + targets)[is_first & (targets < classes)])
    pairs, counts = np.unique(np.concatenate(seen), return_counts=True)
    order = np.lexsort((-counts, pairs // classes))
    pairs, counts, words = pairs[order], counts[order], pairs[order] // classes
    kept = np.flatnonzero(
        np.arange(len(words)) - np.searchsorted(words, words) < MOST_CLASSES
    )
    pairs = pairs[
        np.sort(kept[np.argsort(-counts[kept], kind="stable")[:MOST_WEIGHTS]])
    ]
    rarities = (np.log((1 + len(rows)) / (1 + texts_with)) + 1) * (texts_with > 0)
    rarities[vocabulary:] *= PAIR_SHARE
    return {
        "rarities": torch.from_numpy(rarities).float(),
        "starts": torch.from_numpy(
            np.searchsorted(pairs // classes, np.arange(size + 1))
        ).int(),
        "classes": torch.from_numpy(pairs % classes).int(),
    }
