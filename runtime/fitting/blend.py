"""The default recipe: fit several members, and weigh them on held-out rows.

No one method wins: the closed form does on few rows, the direct path on many, and the
gated path where classes are not linearly separable. All of them add up to one head.
"""

import logging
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
from .gated import fit_gated, seeded_head
from .labels import class_counts
from .result import FitSettings, Fitted
from .splits import Fold, find_groups, make_folds, rows_to_score
from .task import WORK, Task
from .tree_prior import TreePrior
from .weighing import Scored, gated_path_helps, weigh

log = logging.getLogger(__name__)

# Each member's setting, and its share of the blend until held-out rows say otherwise.
SHRINKAGES = {0.05: 0.1, 0.4: 0.3}
PENALTIES = {3.0: 0.1, 20.0: 0.3, 120.0: 0.2}
# Large data needs no search: it outweighs any of these penalties.
SOLE_PENALTY = {20.0: 0.6}
INPUT_SHRINKAGE = 0.5


@dataclass
class _Members:
    """What was fitted to one set of rows."""

    task: Task
    linear: list[Affine]


class _Fitter:
    def __init__(
        self, blueprint: Blueprint, examples: Examples, settings: FitSettings
    ) -> None:
        self.blueprint, self.tree = blueprint, blueprint.tree
        self.targets, self.seed = examples.targets, settings.seed
        self.features = Features(examples.features, settings.device or choose_device())
        self.prior = TreePrior(self.tree)
        self.head = seeded_head(blueprint, examples.features.shape[-1], self.seed)
        self.head.to(self.features.device)
        large = len(examples) * self.tree.class_count > WORK / 8
        self.penalties = SOLE_PENALTY if large else PENALTIES
        self.counts = class_counts(self.tree, self.targets)
        # Classes without a row are, all together, half as likely as one with rows.
        empty = self.counts == 0
        offset = -math.log(2 * max(1, empty.sum())) * empty
        self.offset = torch.from_numpy(offset).float().to(self.features.device)

    def fit_linear(self, rows: np.ndarray) -> _Members:
        tree, features, seed = self.tree, self.features, self.seed
        targets = refine_labels(tree, self.prior, features, rows, self.targets, seed)
        closed_form = ClosedForm(self.prior, features, rows, targets)
        input_map = closed_form.input_map(INPUT_SHRINKAGE)
        task = Task(tree, self.head, features, rows, targets, input_map, seed)
        linear = [closed_form.discriminant(shrinkage) for shrinkage in SHRINKAGES]
        return _Members(task, linear + fit_direct(task, list(self.penalties)))

    def score(self, members: _Members, held: Examples, rows: np.ndarray) -> Scored:
        logits = [
            torch.stack([member(inputs) for member in members.linear])
            for inputs in self._inputs(held, rows)
        ]
        seen = class_counts(self.tree, self.targets[members.task.rows]) > 0
        seen = np.append(seen, np.ones(len(self.tree) - len(seen), dtype=bool))
        targets = held.targets[rows]
        return Scored(
            torch.cat(logits, 1),
            torch.from_numpy(targets).to(self.features.device),
            torch.from_numpy(seen[targets]).to(self.features.device),
        )

    def score_gated(
        self, gated: Head, task: Task, held: Examples, rows: np.ndarray
    ) -> Tensor:
        return torch.cat([gated(x @ task.input_map) for x in self._inputs(held, rows)])

    def assemble(
        self, members: _Members, gated: Head | None, weights: np.ndarray
    ) -> Head:
        """Fold the members into the head. The last weight is the gated path's."""
        head = self.head
        *linear_weights, path_weight = weights.tolist()
        direct = Affine(torch.zeros_like(members.linear[0].weight), self.offset)
        for member, weight in zip(members.linear, linear_weights, strict=True):
            direct += member * weight
        if gated is not None:
            input_map = members.task.input_map
            state = gated.state_dict().items()
            inner = {k: v for k, v in state if not k.startswith(("direct.", "root."))}
            head.load_state_dict(inner, strict=False)
            direct += Affine.of(gated.direct).after(input_map) * path_weight
            self.features.fold_into(head.root, Affine.of(gated.root).after(input_map))
            head.path_weight.fill_(path_weight)
        self.features.fold_into(head.direct, direct)
        return head.cpu().eval()

    def _inputs(self, held: Examples, rows: np.ndarray) -> list[Tensor]:
        width = max(held.features.shape[-1], self.tree.class_count)
        source = held.features[:, 0] if held.features.ndim == 3 else held.features
        return [self.features.scale(source[block]) for block in blocks(rows, width)]


@torch.no_grad()
def fit_blend(
    blueprint: Blueprint,
    examples: Examples,
    validation: Examples | None,
    settings: FitSettings,
) -> Fitted:
    fitter = _Fitter(blueprint, examples, settings)
    classes, every = blueprint.tree.class_count, np.arange(len(examples))
    record: dict[str, object] = {"seed": settings.seed, "rows": len(examples)}
    if validation is None:
        groups = find_groups(fitter.features, examples)
        folds = make_folds(groups, examples.targets, classes, settings.seed)
        record |= {"groups": int(groups.max()) + 1, "folds": len(folds)}
    else:
        rows = np.arange(len(validation))
        folds = (
            Fold(
                every, rows_to_score(rows, validation.targets, classes, settings.seed)
            ),
        )
    held = validation or examples
    shares = np.array([*SHRINKAGES.values(), *fitter.penalties.values()])

    scored, members, gated = [], None, None
    uses_gated = bool(blueprint.gates and folds)
    for fold in tqdm(folds, "Fitting", unit="fold", leave=False, disable=None, delay=2):
        members = fitter.fit_linear(fold.train)
        part = fitter.score(members, held, fold.held)
        if uses_gated:
            gated = fit_gated(blueprint, members.task)
            logits = fitter.score_gated(gated, members.task, held, fold.held)
            # It costs more than the other members together, so one fold is its trial.
            uses_gated = bool(scored) or gated_path_helps(
                fitter.head, part, logits, shares, fitter.offset
            )
            part = part.with_member(logits) if uses_gated else part
        scored.append(part)

    shares = np.append(shares, 0.0) if uses_gated else shares
    pooled = Scored.pool(scored, len(shares), classes, fitter.features.device)
    scored.clear()
    weights, shares = weigh(fitter.head, pooled, shares, fitter.offset)
    held_out = HeldOut(
        pooled.blend(weights, fitter.offset).cpu(),
        pooled.targets.cpu(),
        np.concatenate([every[:0], *(fold.held for fold in folds)]),
        ~pooled.seen.cpu(),
    )
    if validation is None or members is None:
        members, gated = fitter.fit_linear(every), None
    if blueprint.gates and (gated is None or not uses_gated):
        gated = fit_gated(blueprint, members.task, gates_only=not uses_gated)
    head = fitter.assemble(
        members, gated, weights if uses_gated else np.append(weights, 0)
    )

    names = [f"closed form, shrinkage {shrinkage:g}" for shrinkage in SHRINKAGES]
    names += [f"direct path, penalty {penalty:g}" for penalty in fitter.penalties]
    names += ["gated path"] * uses_gated
    record |= {
        "held_out_rows": len(held_out),
        "blend": dict(zip(names, shares.round(3).tolist(), strict=True)),
    }
    return Fitted(head, held_out, fitter.counts, record, folds)
