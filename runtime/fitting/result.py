"""What every recipe takes and gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ..calibration.held_out import HeldOut
from ..class_names import ClassNames
from ..compute.blocks import blocks, to_tensor
from ..examples import Examples
from ..heads import Head
from ..words import Words, word_logits
from .splits import Fold, rows_to_score


@dataclass(frozen=True)
class FitSettings:
    seed: int = 0
    device: torch.device | None = None
    """None takes a GPU if there is one."""
    epochs: int | None = None
    """For the papers' recipes and the attention path. None leaves it to them."""
    label_vectors: np.ndarray | None = None
    """[nodes without the root, any width], for an sgca head. None is random ones."""
    names: ClassNames | None = None
    may_be_flat: bool = False
    """Whether to leave out a gated path that does not help."""
    landmarks: bool = True
    """Whether to try those. They would not follow features that are fine-tuned."""

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**63:
            raise HiergenError(f"--seed must be from 0 to 2^63 - 1, not {self.seed}.")


@dataclass(frozen=True)
class Fitted:
    head: Head
    """On the CPU, in evaluation mode. It reads the features as they were given."""
    held_out: HeldOut
    """Out of fold, or on the validation rows. Tiny data may leave it empty."""
    class_counts: np.ndarray
    """Training rows of each class, with the coarse rows shared out."""
    record: dict[str, Any]
    """What was chosen, ready for JSON."""
    folds: tuple[Fold, ...] = ()
    """The splits behind `held_out`, whose rows are theirs in this order."""
    words: Words | None = None
    """What the exact words of a text add to the head's logits."""
    blueprint: Blueprint | None = None
    """That of the head, if it is not the one that was asked for."""


@torch.no_grad()
def held_out_logits(
    head: Head, examples: Examples, seed: int = 0, words: Words | None = None
) -> HeldOut:
    """A head's logits on rows that it has not seen, or on a sample of very many."""
    classes = head.out_features
    rows = rows_to_score(np.arange(len(examples)), examples.targets, classes, seed)
    device = head.temperature.device
    logits = [
        head(to_tensor(examples.features[block]).to(device)).float().cpu()
        for block in blocks(rows, max(classes, examples.features[0].size))
    ]
    joined = torch.cat(logits)
    if (extra := word_logits(words, examples.tokens, rows, joined)) is not None:
        joined += extra
    return HeldOut.of(joined, examples, rows)
