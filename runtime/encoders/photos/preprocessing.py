"""Scale and crop a photo to a model's size, as timm does."""

import math
from dataclasses import dataclass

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


def crop_box(
    size: tuple[int, int], preprocessing: Preprocessing
) -> tuple[float, float, float, float]:
    """The crop's left, top, right and bottom, in the pixels of a photo of this size."""
    scaled, (left, top) = _placement(size, preprocessing)
    height, width = preprocessing.size
    return (
        left * size[0] / scaled[0],
        top * size[1] / scaled[1],
        (left + width) * size[0] / scaled[0],
        (top + height) * size[1] / scaled[1],
    )


def _placement(
    size: tuple[int, int], preprocessing: Preprocessing
) -> tuple[tuple[int, int], tuple[int, int]]:
    """The size that a photo is scaled to, and where the crop then starts."""
    height, width = preprocessing.size
    scaled = _scaled_size(size, preprocessing)
    return scaled, (round((scaled[0] - width) / 2), round((scaled[1] - height) / 2))


def _scaled_size(
    size: tuple[int, int], preprocessing: Preprocessing
) -> tuple[int, int]:
    """The size at which a photo fills the frame, or with a border fits inside it."""
    (width, height), (frame_width, frame_height) = size, preprocessing.frame
    mode = preprocessing.crop_mode
    if mode == "squash":
        return frame_width, frame_height
    is_wider = width * frame_height > height * frame_width
    if is_wider != (mode == "border"):
        return max(1, frame_height * width // height), frame_height
    return frame_width, max(1, frame_width * height // width)
