"""What `review` saves in labels, and the wrong labels that it finds beside cleanlab.

python -m benchmarks.reviews [labelling] [suspects] [--sets birds]
"""

import argparse
import logging
import time
from collections.abc import Iterator

import numpy as np
from cleanlab.rank import get_label_quality_scores
from threadpoolctl import threadpool_limits

from hiergen.compiler.blueprint import Blueprint
from hiergen.runtime import train
from hiergen.runtime.examples import Examples, objects
from hiergen.runtime.heads import build_head
from hiergen.runtime.reviewing.choosing import NO_LABEL, choose_rows
from hiergen.runtime.run.run import Run

from . import datasets
from .datasets import Dataset
from .measure import SHARED, print_table
from .probe import fit_probe

RANDOM_LABELS, ROUNDS, SEEDS, WRONG = 8, 6, 2, 0.05
Row = tuple[str, ...]


def trained(name: str, data: Dataset, rows: np.ndarray) -> tuple[Run, float]:
    """The run, and its top-1 on all test rows, also those of classes that it lacks."""
    folder, *_, hierarchy = datasets.SETS[name]
    ids = np.array(data.tree.ids)
    labels = objects(ids[data.train.targets[rows]].tolist())
    run = train(
        Examples(inputs=data.train.features[rows], labels=labels),
        None,
        SHARED / folder / hierarchy,
    )
    found = [one.class_id for one in run.predict(data.test.features)]
    return run, float(np.mean(found == ids[data.test.targets]))


def labelling(name: str, data: Dataset) -> Iterator[Row]:
    """Each starts from the same random rows, one for each class on average. Every round
    then adds half as many, which `review` chooses among all the training rows."""
    classes, count = data.tree.class_count, len(data.train)
    pool = Examples(data.train.features, np.full(count, NO_LABEL))
    results = []
    for seed in range(SEEDS):
        order = np.random.default_rng(seed).permutation(count)
        rows = order[:classes]
        for number in range(ROUNDS):
            run, _ = trained(name, data, rows)
            size = (classes + number % 2) // 2
            picks = choose_rows(run, pool, np.isin(np.arange(count), rows), size)
            rows = np.append(rows, [one.row for one in picks])
        sets = rows, order[: len(rows)], order[: RANDOM_LABELS * classes]
        results.append([trained(name, data, own)[1] for own in sets])
    yield name, *(f"{100 * top1:.1f}" for top1 in np.mean(results, 0))


def planted(data: Dataset, among_siblings: bool) -> np.ndarray:
    tree, labels, rng = data.tree, data.train.targets.copy(), np.random.default_rng(0)
    for row in rng.permutation(len(labels))[: round(WRONG * len(labels))]:
        others = np.setdiff1d(np.arange(tree.class_count), labels[row])
        siblings = np.intersect1d(others, tree.children[tree.parents[labels[row]]])
        labels[row] = rng.choice(
            siblings if among_siblings and len(siblings) else others
        )
    return labels


def suspects(name: str, data: Dataset) -> Iterator[Row]:
    """cleanlab gets the best of its three scores, on the tuned probe's
    probabilities."""
    blueprint = Blueprint(data.tree, "flat")
    run = datasets.run_on_features(blueprint, build_head(blueprint, data.pooled_width))
    for kind in ("at random", "among siblings"):
        rows = Examples(data.train.features, planted(data, kind != "at random"))
        is_wrong = rows.targets != data.train.targets
        start, count = time.perf_counter(), int(is_wrong.sum())
        found = choose_rows(run, rows, np.ones(len(rows), bool), count)
        seconds = time.perf_counter() - start
        with threadpool_limits(1, "blas"):
            probe = fit_probe(data.tree, rows)
        chances = probe.held_out.logits.softmax(1).numpy()
        theirs = max(
            is_wrong[
                get_label_quality_scores(
                    rows.targets, chances, method=method
                ).argsort()[:count]
            ].mean()
            for method in (
                "self_confidence",
                "normalized_margin",
                "confidence_weighted_entropy",
            )
        )
        shares = is_wrong[[one.row for one in found]].mean(), theirs
        times = f"{seconds:.1f}", f"{probe.seconds:.1f}"
        yield f"{name}, {kind}", *(f"{100 * share:.1f}" for share in shares), *times


PARTS = {
    "labelling": (
        labelling,
        ("Top-1", "4 labels a class, chosen", "4, at random", "8, at random"),
    ),
    "suspects": (
        suspects,
        ("Wrong labels found, %", "hiergen", "cleanlab", "hiergen, s", "cleanlab, s"),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--sets", nargs="+", default=[*datasets.SETS])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for measure, header in (PARTS[part] for part in options.parts or PARTS):
        every = (measure(name, datasets.load(name, SHARED)) for name in options.sets)
        print_table(header, (row for rows in every for row in rows))


if __name__ == "__main__":
    main()
