"""Make a pretrained flat classifier hierarchical, with no training."""

from dataclasses import replace
from pathlib import Path

from ...compiler.cells import Source
from ...compiler.errors import HiergenError
from ...compiler.labels import find_nodes, match_labels, read_label_map
from ...compiler.messages import logger
from ...compiler.options import Options, Reading, Selection, Shape
from ...compiler.pipeline import plan_ontology
from ...compiler.readers import read_list
from ...compiler.readers.formats import wordnet
from ...compiler.sources import read_source
from ...compiler.tree import Tree
from ...compiler.version import VERSION
from ..calibration import CalibrationSettings
from ..calibration.adopted import calibrate_adopted, guard_of_weights
from ..compute.device import choose_device
from ..compute.torch_state import own_torch_state
from ..data.labelling import label_rows
from ..data.sources import read_data
from ..data.splits import TEST, TRAIN, VALIDATION, part_of
from ..encoders.photos.backbone import describe_backbone
from ..encoders.photos.classifier import pretrained_classifier
from ..encoders.photos.encoder import PhotoEncoder
from ..heads import build_head
from ..run.format import check_destination
from ..run.run import Run
from ..settings import Calibrating

log = logger(__name__)


@own_torch_state()
def adopt(
    model: str,
    output: Path | str | None = None,
    ontology: Source | None = None,
    reading: Reading = Reading(),
    selection: Selection = Selection(),
    settings: Calibrating = Calibrating(),
    force: bool = False,
) -> Run:
    """A run whose top class is always that of a timm model."""
    if ontology is None:
        reading.allow_only((), "without --ontology")
    if settings.calibration is None:
        settings.refuse(("background",), "without --calibration")
    if output is not None:
        check_destination(Path(output), force)
    backbone = describe_backbone(model)
    classifier = pretrained_classifier(backbone)
    label_map = read_label_map(settings.label_map)
    labels = model_labels(model, classifier.labels, selection)
    labels = tuple(label_map.get(label, label) for label in labels)
    if len(labels) != len(classifier.weight):
        raise HiergenError(
            f"{model} has {len(classifier.weight):,} outputs, but --classes names "
            f"{len(labels):,}. List one class for each output, in the model's order."
        )
    if ontology is not None:
        hierarchy = read_source(ontology, reading)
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
    (layer,) = head.layers("input")
    layer.load_state_dict({"weight": classifier.weight, "bias": classifier.bias})
    record = {"hiergen": VERSION, "adopted": model}
    encoder = PhotoEncoder(backbone)
    run = Run(blueprint, head, encoder, None, label_map, record)
    head.guard.load_state_dict(guard_of_weights(head, encoder.meaningless()))
    if settings.calibration is not None:
        background = tuple(find_nodes(tree, settings.background, source="--background"))
        wanted = CalibrationSettings(settings.accuracy, background=background)
        rows = part_of(read_data(settings.calibration), VALIDATION, TEST, TRAIN)
        rows = run.encode(label_rows(rows, tree, label_map))
        run.calibration = calibrate_adopted(head, tree, rows, wanted)
    else:
        head.threshold.fill_(settings.accuracy)
        log.info(
            f"Answers need a probability above {max(settings.accuracy, 0.5):.0%}, as "
            "the model states it. Add --calibration data to measure their accuracy."
        )
    head.to(choose_device())
    if output is not None:
        run.save(output, force)
    return run


def model_labels(
    model: str, own: tuple[str, ...] | None, selection: Selection
) -> tuple[str, ...]:
    """The model's classes in logit order. They are never guessed from a hierarchy."""
    if isinstance(selection.classes, Path):
        return tuple(read_list(selection.classes))
    if labels := selection.classes or own:
        return tuple(labels)
    raise HiergenError(
        f"{model} does not say what its outputs mean. Give --classes a list with one "
        "class for each output, in the model's order."
    )


def check_one_class_each(tree: Tree, labels: tuple[str, ...], model: str) -> None:
    indices = match_labels(tree, labels, source=model)
    if [indices[label] for label in labels] != list(range(tree.class_count)):
        raise HiergenError(
            f"Each of the {len(labels):,} outputs of {model} must be a class of its "
            "own, or its top class would change. Check --classes, --root and --exclude."
        )
