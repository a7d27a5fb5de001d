"""Write a run as one file that runs without hiergen."""

import copy
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ...compiler.errors import HiergenError
from ...compiler.files import refuse_to_overwrite, replacing
from ...compiler.wording import first_line
from ..compute.torch_state import own_torch_state
from ..encoders.protocol import Takes
from ..heads import STATUSES, Head
from ..run.run import Run, files_of, load
from ..settings import ExportFormat
from ..words import Words
from .comparison import differences
from .formats import FORMATS, LABELS, PREPROCESSING, Payload

OUTPUTS = (
    "class_index",
    "chain",
    "chain_probability",
    "answer_index",
    "attributes",
    "status",
    "familiarity",
    "probabilities",
)


class Classifier(nn.Module):
    """Backbone, head and calibrated decoding, as one graph."""

    def __init__(
        self,
        backbone: nn.Module,
        head: Head,
        words: Words | None,
        threshold: float | None,
    ) -> None:
        super().__init__()
        self.words = words
        self.backbone, self.head, self.threshold = backbone, head, threshold

    def everything(self, inputs: Tensor) -> dict[str, Tensor]:
        extra = None if self.words is None else self.words(inputs)
        outputs = self.head.classify(self.backbone(inputs), self.threshold, extra)
        return outputs | {"probabilities": self.head.probabilities(outputs["logits"])}

    def forward(self, inputs: Tensor) -> dict[str, Tensor]:
        outputs = self.everything(inputs)
        return {name: outputs[name] for name in OUTPUTS if name in outputs}


@own_torch_state()
def export(
    run: Run | Path | str,
    output: Path | str,
    format: ExportFormat | None = None,
    *,
    head_only: bool = False,
    any_size: bool = False,
    accuracy: float | None = None,
    force: bool = False,
) -> None:
    """Write the file, but only once it has been loaded back and has matched the run.

    The format defaults to the file's suffix. A run that was trained on features has
    only a head. `accuracy` asks for another accuracy than the run's own.
    """
    output = Path(output)
    name = format or output.suffix.lower().removeprefix(".")
    if name not in FORMATS:
        raise HiergenError(f"{output}: add --format onnx, pt2 or tensorrt.")
    if output.is_dir():
        raise HiergenError(f"{output} is a folder. Give a file to write.")
    refuse_to_overwrite(output, force, inputs=files_of(run))
    with _quietly():
        kind = FORMATS[name]()
    run = load(run)
    if any_size and (head_only or run.encoder.kind != "photos"):
        raise HiergenError("--any-size is for a graph that takes photos. Leave it out.")
    takes = "features" if head_only else "any size" if any_size else "usual"
    graph, payload = _prepare(run, takes, accuracy)
    # A copy, since an exporter may move the graph to another device.
    head = copy.deepcopy(graph.head)
    with replacing(output) as scratch, torch.no_grad():
        scratch.touch()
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
    run: Run, takes: Takes, accuracy: float | None
) -> tuple[Classifier, Payload]:
    rule, front = run.answer_rule(accuracy), run.encoder.front(takes)
    head, words = copy.deepcopy((run.head, run.words))
    graph = Classifier(front.module, head, words, rule["threshold"])
    graph.cpu().float().eval().requires_grad_(False)
    inputs = {
        "input": front.input_name,
        "shape": [None, *front.shape],
        "dtype": str(front.samples.dtype).removeprefix("torch."),
    }
    notes = {
        LABELS: _labels(run) | {"answering": rule},
        PREPROCESSING: inputs | front.notes,
    }
    free = {0: "batch"} | dict(enumerate(front.free_axes[: front.shape.count(None)], 1))
    texts = {file: json.dumps(note) for file, note in notes.items()} | front.files
    return graph, Payload(graph, front.samples, front.input_name, free, texts)


def _labels(run: Run) -> dict[str, Any]:
    tree, attributes = run.tree, run.blueprint.attributes
    return {
        "ids": tree.ids,
        "names": tree.names,
        "ranks": tree.ranks,
        "parents": tree.parents,
        "class_count": tree.class_count,
        "statuses": STATUSES,
        "attributes": attributes.names if attributes else (),
    }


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
        reason = first_line(error.__cause__ or error)
        raise HiergenError(
            f"{output} was not written: the {format} exporter failed on this model "
            f"({reason:.300}). Try another --format, or --head-only."
        ) from error
