"""What the exact words of a text add to the logits.

A word, here, is a token or a pair of neighbouring tokens. Each has a weight only for
the classes that it was most often seen with, so the size follows the data, and not the
vocabulary times the classes.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .compute.blocks import slices

PAIR_BUCKETS = 1 << 18
PAIR_FACTOR = 7919
MOST_CLASSES = 64
"""For one word."""
NO_TOKEN = -1


def word_numbers(ids: Tensor, vocabulary: int) -> Tensor:
    """[batch, 2 x tokens]: each token, and each pair's bucket after the vocabulary.

    Any id outside the vocabulary is padding, which gets the number after all those.
    """
    is_token = (ids >= 0) & (ids < vocabulary)
    following, has_following = (
        functional.pad(one, (0, 1))[:, 1:] for one in (ids, is_token.long())
    )
    pairs = vocabulary + (ids * PAIR_FACTOR + following) % PAIR_BUCKETS
    nothing = vocabulary + PAIR_BUCKETS
    return torch.cat(
        (
            ids.where(is_token, nothing),
            pairs.where(is_token & (has_following > 0), nothing),
        ),
        1,
    )


def padded(tokens: Sequence[np.ndarray]) -> Tensor:
    ids = np.full((len(tokens), max(1, *map(len, tokens))), NO_TOKEN)
    for row, own in enumerate(tokens):
        ids[row, : len(own)] = own
    return torch.from_numpy(ids)


def tf_idf(rarities: Tensor) -> Tensor:
    """Each word's share in a text, from the rarity of each."""
    return rarities / rarities.square().sum(1, keepdim=True).clamp(min=1e-12).sqrt()


class Words(nn.Module):
    """[batch, tokens] of ids -> [batch, classes]."""

    rarities: Tensor
    """For each word's number. Unknown words have 0."""
    starts: Tensor
    """Where each word's entries start in the next two, and where the last word's
    end."""
    classes: Tensor
    weights: Tensor

    def __init__(self, state: Mapping[str, Tensor], class_count: int) -> None:
        super().__init__()
        self.class_count = class_count
        for name in Words.__annotations__:
            self.register_buffer(name, state[name])
        self.vocabulary = len(self.rarities) - PAIR_BUCKETS - 1

    def forward(self, ids: Tensor) -> Tensor:
        numbers = word_numbers(ids, self.vocabulary)
        entries = self.starts[numbers].long().unsqueeze(2) + torch.arange(
            MOST_CLASSES, device=ids.device
        )
        is_own = entries < self.starts[numbers + 1].unsqueeze(2)
        entries = entries * is_own
        shares = tf_idf(self.rarities[numbers]).unsqueeze(2) * is_own
        logits = shares.new_zeros(ids.shape[0], self.class_count)
        terms = (self.weights[entries] * shares).flatten(1)
        return logits.scatter_add(1, self.classes[entries].long().flatten(1), terms)

    def logits(self, tokens: np.ndarray) -> Tensor:
        """For texts of any lengths."""
        width = 2 * MOST_CLASSES * max(1, *map(len, tokens))
        return torch.cat(
            [self(padded(tokens[part].tolist())) for part in slices(len(tokens), width)]
        )

    def scaled(self, factor: float) -> "Words":
        return Words(
            self.state_dict() | {"weights": self.weights * factor}, self.class_count
        )


def word_logits(
    words: Words | None,
    tokens: np.ndarray | None,
    rows: np.ndarray | slice,
    like: Tensor,
) -> Tensor | None:
    """The `extra` of a head's `classify`, if its run reads words."""
    return (
        None if words is None or tokens is None else words.logits(tokens[rows]).to(like)
    )
