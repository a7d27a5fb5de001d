"""Keep each photo's features on disk, under a digest of the photo's bytes.

A process appends to a segment of its own: `NAME.rows` holds the features and
`NAME.keys` the digests. A key is written only once its row is on disk, so a process
may be killed at any moment, and several may run at once, with no lock.
"""

import hashlib
import logging
import math
import os
import re
import tempfile
import time
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image
from platformdirs import user_cache_path
from tqdm import tqdm

from ..compiler.errors import HiergenError
from .photos import Photo, open_photo
from .prefetch import prefetch

log = logging.getLogger(__name__)

# Raise this with any change to the features that a photo and a backbone give.
VERSION = 1
KEY_BYTES = 16
READERS = 8
STAMP_AND_KEY = re.compile(r"([0-9a-f]{32}) ([0-9a-f]{32})\n")
CLOCK_TICK_SECONDS = 2.0
COMMIT_SECONDS = 2.0
# Up to this size, rows from several places are gathered in memory and not on disk.
GATHER_BYTES = 1 << 26


def cache_folder() -> Path:
    return Path(os.environ.get("HIERGEN_CACHE") or user_cache_path("hiergen"))


def cache_path(kind: str, identity: object) -> Path:
    """A place in the cache for whatever the repr of `identity` determines."""
    return cache_folder() / kind / _digest(repr((VERSION, identity)).encode()).hex()


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]


def photo_keys(photos: Sequence[Photo]) -> list[bytes]:
    """Digests of the photos' contents. A file untouched since last time is not read."""
    path = cache_folder() / "photos.txt"
    known: dict[str, str] = {}
    with suppress(OSError), path.open(encoding="latin-1") as lines:
        known = {
            match[1]: match[2]
            for line in lines
            if (match := STAMP_AND_KEY.search(line))
        }
    stamps = [_stamp(photo) for photo in photos]
    unknown = [row for row, stamp in enumerate(stamps) if stamp not in known]
    digests = prefetch(
        lambda row: _content_digest(photos[row]), unknown, READERS, 4 * READERS
    )
    bar = tqdm(digests, "Reading", len(unknown), unit=" photos", delay=2, disable=None)
    read = dict(zip(unknown, bar, strict=True))
    learnt = [
        f"{stamps[row]} {key.hex()}\n"
        for row, key in read.items()
        if key and stamps[row]
    ]
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=0) as file:
            file.write("".join(learnt).encode())
    # A file that cannot be read gets a key that no row has. It is then opened as a
    # photo, and reported with the others that fail.
    return [
        bytes.fromhex(known[stamp])
        if stamp in known
        else read[row] or uuid.uuid4().bytes
        for row, stamp in enumerate(stamps)
    ]


def _stamp(photo: Photo) -> str:
    """What changes whenever the file does, or "" if nothing is sure to."""
    if isinstance(photo, Image.Image):
        return ""
    try:
        stat = Path(photo).stat()
    except OSError:
        return ""
    # Within a tick of the file system's clock, a second change would go unseen.
    if time.time() - stat.st_ctime < CLOCK_TICK_SECONDS:
        return ""
    # Programs can set a file's mtime back, but not its ctime.
    state = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return _digest(repr((str(Path(photo).absolute()), state)).encode()).hex()


def _content_digest(photo: Photo) -> bytes | None:
    if isinstance(photo, Image.Image):
        image = open_photo(photo)
        return _digest(repr(image.size).encode() + image.tobytes())
    with suppress(OSError), Path(photo).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:KEY_BYTES]
    return None


