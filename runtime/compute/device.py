"""Choose where to compute and in what precision, and move things there."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ...compiler.errors import HiergenError

T = TypeVar("T")

PRECISION = "HIERGEN_PRECISION"
PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.int8}


def choose_device() -> torch.device:
    """CUDA or MPS if present, else the CPU. Under torchrun, this process's own GPU."""
    return _best_device()


def _best_device() -> torch.device:
    if torch.cuda.is_available():
        rank = os.environ.get("LOCAL_RANK")
        if rank is None:
            return torch.device("cuda", torch.cuda.current_device())
        return torch.device("cuda", int(rank) % torch.cuda.device_count())
    # No distributed back end reaches MPS.
    if torch.backends.mps.is_available() and "LOCAL_RANK" not in os.environ:
        return torch.device("mps")
    return torch.device("cpu")


def usable_cores() -> int:
    """This process's share of the machine's cores, for decoding photos."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def choose_precision(device: torch.device, int8: bool = False) -> torch.dtype:
    """bf16 where the hardware multiplies it natively, since emulated it is slower. On
    other CPUs int8, for a model that can take it."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and _cpu_has("avx512_bf16")
    name = os.environ.get(PRECISION) or ("bf16" if native else "int8")
    if name not in PRECISIONS:
        raise HiergenError(f"{PRECISION} is {name!r}. Set it to fp32, bf16 or int8.")
    can_run = name != "int8" or (int8 and device.type == "cpu")
    return PRECISIONS[name if can_run else "fp32"]


def _cpu_has(instructions: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(instructions))


def mixed_precision(device: torch.device, precision: torch.dtype) -> torch.autocast:
    """A context in which matrix products and convolutions run in `precision`."""
    return torch.autocast(
        device.type, torch.bfloat16, enabled=precision == torch.bfloat16
    )


def _has_fast_fused_attention(device: torch.device, precision: torch.dtype) -> bool:
    """Whether torch's fused attention beats two matrix products and a softmax.

    On a CPU its kernel uses bf16 instructions only through AMX.
    """
    if device.type == "cpu" and precision == torch.bfloat16:
        return _cpu_has("amx_tile")
    return True


def move_to(
    model: nn.Module, device: torch.device, precision: torch.dtype
) -> nn.Module:
    """Move a model to a device, with the layout and attention that are fast there."""
    for module in model.modules():
        # This is timm's switch, which the folded models have too.
        if getattr(module, "fused_attn", False):
            vars(module)["fused_attn"] = _has_fast_fused_attention(device, precision)
        if isinstance(module, nn.Conv2d):
            weight = module.weight.data
            module.weight.data = weight.contiguous(memory_format=torch.channels_last)
    return model.to(device)


def upload(values: np.ndarray, device: torch.device) -> Tensor:
    """The array on a device. A plain copy would wait for all that a GPU has queued."""
    tensor = torch.from_numpy(values)
    if device.type != "cuda":
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)


def free_bytes(device: torch.device) -> int:
    """What a CUDA GPU has left. Other devices share the memory of the whole machine."""
    if device.type != "cuda":
        return 0
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused


def is_out_of_memory(error: BaseException) -> bool:
    """MPS, cuBLAS, cuDNN and a new CUDA context say so only in their messages."""
    signs = ("out of memory", "_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
    )


@dataclass
class ShrinkingBatch:
    """A device that is too full for a batch gets ever smaller ones, from then on."""

    size: int

    def run(self, work: Callable[[int], T]) -> T:
        while True:
            try:
                return work(self.size)
            except RuntimeError as error:
                if self.size == 1 or not is_out_of_memory(error):
                    raise
            self.size //= 2
