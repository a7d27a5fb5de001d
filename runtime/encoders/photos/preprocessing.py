"""Scale and crop a photo to a model's size, as timm does."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from .decoding import Photo, open_photo


@dataclass(frozen=True)
class Preprocessing:
    """How a photo becomes a backbone's input, in the terms of timm's data config."""

    size: tuple[int, int]
    """Height and width."""
    crop_pct: float
    crop_mode: str
    interpolation: str
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def resampling(self) -> Image.Resampling:
        return Image.Resampling[self.interpolation.upper()]

    @property
    def border(self) -> tuple[int, ...]:
        """The colour of what a crop takes from beyond the photo."""
        brightness = 255 if self.crop_mode == "border" else 0
        return tuple(round(brightness * mean) for mean in self.mean)

    @property
    def frame(self) -> tuple[int, ...]:
        """The width and height to which a photo is scaled before it is cropped."""
        return tuple(math.floor(side / self.crop_pct) for side in self.size[::-1])


def prepare(photo: Photo, preprocessing: Preprocessing) -> np.ndarray:
    """[height, width, 3] of uint8: what timm's evaluation transform crops out."""
    height, width = preprocessing.size
    image = open_photo(photo, max(preprocessing.frame))
    scaled, (left, top) = _placement(image.size, preprocessing)
    if scaled[0] < width or scaled[1] < height:
        canvas = Image.new("RGB", (width, height), preprocessing.border)
        canvas.paste(image.resize(scaled, preprocessing.resampling), (-left, -top))
        return np.asarray(canvas)
    # Only the part that survives the crop is resampled.
    box = crop_box(image.size, preprocessing)
    return np.asarray(image.resize((width, height), preprocessing.resampling, box))


def crop_box(size: tuple[Any, Any], preprocessing: Preprocessing) -> tuple[Any, ...]:
    """The crop's left, top, right and bottom, in the pixels of a photo of this size.

    The size is whole numbers, or in a graph tensors, so nothing here may branch on it.
    """
    scaled, (left, top) = _placement(size, preprocessing)
    height, width = preprocessing.size
    return (
        left * size[0] / scaled[0],
        top * size[1] / scaled[1],
        (left + width) * size[0] / scaled[0],
        (top + height) * size[1] / scaled[1],
    )


def _placement(
    size: tuple[Any, Any], preprocessing: Preprocessing
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """The size that a photo is scaled to, and where the crop then starts."""

    def start(side: Any, wanted: int) -> Any:
        is_padded, spare = 1 * (side < wanted), abs(side - wanted)
        return (1 - is_padded) * _rounded(spare, 2) - is_padded * (spare // 2)

    (across, down), (height, width) = (
        _scaled_size(size, preprocessing),
        preprocessing.size,
    )
    return (across, down), (start(across, width), start(down, height))


def _scaled_size(
    size: tuple[Any, Any], preprocessing: Preprocessing
) -> tuple[Any, Any]:
    """The size at which a photo fills the frame, or with a border fits inside it."""
    (width, height), (frame_width, frame_height) = size, preprocessing.frame
    mode = preprocessing.crop_mode
    if mode == "squash":
        return 0 * width + frame_width, 0 * height + frame_height
    is_wider = 1 * (width * frame_height > height * frame_width)
    by_height = 1 - is_wider if mode == "border" else is_wider
    new = by_height * frame_height + (1 - by_height) * frame_width
    old = by_height * height + (1 - by_height) * width
    # timm leaves the usual case to torchvision, which rounds down.
    is_usual = mode != "border" and frame_width == frame_height
    across, down = (
        side * new // old if is_usual else _rounded(side * new, old) for side in size
    )
    return across + 1 * (across == 0), down + 1 * (down == 0)


def _rounded(number: Any, divisor: Any) -> Any:
    """Their quotient, with halves going to the even side."""
    whole = number // divisor
    rest = 2 * (number - whole * divisor) + (whole - whole // 2 * 2)
    return whole + 1 * (rest > divisor)
