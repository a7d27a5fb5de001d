"""No command destroys a user's file, damages a run, or hands back the wrong one."""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save
from small_runs import transparent_run, write_features, write_taxonomy
from tiny_photos import tiny_backbone, write_photos

import hiergen
from hiergen import HiergenError
from hiergen.runtime.encoders.features import ReadyFeatures
from hiergen.runtime.examples import Examples
from hiergen.runtime.run.storage import locked


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_features(Path("rows.npz"), 8)
    write_taxonomy(Path("tree.csv"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("beside_a_run", [False, True])
@pytest.mark.parametrize("name", ["head.py", "weights.safetensors", "run.json"])
def test_force_spares_the_users_files(name, beside_a_run):
    transparent_run().save("run") if beside_a_run else Path("run").mkdir()
    Path("run", name).write_bytes(save({"own": torch.ones(1)}))
    before = contents()
    with pytest.raises(HiergenError, match=f"{name}, which hiergen did not write"):
        hiergen.train("rows.npz", output="run", force=True)
    assert contents() == before


@pytest.mark.parametrize("name", ["log.csv", "checkpoint.safetensors"])
def test_only_fine_tuning_needs_the_names_of_its_log_and_checkpoint(name):
    Path("run").mkdir()
    Path("run", name).write_text("epoch,loss\n")
    with pytest.raises(HiergenError, match="did not write"):
        hiergen.train("rows.npz", output="run", force=True, finetune=True)
    hiergen.train("rows.npz", output="run", force=True)
    assert Path("run", name).read_text() == "epoch,loss\n"


def test_a_released_run_is_replaced_whole(checkout):
    shutil.copytree(
        next((checkout / "tests/runs/released/format-1").glob("*/run.json")).parent,
        "run",
    )
    transparent_run().save("run", force=True)
    assert hiergen.load("run").head.in_features == 6


@pytest.mark.parametrize(
    "command",
    [
        "compile tree.csv -o tree.csv",
        "compile tree.csv --classes list.txt -o link",
        "show tree.csv --paths tree.csv",
        "show photos --plot photos/a/000.png",
        "evaluate run rows.npz --report rows.npz",
        "evaluate run rows.npz --report run/run.json",
        "export run --format pt2 -o run/weights.safetensors",
        "train photos -o photos",
        "train rows.npz --ontology run/head.py -o run",
    ],
)
def test_an_input_is_never_an_output(hiergen, command):
    transparent_run().save("run")
    write_photos("photos", {"a": 1, "b": 1})[0].rename("photos/a/000.png")
    Path("list.txt").write_text("cat\ndog\n")
    Path("link").symlink_to("list.txt")
    before, done = contents(), hiergen(*command.split(), "--force")
    assert done.status == 1 and "is one of the inputs" in done.err
    assert contents() == before


def test_a_second_job_is_refused_until_the_first_ends_or_dies():
    script = (
        "from pathlib import Path\n"
        "from hiergen.runtime.run.storage import locked\n"
        "with locked(Path('run')): input('locked\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(HiergenError, match="is in use"):
            hiergen.train("absent.npz", output="run", force=True)
        with pytest.raises(HiergenError, match="is in use"):
            transparent_run().save("run", force=True)
        first.kill()
    hiergen.train("rows.npz", output="run")
    assert not Path("run/.lock").exists()


def test_threads_exclude_each_other_and_a_failure_leaves_no_folder():
    with locked(Path("runs/new")), ThreadPoolExecutor(1) as pool:
        error = pool.submit(transparent_run().save, "runs/new").exception()
    assert "is in use" in str(error) and not Path("runs").exists()


def test_a_run_can_be_read_while_it_is_replaced():
    run = transparent_run()
    run.save("run")

    def replace_often():
        for number in range(15):
            run.head.temperature.fill_(1 + number)
            run.save("run", force=True)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(replace_often)
        while not writing.done():
            assert 1 <= hiergen.load("run").head.temperature <= 15
        writing.result()


def test_resuming_notices_one_changed_value_or_photo():
    photos = write_photos("photos", {"a": 6, "b": 6})
    jobs = {"rows.npz": {}, "photos": {"backbone": tiny_backbone(Path("model"))}}
    for data, options in jobs.items():
        for _ in range(2):
            hiergen.train(data, output=f"{data}.run", resume=True, **options)
    arrays = dict(np.load("rows.npz"))
    arrays["features"][17, 5] += 0.01
    np.savez("rows.npz", **arrays)
    write_photos("other", {"b": 1}, seed=1)[0].replace(photos[-2])
    for data, options in jobs.items():
        with pytest.raises(HiergenError, match="already holds a run"):
            hiergen.train(data, output=f"{data}.run", resume=True, **options)


def test_every_token_of_a_row_is_part_of_its_key():
    tokens = np.zeros((2, 3, 4), np.float32)
    tokens[1, 2, 0] = 1
    first, second = ReadyFeatures((None, 4)).keys(Examples(inputs=tokens))
    assert first != second


def test_features_with_a_bad_checksum_are_refused():
    write_features(Path("rows.npz"), 200)
    content = bytearray(Path("rows.npz").read_bytes())
    content[len(content) // 2] ^= 1
    Path("rows.npz").write_bytes(content)
    with pytest.raises(HiergenError, match="CRC"):
        hiergen.train("rows.npz")


def test_replacing_a_run_says_what_changed(caplog):
    features = np.random.default_rng(0).normal(size=(40, 4))
    for labels in (["x/b", "x/c"], ["x/a", "x/b", "x/c", "y/d"]):
        rows = {"features": features, "labels": labels * (40 // len(labels))}
        hiergen.train(rows, output="run", force=True)
    assert re.search("added: a, d.*moved: x.*2 renumbered: b, c", caplog.text, re.S)
