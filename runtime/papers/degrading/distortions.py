"""The four distortions, and a random draw of one or more of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from .landmarks import Landmarks

# The paper's ranges.
NOISE_DEVIATION = (0.1, 0.2)
BLUR_PIXELS = (5, 14)
KEPT_AREA = (0.4, 0.7)
# A mask's share of the box. The paper names this ratio, but gives it no range.
MASK_AREA = (0.05, 0.15)
MASKED_PARTS, MASKED_SIDES = 3, 4
# The paper's ranges are for photos of about this size. On a far larger one, the noise
# and the blur would vanish when the backbone shrinks it.
WORKING_SIDE = 448


@dataclass(frozen=True)
class Distorted:
    image: Image.Image
    steps: tuple[str, ...]
    """Each distortion and its strength, for a caption."""


def distort(
    image: Image.Image,
    landmarks: Landmarks,
    kinds: Sequence[str],
    random: np.random.Generator,
) -> Distorted:
    """Apply some of `kinds`. Every choice of one or more is equally likely."""
    choice = random.integers(1, 2 ** len(kinds))
    chosen = {kind for bit, kind in enumerate(kinds) if choice >> bit & 1}
    steps = []
    if "blur" in chosen:
        size = int(random.integers(*BLUR_PIXELS, endpoint=True))
        degrees = random.uniform(0, 180)
        image = blur(image, size, degrees)
        steps.append(f"blur {size} px")
    if "downsample" in chosen:
        area = random.uniform(*KEPT_AREA)
        image = scale(image, math.sqrt(area))
        steps.append(f"area {area:.2f}")
    if "noise" in chosen:
        deviation = random.uniform(*NOISE_DEVIATION)
        image = add_noise(image, deviation, random)
        steps.append(f"noise {deviation:.2f}")
    if "cutout" in chosen:
        area = random.uniform(*MASK_AREA)
        image = cut_out(image, landmarks, area, random)
        steps.append(f"cutout {area:.2f}")
    return Distorted(image, tuple(steps))


def scale(image: Image.Image, factor: float) -> Image.Image:
    width, height = (max(1, round(side * factor)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC)


def add_noise(
    image: Image.Image, deviation: float, random: np.random.Generator
) -> Image.Image:
    """White Gaussian noise, whose deviation is a share of the full range."""
    pixels = np.asarray(image)
    noise = random.standard_normal(pixels.shape, np.float32) * (255 * deviation)
    return _to_image(pixels + noise)


def blur(image: Image.Image, size: int, degrees: float) -> Image.Image:
    """Filter with a line of `size` pixels in that direction, weighted by a Gaussian."""
    angle = math.radians(degrees)
    # One tap for each row or column that the line crosses.
    stride = 1 / max(abs(math.sin(angle)), abs(math.cos(angle)))
    taps = round(size / stride)
    offsets = stride * (np.arange(taps) - (taps - 1) / 2)
    # The line spans two deviations on each side.
    weights = np.exp(-0.5 * (4 * offsets / size) ** 2)
    rows, columns = (
        np.floor(size + 0.501 + offsets * step).astype(int)
        for step in (-math.sin(angle), math.cos(angle))
    )
    padded = np.pad(np.asarray(image), ((size, size), (size, size), (0, 0)), "edge")
    blurred = np.zeros((image.height, image.width, 3), np.float32)
    for row, column, weight in zip(rows, columns, weights / weights.sum(), strict=True):
        shifted = padded[row : row + image.height, column : column + image.width]
        blurred += np.float32(weight) * shifted
    return _to_image(blurred)


def cut_out(
    image: Image.Image, landmarks: Landmarks, area: float, random: np.random.Generator
) -> Image.Image:
    """Black masks of the box's shape: on three parts or, if none are known, on four of
    the box's centre and sides."""
    left, top, width, height = landmarks.box
    half = math.sqrt(area) / 2
    sides = ((0.5, 0.5), (half, 0.5), (1 - half, 0.5), (0.5, half), (0.5, 1 - half))
    spots = landmarks.parts or [(left + x * width, top + y * height) for x, y in sides]
    count = MASKED_PARTS if landmarks.parts else MASKED_SIDES
    masked = image.copy()
    for x, y in random.permutation(np.array(spots))[:count]:
        x0, x1 = (round((x + s * half * width) * image.width) for s in (-1, 1))
        y0, y1 = (round((y + s * half * height) * image.height) for s in (-1, 1))
        corners = (x0, y0, max(x0, x1 - 1), max(y0, y1 - 1))
        ImageDraw.Draw(masked).rectangle(corners, "black")
    return masked


def _to_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
