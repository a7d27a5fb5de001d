"""Run photos through a frozen backbone as fast as this machine can."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ....compiler.errors import HiergenError
from ....compiler.messages import logger
from ...compute.compiling import Compiled
from ...compute.device import (
    ShrinkingBatch,
    choose_device,
    choose_precision,
    mixed_precision,
    move_to,
    usable_cores,
)
from ...compute.prefetch import on_each_core, prefetch
from ..extraction import Batch
from ..folded import keep_folded, read_folded
from ..protocol import Weights
from .backbone import Backbone, BackboneSpec, as_pixels, verify_weights
from .decoding import Photo
from .folded_vit import FoldedViT, fold_vit
from .gpu_jpeg import GpuCropper
from .preprocessing import prepare

log = logger(__name__)

# A core is fastest while the activations fit its cache. An accelerator takes many such
# jobs as one batch, to hide its kernel launches.
JOB_PIXELS, MAX_JOB_PHOTOS, BATCH_JOBS = 4 * 224**2, 16, 32
# For an accelerator, one batch is read while another is decoded and a third cropped.
BATCHES_UNDER_WAY = 3
# More threads than this spend their time waiting for the interpreter's lock.
MOST_DECODERS = 16
# Starting the GPU's JPEG decoder takes as long as the cores need for this many photos.
FEWEST_FOR_GPU_DECODING = 512
# Compiling takes up to a minute and saves a tenth or more of the model's time.
COMPILE_ABOVE_SECONDS = 900.0


class _Job(NamedTuple):
    rows: list[int]
    values: Tensor
    """Crops, and then features."""
    problems: list[str]


class Inference:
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
        self._precision = choose_precision(self.device, spec.int8)
        model = _inference_model(spec, weights, self._precision)
        self._model = move_to(model, self.device, self._precision)
        photos = JOB_PIXELS // math.prod(spec.preprocessing.size)
        # In int8 the results are still fp32, and larger ones would fault page by page.
        photos //= 2 if self._precision == torch.int8 else 1
        self._job_size = min(max(1, photos), MAX_JOB_PHOTOS)
        self._batch = ShrinkingBatch(self._job_size * BATCH_JOBS)
        self._on_cpu = self.device.type == "cpu"
        self._is_folded = isinstance(model, FoldedViT)
        # On a CPU, folding has left nothing for a compiler to gain.
        self._compile = False if self._is_folded and self._on_cpu else compile

    def batches(self, photos: Sequence[Photo]) -> Iterator[Batch]:
        done, started = 0, time.monotonic()
        run = self._on_cores if self._on_cpu else self._on_accelerator
        for rows, features, problems in run(photos):
            values = features.numpy().astype(self.spec.dtype, copy=False)
            # The first batch pays for warming up, and so says little.
            if self._compile is None and done and rows:
                left = (time.monotonic() - started) / len(rows) * (len(photos) - done)
                self._compile = True if left > COMPILE_ABOVE_SECONDS else None
            done += len(rows) + len(problems)
            yield Batch(rows, values, problems)
            started = time.monotonic()

    def _on_cores(self, photos: Sequence[Photo]) -> Iterator[_Job]:
        """Each thread decodes its photos and runs the model."""

        def work(start: int) -> _Job:
            job = self._crop(photos, starts.step, None, map, start)
            return job._replace(values=self._encode(job.values, starts.step))

        starts = range(0, len(photos), self._job_size)
        with closing(on_each_core(work, starts, BATCH_JOBS)) as jobs:
            while parts := list(islice(jobs, BATCH_JOBS // 2)):
                yield _Job(
                    [row for part in parts for row in part.rows],
                    torch.cat([part.values for part in parts]),
                    [problem for part in parts for problem in part.problems],
                )

    def _on_accelerator(self, photos: Sequence[Photo]) -> Iterator[_Job]:
        preprocessing, cropper = self.spec.preprocessing, None
        many = len(photos) >= FEWEST_FOR_GPU_DECODING
        if many and GpuCropper.suits(self.device):
            cropper = GpuCropper(preprocessing, self.device)
        starts = range(0, len(photos), self._job_size * BATCH_JOBS)
        with ThreadPoolExecutor(min(usable_cores(), MOST_DECODERS)) as cores:
            crop = partial(self._crop, photos, starts.step, cropper, cores.map)
            for job in prefetch(crop, starts, BATCHES_UNDER_WAY, BATCHES_UNDER_WAY):
                yield job._replace(values=self._encode_on_accelerator(job.values))

    def _crop(
        self,
        photos: Sequence[Photo],
        count: int,
        cropper: GpuCropper | None,
        each: Callable[..., Iterator[np.ndarray | str]],
        start: int,
    ) -> _Job:
        """The photos from `start` on, cropped by the GPU or else by Pillow."""

        def crop_or_problem(index: int) -> np.ndarray | str:
            try:
                return prepare(chosen[index], self.spec.preprocessing)
            except HiergenError as error:
                return str(error)

        chosen = photos[start : start + count]
        on_gpu = list(cropper(chosen)) if cropper else []
        indices = [index for found, _ in on_gpu for index in found]
        rest = sorted(set(range(len(chosen))).difference(indices))
        results = dict(zip(rest, each(crop_or_problem, rest), strict=True))
        problems = [text for text in results.values() if isinstance(text, str)]
        crops = {i: crop for i, crop in results.items() if not isinstance(crop, str)}
        shape = (len(crops), *self.spec.preprocessing.size, 3)
        values = torch.from_numpy(np.array([*crops.values()], np.uint8).reshape(shape))
        indices += crops
        if on_gpu:
            parts = [part for _, part in on_gpu]
            # Other streams made these, and may reuse them as soon as they are dropped.
            for part in parts:
                part.record_stream(torch.cuda.default_stream(self.device))
            values = torch.cat(parts + [values.to(self.device)] * bool(crops))
            values = values[np.argsort(indices)] if crops else values
        return _Job(sorted(start + index for index in indices), values, problems)

    def _encode_on_accelerator(self, crops: Tensor) -> Tensor:
        return self._batch.run(
            lambda size: torch.cat(
                [self._encode(part, size) for part in crops.split(size)]
            )
        )

    @torch.inference_mode()
    def _encode(self, crops: Tensor, full_batch: int) -> Tensor:
        if not (count := len(crops)):
            return torch.empty(0, *self.spec.shape, dtype=torch.float32)
        if compiled := self._compile:
            # One shape, and so one graph.
            crops = crops[torch.arange(full_batch) % count]
        pixels = as_pixels(crops.to(self.device))
        # A folded model casts for itself.
        precision = torch.float32 if self._is_folded else self._precision
        with mixed_precision(self.device, precision):
            features = (self._compiled if compiled else self._model)(pixels)
        limit = float(np.finfo(self.spec.dtype).max)
        return features[:count].float().clamp(-limit, limit).cpu()

    @cached_property
    def _compiled(self) -> Compiled:
        log.info("Compiling the backbone")
        options = {"freezing": True, "triton.cudagraphs": self.device.type == "cuda"}
        return Compiled(self._model, options=options, dynamic=False)


def _inference_model(
    spec: BackboneSpec, weights: Weights | None, precision: torch.dtype
) -> nn.Module:
    identity = replace(spec, name=""), precision
    if tensors := read_folded(identity):
        verify_weights(spec, weights)
        return FoldedViT(tensors, spec)
    backbone = Backbone(spec, weights)
    if tensors := fold_vit(backbone, precision):
        keep_folded(identity, tensors)
        return FoldedViT(tensors, spec)
    for module in backbone.modules():
        # Autocast would convert these on every call. Norms keep their fp32.
        if precision == torch.bfloat16 and isinstance(module, nn.Linear | nn.Conv2d):
            module.to(precision)
    return backbone
