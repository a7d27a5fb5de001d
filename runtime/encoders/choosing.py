"""The one place that knows every kind of encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...compiler.errors import HiergenError
from ..examples import Examples
from ..settings import Training
from .features import ReadyFeatures
from .hub import model_file
from .photos.backbone import (
    DEFAULT_BACKBONE,
    BackboneSpec,
    describe_backbone,
    describe_joint,
)
from .photos.encoder import PhotoEncoder
from .photos.joint import joint_name
from .photos.weights import FOLDER, HUB
from .protocol import Encoder, Weights
from .texts.encoder import TextEncoder
from .texts.model import DEFAULT_MODEL, SentenceSpec


def encoder_to_train(examples: Examples, tokens: bool, settings: Training) -> Encoder:
    """`tokens` says whether the head reads those, or one vector a row."""
    if examples.kind == "photos":
        name = settings.backbone or DEFAULT_BACKBONE
        # Tokens, fine-tuning and other sizes need the model as timm builds it.
        is_plain = not (tokens or settings.finetune or settings.image_size)
        if is_plain and (joint := joint_name(name)):
            return PhotoEncoder(describe_joint(joint))
        is_frozen = not (tokens or settings.finetune)
        spec = describe_backbone(
            name, settings.image_size, tokens=tokens, early=is_frozen
        )
        return PhotoEncoder(replace(spec, int8=is_frozen), None, settings.pooled_only)
    if examples.kind == "texts":
        settings.refuse(
            ("image_size", "pooled_only", "finetune"),
            f"since {examples.source} holds texts",
        )
        if tokens:
            raise HiergenError(
                "--head sgca reads the patches of photos, and not texts."
            )
        return TextEncoder.of(settings.backbone or DEFAULT_MODEL)
    reason = f"since {examples.source} holds features, and not photos"
    settings.refuse(
        ("backbone", "with_backbone", "image_size", "pooled_only", "finetune"), reason
    )
    return features_for(tokens, examples.inputs.shape[-1], examples.headings)


def encoder_of_names(model: str) -> PhotoEncoder | TextEncoder | None:
    """The encoder of a model that reads names, or None for any other model."""
    if joint := joint_name(model):
        return PhotoEncoder(describe_joint(joint))
    source = (
        str(Path(model).expanduser()) if Path(model).expanduser().is_dir() else model
    )
    is_timm = not Path(source).is_dir() and (
        "/" not in source or source.startswith(("timm/", HUB, FOLDER))
    )
    if is_timm or not any(
        model_file(source, name) for name in ("modules.json", "tokenizer_config.json")
    ):
        return None
    return TextEncoder.of(source)


def saved_encoder(
    manifest: Mapping[str, Any], tokens: bool, weights: Weights | None, folder: str
) -> Encoder:
    """`folder` has the files of the model, if the run carries them."""
    if "sentence_encoder" in manifest:
        return TextEncoder(SentenceSpec(**manifest["sentence_encoder"]), folder)
    if manifest["backbone"] is not None:
        spec = replace(BackboneSpec.from_json(manifest["backbone"]), folder=folder)
        return PhotoEncoder(spec, weights, manifest.get("pooled_only", False))
    return features_for(tokens, manifest["in_features"], manifest.get("columns", ()))


def features_for(tokens: bool, width: int, headings: Sequence[str] = ()) -> Encoder:
    return ReadyFeatures((None, width) if tokens else (width,), tuple(headings))


def encoder_for(examples: Examples, own: Encoder) -> Encoder:
    """A run reads its own kind of rows, and the features of those."""
    if examples.kind == own.kind:
        return own
    if examples.kind == "features" and own.kind == "photos":
        return ReadyFeatures(own.shape)
    raise HiergenError(
        f"{examples.source} holds {examples.kind}, but the run was trained on "
        f"{own.kind}. Give {own.kind} that were made in the same way."
    )
