"""The default recipe of an sgca head.

The direct path is fitted as a flat head is. The attention path learns the same labels
on its own, and held-out rows say how much of it to add, which may be none. Trained
on what the direct path gets wrong, it would have too few rows to learn from.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ..calibration import HeldOut
from ..device import choose_device, upload
from ..examples import Examples
from ..heads import Head
from ..label_vectors import to_width
from ..stacking import balancing_weights, stack
from .blend import fit_blend
from .descent import descend
from .gated import seeded_head
from .labels import class_counts
from .result import FitSettings, Fitted
from .tokens import Tokens, class_tokens, logits_of, read_rows
from .weighing import CLEAR_GAIN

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
    linear = fit_blend(
        flat, pooled(examples), validation and pooled(validation), settings
    )
    tokens = Tokens(examples.features, settings.device or choose_device())
    source = (validation or examples).features

    head, attended, held_out = None, [], linear.held_out
    weights, helps = np.array([1.0, 0.0]), False
    for fold in linear.folds:
        head = _train(blueprint, tokens, examples.targets, fold.train, settings)
        attended.append(logits_of(head, head.attend, source, fold.held))
        scored = sum(map(len, attended))
        direct = linear.held_out.select(torch.arange(len(linear.held_out)) < scored)
        pair = torch.stack((direct.logits, torch.cat(attended)))
        blend, gain = _weigh(linear.head, pair, direct)
        # The first fold is the path's trial.
        if not (helps := helps or gain > CLEAR_GAIN):
            break
        weights, logits = blend, torch.tensordot(torch.tensor(blend).float(), pair, 1)
        held_out = replace(direct, logits=logits)
        if (direct.targets < blueprint.tree.class_count).sum() >= ENOUGH_HELD_OUT:
            break
    if head is None or (helps and validation is None):
        every = np.arange(len(examples))
        head = _train(blueprint, tokens, examples.targets, every, settings)

    head.cpu().eval()
    head.direct.weight.copy_(weights[0] * linear.head.direct.weight)
    head.direct.bias.copy_(weights[0] * linear.head.direct.bias)
    head.path_weight.fill_(weights[1])
    record = linear.record | {
        "held_out_rows": len(held_out),
        "attention_weight": round(float(weights[1]), 3),
    }
    folds = linear.folds[: len(attended)] if helps else linear.folds
    return Fitted(head, held_out, linear.class_counts, record, folds)


def _train(
    blueprint: Blueprint,
    tokens: Tokens,
    targets: np.ndarray,
    rows: np.ndarray,
    settings: FitSettings,
) -> Head:
    """A head whose attention path is trained, and reads raw tokens."""
    head = seeded_head(blueprint, tokens.width, settings.seed)
    set_label_vectors(head, settings.label_vectors)
    head.to(tokens.device)
    # With these added in training, the scores learn nothing of how common a class is.
    counts = class_counts(blueprint.tree, targets[rows]).clip(min=0.5)
    offsets = torch.from_numpy(np.log(counts)).float().to(tokens.device)
    random, patches = np.random.default_rng(settings.seed), tokens.source.shape[1] - 1
    sampled = max(FEWEST_PATCHES, round(PATCH_SHARE * patches))

    def loss(batch: np.ndarray) -> Tensor:
        seen = np.sort(np.append(0, 1 + random.permutation(patches)[:sampled]))
        inputs = tokens.scale(read_rows(tokens.source, batch[:, None], seen))
        target = upload(targets[batch], tokens.device)
        return head.loss(head.attend(inputs) + offsets, target)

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


def _weigh(head: Head, pair: Tensor, held: HeldOut) -> tuple[np.ndarray, float]:
    """The weights of the two paths, and how many nats the second one gains."""
    rows = balancing_weights(held.targets)
    rows = rows if held.unseen is None else rows * ~held.unseen
    start = np.array([1.0, 0.0])
    if not rows.any():
        return start, 0.0
    alone = stack(head, pair[:1], held.targets, rows, start=start[:1]).item()
    both = stack(head, pair, held.targets, rows, start=start)
    before = head.loss(alone * pair[0], held.targets, rows)
    after = head.loss(both[0] * pair[0] + both[1] * pair[1], held.targets, rows)
    return both, float((before - after) * rows.sum().square() / rows.square().sum())
