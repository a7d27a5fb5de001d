"""Know a photo by its content, without reading a file again that has not changed."""

import hashlib
import time
import uuid
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from ...compute.prefetch import prefetch
from ...data.cutouts import Cutout
from ..cache import Cache, digest
from ..protocol import KEY
from .decoding import Photo, open_photo

Whole = Path | str | Image.Image

READERS = 8
CLOCK_TICK_SECONDS = 2.0


def photo_keys(photos: Sequence[Photo] | np.ndarray) -> np.ndarray:
    keys = _whole_photo_keys(
        [one.photo if isinstance(one, Cutout) else one for one in photos]
    )
    for row, one in enumerate(photos):
        if isinstance(one, Cutout):
            keys[row] = digest(keys[row] + repr(one.box).encode())
    return np.frombuffer(b"".join(keys), KEY)


def _whole_photo_keys(photos: Sequence[Whole]) -> list[bytes]:
    stamps = [_stamp(photo) for photo in photos]
    with closing(Cache("the contents of files")) as cache:
        keys = cache.get(stamps)
        unknown = [row for row, key in enumerate(keys) if key is None]
        chosen = (photos[row] for row in unknown)
        digests = prefetch(_content_digest, chosen, READERS, 4 * READERS)
        bar = tqdm(
            digests, "Reading", len(unknown), unit=" photos", delay=2, disable=None
        )
        for row, key in zip(unknown, bar, strict=True):
            keys[row] = key
        cache.put(
            (stamps[row], key) for row in unknown if stamps[row] and (key := keys[row])
        )
    # A file that cannot be read gets a key that no row has. It is then opened as a
    # photo, and reported with the others that fail.
    return [key or uuid.uuid4().bytes for key in keys]


def _stamp(photo: Whole) -> bytes:
    """What changes whenever the file does, or nothing if nothing is sure to."""
    if isinstance(photo, Image.Image):
        return b""
    try:
        stat = Path(photo).stat()
    except OSError:
        return b""
    # Within a tick of the file system's clock, a second change would go unseen.
    if time.time() - stat.st_ctime < CLOCK_TICK_SECONDS:
        return b""
    # Programs can set a file's mtime back, but not its ctime.
    state = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return digest(repr((str(Path(photo).absolute()), state)).encode())


def _content_digest(photo: Whole) -> bytes | None:
    if isinstance(photo, Image.Image):
        image = open_photo(photo)
        return digest(repr(image.size).encode() + image.tobytes())
    with suppress(OSError), Path(photo).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[: KEY.itemsize]
    return None
