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
from torch import Tensor, nn

from ....compiler.wording import last_two_steps
from ...compute.device import choose_precision
from ...data.cutouts import photo_of
from ...examples import Examples, Kind, objects
from ..extraction import Batch, extract, reported
from ..features import ReadyFeatures
from ..hub import files_of_model
from ..protocol import THUMBNAIL, Front, NameReader, Preview, Takes, Weights
from .backbone import Backbone, BackboneSpec, sample_pixels, verify_weights
from .decoding import least_decoded_side, open_photo
from .inference import Inference
from .joint import is_joint, load_joint
from .keys import photo_keys
from .scaling import AnySize
from .weights import find_config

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
        model = load_joint(self.spec.source)
        return NameReader(model.embed, model.scale, of_photos=True)

    @property
    def folder(self) -> str:
        return self.spec.folder

    def source_files(self) -> dict[str, Path]:
        source = self.spec.source
        if is_joint(source):
            load_joint(source)
            return files_of_model(source.partition(":")[2])
        pretrained = verify_weights(self.spec, self.weights)
        files = find_config(source), pretrained and pretrained.weights
        return {file.name: file for file in files if file}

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

    def preview(self, examples: Examples, row: int, side: int = THUMBNAIL) -> Preview:
        image = open_photo(examples.inputs[row], side).copy()
        image.thumbnail((side, side))
        # Pillow would carry a JPEG's comment over, which may say where it was taken.
        image.info.clear()
        jpeg = io.BytesIO()
        image.save(jpeg, "JPEG", quality=80)
        return Preview(last_two_steps(photo_of(examples.inputs[row])), jpeg.getvalue())

    def front(self, takes: Takes) -> Front:
        spec = self._kept
        steps = asdict(spec.preprocessing) | {"channels": "RGB", "range": [0, 1]}
        if takes == "features":
            name = (
                Path(spec.name).name
                if Path(spec.name.partition(":")[2]).is_absolute()
                else spec.name
            )
            notes = steps | {"backbone": name, "finetuned": spec.finetuned}
            notes |= {"early_block": spec.early_block} if spec.early_width else {}
            return replace(ReadyFeatures(spec.shape).front(takes), notes=notes)
        backbone, size = Backbone(spec, self.weights), spec.preprocessing.size
        if takes == "any size":
            photos = 255 * _samples((size[0] + 37, size[1] + 90)).permute(0, 2, 3, 1)
            least = least_decoded_side(max(spec.preprocessing.frame))
            return Front(
                nn.Sequential(AnySize(spec.preprocessing), backbone),
                "photo",
                (None, None, 3),
                photos.byte().contiguous(),
                {"channels": "RGB", "draft": [least, least]},
                free_axes=("height", "width"),
            )
        mean, _ = steps.pop("mean"), steps.pop("std")
        steps |= {"border": mean} if steps["crop_mode"] == "border" else {}
        return Front(backbone, "pixels", (3, *size), _samples(size), steps)

    def to_json(self) -> dict[str, Any]:
        return {"backbone": self.spec.to_json(), "pooled_only": self.pooled_only}


def _samples(size: tuple[int, int]) -> Tensor:
    """Real photos, and the same turned over and in other colours."""
    photos = sample_pixels(size)
    return torch.cat((photos, photos.flip(1, 2), 1 - photos)).contiguous()
