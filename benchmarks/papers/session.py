"""The benchmark's options, and the results that it has so far."""

import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hiergen.compiler.files import replacing

Arrays = dict[str, np.ndarray]


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Session:
    data: Path
    results: Path
    seeds: Sequence[int]
    glove: Path | None
    seconds: float
    started: float = field(default_factory=time.monotonic)

    def check_time(self) -> None:
        if time.monotonic() - self.started > self.seconds:
            raise OutOfTime

    def once(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        path = self.results / (re.sub(r"[^\w.]+", "-", key) + ".npz")
        if not path.exists():
            self.check_time()
            start, arrays = time.monotonic(), compute()
            with replacing(path) as scratch:
                np.savez(scratch, allow_pickle=False, **arrays)
            print(f"{key}: {time.monotonic() - start:.0f} s", file=sys.stderr)
        return dict(np.load(path))

    def by_seed(self, key: str, compute: Callable[[int], Arrays]) -> list[Arrays]:
        return [self.once(f"{key} {s}", lambda s=s: compute(s)) for s in self.seeds]


def stacked(runs: Sequence[Arrays]) -> Arrays:
    """[seeds, rows] for each value."""
    return {name: np.stack([run[name] for run in runs]) for name in runs[0]}


def percent(values: np.ndarray) -> str:
    return f"{100 * values.mean():.1f}"
