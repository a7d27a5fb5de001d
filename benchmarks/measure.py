"""Timing, and the tables that the benchmarks print."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
SHARED = CHECKOUT.parent / "shared"
HIERGEN = (sys.executable, "-m", "hiergen.cli")


def race(
    jobs: Mapping[str, Callable[[], object]], rounds: int = 15, warm_up: int = 3
) -> dict[str, float]:
    """Median seconds of each job. They take turns, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(warm_up + rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken[warm_up:]) for name, taken in times.items()}


@dataclass(frozen=True)
class Process:
    seconds: float
    peak_megabytes: float
    output: str


def run_process(*command: object, **environment: str) -> Process:
    """Time a whole process, which must succeed."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=out,
            stderr=err,
            env=os.environ | environment,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = status
        out.seek(0)
        err.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{err.read()}")
        unit = 2**20 if sys.platform == "darwin" else 2**10
        return Process(seconds, usage.ru_maxrss / unit, out.read())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
