"""The encoder of photos."""

import io
import threading
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from ....compiler.wording import last_two_steps
from ...compute.device import choose_precision
from ...compute.torch_state import seeded
from ...examples import Examples, Kind, objects
from ..extraction import Batch, extract, reported
from ..features import SAMPLE_ROWS, ReadyFeatures
from ..protocol import Front, NameReader, Preview, Weights
from .backbone import Backbone, BackboneSpec
from .decoding import open_photo
from .inference import Inference
from .joint import is_joint, load_joint
from .keys import photo_keys

THUMBNAIL = 320
NOISE_SIDES = (1, 2, 4, 8, 16, 32, 64, 256)


@dataclass(frozen=True, eq=False)
class PhotoEncoder:
    spec: BackboneSpec
    weights: Weights | None = field(default=None, repr=False)
    """Those of a fine-tuned backbone."""
    pooled_only: bool = False
    """The early features are then still computed, so that one cache serves both."""
    _ready: dict[bool, Inference] = field(default_factory=dict, init=False, repr=False)

    kind: ClassVar[Kind] = "photos"
    _building: ClassVar[threading.Lock] = threading.Lock()

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self._kept.shape

    @property
    def identity(self) -> object:
        return replace(self.spec, name="")

    @property
    def blank(self) -> np.ndarray:
        return np.empty((0, *self.spec.shape), self.spec.dtype)

    @property
    def narrower(self) -> Self | None:
        return replace(self, pooled_only=True) if self._kept.early_width else None

    @property
    def _kept(self) -> BackboneSpec:
        return self.spec.pooled_only() if self.pooled_only else self.spec

    def precision(self, device: torch.device) -> torch.dtype:
        return choose_precision(device, self.spec.int8)

    def keys(self, examples: Examples) -> np.ndarray:
        return photo_keys(examples.inputs)

    @property
    def name_reader(self) -> NameReader | None:
        if not is_joint(self.name):
            return None
        model = load_joint(self.name)
        return NameReader(model.embed, model.scale, of_photos=True)

    def tokens(self, inputs: np.ndarray) -> None:
        return None

    def encode(self, examples: Examples) -> np.ndarray:
        return extract(self, examples)[..., : self.shape[-1]]

    def stream(
        self, examples: Examples, compile: bool = False
    ) -> Iterator[tuple[Sequence[int], np.ndarray]]:
        batches = self.batches(examples.inputs, compile)
        for rows, features in reported(batches, len(examples), self.kind):
            yield rows, features[..., : self.shape[-1]]

    def batches(self, inputs: np.ndarray, compile: bool = False) -> Iterator[Batch]:
        # Built on first use and kept, since that takes far longer than a photo.
        with self._building:
            if compile not in self._ready:
                self._ready[compile] = Inference(
                    self.spec, self.weights, compile=compile or None
                )
        return self._ready[compile].batches(inputs.tolist())

    def meaningless(self) -> np.ndarray:
        """The features of noise, from coarse to fine, which is a photo of nothing."""
        random, (height, width) = np.random.default_rng(0), self.spec.preprocessing.size
        grains = (
            random.integers(256, size=(side, side, 3), dtype=np.uint8)
            for side in NOISE_SIDES
        )
        photos = objects(
            [Image.fromarray(grain).resize((width, height)) for grain in grains]
        )
        return np.concatenate([batch.values for batch in self.batches(photos)])

    def preview(self, examples: Examples, row: int) -> Preview:
        image = open_photo(examples.inputs[row], THUMBNAIL)
        image.thumbnail((THUMBNAIL, THUMBNAIL))
        # Pillow would carry a JPEG's comment over, which may say where it was taken.
        image.info.clear()
        jpeg = io.BytesIO()
        image.save(jpeg, "JPEG", quality=80)
        return Preview(last_two_steps(examples.inputs[row]), jpeg.getvalue())

    def front(self, head_only: bool) -> Front:
        spec = self._kept
        steps = asdict(spec.preprocessing) | {"channels": "RGB", "range": [0, 1]}
        if head_only:
            name = (
                Path(spec.name).name
                if Path(spec.name.partition(":")[2]).is_absolute()
                else spec.name
            )
            notes = steps | {"backbone": name, "finetuned": spec.finetuned}
            notes |= {"early_block": spec.early_block} if spec.early_width else {}
            return replace(ReadyFeatures(spec.shape).front(head_only), notes=notes)
        mean, _ = steps.pop("mean"), steps.pop("std")
        steps |= {"border": mean} if steps["crop_mode"] == "border" else {}
        # To a backbone all fine noise looks alike, but patches of colour do not.
        with seeded(0):
            patches, size = torch.rand(SAMPLE_ROWS, 3, 4, 4), spec.preprocessing.size
        samples = functional.interpolate(patches, size, mode="bilinear")
        return Front(Backbone(spec, self.weights), "pixels", (3, *size), samples, steps)

    def to_json(self) -> dict[str, Any]:
        return {"backbone": self.spec.to_json(), "pooled_only": self.pooled_only}
