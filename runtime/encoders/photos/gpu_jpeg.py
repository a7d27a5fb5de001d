"""Decode and crop JPEGs on a GPU, which the cores could not otherwise keep busy."""

import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL.JpegImagePlugin import JpegImageFile
from torch import Tensor

from ...compute.device import upload
from .decoding import UPRIGHT, Photo, orientation_of
from .preprocessing import Preprocessing, crop_box
from .scaling import scale_and_crop

JPEG_SUFFIXES = (".jpg", ".jpeg")
# Cameras put data of their own behind this marker, but seldom more than so many bytes.
END_OF_IMAGE, TRAILER = b"\xff\xd9", 1 << 16
# Photos are padded to one size to be scaled together, at 12 bytes a pixel.
PADDED_PIXELS = 1 << 27
# Once torchvision has dropped its decoders, Pillow takes over.
warnings.filterwarnings("ignore", "The image decoding and encoding", DeprecationWarning)


@dataclass(frozen=True)
class Jpeg:
    content: Tensor
    size: tuple[int, int]
    """Width and height, once upright."""
    orientation: int


def read_jpeg(photo: Photo) -> Jpeg | None:
    """A whole baseline JPEG in grey or YCbCr. Pillow decodes or refuses all else."""
    if not isinstance(photo, str | Path) or not str(photo).lower().endswith(
        JPEG_SUFFIXES
    ):
        return None
    try:
        with Path(photo).open("rb") as file:
            image, scan = JpegImageFile(file), file.tell()
            orientation = orientation_of(image)
            size = (
                (image.height, image.width) if UPRIGHT[orientation][0] else image.size
            )
            # Unlike bytes, this is writable, and is filled while other threads run.
            content = np.empty(file.seek(0, os.SEEK_END), np.uint8)
            file.seek(0)
            is_whole = file.readinto(content.data) == len(content)
    except Exception:  # The CPU's path says what is wrong with it.
        return None
    is_whole &= content[scan:][-TRAILER:].tobytes().rfind(END_OF_IMAGE) >= 0
    is_plain = image.mode in ("RGB", "L") and image.info.get("adobe_transform", 1) == 1
    fits = image.width * image.height <= PADDED_PIXELS
    if not (is_whole and is_plain and fits) or image.info.get("progressive"):
        return None
    return Jpeg(torch.from_numpy(content), size, orientation)


class GpuCropper:
    """What `photos.prepare` does, to within the rounding of two JPEG decoders."""

    def __init__(self, preprocessing: Preprocessing, device: torch.device) -> None:
        self._preprocessing, self._device = preprocessing, device
        self._thread = threading.local()

    @staticmethod
    def suits(device: torch.device) -> bool:
        """Only GPUs for data centres have JPEG engines. On others, torchvision decodes
        one photo at a time, largely on one core."""
        if device.type != "cuda" or torch.version.cuda is None:
            return False
        major, minor = torch.cuda.get_device_capability(device)
        return (major, minor) == (8, 0) or major in (9, 10)

    def __call__(self, photos: Sequence[Photo]) -> Iterator[tuple[list[int], Tensor]]:
        """Indices into `photos`, and their crops: [photos, height, width, 3] of uint8.

        Photos that the GPU cannot decode are left out.
        """
        for jpegs in _runs_that_fit(photos):
            if (crops := self._crop(list(jpegs.values()))) is not None:
                yield list(jpegs), crops

    def _crop(self, jpegs: Sequence[Jpeg]) -> Tensor | None:
        # The decoder writes to memory that it takes from the current stream, without
        # waiting for that stream. So each thread has one that is idle when it starts.
        if not hasattr(self._thread, "stream"):
            self._thread.stream = torch.cuda.Stream(self._device)
        try:
            from torchvision.io import ImageReadMode, decode_jpeg

            with torch.cuda.stream(self._thread.stream):
                contents = [jpeg.content for jpeg in jpegs]
                images = decode_jpeg(contents, ImageReadMode.RGB, self._device)
                pairs = zip(images, jpegs, strict=True)
                upright = [_upright(image, jpeg.orientation) for image, jpeg in pairs]
                crops = crop_together(upright, self._preprocessing)
        except (RuntimeError, ImportError):
            return None
        finally:
            self._thread.stream.synchronize()
        return crops


def _runs_that_fit(photos: Sequence[Photo]) -> Iterator[dict[int, Jpeg]]:
    jpegs: dict[int, Jpeg] = {}
    width = height = 0
    for index, photo in enumerate(photos):
        if (jpeg := read_jpeg(photo)) is None:
            continue
        width, height = max(width, jpeg.size[0]), max(height, jpeg.size[1])
        if (len(jpegs) + 1) * width * height > PADDED_PIXELS:
            yield jpegs
            jpegs, (width, height) = {}, jpeg.size
        jpegs[index] = jpeg
    if jpegs:
        yield jpegs


def _upright(image: Tensor, orientation: int) -> Tensor:
    transposed, flipped = UPRIGHT[orientation]
    image = image.mT if transposed else image
    return image.flip(flipped) if flipped else image


def crop_together(images: Sequence[Tensor], preprocessing: Preprocessing) -> Tensor:
    """Each [3, any height, any width] -> [photos, height, width, 3], all of uint8.

    Scaling along an axis is a matrix product, so photos of all sizes take just two.
    """
    sizes = np.array([image.shape[:0:-1] for image in images])
    boxes = np.array([crop_box((w, h), preprocessing) for w, h in sizes.tolist()])
    width, height = sizes.max(0).tolist()
    device = images[0].device
    padded = images[0].new_zeros(len(images), 3, height, width, dtype=torch.float32)
    for index, image in enumerate(images):
        padded[index, :, : image.shape[1], : image.shape[2]] = image
    spans = upload(np.column_stack((boxes, sizes)).astype(np.float32), device)
    border = upload(np.array(preprocessing.border, np.float32), device)
    crops = scale_and_crop(padded, spans, preprocessing, border)
    return crops.byte().permute(0, 2, 3, 1)
