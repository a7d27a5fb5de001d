"""Find photos, read them as a viewer shows them, and cut them to a model's size."""

import io
import logging
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..compiler.errors import HiergenError
from ..compiler.readers.folders import PHOTO_SUFFIXES, is_junk

log = logging.getLogger(__name__)

Photo = Path | str | Image.Image

# Left to itself Pillow opens anything, and hands PostScript to another program.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
UNREADABLE_SUFFIXES = frozenset(
    {".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf"}
)
SHOWN_PROBLEMS = 20

# Phones take photos of 108 megapixels. Pillow's hard limit, twice the size at which
# it warns, still applies.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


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


class UnreadablePhotos(HiergenError):
    """Every photo of a job that could not be read, so that one pass fixes them all."""

    def __init__(self, problems: Sequence[str]) -> None:
        lines = list(problems[:SHOWN_PROBLEMS])
        if len(problems) > len(lines):
            lines.append(f"... and {len(problems) - len(lines):,} more such photos.")
        super().__init__("\n".join(lines))
        self.problems = tuple(problems)


def find_photos(folder: Path) -> list[Path]:
    """Every photo below `folder`, sorted by path. Other files are passed over."""
    photos: list[Path] = []
    unreadable: list[Path] = []
    for path in _visible_files(folder, frozenset()):
        suffix = path.suffix.lower()
        if suffix in PHOTO_SUFFIXES:
            photos.append(path)
        elif suffix in UNREADABLE_SUFFIXES:
            unreadable.append(path)
    if unreadable:
        log.warning(
            f"{folder}: passed over {len(unreadable):,} HEIC, JPEG XL or raw files, "
            f"such as {unreadable[0]}. Convert them to JPEG to use them."
        )
    return photos


def _visible_files(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link back to a folder that is being listed
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise HiergenError(f"{folder}: cannot list it: {error.strerror}.") from error
    for entry in entries:
        if is_junk(entry.name):
            continue
        if entry.is_dir():
            yield from _visible_files(folder / entry.name, above | {real})
        else:
            yield folder / entry.name


def open_photo(photo: Photo, shorter_side: int | None = None) -> Image.Image:
    """The photo upright and in 8-bit RGB, with white behind what is transparent.

    A caller who will shrink it to `shorter_side` may get it smaller than it is: a
    JPEG decodes several times as fast at a half, a quarter or an eighth of its size.
    """
    try:
        if isinstance(photo, Image.Image):
            return _to_rgb(ImageOps.exif_transpose(photo))
        with Image.open(photo, formats=FORMATS) as image:
            if shorter_side:
                # The margin leaves the last step of shrinking to the better filter.
                image.draft(None, (shorter_side * 3 // 2, shorter_side * 3 // 2))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)
    except Image.DecompressionBombError as error:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise HiergenError(
            f"{photo}: this photo has over {limit} megapixels. Scale it down."
        ) from error
    except Image.UnidentifiedImageError as error:
        raise HiergenError(
            f"{photo}: this is not a photo, or it is broken. "
            "Remove it, or save it again as JPEG or PNG."
        ) from error
    except Exception as error:  # Pillow's decoders raise errors of many types.
        reason = getattr(error, "strerror", None) or error
        raise HiergenError(
            f"{photo}: cannot read this photo: {reason}. Replace it or remove it."
        ) from error


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these to 255, and turn nearly every pixel white.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        peak = float(values.max())
        ranges = {"F": (1, 255, 65535), "I": (255, 65535)}.get(image.mode, (65535,))
        white = next((limit for limit in ranges if peak <= limit), peak)
        image = Image.fromarray((values.clip(0) * (255 / white)).round().astype("u1"))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        screen = ImageCms.createProfile("sRGB")
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        with suppress(ImageCms.PyCMSError):  # a profile for another colour space
            image = ImageCms.buildTransform(source, screen, "CMYK", "RGB").apply(image)
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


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
