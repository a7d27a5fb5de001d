"""What a head's landmarks add to its logits, one row and one landmark at a time."""

from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor


def landmark_logits(weights: Mapping[str, Tensor], features: Tensor) -> Tensor:
    own = {name.removeprefix("landmarks."): value for name, value in weights.items()}
    if is_table := len(own["knots"]):
        columns = zip(features, own["knots"], own["slopes"], strict=True)
        features = torch.stack([_on_curve(*column) for column in columns])
    place = features @ own["metric"] + own["offset"]
    total = own["bias"]
    for point, weight in zip(own["points"], own["weight"], strict=True):
        distance = ((place - point).square().sum() + 1e-3).sqrt()
        cosine = place @ point / (place @ place + 1e-12).sqrt()
        total = total + weight * (-distance if is_table else cosine).exp()
    return own["strength"] * total.asinh()


def _on_curve(value: Tensor, knots: Tensor, slopes: Tensor) -> Tensor:
    height = 0 * value
    for (start, end), slope in zip(pairwise(knots), slopes, strict=True):
        if value > start:
            height = height + slope * ((value if value < end else end) - start)
    return height


def random_landmarks(classes: int, width: int, is_table: bool) -> dict[str, Tensor]:
    knots, axes, points = 4, 3, 4
    return {
        "knots": torch.randn(width * is_table, knots).sort(1).values,
        "slopes": torch.rand(width * is_table, knots - 1),
        "metric": torch.randn(width, axes),
        "offset": torch.randn(axes),
        "points": torch.randn(points, axes) / 2,
        "weight": torch.randn(points, classes),
        "bias": torch.randn(classes),
        "strength": torch.rand(1) + 0.5,
    }
