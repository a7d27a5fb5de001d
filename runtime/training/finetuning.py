"""From a frozen backbone's features to a fine-tuned backbone and head."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from ...compiler.errors import HiergenError
from ...compiler.messages import logger
from ..class_counts import class_counts
from ..compute import distributed
from ..encoders.photos.backbone import Backbone, BackboneSpec
from ..encoders.photos.encoder import PhotoEncoder
from ..encoders.protocol import encoded
from ..examples import Examples
from ..fitting.dispatch import recipe_for
from ..fitting.finetuning.checkpoint import (
    Checkpoint,
    Progress,
    Tensors,
    read_checkpoint,
)
from ..fitting.finetuning.learner import Learner
from ..fitting.finetuning.loop import Loop
from ..fitting.finetuning.schedule import Schedule
from ..fitting.result import Fitted, held_out_logits
from ..fitting.splits import ENOUGH_HELD_OUT, Fold, hold_out, rows_to_score
from ..heads import build_head
from .job import Job

log = logger(__name__)

# A tenth of the rows validate. Small data gives up to a fifth, to reach this many.
FEWEST_HELD_OUT = 200


def finetune(job: Job, folder: Path | None) -> Checkpoint:
    """Train to the last epoch. Every process makes this call."""
    settings, spec = job.settings, _spec(job)
    backbone = Backbone(spec)
    head = build_head(job.blueprint, spec.width, settings.seed)
    schedule = recipe_for(job.blueprint).schedule(job.blueprint, settings, backbone)
    resumed = folder if settings.resume else None
    state = distributed.on_first(_start, job, resumed, backbone, schedule)
    training, validation = _split(job, state.progress)
    learner = Learner(backbone, head, schedule, settings.compile)
    learner.restore(state.model, state.optimiser)
    training = replace(training, weights=schedule.balance(head, training))
    log.info(
        f"Fine-tuning on {len(training):,} photos, in batches of {schedule.batch_size} "
        f"at a learning rate of {schedule.backbone_rate:.2g}. {len(validation):,} "
        "validate."
    )
    Loop(learner, training, validation, state, folder, settings.seed).run()
    return state


def best_model(job: Job, state: Checkpoint) -> tuple[Job, Fitted] | None:
    """The epoch that validated best, or None if that was the frozen backbone.

    The job then has the fine-tuned encoder, and its features.
    """
    progress, seed = state.progress, job.settings.seed
    if progress.best_epoch == 0:
        log.warning(
            "No epoch beat the frozen backbone on the validation rows, so the run "
            "keeps that. A lower --learning-rate may do better."
        )
        return None
    log.info(f"Keeping epoch {progress.best_epoch}")
    head = build_head(job.blueprint, _spec(job).width).eval()
    head.load_state_dict(_part(state.best, "head."))
    weights = _part(state.best, "backbone.")
    encoder = PhotoEncoder(_spec(job).with_weights(weights), weights)
    training, held = _split(job, progress)
    # Calibration must see the features that `predict` will, from the same fast path.
    training, held = encoded(encoder, training), encoded(encoder, held)
    reserved = job.reserved and encoded(encoder, job.reserved)
    record = progress.fit | {"best_epoch": progress.best_epoch, "log": progress.history}
    counts = class_counts(job.blueprint.tree, training.targets, training.weights)
    held_out = held_out_logits(head, held, seed)
    assert held_out.rows is not None
    fitted = Fitted(
        head, held_out, counts, record, (Fold(np.arange(len(training)), held_out.rows),)
    )
    return replace(
        job, encoder=encoder, training=training, validation=held, reserved=reserved
    ), fitted


def _spec(job: Job) -> BackboneSpec:
    assert isinstance(job.encoder, PhotoEncoder)
    return job.encoder.spec


def _start(
    job: Job, resumed: Path | None, backbone: Backbone, schedule: Schedule
) -> Checkpoint:
    """The checkpoint to resume, or else a head fitted to the frozen features."""
    digest = job.digest()
    if resumed and (state := read_checkpoint(resumed, digest)):
        log.info(f"Resuming after epoch {len(state.progress.history) - 1}")
        return state
    examples, validation, held = job.training, job.validation, []
    if validation is None:
        count = len(examples)
        share = min(max(0.1, FEWEST_HELD_OUT / count), 0.2, ENOUGH_HELD_OUT / count)
        kept, rows = hold_out(examples, share, job.settings.seed)
        if not len(rows):
            raise HiergenError(
                f"{examples.source}: too few photos or groups to hold some out for "
                "choosing the best epoch. Give --val, or leave out --finetune."
            )
        examples, validation = examples.select(kept), examples.select(rows)
        held = rows.tolist()
    fitted = job.fit(examples, validation)
    schedule.start(fitted.head)
    parts = nn.ModuleDict({"backbone": backbone, "head": fitted.head})
    return Checkpoint(Progress(digest, held, fitted.record), parts.state_dict())


def _split(job: Job, progress: Progress) -> tuple[Examples, Examples]:
    """The photos to train on, and those to validate on, without the frozen features."""
    training, validation = (
        replace(rows, features=np.empty(0))
        for rows in (job.training, job.validation or job.training)
    )
    if job.validation is None:
        held = np.array(progress.held_rows)
        validation = training.select(held)
        training = training.select(np.setdiff1d(np.arange(len(training)), held))
    rows, classes = np.arange(len(validation)), job.blueprint.tree.class_count
    scored = rows_to_score(rows, validation.targets, classes, job.settings.seed)
    return training, validation.select(scored)


def _part(tensors: Tensors, prefix: str) -> Tensors:
    return {
        k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)
    }
