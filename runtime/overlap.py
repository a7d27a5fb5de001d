"""Keep rows that a head is fitted to out of the data that judges it."""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..compiler.errors import HiergenError
from .cache import photo_keys
from .data import Rows

log = logging.getLogger(__name__)

SAMPLE = 32


def without_overlap(rows: Rows, used: Iterable[Rows], option: str) -> Rows:
    """The rows whose photo or features are in none of `used`."""
    seen = {key for other in used for key in _keys(other)}
    fresh = np.flatnonzero([key not in seen for key in _keys(rows)])
    if len(fresh) == len(rows):
        return rows
    if not len(fresh):
        raise HiergenError(
            f"{rows.source}: every row is already used to fit the head. Give {option} "
            "other data, or leave the option out."
        )
    log.warning(
        f"{rows.source}: left {len(rows) - len(fresh):,} of {len(rows):,} rows out of "
        f"{option}, since they are already used to fit the head."
    )
    columns = {
        name: column[fresh]
        if isinstance(column, np.ndarray)
        else tuple(column[row] for row in fresh)
        for name, column in vars(rows).items()
        if isinstance(column, np.ndarray | tuple)
    }
    return replace(rows, **columns)


def sample_of(rows: Rows) -> list[str]:
    """Digests of a few of the rows' photos, by which a run can know them again."""
    return [key.hex() for key in sorted(photo_keys(rows.photos or ()))[:SAMPLE]]


def _keys(rows: Rows) -> Iterable[bytes]:
    features = rows.features
    if features is None:
        return photo_keys(rows.photos or ())
    return (
        hashlib.blake2b(row.astype(np.float32).tobytes(), digest_size=16).digest()
        for row in (features[:, 0] if features.ndim == 3 else features)
    )
