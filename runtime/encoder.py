"""Run photos through a frozen backbone as fast as this machine can."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from tqdm import tqdm

from ..compiler.errors import HiergenError
from ..compiler.files import replacing
from .backbone import Backbone, BackboneSpec, Weights, as_pixels, verify_weights
from .cache import cache_path
from .device import (
    choose_device,
    choose_precision,
    mixed_precision,
    place,
    usable_cores,
)
from .folded_vit import FoldedViT, fold_vit
from .photos import Photo, UnreadablePhotos, prepare
from .prefetch import MAX_WORKERS, prefetch

log = logging.getLogger(__name__)

# A core takes one job at a time, since it is fastest while the activations fit its
# cache. An accelerator takes a batch of jobs, to hide its kernel launches.
JOB_PIXELS, MAX_JOB_PHOTOS, BATCH_JOBS = 4 * 224**2, 16, 16
# Compiling takes up to a minute and saves a tenth or more of the model's time.
COMPILE_ABOVE_SECONDS = 900.0

_compiling = threading.Lock()


@dataclass(frozen=True)
class Batch:
    rows: list[int]
    """Places in the list of photos, ascending. Unreadable photos are left out."""
    values: np.ndarray
    problems: list[str]
    """A message for each unreadable photo."""


class Encoder:
    """A backbone made ready for inference on the best device at hand.

    With `compile` left as None, the model is compiled once a job proves long enough.
    """

    def __init__(
        self,
        spec: BackboneSpec,
        weights: Weights | None = None,
        *,
        compile: bool | None = None,
        device: torch.device | None = None,
    ) -> None:
        self.spec = spec
        self.device = device or choose_device()
        self._precision = choose_precision(self.device)
        model = _inference_model(spec, weights, self._precision)
        self._model = place(model, self.device, self._precision)
        self._compiled: Callable[[Tensor], Tensor] | None = None
        photos = JOB_PIXELS // math.prod(spec.preprocessing.size)
        self._job_size = min(max(1, photos), MAX_JOB_PHOTOS)
        self._on_cpu = self.device.type == "cpu"
        self._is_folded = isinstance(model, FoldedViT)
        # On a CPU, folding has left nothing for a compiler to gain.
        self._compile = bool(compile) if self._is_folded and self._on_cpu else compile
        # Once it has freed one block this large, glibc keeps smaller ones for reuse.
        # Until then it unmaps each activation, and the next one faults page by page.
        torch.empty(30 << 20, dtype=torch.uint8)

    def __call__(self, photos: Sequence[Photo]) -> np.ndarray:
        """[photos, *spec.shape], in memory."""
        nothing = np.empty((0, *self.spec.shape), self.spec.dtype)
        return np.concatenate([nothing, *(rows for _, rows in self.stream(photos))])

    def stream(self, photos: Sequence[Photo]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yield places in `photos` and their features, in order, a batch at a time.

        Unreadable photos are skipped, and named in one error after the last batch.
        """
        problems: list[str] = []
        with progress_bar(len(photos)) as progress:
            for batch in self.batches(photos):
                problems += batch.problems
                progress.update(len(batch.rows) + len(batch.problems))
                if batch.rows:
                    yield batch.rows, batch.values
        if problems:
            raise UnreadablePhotos(problems)

    def batches(self, photos: Sequence[Photo]) -> Iterator[Batch]:
        """What `stream` yields, with no progress bar and no error at the end."""
        jobs = self._run_jobs(photos)
        done, started = 0, time.monotonic()
        while parts := list(islice(jobs, BATCH_JOBS)):
            rows = [row for part in parts for row in part.rows]
            problems = [problem for part in parts for problem in part.problems]
            values = np.empty((0, *self.spec.shape), self.spec.dtype)
            if rows:
                values = np.concatenate([part.values for part in parts if part.rows])
                if not self._on_cpu:
                    started = time.monotonic()  # Compiling does not speed decoding.
                    values = self._encode(values, self._job_size * BATCH_JOBS)
                left = (time.monotonic() - started) / len(rows) * (len(photos) - done)
                # The first batch pays for warming up, and so says little.
                if self._compile is None and done and left > COMPILE_ABOVE_SECONDS:
                    self._compile = True
            done += len(rows) + len(problems)
            yield Batch(rows, values, problems)
            started = time.monotonic()

    def _run_jobs(self, photos: Sequence[Photo]) -> Iterator[Batch]:
        """Share small jobs among threads, and yield their results in order.

        On a CPU each thread decodes its photos and runs the model on one core. That
        beats splitting every operation over the cores, which then wait for each other.
        """
        starts = range(0, len(photos), self._job_size)
        cores = torch.get_num_threads() if self._on_cpu else usable_cores()
        workers = max(1, min(cores, MAX_WORKERS, len(starts)))
        threads = torch.get_num_threads()
        share_cores = partial(torch.set_num_threads, max(1, threads // workers))
        job, ahead = partial(self._job, photos), BATCH_JOBS + 2 * workers
        try:
            yield from prefetch(job, starts, workers, ahead, share_cores)
        finally:
            torch.set_num_threads(threads)

    def _job(self, photos: Sequence[Photo], start: int) -> Batch:
        rows, crops, problems = [], [], []
        for row in range(start, min(start + self._job_size, len(photos))):
            try:
                crops.append(prepare(photos[row], self.spec.preprocessing))
                rows.append(row)
            except HiergenError as error:
                problems.append(str(error))
        values = np.array(crops)
        if rows and self._on_cpu:
            values = self._encode(values, self._job_size)
        return Batch(rows, values, problems)

    @torch.inference_mode()
    def _encode(self, crops: np.ndarray, full_batch: int) -> np.ndarray:
        count = len(crops)
        if compiled := self._compile:
            # One shape, and so one graph.
            crops = np.resize(crops, (full_batch, *crops.shape[1:]))
        pixels = as_pixels(crops, self.device)
        # A folded model casts for itself.
        precision = torch.float32 if self._is_folded else self._precision
        with mixed_precision(self.device, precision):
            features = self._run_compiled(pixels) if compiled else self._model(pixels)
        limit = float(np.finfo(self.spec.dtype).max)
        features = features[:count].float().clamp(-limit, limit)
        return features.cpu().numpy().astype(self.spec.dtype, copy=False)

    def _run_compiled(self, pixels: Tensor) -> Tensor:
        with _compiling:
            if self._compiled is None:
                log.info("Compiling the backbone")
                options: dict[str, Any] = {
                    "freezing": True,
                    "triton.cudagraphs": self.device.type == "cuda",
                }
                try:
                    self._compiled = torch.compile(
                        self._model, options=options, dynamic=False
                    )
                    return self._compiled(pixels)
                except Exception as error:  # most often, no C++ compiler
                    reason = str(error).strip().partition("\n")[0]
                    log.warning(f"Going on without compiling, which failed: {reason}")
                    self._compiled = self._model
        return self._compiled(pixels)


def progress_bar(photos: int, shown: bool = True) -> tqdm:
    disable = None if shown else True
    return tqdm(total=photos, desc="Photos", unit=" photos", delay=1, disable=disable)


def _inference_model(
    spec: BackboneSpec, weights: Weights | None, precision: torch.dtype
) -> nn.Module:
    path = cache_path("backbones", (spec, precision)).with_suffix(".safetensors")
    with suppress(OSError, SafetensorError, KeyError):
        folded = FoldedViT(load_file(path), spec.tokens > 0)
        verify_weights(spec, weights)
        return folded
    backbone = Backbone(spec, weights)
    if tensors := fold_vit(backbone, precision):
        with suppress(HiergenError), replacing(path) as scratch:
            scratch.write_bytes(save(tensors))
        return FoldedViT(tensors, spec.tokens > 0)
    for module in backbone.modules():
        # Autocast would convert these on every call. Norms keep their fp32.
        if isinstance(module, nn.Linear | nn.Conv2d):
            module.to(precision)
    return backbone
