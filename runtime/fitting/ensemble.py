"""The default recipe: fit several members, and weigh them on held-out rows.

No one method wins: LDA does on few rows, the direct path on many, and the landmarks or
the gated path where no line separates the classes. All of them add up to one head. The
first fold is every member's trial, and those that fail it cost nothing more.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ..calibration.held_out import HeldOut
from ..class_counts import class_counts
from ..compute.blocks import blocks
from ..compute.device import choose_device
from ..examples import Examples
from ..heads import Head, build_head, pooled
from .cross_validation import CrossValidation, choose_folds
from .members.coarse import refine_labels
from .members.direct import fit_direct
from .members.gated import fit_gated, fit_gates
from .members.kernel_ridge import can_fit
from .members.landmarks import fit_landmarks
from .members.lda import LDA
from .members.task import Task
from .members.tree_prior import TreePrior
from .result import FitSettings, Fitted
from .scaling import Affine, Features
from .weighing import try_path, weigh, weighted_sum

# Each member's setting, and its share of the ensemble until held-out rows say
# otherwise.
SHRINKAGES = {0.05: 0.1, 0.4: 0.3}
PENALTIES = {3.0: 0.1, 20.0: 0.3, 120.0: 0.2}
# Beyond this many rows x classes, one penalty is all that is worth its time.
LARGE = 1e7
SOLE_PENALTY = {40.0: 0.6}
LEAST_DIRECT_SHARE = 0.1
INPUT_SHRINKAGE = 0.5
# A smaller share of the loss is not worth a member that costs as much as all the rest.
WORTHWHILE_GAIN = 0.01
# Where landmarks gain less, lines part the classes too well for the gated path to help.
CURVED_GAIN = 0.25


class Member(NamedTuple):
    kind: str
    setting: float | None = None

    def __str__(self) -> str:
        return self.kind if self.setting is None else f"{self.kind} {self.setting:g}"


DISCRIMINANT, DIRECT = "LDA, shrinkage", "direct path, penalty"
LANDMARKS, GATED = Member("landmarks"), Member("gated path")
Shares = dict[Member, float]


@dataclass(frozen=True)
class Members:
    """What was fitted to one set of rows."""

    task: Task
    models: dict[Member, Any]


@torch.no_grad()
def fit_ensemble(
    blueprint: Blueprint,
    examples: Examples,
    validation: Examples | None,
    settings: FitSettings,
) -> Fitted:
    return Ensemble(blueprint, examples, validation, settings).fit()


class Ensemble:
    def __init__(
        self,
        blueprint: Blueprint,
        examples: Examples,
        validation: Examples | None,
        settings: FitSettings,
    ) -> None:
        self.blueprint, self.tree, self.settings = blueprint, blueprint.tree, settings
        self.examples, self.validation, self.seed = examples, validation, settings.seed
        self.features = Features(examples.features, settings.device or choose_device())
        self.prior = TreePrior(self.tree)
        self.head = build_head(Blueprint(self.tree, "flat"), 1).to(self.features.device)
        """Only for its loss."""
        self.counts = class_counts(self.tree, examples.targets, examples.weights)
        self.is_large = len(examples) * self.tree.class_count > LARGE
        self.shares = self.line_up()
        """The members that are still in, with their default shares."""

    def line_up(self) -> Shares:
        penalties = SOLE_PENALTY if self.is_large else PENALTIES
        shares = {Member(DISCRIMINANT, one): SHRINKAGES[one] for one in SHRINKAGES}
        shares |= {Member(DIRECT, one): penalties[one] for one in penalties}
        has_landmarks = self.settings.landmarks and can_fit(self.tree.class_count)
        return shares | ({LANDMARKS: 0.0} if has_landmarks else {})

    @cached_property
    def offset(self) -> Tensor:
        """Classes without a row are, all together, half as likely as one with rows."""
        empty = self.counts == 0
        offset = -math.log(2 * max(1, empty.sum())) * empty
        return torch.from_numpy(offset).float().to(self.features.device)

    @cached_property
    def by_names(self) -> Tensor | None:
        """[raw width, classes]: gives logits that the direct path only corrects."""
        return None

    def fit(self) -> Fitted:
        tree, examples, validation = self.tree, self.examples, self.validation
        folds = choose_folds(tree, examples, validation, self.features, self.seed)
        validating = CrossValidation(
            tree, examples, validation, folds, self.fit_members, self.logits
        )
        if not folds:
            self.shares.pop(LANDMARKS, None)
        parts: list[HeldOut] = []
        for part in validating.scored():
            parts.append(part if parts else self.after_trial(part, validating))
        held = validating.joined(parts, len(self.shares)).to(self.features.device)
        del parts
        weights, shares, held = self.weigh(held, self.shares)
        record = {
            "folds": len(folds),
            "blend": dict(
                zip(map(str, self.shares), shares.round(3).tolist(), strict=True)
            ),
        }
        weighed = dict(zip(self.shares, weights.tolist(), strict=True))
        self.shares = {member: weighed[member] for member in weighed if weighed[member]}
        blueprint = self.blueprint
        if self.settings.may_be_flat and GATED not in self.shares:
            blueprint = replace(blueprint, head="flat", gates=(), widths=())
        members = validating.on_all_rows()
        head = self.assemble(blueprint, members, self.shares)
        fitted = Fitted(
            head, held.to("cpu"), self.counts, record, folds, None, blueprint
        )
        return self.finish(fitted, members, self.shares)

    def weigh(
        self, held: HeldOut, shares: Shares
    ) -> tuple[np.ndarray, np.ndarray, HeldOut]:
        """The members' weights and shares, and the held-out logits under those."""
        weights, found = weigh(
            self.head, held, np.array([*shares.values()]), self.offset
        )
        logits = weighted_sum(held.logits, weights) + self.offset
        return weights, found, replace(held, logits=logits)

    def after_trial(
        self, held: HeldOut, validating: CrossValidation[Members]
    ) -> HeldOut:
        """The first fold's logits, of the members that stay."""
        logits = dict(zip(self.shares, held.logits, strict=True))

        def of(members: Shares) -> HeldOut:
            return replace(held, logits=torch.stack([logits[one] for one in members]))

        kept = {one: self.shares[one] for one in self.shares if one != LANDMARKS}
        _, found, so_far = self.weigh(of(kept), kept)
        if self.validation is None:
            kept = _worth_fitting_again(kept, dict(zip(kept, found, strict=True)))
        gain = 0.0
        for member in (LANDMARKS, GATED):
            if member == GATED and self.tries_gated_path(gain):
                members = validating.latest
                assert members is not None and held.rows is not None
                members.models[GATED] = fit_gated(self.blueprint, members.task)
                source = (self.validation or self.examples).features
                logits[GATED] = self.logits_of(GATED, members, source, held.rows)
            if member in logits:
                weights, gain = try_path(self.head, so_far, logits[member])
                if gain > WORTHWHILE_GAIN:
                    pair = torch.stack((so_far.logits, logits[member]))
                    so_far = replace(so_far, logits=weighted_sum(pair, weights))
                    kept[member] = 0.0
        self.shares = kept
        return of(kept)

    def tries_gated_path(self, landmarks_gain: float) -> bool:
        is_wanted = not self.settings.may_be_flat or landmarks_gain > CURVED_GAIN
        return bool(self.blueprint.gates) and is_wanted

    def fit_members(self, rows: np.ndarray) -> Members:
        tree, features, seed = self.tree, self.features, self.seed
        examples = refine_labels(tree, self.prior, features, rows, self.examples, seed)
        lda = LDA(self.prior, features, rows, examples)
        input_map = lda.input_map(INPUT_SHRINKAGE)
        task = Task(
            tree, self.head, features, rows, examples, input_map, seed, self.by_names
        )
        models: dict[Member, Any] = {
            one: lda.discriminant(one.setting or 0)
            for one in self.shares
            if one.kind == DISCRIMINANT
        }
        if paths := [one for one in self.shares if one.kind == DIRECT]:
            penalties = [one.setting or 0 for one in paths]
            models |= zip(paths, fit_direct(task, penalties), strict=True)
        if LANDMARKS in self.shares:
            models[LANDMARKS] = fit_landmarks(task, lda)
        if GATED in self.shares:
            models[GATED] = fit_gated(self.blueprint, task)
        return Members(task, models)

    def logits(self, members: Members, source: np.ndarray, rows: np.ndarray) -> Tensor:
        """[members, rows, classes], for some rows of raw features."""
        return torch.stack(
            [self.logits_of(m, members, source, rows) for m in self.shares]
        )

    def logits_of(
        self, member: Member, members: Members, source: np.ndarray, rows: np.ndarray
    ) -> Tensor:
        model, features, source = members.models[member], self.features, pooled(source)

        def of(block: np.ndarray) -> Tensor:
            if member == LANDMARKS:
                nothing = self.offset.new_zeros(len(block), len(self.offset))
                return model(features.raw(source[block]), nothing)
            inputs = features.scale(source[block])
            return model(inputs @ members.task.input_map if member == GATED else inputs)

        every = blocks(rows, max(source.shape[1], self.tree.class_count))
        return torch.cat([*map(of, every)])

    def assemble(
        self, blueprint: Blueprint, members: Members, weights: Mapping[Member, float]
    ) -> Head:
        """Fold the members, and the scaling of the features, into one head."""
        task, models = members.task, members.models
        nothing = self.offset.new_zeros(self.features.width, len(self.offset))
        inputs = [Affine(nothing, self.offset)]
        for member in (one for one in weights if one.kind in (DISCRIMINANT, DIRECT)):
            inputs[0] += models[member] * weights[member]
        if blueprint.gates:
            path_weight = weights.get(GATED, 0.0)
            head = (
                models[GATED] if path_weight else fit_gates(blueprint, task, inputs[0])
            )
            own, root = (
                Affine.of(x).after(task.input_map) for x in head.layers("input")
            )
            head.path_weight.fill_(path_weight)
            inputs = [inputs[0] + own * path_weight, root]
        else:
            head = build_head(blueprint, self.features.source.shape[1], self.seed)
        head = self.features.on_raw_features(blueprint, head, inputs)
        if LANDMARKS in weights:
            head.landmarks.load_state_dict(models[LANDMARKS].state_dict())
            head.landmarks.strength *= weights[LANDMARKS]
        return head

    def finish(
        self, fitted: Fitted, members: Members, weights: Mapping[Member, float]
    ) -> Fitted:
        """For what does not fold into the head."""
        return fitted


def _worth_fitting_again(defaults: Shares, found: Shares) -> Shares:
    """Those that got a weight. The best direct path takes the place of the others."""
    paths = {one: found[one] for one in defaults if one.kind == DIRECT}
    kept = {one: defaults[one] for one in defaults if found[one] and one not in paths}
    if paths and (sum(paths.values()) > LEAST_DIRECT_SHARE or not kept):
        kept[max(paths, key=paths.__getitem__)] = sum(map(defaults.__getitem__, paths))
    return kept or defaults
