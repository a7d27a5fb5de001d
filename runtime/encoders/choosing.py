"""The one place that knows every kind of encoder."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...compiler.errors import HiergenError
from ..examples import Examples
from ..settings import Training
from .features import ReadyFeatures
from .photos.backbone import DEFAULT_BACKBONE, BackboneSpec, describe_backbone
from .photos.encoder import PhotoEncoder
from .protocol import Encoder, Weights


def encoder_to_train(examples: Examples, tokens: bool, settings: Training) -> Encoder:
    """`tokens` says whether the head reads those, or one vector a row."""
    if examples.kind == "photos":
        name = settings.backbone or DEFAULT_BACKBONE
        return PhotoEncoder(describe_backbone(name, settings.image_size, tokens=tokens))
    reason = f"since {examples.source} holds features, and not photos"
    settings.refuse(("backbone", "image_size", "finetune"), reason)
    return features_for(tokens, examples.inputs.shape[-1], examples.headings)


def saved_encoder(
    manifest: Mapping[str, Any], tokens: bool, weights: Weights | None
) -> Encoder:
    if manifest["backbone"] is not None:
        return PhotoEncoder(BackboneSpec.from_json(manifest["backbone"]), weights)
    return features_for(tokens, manifest["in_features"], manifest.get("columns", ()))


def features_for(tokens: bool, width: int, headings: Sequence[str] = ()) -> Encoder:
    return ReadyFeatures((None, width) if tokens else (width,), tuple(headings))


def encoder_for(examples: Examples, own: Encoder) -> Encoder:
    """A run reads its own kind of rows, and the features of those."""
    if examples.kind == own.kind:
        return own
    if examples.kind == "features":
        return ReadyFeatures(own.shape)
    raise HiergenError(
        f"{examples.source} holds {examples.kind}, but the run was trained on "
        f"{own.kind}. Give {own.kind} that were made in the same way."
    )
