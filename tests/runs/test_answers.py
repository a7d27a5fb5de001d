import csv
import dataclasses
import io
import json

import numpy as np
import pytest
import torch
from small_heads import BLUEPRINTS, PARENTS, TREE, tree_of
from small_runs import transparent_run

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.runtime.run.ranking import expected_distance
from hiergen.runtime.run.scope import depths_of_rank

#                 cat   oak   dog   rock  gull  fir
LIKELY_CAT = np.log([0.45, 0.02, 0.35, 0.03, 0.14, 0.01])
SPLIT = np.log([0.26, 0.30, 0.25, 0.01, 0.17, 0.01])


def chances(nodes):
    return {node.id: round(node.probability, 3) for node in nodes}


def test_a_chain_and_its_answer():
    (prediction,) = transparent_run().predict(LIKELY_CAT)
    assert chances(prediction.chain) == {"animal": 0.94, "mammal": 0.8, "cat": 0.45}
    assert (prediction.class_id, prediction.answer.id) == ("cat", "mammal")
    assert str(prediction) == "0: mammal (80%)\n  animal 94% > mammal 80% > cat 45%"
    (unsure,) = transparent_run().predict(torch.tensor(LIKELY_CAT), accuracy=0.99)
    assert unsure.answer.id == "thing"
    assert str(unsure).startswith("0: unsure\n")


def test_top_is_capped_by_the_classes():
    (prediction,) = transparent_run().predict(LIKELY_CAT, top=50)
    assert list(chances(prediction.top)) == ["cat", "dog", "gull", "rock", "oak", "fir"]


def test_within_a_clade_the_rest_sum_to_one():
    (prediction,) = transparent_run().predict(LIKELY_CAT, within=["plant"], top=5)
    assert chances(prediction.top) == {"oak": 0.667, "fir": 0.333}
    assert chances(prediction.chain) == {"plant": 1.0, "oak": 0.667}


def test_within_a_checklist(tmp_path):
    (tmp_path / "local.txt").write_text("Dog\ngull\nmoose\n")
    run = transparent_run()
    (prediction,) = run.predict(LIKELY_CAT, within=tmp_path / "local.txt", top=5)
    assert chances(prediction.top) == {"dog": 0.714, "gull": 0.286}
    with pytest.raises(HiergenError, match='nearest is "plant"'):
        run.predict(LIKELY_CAT, within="plnt")


def test_within_overrides_a_level_predictor():
    run = transparent_run(plan(TREE, Shape(head="flat", level_predictor=True)))
    assert run.predict(LIKELY_CAT, within="plant")[0].answer.id == "oak"


def test_expected_distance_is_the_sum_over_the_truths():
    def distance(first, second):
        shared = [node for node in TREE.chain(first) if node in TREE.chain(second)]
        return TREE.heights[shared[-1] if shared else TREE.root]

    table = torch.tensor([[distance(a, b) for a in range(6)] for b in range(6)])
    head, logits = transparent_run().head, torch.randn(9, 6)
    torch.testing.assert_close(
        expected_distance(head, TREE, head.node_probabilities(logits)),
        logits.softmax(1) @ table.float(),
    )


def test_ranking_by_distance_moves_the_class_and_keeps_the_answer_on_its_chain():
    run = transparent_run()
    (plain,) = run.predict(SPLIT, accuracy=0.2)
    (safe,) = run.predict(SPLIT, accuracy=0.2, ranking="distance", top=2)
    assert (plain.class_id, plain.answer.id) == ("oak", "thing")
    assert list(chances(safe.top)) == ["cat", "dog"]
    assert chances(safe.chain) == {"animal": 0.68, "mammal": 0.51, "cat": 0.26}
    assert safe.answer.id == "thing"


def test_answers_at_a_rank():
    ranks = {"animal": "kingdom", "plant": "kingdom", "mammal": "Family"}
    ranks |= dict.fromkeys(("cat", "oak", "dog", "gull", "fir"), "species")
    tree = dataclasses.replace(TREE, ranks=tuple(ranks.get(n, "") for n in TREE.ids))
    # Only cat and dog have a family, and the rock has no rank to be too fine.
    assert depths_of_rank(tree, "family") == [2, 1, 2, 1, 1, 1]
    assert depths_of_rank(tree, "2") == [2, 2, 2, 1, 2, 2]
    run = transparent_run(plan(tree, Shape(head="flat")))
    assert run.predict(LIKELY_CAT, rank="species")[0].answer.id == "cat"
    assert run.predict(LIKELY_CAT, rank="kingdom")[0].answer.rank == "kingdom"
    with pytest.raises(HiergenError, match="Give kingdom, Family, species, or a depth"):
        run.predict(LIKELY_CAT, rank="genus")


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.zeros((2, 7)), "7 features a row, but the head reads 6"),
        (np.full((2, 6), np.nan), "NaN"),
        ([[0.0] * 6, "cat.jpg"], "one array of features"),
        ([[0.0] * 6, [0.0]], "of one length"),
    ],
)
def test_bad_features(features, message):
    with pytest.raises(HiergenError, match=message):
        transparent_run().predict(features)


def test_logits_that_overflow_are_an_error():
    run = transparent_run()
    run.head.temperature.fill_(0.1)
    with pytest.raises(HiergenError, match="input 1 are so large"):
        run.predict(np.array([LIKELY_CAT, np.full(6, 3e38)]))


def test_ctrl_c_says_so(hiergen, monkeypatch):
    def interrupt(folder):
        raise KeyboardInterrupt

    monkeypatch.setattr("hiergen.runtime.run.run.load", interrupt)
    outcome = hiergen("predict", "run", "photo.jpg")
    assert (outcome.status, outcome.err) == (130, "Interrupted.\n")


def test_json_lines_keep_the_order_and_the_ids(hiergen, tmp_path):
    transparent_run().save(tmp_path / "run")
    np.savez(tmp_path / "in.npz", features=[SPLIT, LIKELY_CAT], ids=["b", "a"])
    outcome = hiergen("predict", tmp_path / "run", tmp_path / "in.npz", "--json")
    first, second = map(json.loads, outcome.out.splitlines())
    assert (first["input"], first["class"], first["answer"]) == ("b", "oak", "thing")
    assert (second["input"], second["answer_probability"]) == ("a", pytest.approx(0.8))
    assert second["chain"][-1] == {
        "id": "cat",
        "name": "cat",
        "probability": pytest.approx(0.45),
    }


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(hiergen, tmp_path):
    names = {
        "cat": '=HYPERLINK("x")',
        "mammal": "a;=1\r@2\x1b[2J\u202e",
        "animal": "-x\xa0y",
    }
    blueprint = dataclasses.replace(BLUEPRINTS["flat"], tree=tree_of(PARENTS, names))
    transparent_run(blueprint).save(tmp_path / "run")
    np.savez(tmp_path / "in.npz", features=[LIKELY_CAT], ids=["+1"])
    command = ("predict", tmp_path / "run", tmp_path / "in.npz")
    (row,) = csv.DictReader(io.StringIO(hiergen(*command, "--csv").out, newline=""))
    assert (row["input"], row["class_name"]) == ("'+1", "'" + names["cat"])
    assert row["answer_name"] == r"a;=1\r@2\x1b[2J\u202e"
    assert row["chain"].startswith("'-x\xa0y > ")
    assert "\x1b" not in hiergen(*command).out
