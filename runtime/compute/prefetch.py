"""Work ahead of a consumer, in threads and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

from .torch_state import THREADS

T = TypeVar("T")
R = TypeVar("R")


def prefetch(
    work: Callable[[T], R],
    items: Iterable[T],
    workers: int,
    ahead: int,
    prepare_worker: Callable[[], object] | None = None,
) -> Iterator[R]:
    """`map(work, items)`, with up to `ahead` results waiting or under way."""
    pool = ThreadPoolExecutor(workers, initializer=prepare_worker)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_each_core(
    work: Callable[[T], R], items: Sequence[T], ahead: int = 0
) -> Generator[R, None, None]:
    """`map(work, items)`, with each item on a core of its own. That beats splitting
    every operation over the cores, which then wait for each other."""
    # Once it has freed one block this large, glibc keeps smaller ones for reuse. Until
    # then it unmaps each activation, and the next one faults page by page.
    torch.empty(30 << 20, dtype=torch.uint8)
    with THREADS.borrowed() as threads:
        workers = max(1, min(threads, len(items)))

        def share_cores() -> None:
            # A thread's first use of torch resets its count to the process's.
            torch.get_num_threads()
            torch.set_num_threads(threads // workers)

        yield from prefetch(work, items, workers, ahead + workers, share_cores)
