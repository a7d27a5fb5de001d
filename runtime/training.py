"""From labelled data and a hierarchy to a saved run."""

import logging
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..compiler.blueprint import Blueprint
from ..compiler.errors import HiergenError
from ..compiler.options import Options
from ..compiler.pipeline import plan_source
from .backbone import DEFAULT_BACKBONE, BackboneSpec, describe_backbone
from .calibration import CalibrationSettings, HeldOut, calibrate
from .data import Rows, read_data
from .device import choose_device
from .examples import Examples
from .extraction import extract
from .fitting import FitSettings, fit, held_out_logits
from .fitting.attributes import fit_attribute_layer
from .fitting.levels import fit_level_predictor
from .head_needs import with_label_vectors, with_levels
from .heads import Head
from .inputs import head_features
from .labelled import Labelled, background_of, label_map_of, label_rows
from .overlap import without_overlap
from .run import Run
from .run_format import check_destination, save
from .settings import Training
from .summary import summarise_held_out

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A training job whose inputs have all been read and checked."""

    blueprint: Blueprint
    backbone: BackboneSpec | None
    training: Labelled
    validation: Labelled | None
    reserved: Labelled | None
    """The --calibration rows."""
    label_map: dict[str, str]
    calibration: CalibrationSettings
    label_vectors: np.ndarray | None

    def examples(self, data: Labelled) -> Examples:
        if self.backbone and data.rows.photos is not None:
            return data.examples(extract(data.rows.photos, self.backbone))
        own = self.training.rows.features
        if own is None or data.rows.features is None:
            raise HiergenError(
                f"{self.training.rows.source} and {data.rows.source} must both hold "
                "photos, or both features."
            )
        return data.examples(head_features(data.rows, self.blueprint, own.shape[-1]))


def train(
    data: Path | str,
    output: Path | str | None = None,
    ontology: Path | str | None = None,
    options: Options = Options(),
    settings: Training = Training(),
    force: bool = False,
) -> Run:
    """Fit and calibrate a head. With `output`, save the run in that folder."""
    if output is not None:
        check_destination(Path(output), force)
    job = prepare(data, ontology, options, settings)
    run = fit_frozen(job, settings)
    if output is not None:
        save(run, output, force)
    return run


def prepare(
    data: Path | str, ontology: Path | str | None, options: Options, settings: Training
) -> Job:
    rows, label_map = read_data(data), label_map_of(settings)
    if ontology is None and not Path(rows.source).is_dir():
        raise HiergenError(
            f"{rows.source} has labels but no hierarchy. Give one with --ontology."
        )
    labels = dict.fromkeys(rows.labels or ())
    blueprint = plan_source(ontology or rows.source, options, labels, label_map)
    tree, used = blueprint.tree, [rows]

    def held_out(data: Path | None, option: str) -> Labelled | None:
        if data is None:
            return None
        used.append(without_overlap(read_data(data), used, option))
        return label_rows(used[-1], tree, label_map)

    training = label_rows(rows, tree, label_map)
    validation = held_out(settings.val, "--val")
    shape = options.shape
    blueprint = with_levels(blueprint, shape, rows, validation and validation.rows)
    blueprint, label_vectors = with_label_vectors(blueprint, shape, settings)
    return Job(
        blueprint=blueprint,
        training=training,
        validation=validation,
        label_vectors=label_vectors,
        reserved=held_out(settings.calibration, "--calibration"),
        label_map=label_map,
        calibration=CalibrationSettings(
            settings.accuracy, settings.prior, background_of(settings, tree)
        ),
        backbone=choose_backbone(rows, blueprint, settings),
    )


def choose_backbone(
    rows: Rows, blueprint: Blueprint, settings: Training
) -> BackboneSpec | None:
    if rows.photos is not None:
        name = settings.backbone or DEFAULT_BACKBONE
        tokens = blueprint.head == "sgca"
        return describe_backbone(name, settings.image_size, tokens=tokens)
    if settings.backbone or settings.image_size:
        raise HiergenError(
            f"{rows.source} already holds features, so --backbone and --image-size "
            "would do nothing. Leave them out, or give photos."
        )
    return None


def fit_frozen(job: Job, settings: Training) -> Run:
    tree = job.blueprint.tree
    examples = job.examples(job.training)
    validation = job.validation and job.examples(job.validation)
    reserved = job.reserved and job.examples(job.reserved)
    log.info(f"Fitting {tree.class_count:,} classes to {len(examples):,} rows")
    fitted = fit(
        job.blueprint,
        examples,
        validation=validation,
        settings=FitSettings(
            settings.seed, epochs=settings.epochs, label_vectors=job.label_vectors
        ),
    )
    calibration = calibrate(
        fitted.head,
        tree,
        fitted.held_out,
        job.calibration,
        class_counts=fitted.class_counts,
        reserved=held_out_logits(fitted.head, reserved) if reserved else None,
    )
    extras = fit_extras(
        job.blueprint, fitted.head, fitted.held_out, validation or examples, settings
    )
    record = {
        "hiergen": version("hiergen"),
        "rows": len(examples),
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
        head=fitted.head.to(choose_device()),
        calibration=calibration,
        backbone=job.backbone,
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
