"""Pillow's scaling and cropping, as matrix products that a GPU or a graph can hold."""

import math
from functools import partial

import torch
from torch import Tensor, nn

from .preprocessing import Preprocessing, crop_box


def scale_and_crop(
    photos: Tensor, spans: Tensor, preprocessing: Preprocessing, border: Tensor
) -> Tensor:
    """[photos, 3, any height, any width] -> [photos, 3, height, width], from 0 to 255.

    `spans` has each photo's `crop_box`, and then its own width and height.
    """
    (height, width), kind = preprocessing.size, preprocessing.interpolation
    across = _filter(spans[:, 0::2], photos.shape[3], width, kind).unsqueeze(1)
    down = _filter(spans[:, 1::2], photos.shape[2], height, kind).unsqueeze(1)
    # Pillow rounds to bytes after each axis, and so clips the overshoot of each.
    narrow = (photos @ across.mT + 0.5).floor().clamp(0, 255)
    crops = (down @ narrow + 0.5).floor().clamp(0, 255)
    inside = down.sum(3, keepdim=True) * across.sum(3).unsqueeze(2) > 0.5
    return crops.where(inside, border.view(3, 1, 1))


class AnySize(nn.Module):
    """[batch, any height, any width, 3] of uint8 -> a Backbone's pixels."""

    border: Tensor

    def __init__(self, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.preprocessing = preprocessing
        self.register_buffer("border", torch.tensor(preprocessing.border).float())

    def forward(self, photos: Tensor) -> Tensor:
        # As tensors, so that a graph computes the box anew for each size.
        width, height = (
            photos.new_ones(n, dtype=torch.long).sum() for n in photos.shape[2:0:-1]
        )
        box = crop_box((width, height), self.preprocessing)
        spans = torch.stack([*box, width.float(), height.float()]).unsqueeze(0)
        pixels = photos.float().permute(0, 3, 1, 2)
        return scale_and_crop(pixels, spans, self.preprocessing, self.border) / 255


def _filter(spans: Tensor, inputs: int, outputs: int, kind: str) -> Tensor:
    """[photos, outputs, inputs]: Pillow's weights, from each photo's start, end and
    size along one axis. An output that lies off its photo has none."""
    start, end, size = spans[:, :, None, None].unbind(1)
    counting = partial(torch.arange, dtype=spans.dtype, device=spans.device)
    step = (end - start) / outputs
    centres = start + step * (counting(outputs)[:, None] + 0.5)
    pixels = counting(inputs) + 0.5
    # A filter that shrinks is as much wider, so that it leaves no aliasing.
    x = (pixels - centres).abs() / step.clamp(min=1)
    if kind == "bicubic":
        near, far = (1.5 * x - 2.5) * x * x + 1, (1 - x) * (x - 2).square() / 2
        weights = torch.where(x < 1, near, far) * (x < 2)
    elif kind == "lanczos":
        angle = math.pi * x.clamp(min=1e-4)
        weights = angle.sin() * (angle / 3).sin() * 3 / angle.square() * (x < 3)
    elif kind == "nearest":
        weights = (pixels.floor() == centres.floor()).to(x)
    else:
        weights = (1 - x).clamp(min=0)
    weights = weights * ((pixels < size) & (centres > 0) & (centres < size))
    return weights / weights.sum(2, keepdim=True).clamp(min=1e-6)
