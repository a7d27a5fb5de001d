"""A timm model that turns photos into features, and the record that identifies it."""

import copy
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....compiler.errors import HiergenError
from ....compiler.files import replacing
from ....compiler.wording import first_line
from ...compute.torch_state import seeded
from ..cache import backbone_path
from ..protocol import Weights, hash_weights
from .joint import is_joint, load_joint
from .preprocessing import Preprocessing
from .weights import FOLDER, Pretrained, find_config, find_pretrained

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
# DINOv2's own 518 px costs seven times as much, and most of its training was at 224.
DINOV2_SIZE = 224


@dataclass(frozen=True)
class BackboneSpec:
    """Everything that decides a photo's features."""

    name: str
    preprocessing: Preprocessing
    weight_hash: str
    width: int
    """Of the pooled features."""
    tokens: int = 0
    """Tokens for each photo, the pooled one first. 0 means pooled features alone."""
    finetuned: bool = False
    """The weights are a run's own, and not the published ones."""
    early_block: int = 0
    early_width: int = 0
    """Of the mean over the photo of that block's output, which follows the pooled
    features. Early blocks keep the colour and texture that the last one ignores."""
    int8: bool = False
    """Whether it may run in int8. The run's calibration has then allowed for that."""
    folder: str = field(default="", repr=False, compare=False)
    """Where the model's files are, if a run carries them."""

    @property
    def source(self) -> str:
        """The name to load it by."""
        kind, colon, _ = self.name.partition(":")
        if not (self.folder and colon):
            return self.name
        return (f"{kind}:" if is_joint(self.name) else FOLDER) + self.folder

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one photo's features."""
        return (
            (self.tokens, self.width)
            if self.tokens
            else (self.width + self.early_width,)
        )

    @property
    def dtype(self) -> np.dtype:
        """How features are stored. Tokens take hundreds of times the room."""
        return np.dtype(np.float16 if self.tokens else np.float32)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "folder"}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in record["preprocessing"].items()
        }
        return cls(**{**record, "preprocessing": Preprocessing(**fields)})

    def pooled_only(self) -> Self:
        return replace(self, early_block=0, early_width=0)

    def with_weights(self, weights: Weights) -> Self:
        """The spec of this backbone once fine-tuned to `weights`."""
        return replace(self, weight_hash=hash_weights(weights), finetuned=True)


