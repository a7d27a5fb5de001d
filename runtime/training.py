"""From labelled data and a hierarchy to a saved run."""

import logging
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..compiler.blueprint import Blueprint
from ..compiler.errors import HiergenError
from ..compiler.options import Options
from . import distributed
from .calibration import HeldOut, calibrate
from .data import Data
from .device import choose_device
from .examples import Examples
from .extraction import extract
from .finetuning.checkpoint import (
    CHECKPOINT,
    Checkpoint,
    how_to_resume,
    remove_scratch_files,
)
from .finetuning.tuning import best_model, finetune
from .fitting import held_out_logits
from .fitting.attributes import fit_attribute_layer
from .fitting.levels import fit_level_predictor
from .heads import Head, build_head
from .job import Extracted, Job, prepare
from .overlap import sample_of
from .run import Run
from .run_format import MANIFEST, check_destination, load, save
from .settings import Training
from .storage import current
from .summary import summarise_held_out

log = logging.getLogger(__name__)


def train(
    data: Data,
    output: Path | str | None = None,
    ontology: Path | str | None = None,
    options: Options = Options(),
    settings: Training = Training(),
    force: bool = False,
) -> Run:
    """Fit and calibrate a head. With `output`, save the run in that folder.

    Under torchrun every process makes this call, and every one gets the run.
    """
    folder = None if output is None else Path(output)
    with distributed.process_group():
        distributed.on_first(check_output, folder, settings, force)
        job = prepare(data, ontology, options, settings)
        digest = job.digest(settings.seed, *choices(job, settings))
        if distributed.from_first(digest) != digest:
            raise HiergenError(
                "This process has other data or options than the first one. Give "
                "every machine the same command and the same files."
            )
        if distributed.is_active():
            # A head can be received only once its class exists.
            build_head(job.blueprint, 1)
        run = None
        if folder and settings.resume and not force:
            run = distributed.on_first(finished_run, folder, digest)
        if run is None:
            frozen = job.extract()
            tuning = (
                finetune(job, frozen, settings, folder) if settings.finetune else None
            )
            run = distributed.on_first(finish, job, frozen, tuning, settings, digest)
            if folder:
                distributed.on_first(save_run, run, folder, force or tuning is not None)
    run.head.to(choose_device())
    return run


def check_output(folder: Path | None, settings: Training, force: bool) -> None:
    resume = settings.resume
    if folder is None:
        if resume:
            raise HiergenError("Resuming needs the run's folder. Give it as `output`.")
        return
    unfinished = (folder / CHECKPOINT).exists()
    if unfinished and not (resume or force):
        raise HiergenError(
            f"{folder} holds an unfinished run. Add --resume to go on with it, or "
            "--force to start again."
        )
    if unfinished and resume and not settings.finetune:
        raise HiergenError(f"{folder} was being fine-tuned. Add --finetune to go on.")
    remove_scratch_files(folder)
    resumable = resume and (unfinished or current(folder, MANIFEST).exists())
    check_destination(folder, force or resumable)


def choices(job: Job, settings: Training) -> tuple[object, ...]:
    """What decides a finished run, besides what a checkpoint is tied to."""
    reserved = job.reserved and job.reserved.targets.tolist()
    tuning = settings.finetune, settings.batch_size, settings.learning_rate
    return (
        job.calibration,
        reserved,
        settings.epochs,
        str(settings.label_vectors),
        tuning,
    )


def finished_run(folder: Path, digest: str) -> Run | None:
    """A scheduler may start a job again that was killed just after it had saved."""
    if (folder / CHECKPOINT).exists() or not current(folder, MANIFEST).exists():
        return None
    run = load(folder)
    if run.record.get("job") != digest:
        check_destination(folder, force=False)
    log.info(f"{folder} is already finished")
    run.head.cpu()
    return run


def save_run(run: Run, folder: Path, force: bool) -> None:
    try:
        save(run, folder, force)
    except HiergenError as error:
        if not (folder / CHECKPOINT).exists():
            raise
        raise HiergenError(
            f"{error}{how_to_resume(folder, 'Make room, then')}"
        ) from error
    (folder / CHECKPOINT).unlink(missing_ok=True)


def finish(
    job: Job,
    frozen: Extracted,
    tuning: Checkpoint | None,
    settings: Training,
    digest: str,
) -> Run:
    """Calibrate the best fine-tuned model, or else a head on the frozen features."""
    backbone, weights, reserved = job.backbone, None, frozen.reserved
    if tuned := tuning and best_model(job, tuning, settings.seed):
        backbone, weights = tuned.backbone, tuned.weights
        fitted, held = tuned.fitted, tuned.validation
        if job.reserved:
            photos = job.reserved.rows.photos or ()
            reserved = job.reserved.examples(extract(photos, backbone, weights))
    else:
        fitted = job.fit(frozen.training, frozen.validation, settings)
        held = frozen.validation or frozen.training
    calibration = calibrate(
        fitted.head,
        job.blueprint.tree,
        fitted.held_out,
        job.calibration,
        class_counts=fitted.class_counts,
        reserved=held_out_logits(fitted.head, reserved) if reserved else None,
    )
    extras = fit_extras(job.blueprint, fitted.head, fitted.held_out, held, settings)
    record = {
        "hiergen": version("hiergen"),
        "rows": len(job.training.rows),
        "job": digest,
        "photo_sample": sample_of(job.training.rows),
        "seed": settings.seed,
        "fit": fitted.record | extras,
        "held_out": summarise_held_out(
            job.blueprint,
            fitted.head,
            fitted.held_out.logits,
            fitted.held_out.targets,
            calibration.background,
        ),
    }
    return Run(
        blueprint=job.blueprint,
        head=fitted.head,
        calibration=calibration,
        backbone=backbone,
        backbone_weights=weights,
        label_map=job.label_map,
        record=record,
    )


def fit_extras(
    blueprint: Blueprint,
    head: Head,
    held_out: HeldOut,
    examples: Examples,
    settings: Training,
) -> dict[str, Any]:
    """Fit the layers that read calibrated probabilities, and say what was chosen.

    The held-out rows are among `examples`. The papers train these layers with the rest.
    """
    record: dict[str, Any] = {}
    if blueprint.level_predictor and not blueprint.paper:
        assert examples.levels is not None
        record["level_predictor"] = fit_level_predictor(
            head,
            blueprint.tree,
            held_out,
            examples.levels,
            examples.groups,
            settings.seed,
        )
    if blueprint.attributes and not blueprint.paper:
        record["attribute_slope"] = fit_attribute_layer(head, held_out)
    return record