class FeatureCache:
    """One backbone's rows for the `wanted` keys. Call `close` after adding."""

    def __init__(
        self,
        folder: Path,
        shape: tuple[int, ...],
        dtype: np.dtype,
        wanted: Iterable[bytes],
    ) -> None:
        self._lacking = set(wanted)
        self._folder, self._shape, self._dtype = folder, shape, dtype
        self._row_bytes = math.prod(shape) * dtype.itemsize
        self._places: dict[bytes, tuple[int, int]] = {}
        self._segments: list[np.ndarray] = []
        self._writer: _Writer | None = None
        self._cached = True
        with suppress(OSError):
            for path in sorted(folder.glob("*.keys")):
                with suppress(OSError), path.with_suffix(".rows").open("rb") as rows:
                    self._include(path.read_bytes(), rows)

    def __contains__(self, key: bytes) -> bool:
        return key in self._places

    def _include(self, keys: bytes, rows: IO[bytes]) -> None:
        stored = os.fstat(rows.fileno()).st_size // self._row_bytes
        count = min(len(keys) // KEY_BYTES, stored)
        found = {
            key: (len(self._segments), row)
            for row in range(count)
            if (key := keys[row * KEY_BYTES : (row + 1) * KEY_BYTES]) in self._lacking
        }
        if found:
            shape = (count, *self._shape)
            self._segments.append(np.memmap(rows, self._dtype, "r", shape=shape))
            self._places |= found
            self._lacking.difference_update(found)

    def add(self, keys: Sequence[bytes], rows: np.ndarray) -> None:
        try:
            if self._writer is None:
                self._writer = _Writer(self._folder if self._cached else None)
            self._writer.append(b"".join(keys), rows.astype(self._dtype).tobytes())
        except OSError as error:
            if not self._cached:
                raise _no_room(error) from error
            log.warning(
                f"{self._folder}: cannot write to the cache: {error.strerror}. Going "
                "on without it. Set HIERGEN_CACHE to a folder with room."
            )
            self.close()
            self._cached = False
            self.add(keys, rows)

    def close(self) -> None:
        """Make the rows added so far readable, here and for later runs."""
        writer, self._writer = self._writer, None
        if writer is not None:
            with writer.rows:
                with suppress(OSError):  # Later runs will only extract them again.
                    writer.commit()
                self._include(bytes(writer.keys), writer.rows)

    def gather(self, keys: Sequence[bytes]) -> np.ndarray:
        """The rows of these keys. If they are large, as a read-only memory map."""
        places = [self._places[key] for key in keys]
        segment, start = places[0]
        if all(place == (segment, row) for row, place in enumerate(places, start)):
            return self._segments[segment][start : start + len(places)]
        return stack_rows([self._segments[segment][row] for segment, row in places])


def stack_rows(rows: Sequence[np.ndarray]) -> np.ndarray:
    """`np.stack`, but into a file that vanishes with the array, if that is large."""
    if len(rows) * rows[0].nbytes <= GATHER_BYTES:
        return np.stack(rows)
    problem = OSError()
    # The system's temporary folder is often held in memory, so it comes second.
    for folder in (cache_folder(), None):
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.writelines(row.tobytes() for row in rows)
                file.flush()
                return np.memmap(
                    file, rows[0].dtype, "r", shape=(len(rows), *rows[0].shape)
                )
        except OSError as error:
            problem = error
    raise _no_room(problem) from problem


class _Writer:
    """One new segment. With no folder, it vanishes when the process ends."""

    def __init__(self, folder: Path | None) -> None:
        self.keys = bytearray()
        self._committed, self._committed_at = 0, time.monotonic()
        self._keys_path = folder / f"{uuid.uuid4().hex}.keys" if folder else None
        self.rows: IO[bytes]
        if self._keys_path is None:
            self.rows = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        else:
            self._keys_path.parent.mkdir(parents=True, exist_ok=True)
            self.rows = self._keys_path.with_suffix(".rows").open("wb+", buffering=0)

    def append(self, keys: bytes, rows: bytes) -> None:
        while rows:  # A write to a disk that fills up is cut short before it fails.
            rows = rows[self.rows.write(rows) :]
        self.keys += keys
        if time.monotonic() - self._committed_at > COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        if self._keys_path is None:
            return
        os.fsync(self.rows.fileno())
        with self._keys_path.open("ab") as file:
            # A commit that was cut short is written over, so keys stay beside rows.
            file.truncate(self._committed)
            file.write(self.keys[self._committed :])
        self._committed, self._committed_at = len(self.keys), time.monotonic()


def _no_room(error: OSError) -> HiergenError:
    return HiergenError(
        f"Cannot write the features to disk: {error.strerror}. "
        f"Free some space, or set HIERGEN_CACHE (now {cache_folder()}) to a folder "
        "with room."
    )
