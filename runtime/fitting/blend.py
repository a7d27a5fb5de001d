"""The default recipe: fit several members, and weigh them on held-out rows.

No one method wins: the closed form does on few rows, the direct path on many, and the
gated path where no line separates the classes. All of them add up to one head.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ...compiler.blueprint import Blueprint
from ..calibration import HeldOut
from ..device import choose_device
from ..examples import Examples
from ..heads import Head
from .closed_form import ClosedForm
from .coarse import refine_labels
from .direct import fit_direct
from .features import Affine, Features, blocks
from .gated import fit_gated, fit_gates, seeded_head
from .labels import class_counts
from .result import FitSettings, Fitted
from .splits import Fold, find_groups, make_folds, rows_to_score
from .task import Task
from .tree_prior import TreePrior
from .weighing import Scored, gated_path_helps, weigh

# Each member's setting, and its share of the blend until held-out rows say otherwise.
SHRINKAGES = {0.05: 0.1, 0.4: 0.3}
PENALTIES = {3.0: 0.1, 20.0: 0.3, 120.0: 0.2}
# Beyond this many rows x classes, one penalty is all that is worth its time.
LARGE = 1e8
SOLE_PENALTY = {20.0: 0.6}
INPUT_SHRINKAGE = 0.5


@torch.no_grad()
def fit_blend(
    blueprint: Blueprint,
    examples: Examples,
    validation: Examples | None,
    settings: FitSettings,
) -> Fitted:
    blend = _Blend(blueprint, examples, settings)
    classes, seed = blueprint.tree.class_count, settings.seed
    every = np.arange(len(examples))
    record: dict[str, object] = {"seed": seed, "rows": len(examples)}
    if validation is None:
        groups = find_groups(blend.features, examples)
        folds = make_folds(groups, examples.targets, classes, seed)
        record |= {"groups": int(groups.max()) + 1, "folds": len(folds)}
    else:
        rows = np.arange(len(validation))
        folds = (Fold(every, rows_to_score(rows, validation.targets, classes, seed)),)

    scored, members = blend.try_folds(folds, validation or examples)
    weights, shares = weigh(blend.head, scored, blend.shares, blend.offset)
    held_out = HeldOut(
        scored.blend(weights, blend.offset).cpu(),
        scored.targets.cpu(),
        np.concatenate([every[:0], *(fold.held for fold in folds)]),
        ~scored.seen.cpu(),
    )
    del scored
    if validation is None or members is None:
        members = blend.fit_members(every)
    record |= {
        "held_out_rows": len(held_out),
        "blend": dict(zip(blend.names, shares.round(3).tolist(), strict=True)),
    }
    return Fitted(
        blend.assemble(members, weights), held_out, blend.counts, record, folds
    )


@dataclass(frozen=True)
class _Members:
    """What was fitted to one set of rows."""

    task: Task
    linear: list[Affine]
    gated: Head | None

    def logits(self, inputs: Tensor) -> Tensor:
        logits = [member(inputs) for member in self.linear]
        if self.gated is not None:
            logits.append(self.gated(inputs @ self.task.input_map))
        return torch.stack(logits)


class _Blend:
    def __init__(
        self, blueprint: Blueprint, examples: Examples, settings: FitSettings
    ) -> None:
        self.blueprint, self.tree = blueprint, blueprint.tree
        self.targets, self.seed = examples.targets, settings.seed
        self.features = Features(examples.features, settings.device or choose_device())
        self.prior = TreePrior(self.tree)
        self.head = seeded_head(blueprint, examples.features.shape[-1], self.seed)
        self.head.to(self.features.device)
        large = len(examples) * self.tree.class_count > LARGE
        self.penalties = SOLE_PENALTY if large else PENALTIES
        self.uses_gated = False
        self.counts = class_counts(self.tree, self.targets)
        # Classes without a row are, all together, half as likely as one with rows.
        empty = self.counts == 0
        offset = -math.log(2 * max(1, empty.sum())) * empty
        self.offset = torch.from_numpy(offset).float().to(self.features.device)

    @property
    def shares(self) -> np.ndarray:
        linear = [*SHRINKAGES.values(), *self.penalties.values()]
        return np.array(linear + [0.0] * self.uses_gated)

    @property
    def names(self) -> list[str]:
        return [
            *(f"closed form, shrinkage {shrinkage:g}" for shrinkage in SHRINKAGES),
            *(f"direct path, penalty {penalty:g}" for penalty in self.penalties),
            *["gated path"] * self.uses_gated,
        ]

    def try_folds(
        self, folds: tuple[Fold, ...], held: Examples
    ) -> tuple[Scored, _Members | None]:
        """Every member's logits on the held-out rows, and the last fold's members."""
        parts, members = [], None
        self.uses_gated = bool(self.blueprint.gates and folds)
        for fold in tqdm(folds, "Fitting", leave=False, disable=None, delay=2):
            members = self.fit_members(fold.train)
            part = self._score(members, held, fold.held)
            # The gated path costs as much as all the rest, so one fold is its trial.
            if self.uses_gated and not parts:
                self.uses_gated = gated_path_helps(
                    self.head, part, self.shares[:-1], self.offset
                )
            parts.append(part.first_members(len(self.shares)))
        return Scored.pool(parts, len(self.shares), self.offset), members

    def fit_members(self, rows: np.ndarray) -> _Members:
        tree, features, seed = self.tree, self.features, self.seed
        targets = refine_labels(tree, self.prior, features, rows, self.targets, seed)
        closed_form = ClosedForm(self.prior, features, rows, targets)
        input_map = closed_form.input_map(INPUT_SHRINKAGE)
        task = Task(tree, self.head, features, rows, targets, input_map, seed)
        linear = [closed_form.discriminant(shrinkage) for shrinkage in SHRINKAGES]
        linear += fit_direct(task, list(self.penalties))
        gated = fit_gated(self.blueprint, task) if self.uses_gated else None
        return _Members(task, linear, gated)

    def assemble(self, members: _Members, weights: np.ndarray) -> Head:
        """Fold the members, and the scaling of the features, into the head."""
        head, input_map = self.head, members.task.input_map
        direct = Affine(torch.zeros_like(members.linear[0].weight), self.offset)
        for member, weight in zip(members.linear, weights.tolist(), strict=False):
            direct += member * weight
        if self.blueprint.gates:
            if self.uses_gated and members.gated is not None:
                gated, path_weight = members.gated, float(weights[-1])
                direct += Affine.of(gated.direct).after(input_map) * path_weight
            else:
                gated, path_weight = fit_gates(self.blueprint, members.task, direct), 0
            state = gated.state_dict().items()
            inner = {k: v for k, v in state if not k.startswith(("direct.", "root."))}
            head.load_state_dict(inner, strict=False)
            self.features.fold_into(head.root, Affine.of(gated.root).after(input_map))
            head.path_weight.fill_(path_weight)
        self.features.fold_into(head.direct, direct)
        return head.cpu().eval()

    def _score(self, members: _Members, held: Examples, rows: np.ndarray) -> Scored:
        source = held.features[:, 0] if held.features.ndim == 3 else held.features
        logits = [
            members.logits(self.features.scale(source[block]))
            for block in blocks(rows, max(source.shape[1], self.tree.class_count))
        ]
        seen = np.ones(len(self.tree), dtype=bool)
        counts = class_counts(self.tree, self.targets[members.task.rows])
        seen[: len(counts)] = counts > 0
        targets, device = held.targets[rows], self.features.device
        return Scored(
            torch.cat(logits, 1),
            torch.from_numpy(targets).to(device),
            torch.from_numpy(seen[targets]).to(device),
        )
