"""Photos in folders, each labelled by the folder that it lies in."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...compiler.errors import HiergenError
from ...compiler.folders import is_photo, suffix, walk
from ...compiler.messages import logger
from ..examples import Examples, objects
from .splits import TEST, TRAIN, split_named

UNREADABLE_SUFFIXES = frozenset(
    {".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf"}
)

log = logger(__name__)


def photo_examples(
    source: str, photos: Sequence[Any], names: Sequence[str] | None = None
) -> Examples:
    named = objects(photos if names is None else names)
    return Examples(kind="photos", inputs=objects(photos), names=named, source=source)


def read_class_folders(folder: Path, needs_labels: bool = True) -> Examples:
    photos, splits = photos_below(folder), split_folders(folder)
    paths = [photo.parent.relative_to(folder).parts for photo in photos]
    if splits and (others := {path[0] for path in paths if path} - splits.keys()):
        raise HiergenError(
            f'{folder} holds splits of the data, but also "{min(others)}". Give one '
            f"of them, such as {folder / min(splits, key=splits.__getitem__)}."
        )
    labels = ["/".join(path[bool(splits) :]) for path in paths]
    parts = [splits.get(path[0], TRAIN) if path else TRAIN for path in paths]
    rows = zip(photos, labels, parts, strict=True)
    loose = [photo for photo, label, part in rows if not label and part != TEST]
    if loose and needs_labels:
        raise HiergenError(
            f"{folder}: {len(loose):,} of {len(photos):,} photos are in no class "
            f"folder, such as {loose[0].relative_to(folder)}. Move each into a folder "
            "named after its label, or list them in a CSV with path and label columns."
        )
    examples = photo_examples(str(folder), photos)
    return replace(
        examples, labels=objects(labels), splits=np.array(parts) if splits else None
    )


def split_folders(folder: Path) -> dict[str, int]:
    """The split of each folder such as train/ and test/, if that is what they are."""
    names = [path.name for path in folder.iterdir() if path.is_dir()]
    plain = (name for name in names if len(re.findall("[a-z]+", name.lower())) == 1)
    splits = {name: split for name in plain if (split := split_named(name)) is not None}
    # "train" alone is as likely a class, unless it is all that there is.
    is_split = TRAIN in splits.values() and (
        len(set(splits.values())) > 1 or len(names) == 1
    )
    return splits if is_split else {}


def photos_below(folder: Path) -> list[Path]:
    """Every photo below `folder`, sorted by path. Other files are skipped."""
    files = sorted((*parts, name) for parts, names in walk(folder) for name in names)
    if unreadable := [
        file for file in files if suffix(file[-1]) in UNREADABLE_SUFFIXES
    ]:
        log.warning(
            f"{folder}: skipped {len(unreadable):,} JPEG XL or raw files, such "
            f"as {folder.joinpath(*unreadable[0])}. Convert them to JPEG to use them."
        )
    if photos := [folder.joinpath(*file) for file in files if is_photo(file[-1])]:
        return photos
    data = [file for end in ("npz", "csv") for file in sorted(folder.glob(f"*.{end}"))]
    hint = f" To use a file in it, name the file, as in {data[0]}." if data else ""
    raise HiergenError(f"{folder}: there are no photos in this folder.{hint}")
