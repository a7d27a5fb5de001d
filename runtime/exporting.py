"""Write a run as one file that runs without hiergen."""

import copy
import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from ..compiler.errors import HiergenError
from ..compiler.files import refuse_to_overwrite, replacing
from .answer_rule import answer_rule
from .backbone import Backbone, BackboneSpec
from .export_check import differences, sample_inputs
from .export_formats import FORMATS, LABELS, PREPROCESSING, Payload
from .heads import Head
from .run import Run
from .run_format import load
from .weights import FOLDER

log = logging.getLogger(__name__)

OUTPUTS = ("class_index", "chain", "chain_probability", "answer_index", "attributes")
# The graph takes any number of tokens where no backbone fixes it.
SAMPLE_TOKENS = 7


class Classifier(nn.Module):
    """Backbone, head and calibrated decoding, as one graph."""

    def __init__(
        self, backbone: nn.Module, head: Head, threshold: float | None
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.threshold = backbone, head, threshold

    def everything(self, inputs: Tensor) -> dict[str, Tensor]:
        return self.head.classify(self.backbone(inputs), self.threshold)

    def forward(self, inputs: Tensor) -> dict[str, Tensor]:
        outputs = self.everything(inputs)
        return {name: outputs[name] for name in OUTPUTS if name in outputs}


def export(
    run: Run | Path | str,
    output: Path | str,
    format: Literal["onnx", "pt2", "tensorrt"] | None = None,
    *,
    head_only: bool = False,
    accuracy: float | None = None,
    force: bool = False,
) -> None:
    """Write the file, but only once it has been loaded back and has matched the run.

    The format defaults to the file's suffix. A run that was trained on features has
    only a head. `accuracy` asks for another rate than the run's own.
    """
    output = Path(output)
    name = format or output.suffix.lower().removeprefix(".")
    if name not in FORMATS:
        raise HiergenError(f"{output}: add --format onnx, pt2 or tensorrt.")
    if output.is_dir():
        raise HiergenError(f"{output} is a folder. Give a file to write.")
    refuse_to_overwrite(output, force)
    with _quietly():
        kind = FORMATS[name]()
    run = run if isinstance(run, Run) else load(run)
    graph, payload = _prepare(run, None if head_only else run.backbone, accuracy)
    # A copy, since an exporter may move the graph to another device.
    head = copy.deepcopy(graph.head)
    with replacing(output) as scratch, torch.no_grad():
        scratch.touch()
        log.info("Exporting to %s, with %s as the input", name, payload.input_name)
        # Other batch sizes than the traced one, and 1, which exporters treat apart.
        samples = payload.example.split([len(payload.example) - 1, 1])
        expected = [graph.everything(inputs) for inputs in samples]
        with _quietly(), _explaining(output, name):
            kind.write(payload, scratch)
            model, notes = kind.load(scratch)
            found = [model(inputs) for inputs in samples]
        wrong = {
            note for note, text in payload.notes.items() if notes.get(note) != text
        }
        for eager, exported in zip(expected, found, strict=True):
            wrong.update(differences(head, graph.threshold, eager, exported))
        if wrong:
            raise HiergenError(
                f"{output} was not written: once loaded back, it differed from the run "
                f"in {', '.join(sorted(wrong))}. Try another --format, or --head-only."
            )


def _prepare(
    run: Run, spec: BackboneSpec | None, accuracy: float | None
) -> tuple[Classifier, Payload]:
    rule = answer_rule(run, accuracy)
    backbone = Backbone(spec, run.backbone_weights) if spec else nn.Identity()
    graph = Classifier(backbone, copy.deepcopy(run.head), rule["threshold"])
    graph.cpu().float().eval().requires_grad_(False)
    width = run.head.in_features
    shape: Sequence[int | None]
    if spec:
        name, shape = "pixels", [3, *spec.preprocessing.size]
    elif run.blueprint.head == "sgca":
        name, shape = "tokens", [run.backbone and run.backbone.tokens, width]
    else:
        name, shape = "features", [width]
    inputs = {"input": name, "shape": [None, *shape], "dtype": "float32"}
    notes = {
        LABELS: _labels(run) | {"answering": rule},
        PREPROCESSING: inputs | _preprocessing(run.backbone, spec is not None),
    }
    free = {0: "batch"} | ({1: "token_count"} if None in shape else {})
    sizes = tuple(size or SAMPLE_TOKENS for size in shape)
    example = sample_inputs(sizes, photos=spec is not None)
    texts = {file: json.dumps(note) for file, note in notes.items()}
    return graph, Payload(graph, example, name, free, texts)


def _labels(run: Run) -> dict[str, Any]:
    tree, attributes = run.tree, run.blueprint.attributes
    return {
        "ids": tree.ids,
        "names": tree.names,
        "ranks": tree.ranks,
        "parents": tree.parents,
        "class_count": tree.class_count,
        "attributes": attributes.names if attributes else (),
    }


def _preprocessing(spec: BackboneSpec | None, inside: bool) -> dict[str, Any]:
    """What the caller must do to a photo, and nothing that the graph does itself."""
    if spec is None:
        return {}
    steps = asdict(spec.preprocessing) | {"channels": "RGB", "range": [0, 1]}
    if not inside:
        name = Path(spec.name).name if spec.name.startswith(FOLDER) else spec.name
        return steps | {"backbone": name, "finetuned": spec.finetuned}
    mean, _ = steps.pop("mean"), steps.pop("std")
    return steps | ({"border": mean} if steps["crop_mode"] == "border" else {})


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporters report on their own internals, which a user cannot act on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


@contextmanager
def _explaining(output: Path, format: str) -> Iterator[None]:
    try:
        yield
    except (HiergenError, OSError):
        raise
    except Exception as error:  # Each exporter has errors of its own.
        cause = error.__cause__ or error
        reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
        raise HiergenError(
            f"{output} was not written: the {format} exporter failed on this model "
            f"({reason:.300}). Try another --format, or --head-only."
        ) from error
