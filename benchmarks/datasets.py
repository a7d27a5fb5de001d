"""The four labelled sets, as features, and the ways in which their rows are thinned."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hiergen.compiler.labels import match_labels
from hiergen.compiler.pipeline import plan_source
from hiergen.compiler.tree import Tree
from hiergen.runtime.backbone import describe_backbone
from hiergen.runtime.data import read_data
from hiergen.runtime.examples import Examples
from hiergen.runtime.extraction import extract

# The training rows, the test rows and the hierarchy, below the data folder.
SETS = {
    "grocery": ("photos/grocery", "train", "test", "train"),
    "birds": ("photos/birds", "train", "test", "taxonomy.csv"),
    "cifar100": ("features/cifar100", "train.npz", "test.npz", "taxonomy.csv"),
    "clinc150": ("features/clinc150", "train.npz", "test.npz", "taxonomy.csv"),
}
REGIMES = {
    "all": "All rows",
    "tail": "Long tail, 30 down to 2 rows a class",
    "coarse": "3 rows a class name it, the rest its parent",
}


@dataclass(frozen=True)
class Dataset:
    tree: Tree
    train: Examples
    test: Examples


def load(name: str, data: Path) -> Dataset:
    """Photos go through the default backbone, whose features are cached."""
    folder, train, test, hierarchy = SETS[name]
    tree = plan_source(data / folder / hierarchy).tree

    def examples(part: str) -> Examples:
        rows = read_data(data / folder / part)
        assert rows.labels is not None
        places = match_labels(tree, rows.labels, source=rows.source)
        features = rows.features
        if features is None:
            features = extract(rows.photos or (), describe_backbone())
        targets = np.array([places[label] for label in rows.labels])
        return Examples(np.array(features, dtype=np.float32), targets)

    return Dataset(tree, examples(train), examples(test))


def thin(tree: Tree, train: Examples, regime: str, seed: int) -> Examples:
    """The training rows under a regime. The seed picks rows and rare classes."""
    if regime == "all":
        return train
    rng = np.random.default_rng(seed)
    sizes = rng.permutation(np.geomspace(30, 2, tree.class_count).round().astype(int))
    targets, kept = train.targets.copy(), np.ones(len(train), dtype=bool)
    for place, size in enumerate(sizes):
        rows = rng.permutation(np.flatnonzero(train.targets == place))
        if regime == "tail":
            kept[rows[size:]] = False
        else:
            targets[rows[3:]] = tree.parents[place]
    return Examples(train.features[kept], targets[kept])
