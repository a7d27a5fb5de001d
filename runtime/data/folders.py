"""Photos in folders, each labelled by the folder that it lies in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...compiler.errors import HiergenError
from ...compiler.folders import is_photo, suffix, walk
from ...compiler.messages import logger
from ..examples import Examples, objects

UNREADABLE_SUFFIXES = frozenset(
    {".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf"}
)

log = logger(__name__)


def photo_examples(
    source: str, photos: Sequence[Any], names: Sequence[str] | None = None
) -> Examples:
    named = objects(photos if names is None else names)
    return Examples(kind="photos", inputs=objects(photos), names=named, source=source)


def read_class_folders(folder: Path) -> Examples:
    photos = photos_below(folder)
    if loose := [photo for photo in photos if photo.parent == folder]:
        raise HiergenError(
            f"{folder}: {len(loose):,} of {len(photos):,} photos are in no class "
            f"folder, such as {loose[0].name}. Move each into a folder named after "
            "its label, or list them in a CSV with path and label columns."
        )
    labels = [photo.parent.relative_to(folder).as_posix() for photo in photos]
    return replace(photo_examples(str(folder), photos), labels=objects(labels))


def photos_below(folder: Path) -> list[Path]:
    """Every photo below `folder`, sorted by path. Other files are skipped."""
    files = sorted((*parts, name) for parts, names in walk(folder) for name in names)
    if unreadable := [
        file for file in files if suffix(file[-1]) in UNREADABLE_SUFFIXES
    ]:
        log.warning(
            f"{folder}: skipped {len(unreadable):,} HEIC, JPEG XL or raw files, such "
            f"as {folder.joinpath(*unreadable[0])}. Convert them to JPEG to use them."
        )
    if photos := [folder.joinpath(*file) for file in files if is_photo(file[-1])]:
        return photos
    data = [file for end in ("npz", "csv") for file in sorted(folder.glob(f"*.{end}"))]
    hint = f" To use a file in it, name the file, as in {data[0]}." if data else ""
    raise HiergenError(f"{folder}: there are no photos in this folder.{hint}")
