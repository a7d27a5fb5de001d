"""Which rows show one and the same thing, such as the frames of a burst."""

from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from ..encoders.photos.decoding import PILLOW_FORMATS
from ..examples import Examples, objects
from .cutouts import photo_of

# Camera traps' own software starts a new sequence after about this long.
GAP_SECONDS = 60


def burst_names(rows: Examples, whole_folders: bool) -> np.ndarray:
    """A name for each row, from the data's column or from folders and EXIF times.

    A row with neither is alone. With `whole_folders`, a folder in which no photo has a
    time is one burst.
    """
    if rows.bursts is not None:
        return objects([name or rows.name(row) for row, name in enumerate(rows.bursts)])
    folders: dict[Path, dict[Path, float | None]] = {}
    photos = [photo_of(row) for row in rows.inputs]
    for photo in dict.fromkeys(photos):
        folders.setdefault(photo.parent, {})[photo] = _time_of(photo)
    names = {photo: str(photo) for photo in photos}
    for folder, times in folders.items():
        timed = sorted((at, photo) for photo, at in times.items() if at is not None)
        if whole_folders and not timed:
            names |= dict.fromkeys(times, str(folder))
        for (before, earlier), (at, photo) in pairwise(timed):
            if at - before <= GAP_SECONDS:
                names[photo] = names[earlier]
    return objects([names[photo] for photo in photos])


def has_bursts(rows: Examples) -> bool:
    is_files = rows.kind == "photos" and not any(
        isinstance(r, Image.Image) for r in rows.inputs
    )
    return rows.bursts is not None or is_files


def _time_of(photo: Path) -> float | None:
    # Pillow's parser raises errors of many types, and a camera's clock may be unset.
    with suppress(Exception), Image.open(photo, formats=PILLOW_FORMATS) as image:
        # PNG's own `getexif` would decode the whole photo.
        exif = Image.Image.getexif(image)
        taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        text = (taken or exif[ExifTags.Base.DateTime])[:19]
        return (
            datetime.strptime(text, "%Y:%m:%d %H:%M:%S") - datetime.min
        ).total_seconds()
    return None
