"""The member that is not linear, and the head that `auto` saves."""

import numpy as np
import onnxruntime
import pytest
from clustered_rows import World, families, fit_head, top1
from sklearn.datasets import make_circles, make_classification
from sklearn.ensemble import RandomForestClassifier
from small_runs import write_features, write_taxonomy

import hiergen
from hiergen.runtime.examples import Examples


def test_circles_are_told_apart_by_a_run_and_by_its_export(tmp_path):
    X, y = make_circles(900, noise=0.04, random_state=0)
    X, labels = X.astype(np.float32), np.array(["outer", "inner"])[y]
    np.savez(tmp_path / "train.npz", features=X[:600], labels=labels[:600])
    hiergen.train(tmp_path / "train.npz", output=tmp_path / "run")
    run = hiergen.load(tmp_path / "run")
    found = [prediction.class_id for prediction in run.predict(X[600:])]
    assert np.mean(found == labels[600:]) > 0.95
    hiergen.export(run, tmp_path / "run.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "run.onnx")
    (exported,) = session.run(["class_index"], {"features": X[600:]})
    assert [run.tree.ids[index] for index in exported] == found


def test_skewed_columns_cost_little():
    X, y = make_classification(
        2000, 12, n_informative=8, n_classes=4, n_clusters_per_class=1, random_state=0
    )
    plain, skewed = (
        top1(
            fit_head(families(2, 2), Examples(values[:1200], y[:1200])).head,
            Examples(values[1200:], y[1200:]),
        )
        for values in (X, np.exp(X))
    )
    assert skewed > plain - 0.03


def test_outliers_cost_little():
    X, y = make_classification(2000, 12, n_informative=6, n_classes=4, random_state=0)
    corrupt = X * np.where(np.random.default_rng(0).random(X.shape) < 0.01, 1e3, 1)
    head = fit_head(families(2, 2), Examples(corrupt[:1400], y[:1400])).head
    forest = RandomForestClassifier(random_state=0).fit(corrupt[:1400], y[:1400])
    least = forest.score(corrupt[1400:], y[1400:]) - 0.02
    assert top1(head, Examples(corrupt[1400:], y[1400:])) > least


def test_thresholds_on_single_columns_are_followed():
    X = np.random.default_rng(0).uniform(size=(2400, 10))
    y = 2 * (X[:, 0] > 0.5) + (X[:, 1] > 0.3)
    head = fit_head(families(2, 2), Examples(X[:1800], y[:1800])).head
    assert top1(head, Examples(X[1800:], y[1800:])) > 0.975


def test_embeddings_with_opposite_clusters_in_each_class():
    tree = families(2, 3)
    rows = World(tree, width=160).rows(400)
    rows.features[::2] *= -1
    head = fit_head(tree, rows.select(np.arange(1800))).head
    assert len(head.landmarks.points) < 1800
    assert top1(head, rows.select(np.arange(1800, 2400))) > 0.95


def test_a_head_has_no_landmarks_where_lines_part_the_classes():
    tree = families(3, 3)
    fitted = fit_head(tree, World(tree, class_step=0.3).rows(100))
    assert "landmarks" not in fitted.record["blend"]
    assert not fitted.head.landmarks.points.numel()


@pytest.mark.parametrize(
    ("options", "kind"),
    [({}, "flat"), ({"head": "gated"}, "gated"), ({"delta": 2}, "gated")],
)
def test_idle_gates_are_saved_only_if_asked_for(tmp_path, options, kind):
    data, ontology = (
        write_features(tmp_path / "a.npz"),
        write_taxonomy(tmp_path / "a.csv"),
    )
    hiergen.train(data, ontology=ontology, output=tmp_path / "run", **options)
    assert hiergen.load(tmp_path / "run").blueprint.head == kind
