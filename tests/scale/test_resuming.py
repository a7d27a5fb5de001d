import errno
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tiny_training
import torch
from tiny_training import keep_last_epoch, read_log, saved_weights, tiny_job

from hiergen.cli.main import main
from hiergen.runtime.fitting.finetuning.learner import Learner

FILES = {
    "run.json",
    "head.py",
    "rows.safetensors",
    "log.csv",
    "weights.safetensors",
    "backbone.safetensors",
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Three epochs of five steps."""
    job = tiny_job(tmp_path_factory.mktemp("job"))
    return [*job, "--finetune", "--epochs", 3, "--batch-size", 7]


@pytest.fixture(scope="module")
def undisturbed(job, tmp_path_factory):
    run = tmp_path_factory.mktemp("undisturbed")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):
        keep_last_epoch(patch.setattr)
        main([*map(str, job), "-o", str(run)])
    return run


@pytest.fixture(autouse=True)
def last_epoch(monkeypatch):
    keep_last_epoch(monkeypatch.setattr)


def assert_same_run(run, expected):
    assert {path.name for path in run.iterdir()} == FILES
    torch.testing.assert_close(
        saved_weights(run), saved_weights(expected), rtol=0, atol=0
    )
    logs = [[row | {"seconds": 0} for row in read_log(r)] for r in (run, expected)]
    assert logs[0] == logs[1]


def fail_on_call(patch, owner, name, number, failure):
    original, calls = getattr(owner, name), iter(range(1, 999))

    def counted(*arguments):
        return (failure if next(calls) == number else original)(*arguments)

    patch.setattr(owner, name, counted)


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
@pytest.mark.parametrize(
    "death", ["die-training=9", "die-writing=1", "die-writing=4", "die-saving"]
)
def test_a_killed_run_resumes_to_the_same_weights(
    tmp_path, hiergen, job, undisturbed, death
):
    command = [sys.executable, tiny_training.__file__, death, *job, "-o", tmp_path]
    assert subprocess.run(list(map(str, command))).returncode == -signal.SIGKILL
    resumed = hiergen(*job, "-o", tmp_path, "--resume")
    assert resumed.status == 0, resumed.err
    assert ("Resuming" in resumed.err) == (death != "die-writing=1")
    assert_same_run(tmp_path, undisturbed)


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, hiergen, job, undisturbed):
    def no_room(path, content):
        path.write_bytes(content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        fail_on_call(patch, Path, "write_bytes", 3, no_room)
        stopped = hiergen(*job, "-o", tmp_path)
    assert stopped.status == 1
    assert "No space left" in stopped.err and "--resume" in stopped.err
    assert {p.name for p in tmp_path.iterdir()} == {"checkpoint.safetensors", "log.csv"}

    assert "unfinished" in hiergen(*job, "-o", tmp_path).err
    assert "other data" in hiergen(*job, "-o", tmp_path, "--resume", "--seed", 1).err
    assert "Resuming after epoch 1" in hiergen(*job, "-o", tmp_path, "--resume").err
    assert_same_run(tmp_path, undisturbed)


def test_a_loss_that_is_not_finite_leaves_the_last_checkpoint(
    tmp_path, hiergen, job, undisturbed
):
    stopped = hiergen(*job, "-o", tmp_path, "--learning-rate", 1e30)
    assert stopped.status == 1
    assert "stopped being finite in epoch 1" in stopped.err
    assert str(tmp_path / "checkpoint.safetensors") in stopped.err
    assert "Resuming after epoch 0" in hiergen(*job, "-o", tmp_path, "--resume").err
    assert_same_run(tmp_path, undisturbed)


def test_a_damaged_checkpoint_is_named_and_can_be_replaced(tmp_path, hiergen, job):
    def no_memory(*arguments):
        raise torch.OutOfMemoryError

    with pytest.MonkeyPatch.context() as patch:
        fail_on_call(patch, Learner, "backward", 2, no_memory)
        assert "--batch-size below 7" in hiergen(*job, "-o", tmp_path).err
    checkpoint = tmp_path / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    assert "is damaged" in hiergen(*job, "-o", tmp_path, "--resume").err
    assert hiergen(*job, "-o", tmp_path, "--force").status == 0


def test_resuming_never_replaces_a_finished_run(hiergen, job, undisturbed):
    before = (undisturbed / "run.json").stat().st_mtime_ns
    again = hiergen(*job, "-o", undisturbed, "--resume")
    assert again.status == 0 and "already finished" in again.err
    for other in (["--accuracy", 0.8], ["--head", "flat"]):
        refused = hiergen(*job, "-o", undisturbed, "--resume", *other)
        assert refused.status == 1 and "already holds a run" in refused.err
    assert (undisturbed / "run.json").stat().st_mtime_ns == before
