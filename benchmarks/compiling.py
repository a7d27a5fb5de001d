"""Whole-process times of the commands that need no torch, and of importing a head."""

import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .measure import CHECKOUT, HIERGEN, print_table, run_process

TIMED_IMPORT = """
import sys, time, torch, torch.nn.functional
sys.path.insert(0, sys.argv[1])
start = time.perf_counter()
import head
imported = time.perf_counter()
head.Head(384)
print(imported - start, time.perf_counter() - imported)
"""


def write_tree(path: Path, classes: int, branching: int) -> Path:
    """An edge list whose concepts have about `branching` children, dealt at random."""
    chance, level, edges = random.Random(0), [f"c{n}" for n in range(classes)], []
    while len(level) > 1:
        count = max(1, len(level) // branching)
        parents = [f"n{len(edges)}.{chance.randrange(count)}" for _ in level]
        edges += [f"{up},{down}\n" for up, down in zip(parents, level, strict=True)]
        level = list(dict.fromkeys(parents))
    path.write_text("parent,child\n" + "".join(edges))
    return path


def median_process(*command: object) -> str:
    runs = [run_process(*HIERGEN, *command) for _ in range(3)]
    seconds = statistics.median(run.seconds for run in runs)
    return f"{seconds:.2f} s, {runs[0].peak_megabytes:.0f} MB"


def rows(scratch: Path) -> Iterator[list[str]]:
    sources = {"`ontologies/inat.json`": CHECKOUT / "ontologies/inat.json"}
    for classes in (10, 10_000, 100_000):
        for shape, branching in (("wide", 100), ("deep", 2)):
            path = scratch / f"{shape}{classes}.csv"
            sources[f"{classes:,} classes, {shape}"] = write_tree(
                path, classes, branching
            )
    for name, source in sources.items():
        compiling = median_process("compile", source, "-o", scratch / "head.py")
        shutil.rmtree(scratch / "__pycache__", ignore_errors=True)
        timed = run_process(sys.executable, "-c", TIMED_IMPORT, scratch).output.split()
        showing = median_process("show", source)
        yield [name, compiling, showing, *(f"{float(part):.3f} s" for part in timed)]


def main() -> None:
    print_table(
        ["Command", "Process"], [["`hiergen --help`", median_process("--help")]]
    )
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Source", "`compile`", "`show`", "Import, no bytecode", "`Head(384)`"]
        print_table(header, rows(Path(scratch)))


if __name__ == "__main__":
    main()
