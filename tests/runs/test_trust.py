"""With default settings, an answer is right as often as was asked for."""

import logging

import numpy as np
import pytest
from clustered_rows import World, families, logits_for

import hiergen
from hiergen.runtime import metrics

TREE = families(6, 5)
IDS, PARENTS = np.array(TREE.ids), np.array(TREE.parents)
EDGES = [(IDS[PARENTS[node]], IDS[node]) for node in TREE.top_down]


def world(seed=0):
    return World(TREE, width=128, concept_step=0.5, class_step=0.33, seed=seed)


def data_of(rows, targets=None, **columns):
    labels = IDS[rows.targets if targets is None else targets]
    return {"features": rows.features, "labels": labels, **columns}


def train(rows, targets=None, **options):
    return hiergen.train(data_of(rows, targets), ontology=EDGES, **options)


def of_classes(rows, classes):
    return rows.select(np.flatnonzero(np.isin(rows.targets, classes)))


def answers_of(run, rows):
    return np.array([TREE.index[one.answer.id] for one in run.predict(rows.features)])


def assert_accuracy_holds(run, rows):
    answers = answers_of(run, rows)
    right = metrics.is_right(TREE, rows.targets, answers)
    assert (answers != TREE.root).mean() > 0.7
    assert right[answers != TREE.root].mean() >= 0.93
    assert right[answers < TREE.root].mean() >= 0.93
    return answers


@pytest.fixture(scope="module")
def usual():
    source = world()
    return source, train(source.rows(40))


def test_what_train_prints_is_what_new_rows_get(usual):
    source, run = usual
    fresh = source.rows(100)
    assert_accuracy_holds(run, fresh)
    printed, found = run.record["held_out"], hiergen.evaluate(run, data_of(fresh))
    for key in ("named", "named_accuracy", "answered_accuracy"):
        assert found[key] == pytest.approx(printed[key], abs=0.06)
        low, high = found["intervals"][key]
        assert low < found[key] < high
    assert "split at random" in printed["split"]
    assert found["unfamiliar"] < 0.02


def test_the_status_says_what_kind_of_answer_it_is(usual):
    source, run = usual
    predictions = run.predict(source.rows(30).features)
    for one in predictions:
        index = TREE.index[one.answer.id]
        withheld = "unfamiliar" if one.familiarity < 0.01 else "unsure"
        kind = "class" if index < TREE.root else "ancestor"
        assert one.status == (withheld if index == TREE.root else kind)
        assert one.answer.probability > 0.5
    assert {"class", "ancestor"} <= {one.status for one in predictions}
    assert np.mean([one.familiarity for one in predictions]) == pytest.approx(
        0.55, abs=0.2
    )


@pytest.mark.parametrize("kind", ["foreign", "noise", "zeros", "scaled"])
def test_what_is_unlike_every_class_is_unfamiliar(usual, kind, caplog):
    source, run = usual
    own = source.rows(4).features
    features = {
        "foreign": world(seed=1).rows(4).features,
        "noise": source.rng.normal(size=own.shape).astype("f4"),
        "zeros": 0 * own,
        "scaled": 1000 * own,
    }[kind]
    run.predict(own)
    assert "unlike the training data" not in caplog.text
    predictions = run.predict(features)
    statuses = np.array([one.status for one in predictions])
    assert (statuses == "unfamiliar").mean() > 0.85
    assert (statuses == "class").mean() < 0.03
    assert "unlike the training data" in caplog.text


def test_anything_else_is_unfamiliar_to_the_frames_of_one_camera():
    source = world()
    scene = 3 * source.rng.standard_normal(128).astype("f4")
    rows = source.rows([2] * 5 + [30] * 25)
    run = hiergen.train(data_of(rows) | {"features": rows.features + scene})
    elsewhere = world(seed=1).rows(4).features + np.roll(scene, 1)
    assert {one.status for one in run.predict(elsewhere)} == {"unfamiliar"}


def test_an_untrained_class_mostly_comes_out_as_its_family():
    source = World(TREE, width=64, concept_step=1.2, class_step=0.7)
    untrained = np.arange(0, 30, 5)
    run = train(of_classes(source.rows(40), np.setdiff1d(np.arange(30), untrained)))
    rows = of_classes(source.rows(50), untrained)
    answers = answers_of(run, rows)
    assert metrics.is_right(TREE, rows.targets, answers).mean() > 0.6
    assert (answers == PARENTS[rows.targets]).mean() > 0.4


@pytest.mark.parametrize("named", [1, 3, 4])
def test_classes_that_were_never_named_are_answered_with_their_group(named):
    source = world()
    rows, fresh = source.rows(60), source.rows(60)
    labels = np.where(rows.targets % 5 < named, rows.targets, PARENTS[rows.targets])
    run = train(rows, labels)
    answers = assert_accuracy_holds(run, fresh)
    blind = run.head.predict(logits_for(run.head.cpu(), fresh))["answer_index"].numpy()
    is_wrong = ~metrics.is_right(
        TREE, fresh.targets, np.array([TREE.index[run.tree.ids[a]] for a in blind])
    )
    assert is_wrong.mean() < 0.07
    is_unnamed = fresh.targets % 5 >= named
    assert (answers == PARENTS[fresh.targets])[is_unnamed].mean() > 0.75
    assert (answers == fresh.targets)[~is_unnamed].mean() > 0.3


