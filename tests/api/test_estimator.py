import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from clustered_rows import World, families
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hiergen
from hiergen import HierarchicalClassifier

ONTOLOGY = {"plant": ["oak", "elm"], "animal": ["dog", "cat"]}
NAMES = np.array(["oak", "elm", "dog", "cat"])


@pytest.fixture
def world():
    return World(families(2, 2), width=8, concept_step=2.0, class_step=0.6)


def rows(world, count):
    examples = world.rows(count)
    return examples.features, NAMES[examples.targets]


@parametrize_with_checks([HierarchicalClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_classes_probabilities_and_answers(world, tmp_path):
    (X, y), (new, truth) = rows(world, 60), rows(world, 100)
    y = y.astype(object)
    y[np.flatnonzero(np.isin(y, ONTOLOGY["plant"]))[:20]] = "plant"
    model = HierarchicalClassifier(ONTOLOGY, accuracy=0.98).fit(X, y)
    assert list(model.classes_) == ["cat", "dog", "elm", "oak"]
    predicted, answers = model.predict(new), model.predict_answer(new)
    assert (model.classes_[model.predict_proba(new).argmax(1)] == predicted).all()
    assert 0.75 < (predicted == truth).mean() < 0.97
    groups = np.where(np.isin(truth, ONTOLOGY["plant"]), "plant", "animal")
    assert ((answers == truth) | (answers == groups)).mean() > 0.95
    assert (answers == groups).sum() > (model.predict_answer(new, 0.9) == groups).sum()
    model.run_.save(tmp_path)
    assert [p.answer.id for p in hiergen.load(tmp_path).predict(new)] == list(answers)


def test_labels_keep_their_type_and_spelling(world):
    examples = world.rows(20)
    X, y = examples.features, examples.targets + 8
    model = HierarchicalClassifier(
        {1: [8, 9], 2: [10, 11, 12]}, classes=range(8, 13)
    ).fit(X, y)
    assert model.classes_.tolist() == [8, 9, 10, 11, 12]
    assert model.predict(X).dtype == y.dtype and model.score(X, y) > 0.8
    model = HierarchicalClassifier(ONTOLOGY).fit(X, np.char.upper(NAMES[y - 8]))
    assert list(model.classes_) == ["CAT", "DOG", "ELM", "OAK"]


def test_sparse_rows_and_frames_give_what_arrays_do(world):
    X, y = rows(world, 20)
    expected = HierarchicalClassifier(ONTOLOGY).fit(X, y).predict_proba(X)
    frame = pd.DataFrame(X).add_prefix("x")
    for given in (scipy.sparse.csc_array(X), frame):
        model = HierarchicalClassifier(ONTOLOGY).fit(given, y)
        np.testing.assert_allclose(model.predict_proba(given), expected, atol=1e-4)
    classes = [p.class_id for p in model.run_.predict(frame[frame.columns[::-1]])]
    assert classes == list(model.predict(frame))


def test_weights_move_the_prior_and_silence_wrong_labels(world):
    (X, y), (new, truth) = rows(world, 60), rows(world, 100)
    plain = HierarchicalClassifier(ONTOLOGY).fit(X, y)
    weighted = HierarchicalClassifier(ONTOLOGY).fit(X, y, np.where(y == "cat", 30, 1))
    assert (weighted.predict(new) == "cat").sum() > (
        plain.predict(new) == "cat"
    ).sum() + 10
    noisy = (
        np.vstack((X, X + 0.01)),
        np.append(y, np.roll(NAMES, 2)[(y[:, None] == NAMES).argmax(1)]),
    )
    weights = np.repeat([1, 1e-3], len(y))
    assert HierarchicalClassifier(ONTOLOGY).fit(*noisy).score(new, truth) < 0.6
    found = HierarchicalClassifier(ONTOLOGY).fit(*noisy, weights).score(new, truth)
    assert found == pytest.approx(plain.score(new, truth), abs=0.04)


def test_groups_keep_held_out_rows_honest():
    random = np.random.default_rng(0)
    sites = np.repeat(np.arange(24), 25)
    X = random.normal(size=(24, 40))[sites] + 1.5 * random.normal(size=(600, 40))
    y = NAMES[sites % 4]
    top1 = [
        HierarchicalClassifier(ONTOLOGY)
        .fit(X, y, groups=groups)
        .run_.record["held_out"]["top1"]
        for groups in (None, [f"site {site}" for site in sites])
    ]
    assert top1[0] > 0.6 and top1[1] < 0.4


def test_in_a_pipeline_a_search_and_other_processes(world):
    X, y = rows(world, 30)
    sites, weights = np.arange(len(y)) % 4, np.linspace(1, 2, len(y))
    model = HierarchicalClassifier(ONTOLOGY, head="flat")
    own, plain = (cross_val_score(m, X, y, cv=2) for m in (model, LogisticRegression()))
    assert own.mean() > plain.mean() - 0.02
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True, groups=True)
        model.set_score_request(sample_weight=True)
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        grid = {"hierarchicalclassifier__seed": np.arange(2)}
        search = GridSearchCV(
            make_pipeline(scaler, model),
            grid,
            cv=GroupKFold(2),
            n_jobs=2,
            error_score="raise",
        )
        search.fit(X, y, sample_weight=weights, groups=sites)
    probe = cross_val_score(LogisticRegression(), X, y, groups=sites, cv=GroupKFold(2))
    assert search.best_score_ > probe.mean() - 0.05
    assert search.best_estimator_[-1].run_.record["fit"]["folds"] <= 4
    assert (pickle.loads(pickle.dumps(search)).predict(X) == search.predict(X)).all()
