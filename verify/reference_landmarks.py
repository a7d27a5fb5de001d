"""What a head's landmarks add to its logits, one row and one landmark at a time."""

from collections.abc import Mapping

import torch
from torch import Tensor


def landmark_logits(weights: Mapping[str, Tensor], features: Tensor) -> Tensor:
    own = {name.removeprefix("landmarks."): value for name, value in weights.items()}
    squashed = torch.asinh((features - own["centre"]) * own["scale"])
    moved = squashed @ own["metric"] + own["offset"]
    place = moved / torch.cat((moved, own["radius"])).norm()
    total = own["bias"]
    for point, weight in zip(own["points"], own["weight"], strict=True):
        distance = ((place - point).square().sum() + 1e-3).sqrt()
        total = total + weight * (-own["sharpness"] * distance).exp()
    return total


def random_landmarks(classes: int, width: int) -> dict[str, Tensor]:
    axes, points = 3, 4
    return {
        "centre": torch.randn(width),
        "scale": torch.rand(width) + 0.5,
        "metric": torch.randn(width, axes),
        "offset": torch.randn(axes),
        "radius": torch.rand(1) + 0.5,
        "sharpness": torch.rand(1) + 0.5,
        "points": torch.randn(points, axes) / 2,
        "weight": torch.randn(points, classes),
        "bias": torch.randn(classes),
    }