def test_coarse_labels_on_the_hardest_rows_flatter_nothing():
    source = World(TREE, width=64, concept_step=0.7, class_step=0.33)
    rows, means = source.rows(80), source.means[:30]
    nearness = rows.features @ means.T - np.square(means).sum(1) / 2
    own = nearness[np.arange(len(rows)), rows.targets]
    margin = own - np.where(nearness == own[:, None], -np.inf, nearness).max(1)
    is_hard = margin < np.quantile(margin, 0.3)
    run = train(rows, np.where(is_hard, PARENTS[rows.targets], rows.targets))
    answers = assert_accuracy_holds(run, source.rows(100))
    named = run.record["held_out"]["named"]
    assert named == pytest.approx((answers < TREE.root).mean(), abs=0.1)


def test_a_common_class_is_expected_to_stay_common():
    source = World(families(1, 2), class_step=0.2)
    rows, fresh = source.rows([950, 50]), source.rows([1900, 100])
    run = hiergen.train(data_of(rows))
    assert hiergen.evaluate(run, data_of(fresh))["top1"] > 0.94


def test_a_balanced_prior_keeps_its_accuracy_on_rare_classes():
    source = world()
    counts = source.rng.permutation(np.geomspace(100, 2, 30).astype(int))
    assert_accuracy_holds(
        train(source.rows(counts), prior="balanced"), source.rows(100)
    )


def test_copies_are_one_row():
    rows = world().rows(1)
    run = train(rows.select(np.repeat(np.arange(30), 13)))
    assert run.record["rows"] == 30
    assert run.record["held_out"]["named"] == 0


def test_one_input_under_two_labels_is_reported_and_counts_once(caplog):
    rows = world().rows(10)
    twice = rows.select(np.append(np.arange(len(rows)), 0))
    labels = np.append(rows.targets, (rows.targets[0] + 1) % 30)
    run = train(twice, labels)
    assert "the same input under two labels" in caplog.text
    shares = run.head.log_prior.exp()[labels[[0, -1]]] * 300
    assert shares.tolist() == pytest.approx([9.5, 10.5], abs=0.01)


def test_rows_that_were_trained_on_are_scored_apart(tmp_path, caplog):
    rows = world().rows(12)
    train(rows.select(np.arange(300)), output=tmp_path / "run")
    summary = hiergen.evaluate(tmp_path / "run", data_of(rows))
    assert (summary["rows"], summary["trained"]["rows"]) == (60, 300)
    assert "300 of 360 rows were trained on" in caplog.text


def test_test_rows_are_not_trained_on_and_sites_stay_whole():
    source = world()
    rows = source.rows(30)
    site = np.arange(len(rows)) % 10
    rows.features[:] += source.rng.standard_normal((10, 128)).astype("f4")[site]
    split = np.where(site < 8, "train", "test")
    data = data_of(rows, site=site, split=split)
    run = hiergen.train(data, ontology=EDGES)
    printed, found = run.record["held_out"], hiergen.evaluate(run, data)
    assert (run.record["rows"], found["rows"]) == (720, 180)
    assert 'the 8 values of "site"' in printed["split"]
    mixed = hiergen.train(data, ontology=EDGES, group_column="none").record["held_out"]
    assert printed["top1"] < mixed["top1"] - 0.05


def test_noise_in_a_dead_column_changes_nothing():
    source = world()
    rows, fresh = source.rows(20), source.rows(20).features * 0.05
    rows.features[:] *= 0.05
    rows.features[:, 0] *= 1e-7
    run = train(rows)
    fresh[:, 0] = 0
    before = [(one.class_id, one.status) for one in run.predict(fresh)]
    fresh[:, 0] = 1e-6 * source.rng.standard_normal(len(fresh))
    assert [(one.class_id, one.status) for one in run.predict(fresh)] == before


def test_hopeless_data_is_refused_with_its_cause():
    rows = world().rows(10)
    with pytest.raises(hiergen.HiergenError, match="all rows are one group"):
        hiergen.train(data_of(rows, groups=np.zeros(300, int)))
    with pytest.raises(hiergen.HiergenError, match="only one class"):
        hiergen.train(data_of(of_classes(rows, [3])))


def test_a_node_that_holds_every_class_is_no_answer():
    source = World(TREE, class_step=0.05)
    rows = of_classes(source.rows(40), np.arange(5))
    edges = [("entity", "chair"), ("entity", IDS[TREE.root]), *EDGES]
    run = hiergen.train(data_of(rows), ontology=edges)
    predictions = run.predict(of_classes(source.rows(20), np.arange(5)).features)
    assert {one.status for one in predictions} <= {"class", "unsure", "unfamiliar"}
    assert (
        hiergen.evaluate(run, data_of(of_classes(source.rows(20), [0])))["answered"]
        < 0.2
    )


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        (None, None),
        ("few", "independent rows show at most"),
        ("classes", "no row of 15 of the 30 classes"),
        ("groups", "its groups are also trained on"),
    ],
)
def test_a_guarantee_is_claimed_only_where_it_holds(flaw, reason, caplog):
    caplog.set_level(logging.WARNING)
    source = world()
    rows, own = source.rows(20), source.rows(2 if flaw == "few" else 50)
    own = of_classes(own, np.arange(15 if flaw == "classes" else 30))
    first = 0 if flaw == "groups" else len(rows)
    run = hiergen.train(
        data_of(rows, groups=np.arange(len(rows))),
        ontology=EDGES,
        calibration=data_of(own, groups=first + np.arange(len(own))),
    )
    rule = hiergen.evaluate(run, data_of(source.rows(5)))["answering"]
    assert (rule["guaranteed"], rule["confidence"]) == (
        (False, None) if flaw else (True, 0.9)
    )
    assert reason in caplog.text if flaw else "no guarantee" not in caplog.text
    assert_accuracy_holds(run, source.rows(60))
