"""Programs that follow the manual of 0.1.0 keep working."""

import numpy as np
from tiny_photos import tiny_backbone, write_photos

import hiergen.runtime
from hiergen.compiler.errors import HiergenError
from hiergen.compiler.options import Options
from hiergen.compiler.overview import describe
from hiergen.compiler.pipeline import plan_source
from hiergen.compiler.plot import plot
from hiergen.runtime import Degrading, Training, degrade, evaluate, load, metrics, train
from hiergen.runtime.calibration import CalibrationSettings, calibrate
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting import fit
from hiergen.verify.check import check_source


def test_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photos("photos", {"a/x": 9, "a/y": 9, "b/z": 9})
    settings = Training(accuracy=0.9, backbone=tiny_backbone(tmp_path / "model"))
    train("photos", "run", "photos", settings=settings)
    run = load("run")
    predictions = run.predict("photos", top=2)
    assert [p.class_id for p in run.stream("photos")] == [
        p.class_id for p in predictions
    ]
    assert (predictions[0].input, predictions[0].class_id) == (
        "photos/a/x/000.jpg",
        "x",
    )
    summary = evaluate("run", "photos", accuracy=0.8, report="report.html")
    assert summary["trained"]["within_label"] == 1
    assert metrics.is_right(run.tree, np.array([0]), np.array([run.tree.parents[0]]))
    made = degrade(
        "photos", "blurred", "run", Degrading(distortions=("blur",), copies=2)
    )
    assert sum(made.levels.values()) + made.given_up == 54
    hiergen.runtime.export("run", "run.pt2")
    assert hiergen.HiergenError is HiergenError


def test_hierarchies_and_arrays(tmp_path):
    (source := tmp_path / "tree.csv").write_text("parent,child\na,x\na,y\nb,z\nb,w\n")
    assert describe(source).to_json()["classes"] == 4
    plot(describe(source).blueprint, tmp_path / "tree.png")
    assert check_source(source, Options()).passes()
    blueprint, rng = plan_source(source, Options()), np.random.default_rng(0)
    targets = rng.integers(4, size=200)
    fitted = fit(
        blueprint, Examples(np.eye(4)[targets] + rng.normal(size=(200, 4)), targets)
    )
    calibration = calibrate(
        fitted.head, blueprint.tree, fitted.held_out, CalibrationSettings(0.9)
    )
    assert fitted.record["blend"]
    assert 0 < fitted.head.threshold < calibration.threshold(0.99)
