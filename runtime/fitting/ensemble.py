"""The default recipe: fit several members, and weigh them on held-out rows.

No one method wins: LDA does on few rows, the direct path on many, and the
landmarks or the gated path where no line separates the classes. All of them add up to
one head.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ..calibration.held_out import HeldOut
from ..class_counts import class_counts
from ..compute.blocks import blocks
from ..compute.device import choose_device
from ..examples import Examples
from ..heads import Head, Landmarks, build_head, pooled
from ..words import Words
from .cross_validation import CrossValidation, choose_folds
from .members.coarse import refine_labels
from .members.direct import fit_direct
from .members.gated import fit_gated, fit_gates
from .members.landmarks import can_fit, fit_landmarks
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
LARGE = 1e8
SOLE_PENALTY = {20.0: 0.6}
INPUT_SHRINKAGE = 0.5
# A smaller share of the loss is not worth the gated path's time, or gates that serve
# two ends.
WORTHWHILE_GAIN = 0.02
LANDMARKS, GATED = "landmarks", "gated path"


@torch.no_grad()
def fit_ensemble(
    blueprint: Blueprint,
    examples: Examples,
    validation: Examples | None,
    settings: FitSettings,
) -> Fitted:
    return Ensemble(blueprint, examples, validation, settings).fit()


@dataclass(frozen=True)
class Members:
    """What was fitted to one set of rows."""

    task: Task
    linear: list[Affine]
    landmarks: Landmarks | None
    gated: Head | None
    words: Words | None = None

    def logits(self, source: np.ndarray) -> Tensor:
        """[members, rows, classes], for raw features."""
        inputs = self.task.features.scale(source)
        logits = [member(inputs) for member in self.linear]
        if self.landmarks is not None:
            raw = self.task.features.raw(source)
            logits.append(self.landmarks(raw, torch.zeros_like(logits[0])))
        if self.gated is not None:
            logits.append(self.gated(inputs @ self.task.input_map))
        return torch.stack(logits)


class Ensemble:
    def __init__(
        self,
        blueprint: Blueprint,
        examples: Examples,
        validation: Examples | None,
        settings: FitSettings,
    ) -> None:
        self.blueprint, self.tree = blueprint, blueprint.tree
        self.examples, self.validation, self.seed = examples, validation, settings.seed
        self.features = Features(examples.features, settings.device or choose_device())
        self.prior = TreePrior(self.tree)
        self.head = build_head(blueprint, examples.features.shape[-1], self.seed)
        self.head.to(self.features.device)
        large = len(examples) * self.tree.class_count > LARGE
        self.penalties = SOLE_PENALTY if large else PENALTIES
        tried = {
            LANDMARKS: settings.landmarks and can_fit(self.tree.class_count),
            GATED: blueprint.gates,
        }
        self.optional = [name for name in tried if tried[name]]
        """The members that cost as much as all the rest, so one fold is their trial."""
        self.may_be_flat = settings.may_be_flat
        self.by_names: Tensor | None = None
        self.counts = class_counts(self.tree, examples.targets, examples.weights)
        # Classes without a row are, all together, half as likely as one with rows.
        empty = self.counts == 0
        offset = -math.log(2 * max(1, empty.sum())) * empty
        self.offset = torch.from_numpy(offset).float().to(self.features.device)

    def fit(self) -> Fitted:
        tree, examples, validation = self.tree, self.examples, self.validation
        folds = choose_folds(tree, examples, validation, self.features, self.seed)
        validating = CrossValidation(
            tree, examples, validation, folds, self.fit_members, self.logits
        )
        parts = self.try_folds(validating)
        held = validating.joined(parts, len(self.shares)).to(self.features.device)
        del parts
        weights, shares, held = self.weigh(held)
        record = {
            "folds": len(folds),
            "blend": dict(zip(self.names, shares.round(3).tolist(), strict=True)),
        }
        members = validating.on_all_rows()
        if self.may_be_flat and GATED not in self.optional:
            self.blueprint = replace(self.blueprint, head="flat", gates=(), widths=())
            self.head = build_head(self.blueprint, self.head.in_features)
        head = self.assemble(members, weights)
        if members.landmarks is not None and LANDMARKS in self.optional:
            head.landmarks.load_state_dict(members.landmarks.state_dict())
            head.landmarks.weight *= float(weights[len(members.linear)])
            head.landmarks.bias *= float(weights[len(members.linear)])

        words = members.words and members.words.scaled(float(weights[-1]))
        return Fitted(
            head, held.to("cpu"), self.counts, record, folds, words, self.blueprint
        )

    def weigh(self, held: HeldOut) -> tuple[np.ndarray, np.ndarray, HeldOut]:
        """The members' weights and shares, and the held-out logits under those."""
        weights, shares = weigh(self.head, held, self.shares, self.offset)
        logits = weighted_sum(held.logits, weights) + self.offset
        return weights, shares, replace(held, logits=logits)

    @property
    def shares(self) -> np.ndarray:
        linear = [*SHRINKAGES.values(), *self.penalties.values()]
        return np.array(linear + [0.0] * len(self.optional))

    @property
    def names(self) -> list[str]:
        return [
            *(f"LDA, shrinkage {shrinkage:g}" for shrinkage in SHRINKAGES),
            *(f"direct path, penalty {penalty:g}" for penalty in self.penalties),
            *self.optional,
        ]

    def try_folds(self, validating: CrossValidation[Members]) -> list[HeldOut]:
        """Every member's logits on each fold's rows."""
        parts: list[HeldOut] = []
        if not validating.folds:
            self.optional = []
        for part in validating.scored():
            parts.append(part if parts else self._with_helpful_members(part))
        return parts

    def _with_helpful_members(self, held: HeldOut) -> HeldOut:
        """Give each optional member its trial in turn, and drop those that fail it."""
        if not self.optional:
            return held
        kept = list(range(len(self.shares) - len(self.optional)))
        linear = replace(held, logits=held.logits[kept])
        weights, _ = weigh(self.head, linear, self.shares[kept], self.offset)
        so_far = weighted_sum(linear.logits, weights) + self.offset
        for place, name in enumerate(list(self.optional), len(kept)):
            pair = torch.stack((so_far, held.logits[place]))
            weights, helps = try_path(
                self.head, replace(held, logits=so_far), pair[1], WORTHWHILE_GAIN
            )
            if helps:
                so_far = weighted_sum(pair, weights)
                kept.append(place)
            else:
                self.optional.remove(name)
        return replace(held, logits=held.logits[kept])

    def fit_members(self, rows: np.ndarray) -> Members:
        tree, features, seed = self.tree, self.features, self.seed
        examples = refine_labels(tree, self.prior, features, rows, self.examples, seed)
        lda = LDA(self.prior, features, rows, examples)
        input_map = lda.input_map(INPUT_SHRINKAGE)
        task = Task(
            tree, self.head, features, rows, examples, input_map, seed, self.by_names
        )
        linear = [lda.discriminant(shrinkage) for shrinkage in SHRINKAGES]
        linear += fit_direct(task, list(self.penalties))
        landmarks = fit_landmarks(task) if LANDMARKS in self.optional else None
        gated = fit_gated(self.blueprint, task) if GATED in self.optional else None
        return Members(task, linear, landmarks, gated)

    def assemble(self, members: Members, weights: np.ndarray) -> Head:
        """Fold the members, and the scaling of the features, into the head."""
        head, input_map = self.head, members.task.input_map
        direct = Affine(torch.zeros_like(members.linear[0].weight), self.offset)
        for member, weight in zip(members.linear, weights.tolist(), strict=False):
            direct += member * weight
        if not self.blueprint.gates:
            return self.features.on_raw_features(self.blueprint, head, [direct])
        trained = members.gated if GATED in self.optional else None
        head = trained or fit_gates(self.blueprint, members.task, direct)
        own, root = (
            Affine.of(layer).after(input_map) for layer in head.layers("input")
        )
        path_weight = float(weights[-1]) if trained else 0.0
        head.path_weight.fill_(path_weight)
        inputs = [direct + own * path_weight, root]
        return self.features.on_raw_features(self.blueprint, head, inputs)

    def logits(self, members: Members, source: np.ndarray, rows: np.ndarray) -> Tensor:
        source = pooled(source)
        every = blocks(rows, max(source.shape[1], self.tree.class_count))
        return torch.cat([members.logits(source[b]) for b in every], 1)
