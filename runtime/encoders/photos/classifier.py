"""The linear layer that a timm model was published with."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ....compiler.errors import HiergenError
from .backbone import BackboneSpec, create_model, verify_weights
from .weights import find_config


@dataclass(frozen=True)
class Classifier:
    """A pretrained model's last layer: logits = features @ weight.T + bias."""

    weight: Tensor
    bias: Tensor
    labels: tuple[str, ...] | None
    """In logit order, where timm knows them: WordNet ids for ImageNet models."""


def pretrained_classifier(spec: BackboneSpec) -> Classifier:
    """The linear layer that the model was published with, on the spec's features."""
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset

    size = spec.preprocessing.size
    model = create_model(
        spec.name, size, verify_weights(spec, None), keep_classifier=True
    )
    layers = model.get_classifier()
    # A distilled model averages two classifiers.
    layers = layers if isinstance(layers, tuple) else (layers,)
    if not all(isinstance(layer, nn.Linear | nn.Conv2d) for layer in layers):
        raise HiergenError(
            f"{spec.name} has no linear classifier to adopt. Train a head on it: "
            f"hiergen train DATA --backbone {spec.name}"
        )
    with torch.no_grad():
        weight = torch.stack([layer.weight.flatten(1) for layer in layers]).mean(0)
        biases = [layer.bias for layer in layers if layer.bias is not None]
        bias = torch.stack(biases).mean(0) if biases else torch.zeros(len(weight))
        images = torch.randn(1, 3, *size, generator=torch.Generator().manual_seed(0))
        logits = model(images)
        model.reset_classifier(0)
        features = model(images)
    if weight.shape[1] != spec.width or not torch.allclose(
        features @ weight.T + bias, logits, atol=1e-3
    ):
        raise HiergenError(
            f"The classifier of {spec.name} is not one linear layer on its pooled "
            "features. From Python, pass its logits to a flat head's predict."
        )
    labels = model.pretrained_cfg.get("label_names")
    if isinstance(labels, dict):
        labels = [labels.get(str(index), str(index)) for index in range(len(weight))]
    # A user's own model with 1,000 classes need not be an ImageNet model.
    if not labels and not find_config(spec.name):
        subset = infer_imagenet_subset(model)
        labels = ImageNetInfo(subset).label_names() if subset else None
    return Classifier(weight, bias, tuple(map(str, labels)) if labels else None)
