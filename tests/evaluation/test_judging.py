"""Two runs side by side, every node's figures, and a run's description."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_recall_fscore_support
from small_runs import CLASSES, write_features, write_taxonomy

import hiergen
from hiergen.compiler.plot import draw


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The old run lacks a class that the new one has."""
    folder = tmp_path_factory.mktemp("judging")
    tree, rows = (
        write_taxonomy(folder / "tree.csv"),
        write_features(folder / "a.npz", noise=1.2),
    )
    write_features(folder / "test.npz", 40, 1.2, seed=1)
    arrays = np.load(rows)
    kept = {name: arrays[name][arrays["labels"] != "dog"] for name in arrays}
    for name, data in (("new", rows), ("old", kept)):
        hiergen.train(data, ontology=tree, output=folder / name)
    return folder


def test_a_class_that_a_run_lacks_counts_against_it(folder):
    test = folder / "test.npz"
    alone = hiergen.evaluate(folder / "old", test)
    assert (alone["rows"], alone["unseen"]["rows"]) == (200, 40)
    summary = hiergen.evaluate(folder / "new", test, against=folder / "old")
    top1, found = summary["against"]["top1"], summary["against"]
    assert found["rows"] == 240 and top1["run"] == summary["top1"]
    assert top1["other"] == pytest.approx(alone["top1"] * 200 / 240)
    assert 0 < top1["interval"][0] < top1["difference"] < top1["interval"][1] < 0.2
    assert found["top1_of_shared_classes"]["other"] == alone["top1"]
    assert found["better"][0]["id"] == "dog" and "cat" in [
        one["id"] for one in found["worse"]
    ]
    assert found["hierarchy"][0] == "1 added: dog"
    back = hiergen.evaluate(folder / "old", test, against=folder / "new")["against"]
    assert back["top1"]["difference"] == -top1["difference"]


def test_the_command_gives_a_verdict_and_refuses_training_rows(
    hiergen, folder, tmp_path
):
    options = "--against", folder / "old"
    done = hiergen(
        "evaluate",
        folder / "new",
        folder / "test.npz",
        *options,
        "--report",
        tmp_path / "r.html",
    )
    assert (
        "this run is better" in done.out
        and "this run is better" in (tmp_path / "r.html").read_text()
    )
    assert (
        "on test data"
        in hiergen("evaluate", folder / "new", folder / "a.npz", *options).err
    )


def test_every_nodes_figures_are_scikit_learns(folder, tmp_path):
    run, test = hiergen.load(folder / "new"), np.load(folder / "test.npz")
    for _ in range(2):
        summary = hiergen.evaluate(
            run, folder / "test.npz", per_class=tmp_path / "n.csv"
        )
    rows = list(csv.DictReader((tmp_path / "n.csv").read_text().splitlines()))
    truth, found = (
        test["labels"],
        np.array([one.class_id for one in run.predict(test["features"])]),
    )
    assert summary["macro_f1"] == pytest.approx(f1_score(truth, found, average="macro"))
    assert {row["id"] for row in rows} == set(run.tree.ids)
    for row in rows[1:]:
        below = [
            c
            for c in CLASSES
            if run.tree.index[row["id"]] in run.tree.chain(run.tree.index[c])
        ]
        expected = precision_recall_fscore_support(
            np.isin(truth, below), np.isin(found, below), labels=[True]
        )
        own = [float(row[key]) for key in ("precision", "recall", "f1", "support")]
        assert own == pytest.approx(np.concatenate(expected), abs=1e-6)
    worst = summary["confusions"][0]
    pairs = np.unique((truth + ">" + found)[truth != found], return_counts=True)
    assert (
        dict(zip(*pairs, strict=True))[f"{worst['id']}>{worst['taken_for']['id']}"]
        == worst["rows"]
        == pairs[1].max()
    )


def test_show_describes_a_run_without_torch(folder, checkout):
    script = (
        "import hiergen, sys; print(hiergen.show(sys.argv[1]), 'torch' in sys.modules)"
    )
    out = subprocess.check_output(
        [sys.executable, "-c", script, folder / "old"], text=True
    )
    assert all(
        part in out for part in ("150 rows", "24 features", "5 classes", "95%")
    ) and out.endswith("False\n")
    overview = hiergen.show(folder / "old")
    assert json.loads(json.dumps(overview.to_json()))["label_rows"]["cat"] == 30
    texts = [
        text.get_text()
        for text in draw(overview.blueprint, overview.label_rows).axes[0].texts
    ]
    assert "cat (30 rows)" in texts
    for manifest in Path(checkout, "tests/runs/released").glob("*/*/run.json"):
        assert "classes" in str(hiergen.show(manifest.parent))
