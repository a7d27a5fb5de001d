"""The default recipe, for an encoder that also reads the names of the classes.

The names are a member, the direct path only corrects what they say, and so a class
needs no row. For texts, the exact words are one more member.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ..calibration.held_out import HeldOut
from ..calibration.stacking import stack
from ..class_counts import class_counts
from ..compute.blocks import to_tensor
from ..examples import Examples
from ..heads import Head
from .ensemble import SHRINKAGES, Ensemble, Members
from .members.words import fit_words
from .result import FitSettings, Fitted
from .weighing import PULL, weighted_sum

# Each member's weight until held-out rows say otherwise. LDA's has no natural unit.
PENALTIES = {3.0: 0.3, 30.0: 0.5}
SOLE_PENALTY = {10.0: 0.8}
NAMES, WORDS = 0.1, 0.5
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
    def __init__(
        self,
        blueprint: Blueprint,
        examples: Examples,
        validation: Examples | None,
        settings: FitSettings,
    ) -> None:
        super().__init__(blueprint, examples, validation, settings)
        self.penalties = PENALTIES if len(self.penalties) > 1 else SOLE_PENALTY
        self.optional, self.name_rows = [], None
        self.has_words = examples.tokens is not None
        vectors = torch.zeros(self.tree.class_count, examples.features.shape[1])
        if names := settings.names:
            length = (
                to_tensor(examples.features[:1000]).norm(dim=1).mean().clamp(min=1e-9)
            )
            vectors, self.name_rows = names.vectors * names.scale / length, names.rows
            self.offset.zero_()
        self.by_names = vectors.T.to(self.features.device)
        self.has_names = settings.names is not None

    @property
    def shares(self) -> np.ndarray:
        own = [NAMES, WORDS][: 1 + self.has_words]
        return np.array([0.0] * len(SHRINKAGES) + [*self.penalties.values(), *own])

    @property
    def names(self) -> list[str]:
        return [*super().names, *["names", "words"][: 1 + self.has_words]]

    def fit_members(self, rows: np.ndarray) -> Members:
        members = super().fit_members(rows)
        if (tokens := self.examples.tokens) is None:
            return members
        own = members.task.examples
        parts = [(own.targets[rows], own.weights_of(rows), tokens[rows])]
        if (named := self.name_rows) is not None and named.tokens is not None:
            parts.append((named.targets, named.weights_of(), named.tokens))
        targets, weights, tokens = map(np.concatenate, zip(*parts, strict=True))
        joined = Examples(targets=targets, weights=weights, tokens=tokens)
        return replace(
            members, words=fit_words(self.tree, self.head, joined, self.seed)
        )

    def logits(self, members: Members, source: np.ndarray, rows: np.ndarray) -> Tensor:
        linear = super().logits(members, source, rows)
        more = [members.task.by_names(source[rows])]
        linear[len(SHRINKAGES) :] += more[0]
        tokens = (self.validation or self.examples).tokens
        if members.words is not None and tokens is not None:
            more.append(members.words.logits(tokens[rows]).to(linear))
        return torch.cat((linear, torch.stack(more)))

    def weigh(self, held: HeldOut) -> tuple[np.ndarray, np.ndarray, HeldOut]:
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
        pull = PULL * (spread / spread[len(SHRINKAGES)]) ** 2
        offset = self.offset + self._log_prior(held, SMOOTHINGS[1])
        weights = stack(
            self.head,
            held.logits,
            held.targets,
            rows,
            start=self.shares,
            offset=offset,
            pull=pull,
        )
        logits = weighted_sum(held.logits, weights) + self.offset
        if self.has_names:
            losses = {
                one: float(
                    self.head.loss(
                        logits + self._log_prior(held, one), held.targets, rows
                    )
                )
                for one in (SMOOTHINGS if rows.any() else SMOOTHINGS[:1])
            }
            self.counts = self.counts + min(losses, key=losses.__getitem__)
        return weights, weights, replace(held, logits=logits)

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
        if held.unseen is None or not self.has_names:
            return held.unseen
        counts = class_counts(self.tree, self.examples.targets)
        share = (counts == 0).sum() / max(1, (counts == 1).sum())
        draws = np.random.default_rng(self.seed).random(len(held))
        return held.unseen & torch.from_numpy(draws >= share).to(held.unseen.device)

    def assemble(self, members: Members, weights: np.ndarray) -> Head:
        head = super().assemble(members, weights)
        assert self.by_names is not None
        share = weights[len(SHRINKAGES) : len(members.linear) + 1].sum()
        head.layers("input")[0].weight += float(share) * self.by_names.T.cpu()
        return head
