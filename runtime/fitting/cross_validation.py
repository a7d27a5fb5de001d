"""Fit without each fold, and score its rows. Every recipe holds out rows this way."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ...compiler.tree import Tree
from ..calibration.held_out import HeldOut
from ..class_counts import class_counts
from ..compute.device import upload
from ..examples import Examples
from .scaling import Features
from .splits import Fold, find_groups, make_folds, rows_to_score

Model = TypeVar("Model")

NEARLY_ALL = 0.98


def choose_folds(
    tree: Tree,
    examples: Examples,
    validation: Examples | None,
    features: Features,
    seed: int,
) -> tuple[Fold, ...]:
    """Folds of the training rows or, given validation rows, one fold that holds
    those."""
    if validation is None:
        groups = find_groups(features, examples)
        return make_folds(groups, examples.targets, tree.class_count, seed)
    rows = np.arange(len(validation))
    held = rows_to_score(rows, validation.targets, tree.class_count, seed)
    return (Fold(np.arange(len(examples)), held),)


@dataclass
class CrossValidation(Generic[Model]):
    tree: Tree
    examples: Examples
    validation: Examples | None
    folds: Sequence[Fold]
    train: Callable[[np.ndarray], Model]
    """From the numbers of the training rows."""
    logits: Callable[[Model, np.ndarray, np.ndarray], Tensor]
    """For some rows of an array of features."""
    latest: Model | None = None

    def scored(self, enough: float = math.inf) -> Iterator[HeldOut]:
        """Each fold's rows in turn, until `enough` of them have named a class."""
        held = self.validation or self.examples
        for fold in tqdm(self.folds, "Fitting", leave=False, disable=None, delay=2):
            self.latest = self.train(fold.train)
            logits = self.logits(self.latest, held.features, fold.held)
            unseen = np.zeros(len(self.tree), dtype=bool)
            counts = class_counts(self.tree, self.examples.targets[fold.train])
            unseen[: len(counts)] = counts == 0
            targets = held.targets[fold.held]
            part = HeldOut.of(logits, held, fold.held)
            yield replace(part, unseen=upload(unseen[targets], logits.device))
            if (enough := enough - (targets < self.tree.class_count).sum()) <= 0:
                break

    def joined(self, parts: Sequence[HeldOut], *members: int) -> HeldOut:
        """Tiny data may leave no fold, and so no part."""
        nothing = torch.zeros(*members, 0, self.tree.class_count)
        return HeldOut.joined(
            parts or [HeldOut.of(nothing, self.examples, np.arange(0))]
        )

    def on_all_rows(self) -> Model:
        if self.latest is None or not (self.validation or self._saw_nearly_all()):
            return self.train(np.arange(len(self.examples)))
        return self.latest

    def _saw_nearly_all(self) -> bool:
        """Whether the only fold left out too little to be worth another fit."""
        targets = self.examples.targets
        seen = np.bincount(targets[self.folds[0].train], minlength=len(self.tree))
        every = np.bincount(targets, minlength=len(self.tree))
        is_most = seen.sum() >= NEARLY_ALL * len(targets) and (2 * seen >= every).all()
        return len(self.folds) == 1 and bool(is_most)
