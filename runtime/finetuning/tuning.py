"""From a frozen backbone's features to a fine-tuned backbone and head."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import nn

from ...compiler.errors import HiergenError
from .. import distributed
from ..backbone import Backbone, BackboneSpec, Weights
from ..cache import stack_rows
from ..examples import Examples
from ..extraction import extract
from ..fitting import Fitted, held_out_logits
from ..fitting.gated import seeded_head
from ..fitting.labels import class_counts
from ..fitting.splits import ENOUGH_HELD_OUT, hold_out, rows_to_score
from ..job import Extracted, Job
from ..settings import Training
from .batches import PhotoSet
from .checkpoint import Checkpoint, Progress, Tensors, read_checkpoint
from .learner import Learner
from .loop import Loop
from .schedule import Schedule

log = logging.getLogger(__name__)

# A tenth of the rows validate. Small data gives up to a fifth, to reach this many.
FEWEST_HELD_OUT = 200
# An attention path that frozen features gave no weight would never get a gradient.
LEAST_ATTENTION = 0.1


@dataclass(frozen=True)
class Tuned:
    backbone: BackboneSpec
    weights: Weights
    fitted: Fitted
    validation: Examples
    """The rows of `fitted.held_out`, as the fine-tuned backbone sees them."""


def finetune(
    job: Job, frozen: Extracted, settings: Training, folder: Path | None
) -> Checkpoint:
    """Train to the last epoch. Every process makes this call."""
    assert job.backbone is not None
    backbone = Backbone(job.backbone)
    head = seeded_head(job.blueprint, job.backbone.width, settings.seed)
    schedule = Schedule(job.blueprint, settings, backbone)
    resumed = folder if settings.resume else None
    state = distributed.on_first(_start, job, frozen, settings, resumed, backbone)
    training, validation = _split(job, state.progress, settings.seed)
    learner = Learner(backbone, head, schedule, settings.compile)
    learner.restore(state.model, state.optimiser)
    training = learner.balance(training, job.blueprint.tree)
    log.info(
        f"Fine-tuning on {len(training):,} photos, in batches of {schedule.batch_size} "
        f"at a rate of {schedule.backbone_rate:.2g}. {len(validation):,} validate."
    )
    Loop(learner, training, validation, state, folder, settings.seed).run()
    return state


def best_model(job: Job, state: Checkpoint, seed: int) -> Tuned | None:
    """The epoch that validated best, or None if that was the frozen backbone."""
    assert job.backbone is not None
    progress = state.progress
    if progress.best_epoch == 0:
        log.warning(
            "No epoch beat the frozen backbone on the validation rows, so the run "
            "keeps that. A lower --learning-rate may do better."
        )
        return None
    log.info(f"Keeping epoch {progress.best_epoch}")
    head = seeded_head(job.blueprint, job.backbone.width, seed).eval()
    head.load_state_dict(_part(state.best, "head."))
    weights = _part(state.best, "backbone.")
    spec = job.backbone.with_weights(weights)
    training, held = _split(job, progress, seed)
    # Calibration must see the features that `predict` will, from the same fast path.
    features = extract(list(held.photos), spec, weights)
    validation = Examples(features, held.targets, held.groups, held.levels)
    record = progress.fit | {"best_epoch": progress.best_epoch, "log": progress.history}
    counts = class_counts(job.blueprint.tree, training.targets)
    fitted = Fitted(head, held_out_logits(head, validation, seed), counts, record)
    return Tuned(spec, weights, fitted, validation)


def _start(
    job: Job,
    frozen: Extracted,
    settings: Training,
    resumed: Path | None,
    backbone: Backbone,
) -> Checkpoint:
    """The checkpoint to resume, or else a head fitted to the frozen features."""
    digest = job.digest(settings.seed)
    if resumed and (state := read_checkpoint(resumed, digest)):
        log.info(f"Resuming after epoch {len(state.progress.history) - 1}")
        return state
    examples, validation, held = frozen.training, frozen.validation, []
    if validation is None:
        count = len(examples)
        share = min(max(0.1, FEWEST_HELD_OUT / count), 0.2, ENOUGH_HELD_OUT / count)
        kept, rows = hold_out(examples, share, settings.seed)
        if not len(rows):
            raise HiergenError(
                f"{job.training.rows.source}: too few photos or groups to hold some "
                "out for choosing the best epoch. Give --val, or leave out --finetune."
            )
        examples, validation = _select(examples, kept), _select(examples, rows)
        held = rows.tolist()
    fitted = job.fit(examples, validation, settings)
    if job.blueprint.head == "sgca" and not job.blueprint.paper:
        fitted.head.path_weight.clamp_(min=LEAST_ATTENTION)
    parts = nn.ModuleDict({"backbone": backbone, "head": fitted.head})
    return Checkpoint(Progress(digest, held, fitted.record), parts.state_dict())


def _split(job: Job, progress: Progress, seed: int) -> tuple[PhotoSet, PhotoSet]:
    """The photos to train on, and those to validate on."""
    training = PhotoSet.of(job.training)
    if job.validation:
        validation = PhotoSet.of(job.validation)
    else:
        held = np.array(progress.held_rows)
        validation = training.select(held)
        training = training.select(np.setdiff1d(np.arange(len(training)), held))
    rows, classes = np.arange(len(validation)), job.blueprint.tree.class_count
    scored = rows_to_score(rows, validation.targets, classes, seed)
    return training, validation.select(scored)


def _select(examples: Examples, rows: np.ndarray) -> Examples:
    return Examples(
        stack_rows([examples.features[row] for row in rows]),
        examples.targets[rows],
        None if examples.groups is None else examples.groups[rows],
        None if examples.levels is None else examples.levels[rows],
    )


def _part(tensors: Tensors, prefix: str) -> Tensors:
    return {
        k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)
    }
