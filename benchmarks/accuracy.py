"""The default head against a linear probe, HiClass and itself without concepts.

python -m benchmarks.accuracy [--sets birds] [--regimes tail] [--seeds 0] [--again]

Each result is kept in the results folder, so the work can be done in parts. The tables
cover whatever is selected.
"""

import argparse
import itertools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from hiclass import LocalClassifierPerParentNode
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.compiler.tree import Tree
from hiergen.runtime import metrics
from hiergen.runtime.calibration import calibrate
from hiergen.runtime.evaluation.outcomes import collect
from hiergen.runtime.evaluation.report_charts import reliability
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting import FitSettings, fit
from hiergen.runtime.heads import Head

from .accuracy_tables import Result, Results, print_tables
from .datasets import BALANCED, REGIMES, SETS, Dataset, as_train_would, cut, load, thin
from .measure import CHECKOUT, SHARED
from .probe import fit_probe


def inputs_for(data: Dataset, head: Head) -> torch.Tensor:
    return torch.tensor(data.test.features[:, : head.in_features])


def judge(data: Dataset, head: Head) -> Result:
    tree, truth = data.tree, data.test.targets
    with torch.no_grad():
        rows = collect(head, truth, [head.classify(inputs_for(data, head))])
    return judge_classes(data, rows.predicted) | {
        "calibration": np.array(reliability(tree, rows)["classes"].error),
    }


def judge_classes(data: Dataset, predicted: np.ndarray) -> Result:
    return {
        "top1": predicted == data.test.targets,
        "distance": metrics.distance(data.tree, data.test.targets, predicted),
    }


def run_hiergen(data: Dataset, train: Examples, seed: int) -> Result:
    start = time.perf_counter()
    train = as_train_would(data.tree, train, data.pooled_width, seed)
    blueprint = plan(data.tree, Shape())
    fitted = fit(blueprint, train, settings=FitSettings(seed, may_be_flat=True))
    calibrate(fitted.head, data.tree, fitted.held_out, BALANCED)
    seconds = np.array(time.perf_counter() - start)
    return judge(data, fitted.head) | {"seconds": seconds}


def run_without_concepts(data: Dataset, train: Examples, seed: int) -> Result:
    """Every class hangs from the root, which is all that a coarse label can name."""
    tree, root = data.tree, data.tree.root
    ids, blank = tree.ids[: root + 1], ("",) * (root + 1)
    flat = Tree(ids, ids, (root,) * root + (-1,), blank, ((),) * len(ids), root)
    examples = Examples(train.features, np.minimum(train.targets, root))
    examples = as_train_would(flat, examples, data.pooled_width, seed)
    head = fit(plan(flat, Shape()), examples, settings=FitSettings(seed)).head
    return judge_classes(data, head(inputs_for(data, head)).argmax(1).numpy())


def run_probe(data: Dataset, train: Examples, seed: int) -> Result:
    return run_wide_probe(data, cut(train, data.pooled_width), seed)


def run_wide_probe(data: Dataset, train: Examples, seed: int) -> Result:
    probe = fit_probe(data.tree, train, seed)
    calibrate(probe.head, data.tree, probe.held_out, BALANCED)
    return judge(data, probe.head) | {"seconds": np.array(probe.seconds)}


def run_hiclass(data: Dataset, train: Examples, seed: int) -> Result:
    """One logistic regression for each parent, on standardised features."""
    tree = data.tree
    train, test = (cut(rows, data.pooled_width) for rows in (train, data.test))
    paths = np.full((len(tree), max(tree.depths)), "", dtype="U12")
    for index in tree.top_down:
        paths[index, : tree.depths[index]] = tree.chain(index)
    scaler = StandardScaler().fit(train.features)
    model = LocalClassifierPerParentNode(LogisticRegression(max_iter=1000))
    model.fit(scaler.transform(train.features), paths[train.targets])
    chains = model.predict(scaler.transform(test.features))
    deepest = [int([node for node in chain if node][-1]) for chain in chains]
    return judge_classes(data, np.array(deepest))


METHODS: dict[str, Callable[[Dataset, Examples, int], Result]] = {
    "hiergen": run_hiergen,
    "no-concepts": run_without_concepts,
    "probe": run_probe,
    "wide-probe": run_wide_probe,
    "hiclass": run_hiclass,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--results", type=Path, default=CHECKOUT / "runs" / "accuracy")
    for name, choices in (("sets", SETS), ("regimes", REGIMES), ("methods", METHODS)):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=[*choices])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--again", action="store_true", help="replace kept results")
    parser.add_argument(
        "--blas-threads", type=int, help="for scikit-learn, which may be faster on one"
    )
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    threadpool_limits(options.blas_threads, "blas")

    results: Results = {}
    for name in options.sets:
        data = load(name, options.data, early=True)
        for regime, seed, method in itertools.product(
            options.regimes, options.seeds, options.methods
        ):
            if method == "hiclass" and regime != "all":
                continue
            # HiClass has nothing random in it.
            kept_seed = 0 if method == "hiclass" else seed
            is_plain = data.train.features.shape[1] == data.pooled_width
            kept_as = "probe" if method == "wide-probe" and is_plain else method
            path = options.results / f"{name}-{regime}-{kept_seed}-{kept_as}.npz"
            if options.again or not path.exists():
                train = thin(data.tree, data.train, regime, seed)
                np.savez(path, allow_pickle=False, **METHODS[method](data, train, seed))
            with np.load(path) as kept:
                results.setdefault((regime, name, method), []).append(dict(kept))
    print_tables(results)


if __name__ == "__main__":
    main()
