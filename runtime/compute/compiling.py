"""`torch.compile`, for a machine on which it may not work."""

import functools
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch

from ...compiler.messages import logger
from ...compiler.wording import first_line

log = logger(__name__)

# The compiler's state is shared by all threads.
_first_call = threading.Lock()


class Compiled:
    """A function that is compiled on its first call, or else runs as it is."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._eager = function
        self._compiled: Callable[[], Callable[..., Any]] | None = functools.cache(
            lambda: torch.compile(function, **options)
        )
        self._has_run = False

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if (compiled := self._compiled) is None:
            return self._eager(*arguments, **keywords)
        try:
            with nullcontext() if self._has_run else _first_call:
                result = compiled()(*arguments, **keywords)
            self._has_run = True
        except Exception as error:  # most often, no C++ compiler
            # If the fault is not the compiler's, this raises it again.
            result = self._eager(*arguments, **keywords)
            reason = first_line(error)
            log.warning(f"Going on without compiling, which failed: {reason}")
            self._compiled = None
        return result
