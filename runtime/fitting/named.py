"""The default recipe, for an encoder that also reads the names of the classes.

The names are a member, the direct path only corrects what they say, and so a class
needs no row. For texts, the exact words are one more member.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ..calibration.held_out import HeldOut
from ..calibration.stacking import stack
from ..class_counts import class_counts
from ..compute.blocks import to_tensor
from ..examples import Examples
from .ensemble import (
    DIRECT,
    DISCRIMINANT,
    SHRINKAGES,
    Ensemble,
    Member,
    Members,
    Shares,
)
from .members.words import fit_words
from .result import FitSettings, Fitted
from .weighing import PULL, weighted_sum

NAMES, WORDS = Member("names"), Member("words")
# Each member's weight until held-out rows say otherwise. LDA's has no natural unit.
PENALTIES = {3.0: 0.3, 30.0: 0.5}
SOLE_PENALTY = {10.0: 0.8}
NAMES_WEIGHT, WORDS_WEIGHT = 0.1, 0.5
# The rows that a class's name counts for in the prior.
SMOOTHINGS = (0.5, 2.0, 8.0, 32.0)


@torch.no_grad()
def fit_named(
    blueprint: Blueprint,
    examples: Examples,
    validation: Examples | None,
    settings: FitSettings,
) -> Fitted:
    return _Named(blueprint, examples, validation, settings).fit()


class _Named(Ensemble):
    def line_up(self) -> Shares:
        penalties = SOLE_PENALTY if self.is_large else PENALTIES
        shares = {Member(DISCRIMINANT, one): 0.0 for one in SHRINKAGES}
        shares |= {Member(DIRECT, one): penalties[one] for one in penalties}
        words = {} if self.examples.tokens is None else {WORDS: WORDS_WEIGHT}
        return shares | {NAMES: NAMES_WEIGHT} | words

    @cached_property
    def offset(self) -> Tensor:
        """With its name, a class without a row needs no handicap."""
        return super().offset * (self.settings.names is None)

    @cached_property
    def by_names(self) -> Tensor:
        features, names = self.examples.features, self.settings.names
        vectors = torch.zeros(self.tree.class_count, features.shape[1])
        if names:
            length = to_tensor(features[:1000]).norm(dim=1).mean().clamp(min=1e-9)
            vectors = names.vectors * names.scale / length
        return vectors.T.to(self.features.device)

    def tries_gated_path(self, landmarks_gain: float) -> bool:
        return False

    def fit_members(self, rows: np.ndarray) -> Members:
        members, names = super().fit_members(rows), self.settings.names
        if WORDS not in self.shares or (tokens := self.examples.tokens) is None:
            return members
        own = members.task.examples
        parts = [(own.targets[rows], own.weights_of(rows), tokens[rows])]
        if names and (named := names.rows) is not None and named.tokens is not None:
            parts.append((named.targets, named.weights_of(), named.tokens))
        targets, weights, tokens = map(np.concatenate, zip(*parts, strict=True))
        joined = Examples(targets=targets, weights=weights, tokens=tokens)
        members.models[WORDS] = fit_words(self.tree, self.head, joined, self.seed)
        return members

    def logits_of(
        self, member: Member, members: Members, source: np.ndarray, rows: np.ndarray
    ) -> Tensor:
        tokens = (self.validation or self.examples).tokens
        if member == WORDS and tokens is not None:
            return members.models[WORDS].logits(tokens[rows]).to(self.offset)
        if member == NAMES:
            return members.task.by_names(source[rows])
        logits = super().logits_of(member, members, source, rows)
        if member.kind == DIRECT:
            logits += members.task.by_names(source[rows])
        return logits

    def weigh(
        self, held: HeldOut, shares: Shares
    ) -> tuple[np.ndarray, np.ndarray, HeldOut]:
        """With the rows as they come, since a name weighs most where rows are few."""
        held = replace(held, unseen=self._beyond_need(held))
        rows = held.loss_weights(balanced=False)
        # Each member counts in units of its own spread, so that the pull is alike.
        spread = (
            held.logits[:, :256]
            .std(2)
            .mean(1)
            .nan_to_num(1)
            .clamp(min=1e-6)
            .cpu()
            .numpy()
        )
        unit = spread[np.argmax([member.kind == DIRECT for member in shares])]
        weights = stack(
            self.head,
            held.logits,
            held.targets,
            rows,
            start=np.array([*shares.values()]),
            offset=self.offset + self._log_prior(held, SMOOTHINGS[1]),
            pull=PULL * (spread / unit) ** 2,
        )
        logits = weighted_sum(held.logits, weights) + self.offset
        return weights, weights, replace(held, logits=logits)

    def finish(
        self, fitted: Fitted, members: Members, weights: Mapping[Member, float]
    ) -> Fitted:
        share = sum(
            w for one, w in weights.items() if one == NAMES or one.kind == DIRECT
        )
        fitted.head.layers("input")[0].weight += share * self.by_names.T.cpu()
        words = (
            members.models[WORDS].scaled(weights[WORDS]) if WORDS in weights else None
        )
        counts = self.counts + self._smoothing(fitted.held_out.to(self.offset.device))
        return replace(fitted, words=words, class_counts=counts)

    def _smoothing(self, held: HeldOut) -> float:
        rows = held.loss_weights(balanced=False)
        if self.settings.names is None or not rows.any():
            return SMOOTHINGS[0] * (self.settings.names is not None)

        def loss(smoothing: float) -> float:
            logits = held.logits + self._log_prior(held, smoothing)
            return float(self.head.loss(logits, held.targets, rows))

        return min(SMOOTHINGS, key=loss)

    def _log_prior(self, held: HeldOut, smoothing: float) -> Tensor:
        """[rows, classes]. A training row must not count towards its own class."""
        counts = to_tensor(self.counts).repeat(len(held), 1).to(held.logits.device)
        if self.validation is None:
            own = (
                torch.arange(counts.shape[1], device=counts.device)
                == held.targets[:, None]
            )
            counts = (counts - own.float()).clamp(min=0)
        return (counts + smoothing).log()

    def _beyond_need(self, held: HeldOut) -> Tensor | None:
        """A row that is alone in its class stands for a class with no row. More of them
        than there are such classes would make the names seem all that counts."""
        if held.unseen is None or self.settings.names is None:
            return held.unseen
        counts = class_counts(self.tree, self.examples.targets)
        share = (counts == 0).sum() / max(1, (counts == 1).sum())
        draws = np.random.default_rng(self.seed).random(len(held))
        return held.unseen & torch.from_numpy(draws >= share).to(held.unseen.device)
