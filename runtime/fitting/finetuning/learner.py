"""A backbone and a head as one model, which takes steps on one process or several."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ...compute import distributed
from ...compute.compiling import Compiled
from ...compute.device import (
    choose_device,
    choose_precision,
    mixed_precision,
    move_to,
    upload,
)
from ...encoders.photos.backbone import Backbone
from ...examples import Examples
from ...heads import Head
from .checkpoint import Tensors
from .schedule import Schedule

# A process runs at most so many pixels at once, and adds up the gradients of more.
PIECE_PIXELS = 64 * 224**2


class Network(nn.Module):
    """The backbone stays in eval mode. Its batch norms then keep the statistics that
    the head was fitted to, and a row's gradient does not depend on its neighbours."""

    def __init__(
        self, backbone: Backbone, head: Head, schedule: Schedule, device: torch.device
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.schedule = backbone, head, schedule
        self.device, self.precision = device, choose_precision(device)

    def features(self, pixels: Tensor) -> Tensor:
        # A fitted head has a whitening folded in, which bf16 would blur.
        with mixed_precision(self.device, self.precision):
            return self.backbone(pixels).float()

    def forward(
        self,
        pixels: Tensor,
        target: Tensor,
        level: Tensor | None,
        weight: Tensor,
        epoch: int,
    ) -> Tensor:
        features = self.features(pixels)
        return self.schedule.loss(self.head, features, target, level, weight, epoch)


class Learner:
    def __init__(
        self, backbone: Backbone, head: Head, schedule: Schedule, compile: bool = False
    ) -> None:
        self.device, self.schedule = choose_device(), schedule
        self.network = Network(backbone, head, schedule, self.device)
        move_to(self.network, self.device, self.network.precision).requires_grad_()
        groups = [{"params": list(part.parameters())} for part in (backbone, head)]
        self.optimiser = schedule.optimiser(groups)
        self.piece_size = max(
            1, PIECE_PIXELS // math.prod(backbone.spec.preprocessing.size)
        )
        self._parallel: Any = self.network
        if distributed.is_active():
            unused = self._has_unused_parameters()
            self._parallel = DistributedDataParallel(
                self.network, find_unused_parameters=unused
            )
        if compile:
            # Only what lies within is compiled, so hooks and weights keep their names.
            for part in (backbone, head):
                part.forward = Compiled(part.forward)

    def _has_unused_parameters(self) -> bool:
        """As in a paper's warm-up, or with a level predictor that is fitted later."""
        size = self.network.backbone.spec.preprocessing.size
        one = torch.ones(1, device=self.device)
        self.network(one.expand(1, 3, *size), (one - 1).long(), None, one, 0).backward()
        return any(parameter.grad is None for parameter in self.network.parameters())

    def pieces(
        self, data: Examples, batch: np.ndarray
    ) -> list[tuple[np.ndarray, float]]:
        """This process's rows of a batch, and the share of the loss that each part has.

        A process with no row still has to join in, so it runs one that counts nothing.
        """
        own = batch[distributed.rank() :: distributed.world_size()]
        if len(own) == 0:
            return [(batch[:1], 0.0)]
        total = data.weights_of(batch).sum()
        parts = np.array_split(own, math.ceil(len(own) / self.piece_size))
        return [(rows, float(data.weights_of(rows).sum() / total)) for rows in parts]

    def backward(
        self,
        data: Examples,
        pieces: list[tuple[np.ndarray, float]],
        pixels: Iterator[Tensor],
        epoch: int,
    ) -> Tensor:
        """Set a whole batch's gradients. Its loss is NaN if they are not finite."""
        self.network.head.train()
        self.optimiser.zero_grad()
        total = torch.zeros((), device=self.device)
        for number, (rows, share) in enumerate(pieces, 1):
            labels = [
                None if column is None else upload(column[rows], self.device)
                for column in (data.targets, data.levels, data.weights)
            ]
            waits = distributed.is_active() and number < len(pieces)
            with self._parallel.no_sync() if waits else nullcontext():
                loss = share * self._parallel(next(pixels), *labels, epoch)
                # DistributedDataParallel takes the mean over the processes.
                (loss * distributed.world_size()).backward()
            total += loss.detach()
        norm = nn.utils.clip_grad_norm_(
            self.network.parameters(), self.schedule.gradient_limit
        )
        return distributed.summed(total) + 0 * norm

    @torch.no_grad()
    def logits(self, pixels: Tensor) -> Tensor:
        # Not worth two more graphs, for eval mode and for its last batch.
        with torch.compiler.set_stance("force_eager"):
            return self.network.head.eval()(self.network.features(pixels))

    def weights(self) -> Tensors:
        state = self.network.state_dict().items()
        return {
            name: tensor.to("cpu", copy=True).contiguous() for name, tensor in state
        }

    def optimiser_state(self) -> Tensors:
        return {
            f"{number}.{name}": torch.as_tensor(value)
            for number, state in self.optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }

    def restore(self, weights: Tensors, optimiser: Tensors) -> None:
        self.network.load_state_dict(weights)
        parameters = [
            p for group in self.optimiser.param_groups for p in group["params"]
        ]
        state: dict[int, Tensors] = {}
        for key, value in optimiser.items():
            number, _, name = key.partition(".")
            parameter = parameters[int(number)]
            # Fused Adam takes for granted that its state is laid out as the weight is.
            if value.shape == parameter.shape:
                value = torch.empty_like(parameter).copy_(value)
            state.setdefault(int(number), {})[name] = value
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
