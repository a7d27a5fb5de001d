"""Batches of photos, cropped and flipped at random for training."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...compute.device import upload, usable_cores
from ...compute.prefetch import prefetch
from ...encoders.photos.backbone import as_pixels
from ...encoders.photos.decoding import open_photo
from ...encoders.photos.preprocessing import Preprocessing, prepare
from ...examples import Examples

# The least share of a photo that a crop keeps, and how far it may be stretched.
SMALLEST_CROP = 0.25
STRETCH = 4 / 3


def load_pixels(
    data: Examples,
    batches: Sequence[np.ndarray],
    preprocessing: Preprocessing,
    device: torch.device,
    seed: tuple[int, int] | None = None,
) -> Iterator[Tensor]:
    """What a Backbone reads, for each batch of rows. With no seed, centre crops.

    A crop depends on the seed and the row alone, so it is the same in whichever process
    or batch the row falls, and after resuming.
    """

    def load(row: int) -> np.ndarray:
        if seed is None:
            return prepare(data.inputs[row], preprocessing)
        random = np.random.default_rng((*seed, row))
        return random_crop(data.inputs[row], preprocessing, random)

    rows = (row for batch in batches for row in batch.tolist())
    crops = prefetch(load, rows, usable_cores(), 2 * max(map(len, batches), default=0))
    for batch in batches:
        yield as_pixels(upload(np.stack([next(crops) for _ in batch]), device))


def random_crop(
    photo: Path, preprocessing: Preprocessing, random: np.random.Generator
) -> np.ndarray:
    height, width = preprocessing.size
    image = open_photo(photo, round(max(height, width) / math.sqrt(SMALLEST_CROP)))
    area = image.width * image.height * random.uniform(SMALLEST_CROP, 1)
    # A model that is shown whole photos squashed must learn from squashed crops.
    squashed = preprocessing.crop_mode == "squash"
    aspect = image.width / image.height if squashed else width / height
    aspect *= STRETCH ** random.uniform(-1, 1)
    crop_width = min(image.width, math.sqrt(area * aspect))
    crop_height = min(image.height, math.sqrt(area / aspect))
    left = random.uniform(0, image.width - crop_width)
    top = random.uniform(0, image.height - crop_height)
    box = (left, top, left + crop_width, top + crop_height)
    crop = image.resize((width, height), preprocessing.resampling, box)
    if random.random() < 0.5:
        crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return np.asarray(crop)
