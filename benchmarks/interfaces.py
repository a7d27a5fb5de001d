"""Every command on features, and its Python call, at one size and at ten times that."""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from hiergen.compiler.pipeline import compile_source, plan_source
from hiergen.runtime import evaluate, export, load, train
from hiergen.runtime.heads import build_head
from hiergen.verify.check import check_source
from hiergen.verify.reference_guard import random_guard

from .compiling import write_tree
from .datasets import run_on_features
from .measure import HIERGEN, print_table, race, run_process

WIDTH, ROWS_A_CLASS = 384, 20


def commands(classes: int, folder: Path) -> Iterator[list[str]]:
    tree, data = write_tree(folder / "tree.csv", classes, 8), folder / "data.npz"
    rng = np.random.default_rng(0)
    labels = np.arange(classes * ROWS_A_CLASS) % classes
    means = 0.25 * rng.standard_normal((classes, WIDTH), np.float32)
    test = folder / "test.npz"
    for path in (data, test):
        features = means[labels] + rng.standard_normal((len(labels), WIDTH), np.float32)
        np.savez(path, features=features, labels=[f"c{label}" for label in labels])
    run, page, model = folder / "run", folder / "report.html", folder / "model.onnx"
    jobs: dict[str, tuple[tuple[object, ...], Callable[[], object]]] = {
        "compile": ((tree, "-o", folder / "head.py"), lambda: compile_source(tree)),
        "check": ((tree,), lambda: check_source(tree)),
        "train": (
            (data, "--ontology", tree, "-o", run),
            lambda: train(data, ontology=tree),
        ),
        "predict": ((run, test, "--json"), lambda: load(run).predict(test)),
        "evaluate": (
            (run, test, "--report", page),
            lambda: evaluate(run, test, report=page),
        ),
        "export": ((run, "-o", model), lambda: export(run, model, force=True)),
    }
    for name, (arguments, call) in jobs.items():
        process = run_process(*HIERGEN, name, *arguments)
        yield [
            f"{classes:,} x {len(labels):,}",
            f"`{name}`",
            f"{process.seconds:.1f} s, {process.peak_megabytes:,.0f} MB",
            f"{race({name: call}, rounds=1, warm_up=0)[name]:.2f} s",
        ]


def batches(classes: int, branching: int, folder: Path) -> list[str]:
    blueprint = plan_source(write_tree(folder / "tree.csv", classes, branching))
    run, tree = (
        run_on_features(blueprint, build_head(blueprint, WIDTH).eval()),
        blueprint.tree,
    )
    run.head.guard.load_state_dict(random_guard(len(tree), classes, WIDTH, kind=1))
    cells = [f"{classes:,}", f"{tree.heights[tree.root]}"]
    for size in (1, 64, 4096):
        features = np.random.default_rng(0).standard_normal((size, WIDTH), np.float32)
        rounds = 9 if size * classes < 1e7 else 1
        job = {"predict": lambda features=features: run.predict(features)}
        cells.append(f"{1000 * race(job, rounds, rounds // 9)['predict']:,.1f}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, nargs="*", default=[100, 1000])
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["Classes x rows", "Command", "Whole process", "Python call"],
            (
                row
                for classes in parser.parse_args().classes
                for row in commands(classes, Path(tempfile.mkdtemp(dir=scratch)))
            ),
        )
        shapes = [(10, 3), (1000, 100), (1000, 2), (100_000, 100), (100_000, 2)]
        print_table(
            ["Classes", "Height", "`run.predict`, ms: 1 row", "64 rows", "4,096 rows"],
            (batches(*shape, Path(scratch)) for shape in shapes),
        )


if __name__ == "__main__":
    main()
