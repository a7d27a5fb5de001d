"""How long a fit takes, beside the tuned probe and beside another checkout's `train`.

python -m benchmarks.fitting [--against OTHER/bin/hiergen]
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hiergen.runtime.data.sources import read_data
from hiergen.runtime.encoders.texts.encoder import TextEncoder
from hiergen.runtime.encoders.texts.model import DEFAULT_MODEL

from . import datasets, scale
from .accuracy import run_hiergen, run_wide_probe
from .measure import HIERGEN, SHARED, print_table, run_process

Row = tuple[str, ...]


def compared(work: str, own: float, other: float) -> Row:
    return work, f"{own:.1f}", f"{other:.1f}", f"{other / own:.1f}x"


def beside_the_probe() -> Iterator[Row]:
    """Both get the features that hiergen keeps, and hiergen's time includes
    choosing."""
    for name in datasets.SETS:
        data = datasets.load(name, SHARED, early=True)
        kept = datasets.as_train_would(data.tree, data.train, data.pooled_width, 0)
        own = run_hiergen(data, data.train, 0)
        # scikit-learn is several times as quick on one thread as on two.
        with threadpool_limits(1, "blas"):
            results = own, run_wide_probe(data, kept, 0)
        yield compared(name, *(float(result["seconds"]) for result in results))


def beside_another(command: Sequence[object], folder: Path) -> Iterator[Row]:
    rng, names = np.random.default_rng(0), np.array([f"n{k:03}" for k in range(1000)])
    labels, means = rng.permutation(20_000) % 1000, scale.class_means(1000, 384, rng)
    features = rng.standard_normal((len(labels), 384), np.float32) + means[labels]
    scale.write_tree(folder / "tree.txt", names)
    jobs = SHARED / "texts/job-titles"
    titles = read_data(jobs / "train.csv")
    embeddings = TextEncoder.of(DEFAULT_MODEL).encode(titles)
    for work, rows, own, tree in (
        ("1,000 classes x 20,000 rows", features, names[labels], folder / "tree.txt"),
        (
            "The job titles' embeddings",
            embeddings,
            titles.labels,
            jobs / "taxonomy.csv",
        ),
    ):
        np.savez(folder / "rows.npz", features=rows, labels=own.astype(str))
        arguments = "train", folder / "rows.npz", "--ontology", tree, "--force", "-o"
        times = (
            run_process(*program, *arguments, folder / str(number)).seconds
            for number, program in enumerate((HIERGEN, command))
        )
        yield compared(work, *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path)
    if against := parser.parse_args().against:
        with tempfile.TemporaryDirectory() as folder:
            rows = beside_another([against], Path(folder))
            print_table(("`train`, s", "hiergen", "The other", "Speed-up"), rows)
    else:
        print_table(("Fit, s", "hiergen", "Probe", "Speed-up"), beside_the_probe())


if __name__ == "__main__":
    main()
