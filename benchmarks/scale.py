"""`hiergen train` on very many rows and classes: its time, memory and accuracy.

python -m benchmarks.scale [--rows 125000 250000 500000] [--classes 10000]

The rows are synthetic. Each node of a tree with ten children to a concept lies a
Gaussian step from its parent, and each row a Gaussian step from its class. The best
possible rule, the nearest true mean, is therefore known.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from .measure import HIERGEN, print_table, run_process

STEP = 3.0
TEST_ROWS = 5000


def class_means(classes: int, width: int, rng: np.random.Generator) -> np.ndarray:
    means = np.zeros((classes, width), np.float32)
    for power in range(len(str(classes - 1))):
        nodes = np.arange(classes) // 10**power
        steps = rng.standard_normal((nodes.max() + 1, width), np.float32)
        means += STEP / width**0.5 * steps[nodes]
    return means


def write_tree(path: Path, names: np.ndarray) -> None:
    lines = ("/".join(name[:k] for k in range(2, len(name) + 1)) for name in names)
    path.write_text("\n".join(lines) + "\n")


def measure(rows: int, classes: int, width: int, folder: Path) -> list[str]:
    rng = np.random.default_rng(0)
    means = class_means(classes, width, rng)
    names = np.array([f"n{k:0{len(str(classes - 1))}}" for k in range(classes)])
    write_tree(folder / "tree.txt", names)

    def write(name: str, labels: np.ndarray) -> np.ndarray:
        features = rng.standard_normal((len(labels), width), np.float32)
        features += means[labels]
        np.savez(folder / name, features=features, labels=names[labels])
        return features

    write("train.npz", rng.permutation(rows) % classes)
    truth = rng.integers(classes, size=TEST_ROWS)
    nearest = (write("test.npz", truth) @ means.T - (means**2).sum(1) / 2).argmax(1)
    data, tree, run = folder / "train.npz", folder / "tree.txt", folder / "run"
    training = run_process(*HIERGEN, "train", data, "--ontology", tree, "-o", run)
    scoring = run_process(*HIERGEN, "evaluate", run, folder / "test.npz", "--json")
    metrics = json.loads(scoring.output)
    return [
        f"{rows:,} x {classes:,} x {width:,}",
        f"{data.stat().st_size / 2**20:,.0f}",
        f"{training.seconds:.0f}",
        f"{1e6 * training.seconds / rows:.0f}",
        f"{training.peak_megabytes:,.0f}",
        f"{100 * metrics['top1']:.1f}",
        f"{100 * (nearest == truth).mean():.1f}",
        f"{100 * metrics['answered_accuracy']:.1f}",
    ]


def report(row_counts: list[int], classes: int, width: int) -> None:
    def row(rows: int) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            return measure(rows, classes, width, Path(folder))

    header = ["Rows x classes x width", "File, MB", "Seconds", "µs a row"]
    header += ["Peak MB, with the mapped file", "Top-1", "Best possible"]
    print_table([*header, "Answers right"], map(row, row_counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[125_000, 250_000, 500_000]
    )
    parser.add_argument("--classes", type=int, default=10_000)
    parser.add_argument("--width", type=int, default=64)
    options = parser.parse_args()
    report(options.rows, options.classes, options.width)


if __name__ == "__main__":
    main()
