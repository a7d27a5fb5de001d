"""How often answers are right at 95%, beside a probe with a threshold, and MAPIE.

python -m benchmarks.answers [--tasks birds] [--methods hiergen] [--seeds 0] [--again]

Each result is kept in the results folder, so the work can be done in parts.
"""

import argparse
import itertools
from collections.abc import Callable
from functools import cache, reduce
from pathlib import Path

import numpy as np
import torch
from mapie.classification import CrossConformalClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

import hiergen
from hiergen.runtime import metrics
from hiergen.runtime.ancestry import ancestry
from hiergen.runtime.evaluation.shares import is_answer
from hiergen.runtime.examples import Examples, objects

from .answer_tasks import TASKS, Task
from .datasets import as_train_would, cut
from .measure import CHECKOUT, SHARED, print_table
from .probe import FOLDS, Probe, fit_probe

ACCURACY = 0.95
UNFAMILIAR = -1
Answer = Callable[[np.ndarray], np.ndarray]
"""From features to nodes of the task's tree. The root is "unsure"."""


@cache
def task_of(name: str, data: Path, seed: int) -> Task:
    return TASKS[name](data, seed)


def train_hiergen(name: str, data: Path, seed: int) -> Answer:
    task = task_of(name, data, seed)
    tree = task.tree
    train = as_train_would(tree, task.train, task.pooled_width, seed)
    labels = objects(np.array(tree.ids)[train.targets].tolist())
    rows = Examples(
        groups=train.groups,
        inputs=train.features,
        labels=labels,
        pooled_width=task.pooled_width,
    )
    # Only there is the test's mix of classes meant to differ from the training rows'.
    prior = "balanced" if name == "long-tail" else "data"
    run = hiergen.train(rows, ontology=task.hierarchy, seed=seed, prior=prior)
    withheld = {"unsure": tree.root, "unfamiliar": UNFAMILIAR}
    return lambda features: np.array(
        [
            withheld[one.status]
            if one.status in withheld
            else tree.index[one.answer.id]
            for one in run.predict(features[:, : run.head.in_features])
        ]
    )


@cache
def probe_of(name: str, data: Path, seed: int) -> Probe:
    task = task_of(name, data, seed)
    return fit_probe(task.tree, cut(task.train, task.pooled_width), seed)


def train_probe(name: str, data: Path, seed: int) -> Answer:
    """The lowest threshold above which its held-out classes are right often enough."""
    probe, root = probe_of(name, data, seed), task_of(name, data, seed).tree.root
    chance, top = probe.held_out.logits.softmax(1).max(1)
    order = chance.argsort(descending=True)
    right = (top == probe.held_out.targets)[order].cumsum(0)
    enough = right >= ACCURACY * torch.arange(1, len(order) + 1)
    threshold = min(chance[order][enough].tolist(), default=2)

    @torch.no_grad()
    def answer(features: np.ndarray) -> np.ndarray:
        chance, top = (
            probe.head(torch.tensor(features[:, : probe.head.in_features]))
            .softmax(1)
            .max(1)
        )
        return top.where(chance >= threshold, root).numpy()

    return answer


def train_mapie(name: str, data: Path, seed: int) -> Answer:
    """The probe's conformal set, answered by the lowest node that holds all of it."""
    task = task_of(name, data, seed)
    tree, nodes = task.tree, ancestry(task.tree)
    train = task.train.select(np.flatnonzero(task.train.targets < tree.class_count))
    train = cut(train, task.pooled_width)
    scaler, classes = StandardScaler().fit(train.features), np.unique(train.targets)
    model = CrossConformalClassifier(
        LogisticRegression(C=probe_of(name, data, seed).strength, max_iter=1000),
        ACCURACY,
        cv=KFold(FOLDS, shuffle=True, random_state=seed),
        random_state=seed,
    )
    model.fit_conformalize(
        scaler.transform(train.features), np.searchsorted(classes, train.targets)
    )

    def answer(features: np.ndarray) -> np.ndarray:
        sets = model.predict_set(scaler.transform(features[:, : task.pooled_width]))[1][
            ..., 0
        ]
        return np.array(
            [reduce(nodes.common, classes[s]) if s.any() else tree.root for s in sets]
        )

    return answer


METHODS = {"hiergen": train_hiergen, "probe": train_probe, "mapie": train_mapie}


def judge(task: Task, answers: np.ndarray, foreign: np.ndarray) -> dict[str, float]:
    tree, truth = task.tree, task.test.targets
    nodes = np.where(answers == UNFAMILIAR, tree.root, answers)
    right = metrics.is_right(tree, truth, nodes)
    # Nothing can be said of an answer below a test row's coarse label.
    known = right | ~metrics.is_right(tree, nodes, truth)
    named, answered = nodes < tree.class_count, is_answer(tree, nodes)
    columns = {
        "named": named,
        "named rightly": right[named & known],
        "answered": answered,
        "answered rightly": right[answered & known],
        "not wrong": right[known],
        "information": metrics.information(tree, truth, nodes)[known],
        "unfamiliar": answers == UNFAMILIAR,
        "foreign: no answer": np.isin(foreign, (tree.root, UNFAMILIAR)),
        "foreign: unfamiliar": foreign == UNFAMILIAR,
    }
    return {k: rows.mean() if len(rows) else np.nan for k, rows in columns.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--results", type=Path, default=CHECKOUT / "runs" / "answers")
    for name, choices in (("tasks", TASKS), ("methods", METHODS)):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=[*choices])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--again", action="store_true", help="replace kept results")
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)

    def measure(name: str, method: str, seed: int) -> dict[str, float]:
        task = task_of(name, options.data, seed)
        path = options.results / f"{name}-{seed}-{method}.npz"
        if options.again or not path.exists():
            answer = METHODS[method](name, options.data, seed)
            foreign = answer(task.foreign) if len(task.foreign) else task.foreign
            np.savez(path, answers=answer(task.test.features), foreign=foreign)
        with np.load(path) as kept:
            return judge(task, kept["answers"], kept["foreign"])

    def mean(values: list[float]) -> str:
        known = [value for value in values if not np.isnan(value)]
        return f"{100 * np.mean(known):.1f}" if known else ""

    table, headings = [], []
    for name, method in itertools.product(options.tasks, options.methods):
        results = [measure(name, method, seed) for seed in options.seeds]
        headings = list(results[0])
        table.append([name, method, *(mean([r[k] for r in results]) for k in headings)])
    print_table(["Task", "Method", *headings], table)


if __name__ == "__main__":
    main()
