"""Work ahead of a consumer, in threads and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# More threads than this spend their time waiting for the interpreter's lock.
MAX_WORKERS = 16


def prefetch(
    work: Callable[[T], R],
    items: Iterable[T],
    workers: int,
    ahead: int,
    prepare_worker: Callable[[], object] | None = None,
) -> Iterator[R]:
    """`map(work, items)`, with up to `ahead` results waiting or under way."""
    pool = ThreadPoolExecutor(min(workers, MAX_WORKERS), initializer=prepare_worker)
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
