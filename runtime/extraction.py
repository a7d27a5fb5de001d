"""Features for a list of photos: from the cache, and from the backbone for the rest."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from . import distributed
from .backbone import BackboneSpec, Weights
from .cache import FeatureCache, cache_path, photo_keys
from .encoder import Batch, Encoder, progress_bar
from .photos import Photo, UnreadablePhotos

log = logging.getLogger(__name__)


def extract(
    photos: Sequence[Photo], spec: BackboneSpec, weights: Weights | None = None
) -> np.ndarray:
    """[photos, *spec.shape], read-only, and mapped from disk if it is large.

    The backbone is built only if a photo is missing from the cache. Under torchrun
    every process makes this call and takes a share of the photos. The first process
    alone uses the cache and gets the features; the others get no rows.
    """
    cache, keys, missing = None, [], []
    if distributed.is_first():
        keys = photo_keys(photos)
        cache = FeatureCache(cache_path("features", spec), spec.shape, spec.dtype, keys)
        first_rows = {key: row for row, key in reversed(list(enumerate(keys)))}
        missing = sorted(row for key, row in first_rows.items() if key not in cache)
        if len(missing) < len(first_rows):
            cached = sum(key in cache for key in keys)
            log.info(f"Features of {cached:,} of {len(photos):,} photos are cached")
    missing = distributed.from_first(missing)
    problems: list[str] = []
    try:
        with progress_bar(len(missing), bool(missing and cache)) as progress:
            for batch in _shared_batches(photos, missing, spec, weights):
                problems += batch.problems
                progress.update(len(batch.rows) + len(batch.problems))
                if cache and batch.rows:
                    cache.add([keys[row] for row in batch.rows], batch.values)
    finally:
        if cache:
            cache.close()
    if problems := distributed.from_first(problems):
        raise UnreadablePhotos(problems)
    if cache is None or not keys:
        return np.empty((0, *spec.shape), spec.dtype)
    return cache.gather(keys)


def _shared_batches(
    photos: Sequence[Photo],
    rows: list[int],
    spec: BackboneSpec,
    weights: Weights | None,
) -> Iterator[Batch]:
    """Encode this process's share of the rows. The first process gets every batch."""
    share = rows[distributed.rank() :: distributed.world_size()]
    own = iter(())
    if share:
        own = Encoder(spec, weights).batches([photos[row] for row in share])
    placed = (replace(batch, rows=[share[row] for row in batch.rows]) for batch in own)
    yield from distributed.to_first(placed)
