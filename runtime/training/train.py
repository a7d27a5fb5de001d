"""From labelled data and a hierarchy to a saved run."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from ...compiler.cells import Source
from ...compiler.errors import HiergenError
from ...compiler.options import Options
from ...compiler.version import VERSION
from ..compute import distributed
from ..compute.device import choose_device
from ..compute.torch_state import own_torch_state
from ..data.cutouts import Cutout
from ..encoders.protocol import short_keys
from ..examples import Examples
from ..fitting.finetuning.checkpoint import Checkpoint
from ..papers.extra_layers import fit_extra_layers
from ..run.run import Run, column_record
from ..run.storage import locked
from ..settings import Data, Training
from .answering import calibrate_answers
from .finetuning import best_model, finetune
from .job import Job, prepare_job
from .output import check_output, finished_run, save_run


@own_torch_state()
def train(
    data: Data | Examples | Sequence[Data | Examples],
    output: Path | str | None = None,
    ontology: Source | None = None,
    options: Options = Options(),
    settings: Training = Training(),
    force: bool = False,
) -> Run:
    """Fit and calibrate a head. With `output`, save the run in that folder.

    Under torchrun every process makes this call, and every one gets the run.
    """
    folder = None if output is None else Path(output)
    groups = options.reading, options.selection, options.shape, settings
    every = list(data) if isinstance(data, list | tuple) else [cast(Data, data)]
    if not every:
        raise HiergenError("Give some data.")
    inputs = [
        *every,
        ontology,
        *(one for group in groups for one in group.named_files()),
    ]
    with distributed.process_group(), ExitStack() as held:
        if folder:
            distributed.on_first(held.enter_context, locked(folder))
        distributed.on_first(check_output, folder, settings, force, inputs)
        job = prepare_job(every, ontology, options, settings)
        digest = job.digest(finished=True)
        if distributed.from_first(digest) != digest:
            raise HiergenError(
                "This process has other data or options than the first one. Give "
                "every machine the same command and the same files."
            )
        resumes = folder and settings.resume and not force
        if resumes and (run := distributed.on_first(finished_run, folder, digest)):
            return run
        job = job.with_features()
        tuning = finetune(job, folder) if settings.finetune else None
        run = distributed.on_first(_finish, job, tuning, digest)
        if folder:
            distributed.on_first(save_run, run, folder, force, settings)
    return run


def _finish(job: Job, tuning: Checkpoint | None, digest: str) -> Run:
    """Calibrate the best fine-tuned model, or else a head on the frozen features."""
    count, keys = len(job.training), short_keys(job.encoder, job.training)
    labels = np.bincount(job.training.targets, minlength=len(job.blueprint.tree))
    has_boxes = isinstance(job.training.inputs[0], Cutout)
    if tuned := tuning and best_model(job, tuning):
        job, fitted = tuned
    else:
        job = job.with_useful_features()
        fitted = job.fit(job.training, job.validation)
        job = replace(job, blueprint=fitted.blueprint or job.blueprint)
    blueprint, head, seed = job.blueprint, fitted.head, job.settings.seed
    calibration, held_out = calibrate_answers(job, fitted)
    extras = fit_extra_layers(blueprint, fitted, job.validation or job.training, seed)
    record = {
        "hiergen": VERSION,
        "rows": count,
        "job": digest,
        "seed": seed,
        "fit": fitted.record | extras,
        "held_out": held_out,
        "label_rows": labels.tolist(),
        "boxes": has_boxes,
    }
    head.to(choose_device())
    record |= column_record(job.settings)
    return Run(
        blueprint,
        head,
        job.encoder,
        calibration,
        job.label_map,
        record,
        keys,
        fitted.words,
        job.source_hierarchy,
    )
