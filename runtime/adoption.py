"""Make a pretrained flat classifier hierarchical, with no training."""

import logging
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import torch

from ..compiler.errors import HiergenError
from ..compiler.labels import match_labels
from ..compiler.options import Options, Reading, Selection, Shape
from ..compiler.pipeline import plan_ontology
from ..compiler.readers import read, read_list, wordnet
from ..compiler.tree import Tree
from .backbone import describe_backbone, pretrained_classifier
from .calibration import CalibrationSettings, calibrate_adopted
from .data import read_data
from .device import choose_device
from .fitting import held_out_logits
from .heads import build_head
from .labelled import background_of, label_map_of, label_rows
from .run import Run
from .run_format import check_destination, save
from .settings import Calibrating

log = logging.getLogger(__name__)


def adopt(
    model: str,
    output: Path | str | None = None,
    ontology: Path | str | None = None,
    reading: Reading = Reading(),
    selection: Selection = Selection(),
    settings: Calibrating = Calibrating(),
    force: bool = False,
) -> Run:
    """A run whose top class is always that of a timm model."""
    if output is not None:
        check_destination(Path(output), force)
    rate = CalibrationSettings(settings.accuracy)
    backbone = describe_backbone(model)
    classifier = pretrained_classifier(backbone)
    label_map = label_map_of(settings)
    labels = model_labels(model, classifier.labels, selection)
    labels = tuple(label_map.get(label, label) for label in labels)
    if len(labels) != len(classifier.weight):
        raise HiergenError(
            f"{model} has {len(classifier.weight):,} outputs, but --classes names "
            f"{len(labels):,}. List one class for each output, in the model's order."
        )
    if ontology is not None:
        hierarchy = read(Path(ontology), reading)
    elif all(map(wordnet.is_synset, labels)):
        hierarchy = wordnet.read_synsets(labels, model)
    else:
        raise HiergenError(
            f"The classes of {model} are not WordNet's. Give their hierarchy with "
            "--ontology."
        )
    options = Options(reading, replace(selection, classes=labels), Shape(head="flat"))
    blueprint = plan_ontology(hierarchy, options)
    tree = blueprint.tree
    check_one_class_each(tree, labels, model)
    head = build_head(blueprint, backbone.width).eval()
    head.direct.load_state_dict({"weight": classifier.weight, "bias": classifier.bias})
    record = {"hiergen": version("hiergen"), "adopted": model}
    run = Run(blueprint, head, None, backbone, None, label_map, record)
    rate = replace(rate, background=background_of(settings, tree))
    if settings.calibration is not None:
        data = label_rows(read_data(settings.calibration), tree, label_map)
        rows = held_out_logits(head, data.examples(run.features(data.rows)))
        run.calibration = calibrate_adopted(head, tree, rows, rate)
    else:
        head.threshold = torch.tensor(rate.accuracy)
        log.info(
            f"Answers need a probability above {rate.accuracy:.0%}, as the model "
            "states it. Add --calibration DATA for a guaranteed accuracy."
        )
    head.to(choose_device())
    if output is not None:
        save(run, output, force)
    return run


def model_labels(
    model: str, own: tuple[str, ...] | None, selection: Selection
) -> tuple[str, ...]:
    """The model's classes in logit order. They are never guessed from a hierarchy."""
    if isinstance(selection.classes, Path):
        return tuple(read_list(selection.classes))
    if labels := selection.classes or own:
        return labels
    raise HiergenError(
        f"{model} does not say what its outputs mean. Give --classes a list with one "
        "class for each output, in the model's order."
    )


def check_one_class_each(tree: Tree, labels: tuple[str, ...], model: str) -> None:
    places = match_labels(tree, labels, source=model)
    if [places[label] for label in labels] != list(range(tree.class_count)):
        raise HiergenError(
            f"Each of the {len(labels):,} outputs of {model} must be a class of its "
            "own, or its top class would change. Check --classes, --root and --exclude."
        )