class Backbone(nn.Module):
    """[batch, 3, height, width] of RGB from 0 to 1 -> [batch, *spec.shape].

    It is built in fp32, on the CPU and in eval mode. `weights` is the state dict of a
    fine-tuned Backbone, and is needed exactly when `spec.finetuned`.
    """

    model: Any
    mean: Tensor
    std: Tensor

    def __init__(self, spec: BackboneSpec, weights: Weights | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.with_tokens = spec.tokens > 0
        pretrained = verify_weights(spec, weights)
        if is_joint(spec.name):
            self.model = copy.deepcopy(load_joint(spec.source).tower)
        else:
            self.model = create_model(spec.source, spec.preprocessing.size, pretrained)
        for name in ("mean", "std"):
            values = torch.tensor(getattr(spec.preprocessing, name)).view(3, 1, 1)
            self.register_buffer(name, values, persistent=False)
        if weights is not None:
            self.load_state_dict(weights)
        self.eval()

    def normalise(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) / self.std

    def forward(self, pixels: Tensor) -> Tensor:
        images = self.normalise(pixels)
        if self.spec.early_width:
            return _with_early(self.model, images, self.spec.early_block)
        return _tokens(self.model, images) if self.with_tokens else self.model(images)


def as_pixels(crops: Tensor) -> Tensor:
    """A Backbone's input from uint8 crops. In memory it stays channels last."""
    return crops.permute(0, 3, 1, 2).float().div_(255)


def sample_pixels(size: tuple[int, int]) -> Tensor:
    """Two real photos. To a backbone all noise looks alike, and hides its faults."""
    from sklearn.datasets import load_sample_images

    photos = as_pixels(torch.tensor(np.array(load_sample_images()["images"])))
    return functional.interpolate(photos, size, mode="bilinear", antialias=True)


def _tokens(model: Any, images: Tensor) -> Tensor:
    tokens = model.forward_features(images)
    pooled = model.forward_head(tokens, pre_logits=True)
    patches = tokens[:, getattr(model, "num_prefix_tokens", 0) :]
    return torch.cat([pooled.unsqueeze(1), patches], dim=1)


def _with_early(model: Any, images: Tensor, block: int) -> Tensor:
    last, (early,) = model.forward_intermediates(images, indices=[block])
    return torch.cat((model.forward_head(last), early.float().mean((2, 3))), 1)


def describe_backbone(
    name: str = DEFAULT_BACKBONE,
    image_size: int | None = None,
    *,
    tokens: bool = False,
    early: bool = False,
) -> BackboneSpec:
    """The spec of a pretrained model, whose weights are downloaded if need be.

    The answer is cached, so that a job whose features are cached never imports timm.
    """
    pretrained = find_pretrained(name)
    weight_hash = pretrained.hash()
    question = (
        pretrained.name,
        weight_hash,
        image_size,
        tokens,
        early,
        version("timm"),
    )
    path = backbone_path(question).with_suffix(".json")
    with suppress(OSError, ValueError, KeyError, TypeError):
        return BackboneSpec.from_json(json.loads(path.read_bytes()))
    spec = _measure(pretrained.name, weight_hash, image_size, tokens, early)
    with suppress(HiergenError), replacing(path) as scratch:
        scratch.write_text(json.dumps(spec.to_json()))
    return spec


def own_size(name: str) -> int | None:
    """The side that a model was published for, if training would take another."""
    config = _timm_config(find_pretrained(name).name)[1]
    return config["input_size"][1] if "dinov2" in config["architecture"] else None


def describe_joint(name: str) -> BackboneSpec:
    model = load_joint(name)
    with torch.inference_mode():
        width = model.tower(torch.zeros(1, 3, *model.preprocessing.size)).shape[1]
    return BackboneSpec(
        name, model.preprocessing, hash_weights(model.tower.state_dict()), width
    )


def _measure(
    name: str, weight_hash: str, side: int | None, tokens: bool, early: bool
) -> BackboneSpec:
    config = _timm_config(name)[1]
    side = side or (DINOV2_SIZE if "dinov2" in config["architecture"] else None)
    size = (side, side) if side else tuple(config["input_size"][1:])
    preprocessing = Preprocessing(
        size=(size[0], size[1]),
        crop_pct=config["crop_pct"],
        crop_mode=config["crop_mode"],
        interpolation=config["interpolation"],
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
    )
    images = torch.zeros(1, 3, *size)
    try:
        model = create_model(name, preprocessing.size, None)
        with torch.inference_mode():
            width = model(images).shape[1]
    except (AssertionError, RuntimeError, ValueError, ZeroDivisionError) as error:
        raise HiergenError(
            f"{name} cannot take photos of {size[1]} x {size[0]} px: {error}\n"
            f"Choose another --image-size. Its own is {config['input_size'][1]}."
        ) from error
    try:
        with torch.inference_mode():
            count = _tokens(model, images).shape[1] if tokens else 0
    except RuntimeError as error:
        raise HiergenError(
            f"{name} does not give tokens, which this head attends to. Choose a "
            f"vision transformer as --backbone, such as {DEFAULT_BACKBONE}."
        ) from error
    spec = BackboneSpec(name, preprocessing, weight_hash, width, count)
    return _with_early_block(spec, model) if early else spec


@torch.inference_mode()
def _with_early_block(spec: BackboneSpec, model: Any) -> BackboneSpec:
    """A quarter of the way in, if the model gives that beside its own features."""
    with seeded(0), suppress(AttributeError, RuntimeError, TypeError, ValueError):
        images = torch.randn(1, 3, *spec.preprocessing.size)
        block = (len(model.feature_info) - 1) // 4
        both = _with_early(model, images, block)
        if both[:, : spec.width].allclose(model(images), atol=1e-4):
            return replace(
                spec, early_block=block, early_width=both.shape[1] - spec.width
            )
    return spec


def verify_weights(spec: BackboneSpec, weights: Weights | None) -> Pretrained | None:
    """Refuse weights other than the spec's. Return the published ones, if in use."""
    if spec.finetuned or weights is not None:
        if weights is None or hash_weights(weights) != spec.weight_hash:
            raise HiergenError(
                f"The fine-tuned weights of {spec.name} are missing or damaged. "
                "Restore the run from a copy, or train it again."
            )
        return None
    pretrained = (
        None if is_joint(spec.name) else find_pretrained(spec.source, spec.folder)
    )
    found = pretrained.hash() if pretrained else describe_joint(spec.source).weight_hash
    if found != spec.weight_hash:
        place = pretrained.weights if pretrained else spec.source.partition(":")[2]
        raise HiergenError(
            f"{place}: these are not the weights of {spec.name} that the "
            f"run was trained on (SHA-256 {spec.weight_hash[:12]}...), so its answers "
            "would be wrong. Restore those weights, or train again."
        )
    return pretrained


def _timm_config(name: str) -> tuple[str, dict[str, Any]]:
    """What to ask timm for so that it stays off the network, and the model's config."""
    from timm.models import PretrainedCfg, get_pretrained_cfg

    path = find_config(name)
    try:
        if path is None:
            known = get_pretrained_cfg(name, allow_unregistered=False)
            return name, asdict(known or PretrainedCfg())
        saved = json.loads(path.read_bytes())
        config = asdict(PretrainedCfg()) | saved.get("pretrained_cfg", {}) | saved
        return f"{FOLDER}{path.parent}", config | {
            "architecture": saved["architecture"]
        }
    except (RuntimeError, ValueError, KeyError) as error:
        raise HiergenError(
            f"{name} is not a model that timm {version('timm')} knows. "
            "Choose a timm model, or upgrade timm."
        ) from error


def create_model(
    name: str,
    size: tuple[int, int],
    pretrained: Pretrained | None,
    keep_classifier: bool = False,
) -> Any:
    import timm

    source, config = _timm_config(name)
    arguments: dict[str, Any] = {} if keep_classifier else {"num_classes": 0}
    if config["fixed_input_size"] and size != tuple(config["input_size"][1:]):
        arguments["img_size"] = size[0] if size[0] == size[1] else size
    if pretrained and not pretrained.config:
        arguments["pretrained_cfg_overlay"] = {
            "file": str(pretrained.weights),
            "custom_load": pretrained.weights.suffix == ".npz",
        }
    with seeded(0):
        try:
            return timm.create_model(source, bool(pretrained), **arguments).eval()
        except Exception as error:  # Each format of weights has errors of its own.
            if pretrained is None:
                raise
            raise HiergenError(
                f"{pretrained.weights}: timm cannot load these weights into {name}: "
                f"{first_line(error)}\nDelete the file and fetch it again."
            ) from error
