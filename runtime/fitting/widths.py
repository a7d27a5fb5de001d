"""Whether an encoder's optional features are worth keeping.

Random folds cannot tell, since a look-alike in training gives most rows away. So LDA is
tried on hard folds, or on the validation rows.
"""

import numpy as np

from ...compiler.tree import Tree
from ..ancestry import ancestry
from ..compute.device import choose_device
from ..compute.torch_state import deterministic
from ..examples import Examples
from .cross_validation import choose_folds
from .hard_folds import hard_folds
from .members.lda import LDA
from .members.tree_prior import TreePrior
from .scaling import Features
from .splits import find_groups

SHRINKAGE = 0.3


def is_wider_better(
    tree: Tree, training: Examples, validation: Examples | None, width: int, seed: int
) -> bool:
    """Whether all features get more rows right than the first `width` do, by more than
    the standard error of that difference."""
    device, prior, held = choose_device(), TreePrior(tree), validation or training
    with deterministic(device):
        narrow = Features(training.features[:, :width], device)
        if validation is None:
            folds = hard_folds(
                narrow, training.targets, find_groups(narrow, training), seed
            )
        else:
            folds = choose_folds(tree, training, validation, narrow, seed)

        def right(features: Features) -> np.ndarray:
            source, found = held.features[:, : features.source.shape[1]], [np.arange(0)]
            for fold in folds:
                rule = LDA(prior, features, fold.train, training).discriminant(
                    SHRINKAGE
                )
                tops = features.applied(rule, source, fold.held).argmax(1).numpy()
                found.append(ancestry(tree).contains(held.targets[fold.held], tops))
            return np.concatenate(found)

        gains = right(Features(training.features, device)) - right(narrow)
    return bool(gains.sum() > np.sqrt(np.abs(gains).sum()))
