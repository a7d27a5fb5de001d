"""Read a photo as a viewer shows it."""

import io
import math
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from ....compiler.errors import HiergenError
from ...data.cutouts import Cutout

Photo = Path | str | Image.Image | Cutout

# Left to itself Pillow opens anything, and hands PostScript to another program.
PILLOW_FORMATS = (
    "JPEG",
    "PNG",
    "BMP",
    "GIF",
    "PPM",
    "WEBP",
    "TIFF",
    "AVIF",
    "JPEG2000",
    "HEIF",
)

# For each EXIF orientation: whether to transpose, and then what to flip of
# [3, height, width].
UPRIGHT = {
    1: (False, ()),
    2: (False, (2,)),
    3: (False, (1, 2)),
    4: (False, (1,)),
    5: (True, ()),
    6: (True, (2,)),
    7: (True, (1, 2)),
    8: (True, (1,)),
}
_FLIPS = {1: Image.Transpose.FLIP_TOP_BOTTOM, 2: Image.Transpose.FLIP_LEFT_RIGHT}

pillow_heif.register_heif_opener()
warnings.filterwarnings(
    "ignore", "(Possibly c|C)orrupt EXIF|Metadata Warning", module="PIL"
)
# Phones take photos of 108 megapixels. Pillow's hard limit, twice the size at which
# it warns, still applies.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_photo(photo: Photo, shorter_side: int | None = None) -> Image.Image:
    """The photo upright and in 8-bit RGB, with white behind what is transparent.

    A caller who will shrink it to `shorter_side` may get it smaller than it is: a
    JPEG decodes several times as fast at a half, a quarter or an eighth of its size.
    """
    try:
        if isinstance(photo, Image.Image):
            return _upright_rgb(photo)
        if isinstance(photo, Cutout):
            return _cut_out(photo, shorter_side)
        with Image.open(photo, formats=PILLOW_FORMATS) as image:
            if shorter_side:
                side = least_decoded_side(shorter_side)
                image.draft(None, (side, side))
            return _upright_rgb(image)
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


def _cut_out(cutout: Cutout, shorter_side: int | None) -> Image.Image:
    """What the square takes from beyond the photo is black."""
    with Image.open(cutout.photo, formats=PILLOW_FORMATS) as image:
        width, height = (
            image.size[::-1] if UPRIGHT[orientation_of(image)][0] else image.size
        )
        left, top, side = cutout.square(width, height)
        if shorter_side:
            least = math.ceil(
                least_decoded_side(shorter_side) * min(width, height) / side
            )
            image.draft(None, (least, least))
        upright = _upright_rgb(image)
        left, top, side = (round(n * upright.width / width) for n in (left, top, side))
        return upright.crop((left, top, left + max(1, side), top + max(1, side)))


def least_decoded_side(shorter_side: int) -> int:
    """The margin leaves the last step of shrinking to the better filter."""
    return shorter_side * 3 // 2


def orientation_of(image: Image.Image) -> int:
    """Viewers show a photo whose EXIF is broken as it is stored."""
    with suppress(Exception):  # Pillow's parser raises errors of many types.
        if (found := image.getexif().get(ExifTags.Base.Orientation)) in UPRIGHT:
            return found
    return 1


def _upright_rgb(image: Image.Image) -> Image.Image:
    image.load()
    transposed, flipped = UPRIGHT[orientation_of(image)]
    turns = [Image.Transpose.TRANSPOSE] * transposed + [_FLIPS[at] for at in flipped]
    upright = _to_rgb(image)
    for turn in turns:
        upright = upright.transpose(turn)
    # Or it would be turned again, if it came back here.
    if turns:
        upright.info.clear()
    return upright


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
