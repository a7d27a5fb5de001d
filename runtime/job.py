"""A training job: its data, hierarchy and backbone, read and checked."""

import hashlib
import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..compiler.blueprint import Blueprint
from ..compiler.errors import HiergenError
from ..compiler.options import Options
from ..compiler.pipeline import plan_source
from ..compiler.wording import counted
from .backbone import DEFAULT_BACKBONE, BackboneSpec, describe_backbone
from .calibration import CalibrationSettings
from .data import Data, Rows, read_data
from .examples import Examples
from .extraction import extract
from .fitting import FitSettings, Fitted, fit
from .head_needs import check_epochs, with_label_vectors, with_levels
from .inputs import head_features
from .labelled import Labelled, background_of, label_map_of, label_rows
from .overlap import without_overlap
from .settings import Training

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extracted:
    """A job's rows, with the features that the frozen backbone gives them."""

    training: Examples
    validation: Examples | None
    reserved: Examples | None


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

    def extract(self) -> Extracted:
        """Under torchrun every process makes this call, and the first gets the rows."""
        return Extracted(
            self.examples(self.training),
            self.validation and self.examples(self.validation),
            self.reserved and self.examples(self.reserved),
        )

    def fit(
        self, examples: Examples, validation: Examples | None, settings: Training
    ) -> Fitted:
        classes = self.blueprint.tree.class_count
        log.info(
            f"Fitting {counted(classes, 'class')} to {counted(len(examples), 'row')}"
        )
        # With --finetune, the epochs asked for are those of fine-tuning.
        epochs = None if settings.finetune else settings.epochs
        fitting = FitSettings(
            settings.seed, epochs=epochs, label_vectors=self.label_vectors
        )
        return fit(self.blueprint, examples, validation=validation, settings=fitting)

    def digest(self, *choices: object) -> str:
        """Tells this job from another, wherever its files happen to lie."""
        weights = self.backbone and replace(self.backbone, name="")
        digest = hashlib.sha256(
            repr((self.blueprint.to_json(), weights, choices)).encode()
        )
        for data in filter(None, (self.training, self.validation)):
            rows = data.rows
            digest.update(repr([photo.name for photo in rows.photos or ()]).encode())
            sample = (
                None if rows.features is None else rows.features[:: 1 + len(rows) // 64]
            )
            for column in (data.targets, rows.groups, rows.levels, sample):
                digest.update(b"" if column is None else column.tobytes())
        return digest.hexdigest()[:32]


def prepare(
    data: Data, ontology: Path | str | None, options: Options, settings: Training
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
    check_epochs(shape, settings)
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
    if settings.finetune:
        raise HiergenError(
            f"{rows.source} holds features, but --finetune needs photos. Give the "
            "photos, or leave the option out."
        )
    if settings.backbone or settings.image_size:
        raise HiergenError(
            f"{rows.source} already holds features, so --backbone and --image-size "
            "would do nothing. Leave them out, or give photos."
        )
    return None
