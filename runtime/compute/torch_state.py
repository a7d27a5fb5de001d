"""Compute alike whatever the caller has switched on, and leave that as it was."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, Generic, TypeVar

import torch
import torch.utils.deterministic

from ...compiler.errors import HiergenError
from .device import is_out_of_memory

T = TypeVar("T")


class SharedSetting(Generic[T]):
    """A setting of the whole process, which several threads may want changed at once.
    The last of them to finish puts back what the first one found."""

    def __init__(self, read: Callable[[], T], write: Callable[[T], object]) -> None:
        self._read, self._write = read, write
        self._lock, self._found = threading.Lock(), list[T]()

    @contextmanager
    def borrowed(self, value: T | None = None) -> Iterator[T]:
        with self._lock:
            found = self._found[0] if self._found else self._read()
            self._found.append(found)
            if value is not None:
                self._write(value)
        try:
            yield found
        finally:
            with self._lock:
                self._found.pop()
                if not self._found:
                    self._write(found)


def _read_determinism() -> tuple[bool, bool, bool]:
    options: Any = torch.utils.deterministic
    return (
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
        options.fill_uninitialized_memory,
    )


def _write_determinism(state: tuple[bool, bool, bool]) -> None:
    options: Any = torch.utils.deterministic
    torch.use_deterministic_algorithms(state[0], warn_only=state[1])
    options.fill_uninitialized_memory = state[2]


THREADS = SharedSetting(torch.get_num_threads, torch.set_num_threads)
_DTYPE = SharedSetting(torch.get_default_dtype, torch.set_default_dtype)
_DRAWING = threading.RLock()
_DETERMINISM = SharedSetting(_read_determinism, _write_determinism)


@contextmanager
def own_torch_state() -> Iterator[None]:
    """torch's own defaults, and a message in place of a full GPU's traceback."""
    with ExitStack() as stack:
        stack.enter_context(_DTYPE.borrowed(torch.float32))
        if not torch.is_grad_enabled():
            stack.enter_context(torch.inference_mode(False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device, enabled=False))
        try:
            yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise HiergenError(
                "The GPU ran out of memory. Stop what else is using it, or set "
                "CUDA_VISIBLE_DEVICES to another GPU, or to nothing for the CPU."
            ) from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw from this seed, and leave the caller's random numbers where they were."""
    with _DRAWING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def deterministic(device: torch.device) -> AbstractContextManager[object]:
    """Make a GPU add in a fixed order, as a CPU does, so that a seed fixes a run."""
    # Filling new tensors with NaN, as torch would then do, costs a kernel for each.
    wanted = (True, False, False)
    return nullcontext() if device.type == "cpu" else _DETERMINISM.borrowed(wanted)
