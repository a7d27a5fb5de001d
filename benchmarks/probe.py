"""The flat baseline: class-balanced logistic regression on standardised features."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.compiler.tree import Tree
from hiergen.runtime.calibration.held_out import HeldOut, balancing_weights
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting.scaling import Features
from hiergen.runtime.fitting.splits import deal, find_groups
from hiergen.runtime.heads import Head, build_head

STRENGTHS = (0.001, 0.01, 0.1, 1.0, 10.0)
FOLDS = 4
# The logit of a class that had no row.
ABSENT = -20.0


@dataclass(frozen=True)
class Probe:
    head: Head
    """A flat head with the probe's weights, to be calibrated like any other."""
    held_out: HeldOut
    strength: float
    seconds: float
    """Of scikit-learn's work alone."""


def fit_probe(tree: Tree, examples: Examples, seed: int = 0) -> Probe:
    """Choose C by balanced accuracy over four folds, then refit on all rows.

    It sees only the rows that name a class. Its folds keep groups and near-duplicates
    whole, as hiergen's do, so that both thresholds follow one rule.
    """
    rows = np.flatnonzero(examples.targets < tree.class_count)
    features, targets = np.asarray(examples.features[rows]), examples.targets[rows]
    given = None if examples.groups is None else examples.groups[rows]
    groups = find_groups(
        Features(features, torch.device("cpu")), Examples(features, targets, given)
    )
    parts = deal(groups, targets, FOLDS, seed)

    start = time.perf_counter()
    scaler = StandardScaler().fit(features)
    scaled = np.asarray(scaler.transform(features))
    logits = np.zeros((len(STRENGTHS), len(rows), tree.class_count), np.float32)
    for part in range(FOLDS):
        held, model = parts == part, _model()
        for k, strength in enumerate(STRENGTHS):
            model.set_params(C=strength).fit(scaled[~held], targets[~held])
            weight, bias = _layer(model, tree.class_count)
            logits[k, held] = scaled[held] @ weight.T + bias
    weights = balancing_weights(torch.from_numpy(targets)).numpy()
    best = int(((logits.argmax(2) == targets) @ weights).argmax())
    model = _model().set_params(C=STRENGTHS[best]).fit(scaled, targets)
    seconds = time.perf_counter() - start

    weight, bias = _layer(model, tree.class_count)
    weight = weight / scaler.scale_
    head = build_head(plan(tree, Shape(head="flat")), features.shape[1]).eval()
    head.direct.load_state_dict(
        {
            "weight": torch.tensor(weight),
            "bias": torch.tensor(bias - weight @ scaler.mean_),
        }
    )
    unseen = [t not in targets[parts != p] for t, p in zip(targets, parts, strict=True)]
    held_out = HeldOut(
        torch.tensor(logits[best]), torch.tensor(targets), rows, torch.tensor(unseen)
    )
    return Probe(head, held_out, STRENGTHS[best], seconds)


def _model() -> LogisticRegression:
    """Each C starts from the last one's weights, as in LogisticRegressionCV."""
    return LogisticRegression(class_weight="balanced", max_iter=1000, warm_start=True)


def _layer(model: LogisticRegression, classes: int) -> tuple[np.ndarray, np.ndarray]:
    weight = np.zeros((classes, model.coef_.shape[1]), np.float32)
    bias = np.full(classes, ABSENT, np.float32)
    weight[model.classes_], bias[model.classes_] = model.coef_, model.intercept_
    return weight, bias
