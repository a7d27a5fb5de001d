"""The default recipe of an sgca head.

The direct path is fitted as a flat head is. The attention path learns the same labels
on its own, and held-out rows say how much of it to add, which may be none. Trained
on what the direct path gets wrong, it would have too few rows to learn from.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ..class_counts import log_counts
from ..compute.device import choose_device, upload
from ..examples import Examples
from ..fitting.cross_validation import CrossValidation
from ..fitting.descent import descend
from ..fitting.ensemble import fit_ensemble
from ..fitting.result import FitSettings, Fitted
from ..fitting.weighing import try_path, weighted_sum
from ..heads import Head, build_head
from ..label_vectors import to_width
from .tokens import Tokens, class_tokens, logits_of, read_rows

EPOCHS, BATCH, DECAY = 12, 32, 0.05
FEWEST_STEPS, ENOUGH_STEPS = 100, 2000
# For one block of this width. Larger heads need a lower rate.
RATE, RATE_WIDTH = 0.008, 128
# A step sees a sample of the patches, which is several times as fast and regularises.
PATCH_SHARE, FEWEST_PATCHES = 0.2, 48
# Each fold costs a whole training, and this many rows fix a rate of 95% to a point.
ENOUGH_HELD_OUT = 500


@torch.no_grad()
def set_label_vectors(head: Head, vectors: np.ndarray | None) -> None:
    """None leaves the head's own random vectors."""
    if vectors is not None:
        fitted = to_width(vectors, head.label_vectors.shape[1])
        head.label_vectors.copy_(torch.from_numpy(fitted))


@torch.no_grad()
def fit_attention(
    blueprint: Blueprint,
    examples: Examples,
    validation: Examples | None,
    settings: FitSettings,
) -> Fitted:
    def pooled(rows: Examples) -> Examples:
        return replace(rows, features=class_tokens(rows.features))

    flat = Blueprint(blueprint.tree, "flat")
    linear = fit_ensemble(
        flat,
        pooled(examples),
        validation and pooled(validation),
        replace(settings, landmarks=False),
    )
    tokens = Tokens(examples.features, settings.device or choose_device())
    validating = CrossValidation(
        blueprint.tree,
        examples,
        validation,
        linear.folds,
        partial(_train, blueprint, tokens, examples, settings),
        lambda head, source, rows: logits_of(head, head.attend, source, rows),
    )
    attended, held_out = [], linear.held_out
    weights, helps = np.array([1.0, 0.0]), False
    for part in validating.scored(ENOUGH_HELD_OUT):
        attended.append(part.logits)
        path = torch.cat(attended)
        direct = linear.held_out.select(torch.arange(len(linear.held_out)) < len(path))
        best, gain = try_path(linear.head, direct, path)
        # The first fold is the path's trial.
        if not (helps := helps or gain > 0):
            break
        weights, pair = best, torch.stack((direct.logits, path))
        held_out = replace(direct, logits=weighted_sum(pair, weights))
    # A path without weight need not be trained again.
    head = (not helps and validating.latest) or validating.on_all_rows()
    head.cpu().eval()
    (own,), (fitted,) = head.layers("input"), linear.head.layers("input")
    own.load_state_dict({k: weights[0] * v for k, v in fitted.state_dict().items()})
    head.path_weight.fill_(weights[1])
    record = linear.record | {"attention_weight": round(float(weights[1]), 3)}
    folds = linear.folds[: len(attended)] if helps else linear.folds
    return Fitted(head, held_out, linear.class_counts, record, folds)


def _train(
    blueprint: Blueprint,
    tokens: Tokens,
    examples: Examples,
    settings: FitSettings,
    rows: np.ndarray,
) -> Head:
    """A head whose attention path is trained, and reads raw tokens."""
    head = build_head(blueprint, tokens.width, settings.seed)
    set_label_vectors(head, settings.label_vectors)
    head.to(tokens.device)
    targets, weights = examples.targets, examples.weights_of()
    offsets = log_counts(blueprint.tree, targets[rows], weights[rows]).to(tokens.device)
    random, patches = np.random.default_rng(settings.seed), tokens.source.shape[1] - 1
    sampled = max(FEWEST_PATCHES, round(PATCH_SHARE * patches))

    def loss(batch: np.ndarray) -> Tensor:
        seen = np.sort(np.append(0, 1 + random.permutation(patches)[:sampled]))
        inputs = tokens.scale(read_rows(tokens.source, batch[:, None], seen))
        target = upload(targets[batch], tokens.device)
        return head.loss(
            head.attend(inputs) + offsets, target, upload(weights[batch], tokens.device)
        )

    epoch = math.ceil(len(rows) / BATCH)
    steps = max(FEWEST_STEPS, 2 * epoch, min(EPOCHS * epoch, ENOUGH_STEPS))
    size = max(1, blueprint.label_width / RATE_WIDTH) * math.sqrt(blueprint.blocks)
    descend(
        head.parameters(),
        loss,
        rows,
        steps=settings.epochs * epoch if settings.epochs else steps,
        batch_size=BATCH,
        rate=RATE / size,
        decay=DECAY,
        seed=settings.seed,
    )
    tokens.fold_into(head)
    return head
