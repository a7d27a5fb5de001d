"""A run in other processes and threads, and under a caller's own settings of torch."""

import contextlib
import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import torch
from small_runs import write_features, write_taxonomy
from tiny_photos import tiny_backbone, write_photos

import hiergen

CLASSES = {"fruit/apple": 8, "fruit/pear": 8, "drink/milk": 8, "drink/tea": 8}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    write_photos(folder / "photos", CLASSES, noise=200)
    tiny_backbone(folder / "vit", classes=4)
    write_features(folder / "rows.npz")
    write_taxonomy(folder / "tree.csv")
    return folder


def trained(home, **options):
    return hiergen.train(
        home / "photos", backbone=home / "vit", accuracy=0.8, **options
    )


@pytest.fixture(scope="module")
def run(home):
    return trained(home, output=home / "run")


def as_json(predictions):
    return [prediction.to_json() for prediction in predictions]


def test_pickle_and_joblib_carry_a_used_run_to_another_process(home, run, tmp_path):
    expected = as_json(run.predict(home / "photos"))
    (tmp_path / "a").write_bytes(pickle.dumps(run))
    joblib.dump(run, tmp_path / "b", compress=3)
    script = (
        "import json, pickle, sys, joblib\n"
        "for run in pickle.load(open('a', 'rb')), joblib.load('b'):\n"
        "    print(json.dumps([p.to_json() for p in run.predict(sys.argv[1])]))\n"
    )
    command = [sys.executable, "-c", script, home / "photos"]
    lines = subprocess.check_output(command, cwd=tmp_path).splitlines()
    assert list(map(json.loads, lines)) == [expected, expected]


def test_an_error_survives_pickle(run, tmp_path):
    (tmp_path / "broken.jpg").touch()
    with pytest.raises(hiergen.HiergenError) as caught:
        run.predict(tmp_path / "broken.jpg")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_several_threads_predict_at_once(home, run):
    photos = sorted((home / "photos").rglob("*.jpg"))
    jobs = [
        (photos[n % 8 :], {"top": 1 + n % 3, "within": ["fruit"] * (n % 2)})
        for n in range(24)
    ]
    before, fresh = torch.get_num_threads(), hiergen.load(home / "run")
    torch.set_num_threads(2)
    try:
        expected = [as_json(run.predict(inputs, **options)) for inputs, options in jobs]
        with ThreadPoolExecutor(6) as pool:
            found = list(
                pool.map(lambda job: as_json(fresh.predict(job[0], **job[1])), jobs)
            )
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(before)
    assert found == expected


@contextlib.contextmanager
def double_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


STATES = {
    "inference_mode": torch.inference_mode,
    "no_grad": torch.no_grad,
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "float64": double_by_default,
    "meta": lambda: torch.device("meta"),
}


@pytest.mark.parametrize("state", STATES.values(), ids=STATES)
def test_the_callers_settings_change_nothing(home, run, state, tmp_path, monkeypatch):
    monkeypatch.setenv("HIERGEN_CACHE", str(tmp_path))
    with state():
        again = trained(home)
        predictions = as_json(again.predict(home / "photos", ranking="distance"))
        summary = hiergen.evaluate(again, home / "photos")
        trained(home, finetune=True, epochs=1, paper=True, delta=2)
    assert predictions == as_json(run.predict(home / "photos", ranking="distance"))
    assert summary == hiergen.evaluate(run, home / "photos")


def test_a_stream_leaves_the_callers_settings_between_predictions(home, run):
    with torch.no_grad(), double_by_default():
        for _ in run.stream(home / "photos"):
            assert (torch.is_grad_enabled(), torch.ones(1).dtype) == (
                False,
                torch.float64,
            )


def test_nothing_moves_the_callers_random_numbers(home, run, tmp_path):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    hiergen.load(home / "run").predict(home / "photos")
    hiergen.evaluate(pickle.loads(pickle.dumps(run)), home / "photos")
    hiergen.export(run, tmp_path / "run.pt2")
    hiergen.adopt(home / "vit", ontology=home / "photos", classes=home / "photos")
    hiergen.check(home / "tree.csv")
    trained(home, finetune=True, epochs=1)
    assert torch.get_rng_state().equal(before[0])
    assert (np.random.get_state()[1] == before[1]).all()


def test_predicting_goes_on_without_a_compiler(home, run, tmp_path):
    command = [
        sys.executable,
        "-m",
        "hiergen.cli",
        "predict",
        home / "run",
        home / "photos",
    ]
    broken = {
        "CXX": "none",
        "CUDA_VISIBLE_DEVICES": "",
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path),
    }
    done = subprocess.run(
        [*command, "--json", "--compile"],
        env=os.environ | broken,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    # Only the head tries, since a folded backbone gains nothing on a CPU.
    assert done.stderr.count("Going on without compiling") == 1
    classes = [json.loads(line)["class"] for line in done.stdout.splitlines()]
    assert classes == [p.class_id for p in run.predict(home / "photos")]


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
    ],
)
def test_a_full_device_is_explained(home, error, monkeypatch):
    def full(*_, **__):
        raise error

    monkeypatch.setattr(torch, "addmm", full)
    with pytest.raises(hiergen.HiergenError, match="GPU ran out of memory"):
        hiergen.train(home / "rows.npz")
