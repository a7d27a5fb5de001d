"""Keep rows that a head is fitted to out of the data that judges it."""

from collections.abc import Iterable

import numpy as np

from ...compiler.errors import HiergenError
from ...compiler.messages import logger
from ..encoders.protocol import Encoder
from ..examples import Examples

log = logger(__name__)


def without_overlap(
    encoder: Encoder, rows: Examples, used: Iterable[Examples], option: str
) -> Examples:
    """The rows whose content is in none of `used`."""
    seen = np.concatenate([encoder.keys(other) for other in used])
    fresh = np.flatnonzero(~np.isin(encoder.keys(rows), seen))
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
    return rows.select(fresh)
