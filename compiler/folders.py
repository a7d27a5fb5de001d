"""Walk a tree of folders, for their photos or for their names."""

import os
from collections.abc import Iterator
from pathlib import Path

from .errors import HiergenError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp"}
    | {".tif", ".tiff", ".avif", ".jp2", ".ppm", ".pgm", ".heic", ".heif", ".hif"}
)
_SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"}
    | {"System Volume Information", "#recycle", "#snapshot", "@Recycle", "RECYCLER"}
)


def walk(root: Path) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Each folder, as its names from below `root`, with the names of its files.

    Links are followed, but not one that leads back up, which would go round for ever.
    What is hidden, or was left by the operating system, is skipped.
    """
    pending: list[tuple[tuple[str, ...], str, frozenset[str]]] = [
        ((), str(root), frozenset())
    ]
    while pending:
        parts, path, above = pending.pop()
        real = os.path.realpath(path).rstrip(os.sep) + os.sep
        if any(walked.startswith(real) for walked in above):
            continue
        try:
            with os.scandir(path) as scan:
                entries = [entry for entry in scan if not _is_junk(entry.name)]
            inner = {entry.name: entry.path for entry in entries if entry.is_dir()}
        except OSError as error:
            raise HiergenError(f"{path}: cannot read it: {error.strerror}.") from error
        pending += [((*parts, name), at, above | {real}) for name, at in inner.items()]
        yield parts, [entry.name for entry in entries if entry.name not in inner]


def suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def is_photo(name: str) -> bool:
    return suffix(name) in PHOTO_SUFFIXES


def _is_junk(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS
