"""A trained classifier: a head, its calibration, and the encoder that feeds it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ...compiler.declaring import Option, method_with_keywords
from ...compiler.tree import Tree
from ..calibration.threshold import CONFIDENCE, Calibration
from ..compute.blocks import slices
from ..compute.torch_state import own_torch_state
from ..data.sources import Inputs, read_inputs, read_text_inputs
from ..encoders.choosing import encoder_for
from ..encoders.protocol import Encoder, encoded, short_keys
from ..examples import Examples
from ..heads import Head, as_input
from ..settings import Answering, Columns, TextColumns, check_accuracy
from ..words import Words, word_logits
from . import format, saving
from .answers import Answerer
from .predictions import Prediction


@dataclass(frozen=True, eq=False, repr=False)
class Predicting(Answering):
    inputs: Annotated[
        Inputs,
        Option("Texts, paths, PIL images, a DataFrame, or an array of features."),
    ]


@dataclass(eq=False)
class Run:
    """It may be pickled, and used from several threads at once."""

    blueprint: Blueprint
    head: Head
    encoder: Encoder
    calibration: Calibration | None = None
    """None for a model that was adopted without calibration rows."""
    label_map: dict[str, str] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    """How the run was made, and how it did on held-out rows."""
    training_keys: np.ndarray = field(default_factory=lambda: np.arange(0))
    """By which it knows the rows that it was trained on."""
    words: Words | None = None
    """What the exact words of a text add to the head's logits."""

    def __repr__(self) -> str:
        head, classes = self.blueprint.head, self.tree.class_count
        return f"<Run: a {head} head, {classes:,} classes, on {self.encoder.name}>"

    # A head's class exists only in the process that generated it, so a pickle holds
    # the files of a saved run.
    def __getstate__(self) -> dict[str, bytes]:
        return format.to_files(self) | {format.CARRIED: self.encoder.folder.encode()}

    def __setstate__(self, files: dict[str, bytes]) -> None:
        carried = files[format.CARRIED].decode()
        # On another machine, the backbone is found by its name.
        carried = carried if Path(carried).is_dir() else ""
        vars(self).update(
            format.from_files(files.__getitem__, Path("the pickled run"), carried)
        )

    @property
    def tree(self) -> Tree:
        return self.blueprint.tree

    def save(
        self, folder: Path | str, force: bool = False, with_backbone: bool = False
    ) -> None:
        """Write the folder that `hiergen.load` and the commands open. `with_backbone`,
        it needs no network. A run that came with its backbone keeps it."""
        saving.save(
            self, Path(folder), force, with_backbone or bool(self.encoder.folder)
        )

    @method_with_keywords(Predicting)
    def predict(self, options: Predicting) -> list[Prediction]:
        """A prediction for each text, photo or row."""
        return list(self._predictions(options))

    @method_with_keywords(Predicting)
    def stream(self, options: Predicting) -> Iterator[Prediction]:
        """Predictions as they are made, in input order and in bounded memory."""
        return self._predictions(options)

    def _predictions(self, options: Predicting) -> Iterator[Prediction]:
        # The caller's own code runs between batches, in the state that it chose.
        advance = own_torch_state()(next)
        with own_torch_state():
            threshold = self.threshold(options.accuracy)
            answer = Answerer(self.blueprint, self.head, self.words, options, threshold)
        source = ""
        for examples in filter(len, self._parts(options)):
            source, encoder = examples.source, encoder_for(examples, self.encoder)
            batches = own_torch_state()(encoder.stream)(examples, options.compile)
            while batch := advance(batches, None):
                rows, features = batch
                for block in slices(len(rows), len(self.tree)):
                    names = list(map(examples.name, rows[block]))
                    tokens = self.words and encoder.tokens(examples.inputs[rows[block]])
                    yield from answer(names, features[block], tokens)
        answer.warn_if_unusual(source)

    def _parts(self, options: Predicting) -> Iterable[Examples]:
        if self.encoder.kind == "texts":
            return read_text_inputs(options.inputs, self.columns(options))
        options.refuse(("text_column",), f"for a run on {self.encoder.kind}")
        return [read_inputs(options.inputs)]

    def columns(self, given: TextColumns) -> Columns:
        """The columns that it was trained on, unless others are given."""
        return Columns(
            **self.record.get("columns", {}) | column_record(given).get("columns", {})
        )

    def threshold(self, accuracy: float | None = None) -> float | None:
        """The threshold for an accuracy. None leaves the answer to the head as it
        is."""
        if accuracy is None:
            return None
        if self.calibration is None:
            # With nothing to check them against, the probabilities must be believed.
            return check_accuracy(accuracy)
        return self.calibration.threshold(accuracy)

    def answer_rule(self, accuracy: float | None = None) -> dict[str, Any]:
        """What sets the answers, as evaluations and exported files state it.

        The threshold is None where the level predictor decides, and the accuracy is
        None unless the threshold was calibrated for it.
        """
        threshold, calibration = self.threshold(accuracy), self.calibration
        if threshold is None and self.blueprint.level_predictor:
            calibration = None
        elif threshold is None:
            threshold = self.head.threshold.item()
        guaranteed = calibration is not None and calibration.is_guaranteed(accuracy)
        return {
            "threshold": threshold,
            "accuracy": calibration and (accuracy or calibration.accuracy),
            "guaranteed": guaranteed,
            "confidence": CONFIDENCE if guaranteed else None,
        }

    def was_trained_on(self, examples: Examples) -> np.ndarray:
        if not len(self.training_keys) or examples.kind != self.encoder.kind:
            return np.zeros(len(examples), bool)
        return np.isin(short_keys(self.encoder, examples), self.training_keys)

    def encode(self, examples: Examples) -> Examples:
        return encoded(encoder_for(examples, self.encoder), examples)

    def classified(
        self,
        features: np.ndarray,
        threshold: float | None = None,
        tokens: np.ndarray | None = None,
    ) -> Iterator[dict[str, Tensor]]:
        """The head's own `classify`, for one block of rows after another."""
        for block in slices(len(features), max(features[0].size, len(self.tree))):
            with torch.inference_mode():
                inputs = as_input(self.head, features[block])
                extra = word_logits(self.words, tokens, block, inputs)
                outputs = self.head.classify(inputs, threshold, extra)
            yield outputs


def column_record(settings: TextColumns) -> dict[str, Any]:
    """What a run remembers of the headings that it was told of."""
    names = (
        name for name in settings.given() if name in ("text_column", "label_column")
    )
    chosen = {name: getattr(settings, name) for name in names}
    return {"columns": chosen} if chosen else {}


def load(run: Run | Path | str) -> Run:
    """Open a saved run. The head is rebuilt: no code or pickle in the folder is run."""
    return run if isinstance(run, Run) else Run(**format.read(Path(run)))


def files_of(run: Run | Path | str) -> list[Path]:
    """Those of a run that is given as its folder."""
    names = format.MANIFEST, format.SOURCE, *format.TENSOR_FILES
    return [] if isinstance(run, Run) else [Path(run, name) for name in names]
