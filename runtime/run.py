"""A trained classifier: a head, its calibration, and the backbone that feeds it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..compiler.blueprint import Blueprint
from ..compiler.errors import HiergenError
from ..compiler.tree import Tree
from .answers import Answerer
from .backbone import BackboneSpec, Weights
from .calibration import Calibration, CalibrationSettings
from .data import Rows
from .encoder import Encoder
from .extraction import extract
from .heads import Head, as_input
from .inputs import Inputs, as_rows, head_features
from .predictions import Prediction
from .settings import Answering

# Values in the input or the logits of one batch, which bounds the memory in use.
BATCH_VALUES = 2**22


@dataclass(eq=False)
class Run:
    blueprint: Blueprint
    head: Head
    calibration: Calibration | None = None
    """None for a model that was adopted without calibration rows."""
    backbone: BackboneSpec | None = None
    """None for a run that was trained on features."""
    backbone_weights: Weights | None = field(default=None, repr=False)
    label_map: dict[str, str] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    """How the run was made, and how it did on held-out rows."""

    def __repr__(self) -> str:
        inputs = self.backbone.name if self.backbone else "features"
        classes = self.tree.class_count
        return f"<Run: a {self.blueprint.head} head, {classes:,} classes, on {inputs}>"

    @property
    def tree(self) -> Tree:
        return self.blueprint.tree

    def predict(self, inputs: Inputs, **answering: Any) -> list[Prediction]:
        """A prediction for each photo or row. The keywords are those of `Answering`."""
        return list(self.stream(inputs, Answering(**answering)))

    def stream(
        self, inputs: Inputs, answering: Answering = Answering()
    ) -> Iterator[Prediction]:
        """Predictions as they are made, in input order and in bounded memory."""
        rows = as_rows(inputs)
        threshold = self.threshold(answering.accuracy)
        answer = Answerer(self.blueprint, self.head, answering, threshold)
        for places, features in self._batches(rows, answering.compile):
            yield from answer([rows.inputs[place] for place in places], features)

    def threshold(self, accuracy: float | None = None) -> float | None:
        """The threshold for a rate. None leaves the answer to the head as it is."""
        if accuracy is None:
            return None
        if self.calibration is None:
            # With nothing to check them against, the probabilities must be believed.
            return CalibrationSettings(accuracy).accuracy
        return self.calibration.threshold(accuracy)

    @torch.inference_mode()
    def classify(
        self, features: np.ndarray | Tensor, threshold: float | None = None
    ) -> dict[str, Tensor]:
        """The head's own `classify`, for one batch of features."""
        return self.head.classify(as_input(self.head, features), threshold)

    def features(self, rows: Rows) -> np.ndarray:
        """What the head reads for these rows. Those of photos are cached."""
        if rows.features is not None:
            return head_features(rows, self.blueprint, self.head.in_features)
        spec = self._backbone_for(rows)
        return extract(rows.photos or (), spec, self.backbone_weights)

    def feature_batches(self, rows: Rows) -> Iterator[tuple[range, np.ndarray]]:
        """`features` in batches of bounded size, each with its rows' numbers."""
        features = self.features(rows)
        size = max(1, BATCH_VALUES // max(features[:1].size, len(self.tree)))
        for start in range(0, len(features), size):
            batch = features[start : start + size]
            yield range(start, start + len(batch)), batch

    def _batches(
        self, rows: Rows, compile: bool
    ) -> Iterator[tuple[list[int] | range, np.ndarray]]:
        if rows.features is None:
            return self._encoder(rows, compile).stream(rows.photos or ())
        return self.feature_batches(rows)

    def _backbone_for(self, rows: Rows) -> BackboneSpec:
        if self.backbone is None:
            raise HiergenError(
                f"{rows.source} holds photos, but the run was trained on features. "
                "Give an .npz of features that were made in the same way."
            )
        return self.backbone

    def _encoder(self, rows: Rows, compile: bool) -> Encoder:
        """Built on first use and kept, since that takes far longer than a photo."""
        if compile not in self._encoders:
            self._encoders[compile] = Encoder(
                self._backbone_for(rows), self.backbone_weights, compile=compile or None
            )
        return self._encoders[compile]

    @cached_property
    def _encoders(self) -> dict[bool, Encoder]:
        return {}
