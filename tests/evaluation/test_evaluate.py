import json

import numpy as np
import pytest
import torch
from handmade_runs import random_run, transparent_run
from small_heads import BLUEPRINTS, TREE, every_head, inputs_for

from hiergen.runtime import evaluate

SURE = {node: np.eye(6)[index] * 20 for index, node in enumerate(TREE.ids[:6])}
# cat 0.5, dog 0.3 and gull 0.2, so mammal 0.8 and animal 1.
UNSURE = np.log([0.5, 1e-9, 0.3, 1e-9, 0.2, 1e-9])


@pytest.fixture
def score(hiergen, tmp_path):
    """Evaluate (label, logits) pairs with a run whose threshold is 0.6."""

    def run(rows, *options, model=None, **columns):
        labels, features = zip(*rows, strict=True)
        np.savez(tmp_path / "test.npz", features=features, labels=labels, **columns)
        (model or transparent_run(TREE)).save(tmp_path / "run", force=True)
        done = hiergen("evaluate", tmp_path / "run", tmp_path / "test.npz", *options)
        return json.loads(done.out) if "--json" in options else done

    return run


def test_json_and_text(score):
    rows = [("cat", SURE["cat"]), ("dog", UNSURE), ("oak", SURE["rock"])]
    summary = score(rows, "--json")
    assert summary["top1"] == pytest.approx(1 / 3)
    assert summary["sdl"] == pytest.approx((0 + 1 + 3) / 3)
    assert "acc_con" not in summary
    assert all(key == key.lower() for key in summary)
    text = " ".join(score(rows).out.split())
    assert "for 60% accuracy (an estimate)" in text
    assert "top-1 33.3%" in text
    assert "class 33.3% 66.7% 50.0%" in text
    assert "oak 1 0.0% 0.0% rock" in text


@pytest.mark.parametrize(
    ("accuracy", "sdl"), [(0.4, 1), (0.7, 1), (0.9, 2), (0.999, 3)]
)
def test_another_rate(score, accuracy, sdl):
    summary = score([("cat", UNSURE)], "--json", "--accuracy", accuracy)
    assert (summary["sdl"], summary["answering"]["accuracy"]) == (sdl, accuracy)


def test_a_rate_that_is_missed_by_more_than_chance_is_pointed_out(score):
    right, wrong = [("cat", SURE["cat"])], [("cat", SURE["oak"])]
    assert score(right * 55 + wrong * 45).err == ""
    assert (
        "30.0% of the answers are right, not 60%" in score(right * 30 + wrong * 70).err
    )


def test_a_level_column(score):
    rows = [("cat", UNSURE), ("cat", SURE["cat"])]
    summary = score(rows, "--json", level=[2, 1])
    assert (summary["sdl"], summary["r_h"]) == (1, 1)
    assert "only 3 deep" in score(rows, level=[2, 4]).err


def test_a_label_map_adds_to_the_runs_own(score, tmp_path):
    run = transparent_run(TREE)
    run.label_map = {"kitty": "cat", "tree": "fir"}
    (tmp_path / "map.csv").write_text("label,id\ntree,oak\n")
    rows = [("kitty", SURE["cat"]), ("tree", SURE["oak"])]
    assert score(rows, "--json", model=run)["top1"] == 0.5
    mapped = score(rows, "--json", "--label-map", tmp_path / "map.csv", model=run)
    assert mapped["top1"] == 1


def test_an_unknown_label_is_named_with_the_nearest_match(score):
    done = score([("cat", UNSURE), ("gulll", UNSURE)])
    assert (done.status, done.out) == (1, "")
    assert '"gulll"' in done.err
    assert '"gull"' in done.err


def test_classes_that_were_never_trained(score, tmp_path):
    (tmp_path / "all.csv").write_text(
        "parent,child\nanimal,mammal\nmammal,cat\nmammal,equine\nequine,horse\n"
    )
    rows = [("cat", SURE["cat"]), ("horse", UNSURE), ("horse", SURE["dog"])]
    by_folder = [
        (label.replace("horse", "animal/mammal/horse"), x) for label, x in rows
    ]
    for summary in (
        score(rows, "--json", "--ontology", tmp_path / "all.csv"),
        score(by_folder, "--json"),
    ):
        assert (summary["rows"], summary["top1"]) == (1, 1)
        unseen = summary["unseen"]
        assert (unseen["within_label"], unseen["answer_accuracy"]) == (1, 0.5)


def test_easy_background_does_not_hide_the_rest(score):
    run = transparent_run(TREE, background=(TREE.index["rock"],))
    rows = [("rock", SURE["rock"])] * 8 + [("cat", SURE["rock"]), ("dog", UNSURE)]
    summary = score(rows, "--json", model=run)
    assert summary["answer_accuracy"] == 0.5
    assert summary["background"]["answer_accuracy"] == 1


@every_head
def test_every_head_is_scored_as_it_predicts(blueprint, tmp_path, monkeypatch):
    monkeypatch.setattr("hiergen.runtime.compute.blocks.BLOCK_VALUES", 100)
    run, features = random_run(blueprint), 3 * inputs_for(blueprint, 45)
    labels = [TREE.ids[index] for index in torch.randint(6, (45,))]
    data = {"features": features, "labels": labels}
    summary = evaluate(run, data, report=tmp_path / "report.html")

    pairs = list(zip(run.predict(features), labels, strict=True))
    assert summary["top1"] == np.mean([p.class_id == label for p, label in pairs])
    assert summary["answer_accuracy"] == np.mean(
        [
            TREE.index[p.answer.id] in (TREE.root, *TREE.chain(TREE.index[label]))
            for p, label in pairs
        ]
    )
    assert ("acc_con" in summary) == bool(blueprint.gates)
    assert ("attribute_iou" in summary) == bool(blueprint.attributes)
    assert (summary["answering"]["threshold"] is None) == blueprint.level_predictor


def test_a_rate_overrides_the_level_predictor(score):
    run = random_run(BLUEPRINTS["gated-level-attributes"])
    summary = score([("cat", np.ones(5))], "--json", "--accuracy", 0.999, model=run)
    assert summary["ranks"][0]["answer_share"] == 1


def test_a_report_replaces_only_a_report(score, tmp_path):
    rows, page = [("animal", UNSURE)], tmp_path / "page.html"
    page.write_text("mine")
    assert "--force" in score(rows, "--report", page).err
    assert page.read_text() == "mine"
    assert score(rows, "--report", page, "--force").status == 0
    assert score(rows, "--report", page).status == 0
    assert "1 row with a coarse label" in page.read_text()
