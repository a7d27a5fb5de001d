"""Read a photo as a viewer shows it."""

import io
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ....compiler.errors import HiergenError

Photo = Path | str | Image.Image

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
            return _to_rgb(ImageOps.exif_transpose(photo))
        with Image.open(photo, formats=PILLOW_FORMATS) as image:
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
