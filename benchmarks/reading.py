"""Whole-process compile time and peak memory, for published files and a huge table.

python -m benchmarks.reading [--data FOLDER] [--only samples|table]
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .measure import HIERGEN, SHARED, print_table, run_process

TAXA = 1_400_000
PICKED = 1_000
RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
BRANCHING = (5, 6, 5, 8, 10, 10)
DARWIN_CORE = (
    "id,taxonID,identifier,parentNameUsageID,kingdom,phylum,class,order,family,genus,"
    "specificEpithet,infraspecificEpithet,modified,scientificName,taxonRank,references"
)


def word(number: int) -> str:
    """A made-up name, distinct for each number."""
    letters = "".join(chr(ord("a") + int(digit)) for digit in f"{number:07}")
    return f"{letters}us"


def taxa(count: int) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """The id, the parent's id and the lineage of each taxon, from the top down."""
    level: list[tuple[int, tuple[str, ...]]] = [(0, ())]
    number = 0
    for branching in BRANCHING:
        above, level = level, []
        for parent, lineage in above:
            for _ in range(branching):
                number += 1
                level.append((number, (*lineage, word(number).title())))
                yield number, parent, level[-1][1]
    chance = random.Random(0)
    for species in range(number + 1, count + 1):
        parent, lineage = chance.choice(level)
        yield species, parent, (*lineage, f"{lineage[-1]} {word(species)}")


def write_tables(folder: Path, count: int) -> dict[str, Path]:
    """The same taxa in three layouts. The widest is that of iNaturalist's export."""
    paths = {
        "id, parent, rank, name": folder / "narrow.csv",
        "7 rank columns": folder / "ranks.csv",
        "Darwin Core, 16 columns": folder / "wide.csv",
    }
    narrow, ranks, wide = (path.open("w") for path in paths.values())
    with narrow, ranks, wide:
        narrow.write("taxon_id,parent_id,rank,name\n")
        ranks.write(",".join(RANKS) + "\n")
        wide.write(DARWIN_CORE + "\n")
        for number, parent, lineage in taxa(count):
            rank, name = RANKS[len(lineage) - 1], lineage[-1]
            cells = [*lineage, *[""] * (len(RANKS) - len(lineage))]
            own = f"https://www.example.org/taxa/{number}"
            above = f"https://www.example.org/taxa/{parent}" if parent else ""
            narrow.write(f"{number},{parent or ''},{rank},{name}\n")
            ranks.write(",".join(cells) + "\n")
            wide.write(
                f"{number},{own},{own},{above},{','.join(cells[:-1])},"
                f"{cells[-1].partition(' ')[2]},,2024-01-01T00:00:00Z,{name},{rank},"
                f"https://www.example.org/references/{number}\n"
            )
    return paths


def write_classes(path: Path, count: int) -> Path:
    species = [
        lineage[-1] for _, _, lineage in taxa(count) if len(lineage) == len(RANKS)
    ]
    path.write_text("\n".join(random.Random(0).sample(species, PICKED)))
    return path


def samples(data: Path, scratch: Path) -> Iterator[tuple[object, ...]]:
    folder = data / "ontologies"
    for name, facts in json.loads((folder / "expected.json").read_bytes()).items():
        if name.endswith(".arff"):
            continue  # A data file, which is refused.
        run = run_process(*HIERGEN, "compile", folder / name, "-o", scratch / "head.py")
        target = 4 if name == "wordnet-edges.txt" else 3
        classes, memory = f"{facts['classes']:,}", f"{run.peak_megabytes:.0f}"
        yield name, classes, f"{run.seconds:.2f}", memory, f"{target} s"


def tables(scratch: Path) -> Iterator[tuple[object, ...]]:
    classes = write_classes(scratch / "classes.txt", TAXA)
    for layout, path in write_tables(scratch, TAXA).items():
        output = ("--classes", classes, "-o", scratch / "head.py")
        run = run_process(*HIERGEN, "compile", path, *output)
        size, memory = f"{path.stat().st_size / 2**20:.0f}", f"{run.peak_megabytes:.0f}"
        yield layout, size, f"{run.seconds:.1f}", memory, "15 s, 2 GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--only", choices=("samples", "table"))
    arguments = parser.parse_args()
    results = ("Seconds", "Peak MB", "Target")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only != "table":
            rows = samples(arguments.data, Path(scratch))
            print_table(("File", "Classes", *results), rows)
        if arguments.only != "samples":
            title = f"{PICKED:,} classes from {TAXA:,} taxa"
            print_table((title, "File MB", *results), tables(Path(scratch)))


if __name__ == "__main__":
    main()
