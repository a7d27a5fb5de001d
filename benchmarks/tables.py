"""Features from tables, against a random forest, and what each member earns.

python -m benchmarks.tables
"""

import time
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from hiergen import HierarchicalClassifier

from .measure import print_table


def tables(seed: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    random = np.random.default_rng(seed)
    shape = {
        "n_samples": 6000,
        "n_features": 30,
        "n_informative": 10,
        "random_state": seed,
    }
    yield "Two circles", *datasets.make_circles(2000, noise=0.05, random_state=seed)
    yield (
        "Three clusters a class",
        *datasets.make_classification(
            **shape, n_classes=6, n_clusters_per_class=3, class_sep=1.5
        ),
    )
    X, y = datasets.make_classification(**shape, n_classes=6, n_clusters_per_class=1)
    yield "Log-normal columns", np.exp(X), y
    yield "Counts", random.poisson(np.exp(X.clip(-6, 6) / 2)), y
    yield (
        "One cell in 100 an outlier",
        X * np.where(random.random(X.shape) < 0.01, 1e3, 1),
        y,
    )
    X = random.uniform(size=(4000, 20))
    yield (
        "Rules on 3 of 20 columns",
        X,
        (X[:, 0] > 0.5) + (X[:, 1] > 0.3) * (1 + (X[:, 2] > 0.7)),
    )
    yield "Digits", *datasets.load_digits(return_X_y=True)
    yield "Breast cancer", *datasets.load_breast_cancer(return_X_y=True)


def rows(seed: int) -> Iterator[tuple[str, ...]]:
    for name, X, y in tables(seed):
        known, new, labels, truth = train_test_split(
            X, y, test_size=0.3, random_state=seed
        )
        own, cells = HierarchicalClassifier(), []
        for model in (own, RandomForestClassifier(n_jobs=-1, random_state=0)):
            start = time.perf_counter()
            model.fit(known, labels)
            seconds = time.perf_counter() - start
            cells += [f"{100 * model.score(new, truth):.1f}", f"{seconds:.1f}"]
        yield name, *cells, f"{own.run_.record['fit']['blend'].get('landmarks', 0):.2f}"


def main(seed: int = 1) -> None:
    warnings.simplefilter("ignore")
    header = (
        "Table",
        "hiergen",
        "Seconds",
        "Random forest",
        "Seconds",
        "Landmarks' share",
    )
    print_table(header, rows(seed))


if __name__ == "__main__":
    main()
