"""CLIP and SigLIP, which put photos and names in one space.

Each is loaded by its own library, open_clip or transformers, whose name and a colon
start the model's name in a spec.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...compute.torch_state import seeded
from ..hub import loading, model_file, quiet_transformers, with_revision
from .preprocessing import Preprocessing
from .weights import FOLDER, HUB

OPEN_CLIP, TRANSFORMERS = "open_clip:", "transformers:"
_TEXTS_TOGETHER = 64
_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def is_joint(name: str) -> bool:
    return name.startswith((OPEN_CLIP, TRANSFORMERS))


def joint_name(name: str) -> str | None:
    """The full name, if this folder or repository holds a model of photos and texts."""
    folder = Path(name.removeprefix(FOLDER)).expanduser()
    source = str(folder.resolve()) if folder.is_dir() else name.removeprefix(HUB)
    if not folder.is_dir() and ("/" not in source or source.startswith("timm/")):
        # Asking the Hub about each of timm's models would need a network every time.
        if not any(word in source.lower() for word in ("clip", "siglip")):
            return None
        source = source if "/" in source else f"timm/{source}"
    if model_file(source, "open_clip_config.json"):
        return OPEN_CLIP + source
    with suppress(ValueError):
        config = model_file(source, "config.json")
        if (
            config
            and {"text_config", "vision_config"}
            <= json.loads(config.read_bytes()).keys()
        ):
            return TRANSFORMERS + source
    return None


class ImageTower(nn.Module):
    """Normalised pixels -> features of length 1."""

    def __init__(self, visual: nn.Module, projection: nn.Module | None = None) -> None:
        super().__init__()
        self.visual, self.projection = visual, projection or nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        found = self.visual(images)
        pooled = found if isinstance(found, Tensor) else found.pooler_output
        return functional.normalize(self.projection(pooled).float())


class JointModel:
    model: Any
    tower: ImageTower
    preprocessing: Preprocessing

    @property
    def scale(self) -> float:
        """What the model multiplies a cosine by."""
        return float(self.model.logit_scale.detach().exp())

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        starts = range(0, len(texts), _TEXTS_TOGETHER)
        parts = [self._embed(list(texts[at : at + _TEXTS_TOGETHER])) for at in starts]
        return torch.cat(parts).float().numpy()

    def _embed(self, texts: list[str]) -> Tensor:
        raise NotImplementedError


class _OpenClip(JointModel):
    def __init__(self, source: str) -> None:
        import open_clip

        self._name = (FOLDER if Path(source).is_dir() else HUB) + source
        self.model = open_clip.create_model(self._name, require_pretrained=True).eval()
        self._tokenizer = open_clip.get_tokenizer(self._name)
        self.tower = ImageTower(self.model.visual)
        steps = open_clip.get_model_preprocess_cfg(self.model)
        side = steps["size"]
        modes = {"shortest": "center", "longest": "border", "squash": "squash"}
        self.preprocessing = Preprocessing(
            (side, side) if isinstance(side, int) else (side[0], side[1]),
            1.0,
            modes[steps["resize_mode"]],
            steps["interpolation"],
            tuple(steps["mean"]),
            tuple(steps["std"]),
        )

    def _embed(self, texts: list[str]) -> Tensor:
        return self.model.encode_text(self._tokenizer(texts))


class _Transformers(JointModel):
    def __init__(self, source: str) -> None:
        from transformers import AutoModel, AutoProcessor

        name, revision = with_revision(source)
        with quiet_transformers():
            self.model, processor = (
                kind.from_pretrained(name, revision=revision)
                for kind in (AutoModel, AutoProcessor)
            )
        self.model.float().eval()
        self._tokenizer, steps = processor.tokenizer, processor.image_processor
        projection = getattr(self.model, "visual_projection", None)
        self.tower = ImageTower(self.model.vision_model, projection)
        is_cropped = getattr(steps, "do_center_crop", False)
        frame = steps.crop_size if is_cropped else steps.size
        shortest = steps.size.get("shortest_edge") if is_cropped else None
        self.preprocessing = Preprocessing(
            (frame["height"], frame["width"]),
            frame["height"] / (shortest or steps.size["height"]),
            "center" if shortest else "squash",
            _FILTERS[int(steps.resample)],
            tuple(steps.image_mean),
            tuple(steps.image_std),
        )

    def _embed(self, texts: list[str]) -> Tensor:
        # SigLIP pools the last position, and was trained on lower case at full length.
        length = self.model.config.text_config.max_position_embeddings
        inputs = self._tokenizer(
            [text.lower() for text in texts],
            padding="max_length",
            max_length=length,
            truncation=True,
            return_tensors="pt",
        )
        found = self.model.get_text_features(input_ids=inputs["input_ids"])
        return found if isinstance(found, Tensor) else found.pooler_output


@lru_cache(maxsize=1)
def load_joint(name: str) -> JointModel:
    kind = _OpenClip if name.startswith(OPEN_CLIP) else _Transformers
    source = name.partition(":")[2]
    with seeded(0), loading(source, "a CLIP or SigLIP model"):
        return kind(source)
