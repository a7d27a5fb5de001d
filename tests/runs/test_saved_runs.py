import json
import runpy
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from small_heads import WIDTH, every_head, inputs_for
from small_runs import classify, run_on_features, transparent_run

from hiergen.compiler.errors import HiergenError
from hiergen.runtime import load
from hiergen.runtime.heads import build_head


@pytest.fixture
def folder(tmp_path):
    transparent_run().save(tmp_path / "run")
    return tmp_path / "run"


@every_head
def test_a_run_and_its_own_head_file_compute_the_same(blueprint, tmp_path):
    run = run_on_features(
        blueprint, build_head(blueprint, WIDTH), label_map={"kitty": "cat"}
    )
    run.head.temperature.fill_(1.7)
    run.save(tmp_path)
    loaded, inputs = load(tmp_path), inputs_for(blueprint)
    assert (loaded.blueprint, loaded.label_map) == (blueprint, run.label_map)
    expected = classify(run, inputs)
    torch.testing.assert_close(classify(loaded, inputs), expected, check_device=False)
    taken_away = runpy.run_path(str(tmp_path / "head.py"))["Head"](WIDTH)
    taken_away.load_state_dict(load_file(tmp_path / "weights.safetensors"))
    del expected["probabilities"]
    torch.testing.assert_close(taken_away.classify(inputs), expected)


def test_loading_runs_nothing_from_the_folder_and_needs_no_black(folder, monkeypatch):
    (folder / "head.py").write_text("raise SystemExit")
    monkeypatch.setitem(sys.modules, "black", None)
    assert load(folder).predict(np.eye(6)[2])[0].class_id == "dog"


def test_only_force_replaces_a_run_and_other_files_stay(folder):
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(HiergenError, match="already holds a run"):
        transparent_run().save(folder)
    (folder / "run.json").unlink()
    with pytest.raises(HiergenError, match="not empty"):
        transparent_run().save(folder)
    transparent_run().save(folder, force=True)
    assert (folder / "notes.txt").read_text() == "mine"


def edited(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("run.json", lambda content: content[:200], "run.json is damaged"),
        ("run.json", lambda content: b"[]", "run.json is damaged"),
        ("run.json", edited(in_features=9), "run.json is damaged"),
        ("run.json", edited(blueprint={}), "run.json is damaged"),
        ("run.json", edited(format=99), "newer version"),
        ("run.json", edited(mathematics=99), "newer version"),
        ("run.json", None, "not a saved run"),
        ("weights.safetensors", lambda content: content[:-1] + b"x", "is damaged"),
        ("weights.safetensors", None, "is missing"),
    ],
)
def test_a_damaged_run_says_so(folder, name, damage, message):
    if damage:
        (folder / name).write_bytes(damage((folder / name).read_bytes()))
    else:
        (folder / name).unlink()
    with pytest.raises(HiergenError, match=message):
        load(folder)
