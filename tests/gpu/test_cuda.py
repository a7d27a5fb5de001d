"""Heads and runs on a GPU give what they give on the CPU. `pytest -k cuda`."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from clustered_rows import World, families, fit_head
from handmade_runs import random_run
from small_heads import BLUEPRINTS, TREE, every_head, inputs_for
from small_runs import classify
from tiny_photos import tiny_backbone, write_photos
from tiny_training import read_log, tiny_job

from hiergen.runtime import evaluate, export, load
from hiergen.runtime.encoders.photos.backbone import describe_backbone
from hiergen.runtime.encoders.photos.inference import Inference
from hiergen.runtime.examples import Examples
from hiergen.runtime.exporting.formats import FORMATS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DEVICE = "cuda"


def assert_close(found, expected):
    torch.testing.assert_close(
        found, expected, check_device=False, atol=1e-4, rtol=1e-3
    )


def training_step(model, head, features, target):
    head.zero_grad()
    loss = model(features.to(head.temperature), target.to(head.temperature.device))
    loss.backward()
    gradients = [p.grad.clone() for p in head.parameters() if p.grad is not None]
    return [loss.detach().clone(), *gradients]


@every_head
def test_outputs_losses_and_gradients(blueprint):
    head = random_run(blueprint).head
    moved = copy.deepcopy(head).to(DEVICE)
    features, target = inputs_for(blueprint, len(TREE)), torch.arange(len(TREE))
    assert_close(moved.classify(features.to(DEVICE)), head.classify(features))
    expected = training_step(head, head, features, target)
    assert_close(training_step(moved, moved, features, target), expected)
    for precision in (torch.float16, torch.bfloat16):
        with torch.autocast(DEVICE, precision):
            loss = moved(features.to(DEVICE), target.to(DEVICE))
        assert loss.item() == pytest.approx(expected[0].item(), rel=0.05)


@pytest.mark.parametrize("name", ["gated", "sgca"])
def test_training_steps_replay_as_graphs(name):
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    head = random_run(BLUEPRINTS[name]).head
    moved = copy.deepcopy(head).to(DEVICE)
    compiled = torch.compile(moved, fullgraph=True, mode="reduce-overhead")
    # A warm-up, the recording, and two replays, each on other rows.
    for _ in range(4):
        batch = inputs_for(BLUEPRINTS[name], 8), torch.randint(len(TREE), (8,))
        found = training_step(compiled, moved, *batch)
        assert_close(found, training_step(head, head, *batch))
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def test_a_saved_run_predicts_evaluates_and_exports(tmp_path):
    torch.compiler.reset()
    blueprint = BLUEPRINTS["gated-level-attributes"]
    on_cpu = random_run(blueprint)
    on_cpu.save(tmp_path / "run")
    run = load(tmp_path / "run")
    assert run.head.temperature.device.type == DEVICE

    for _ in range(4):
        features = inputs_for(blueprint, 12)
        answers = [p.answer.id for p in run.predict(features, compile=True)]
        assert answers == [p.answer.id for p in on_cpu.predict(features)]

    data = tmp_path / "test.npz"
    np.savez(data, features=features, labels=TREE.ids[:6] * 2)
    assert evaluate(run, data) == evaluate(on_cpu, data)

    export(run, tmp_path / "model.pt2")
    found = FORMATS["pt2"]().load(tmp_path / "model.pt2")[0](features)
    assert_close(found["chain"], classify(on_cpu, features)["chain"])
    assert run.head.temperature.device.type == DEVICE


@pytest.mark.parametrize("head", ["gated", "sgca"])
def test_a_seed_fixes_the_run(head):
    tree = families(6, 5)
    rows = World(tree).rows(40)
    rows.targets[rows.targets < 5] = tree.parents[0]
    if head == "sgca":
        tokens = np.random.default_rng(0).normal(size=(len(rows), 80, 1)).astype("f4")
        rows = Examples(rows.features[:, None] * (1 + tokens), rows.targets)
    first, second = (fit_head(tree, rows, head).head.state_dict() for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_full_gpu_gets_smaller_batches(tmp_path):
    photos = write_photos(tmp_path / "photos", {"a": 16}) * 8
    encoder = Inference(describe_backbone(tiny_backbone(tmp_path, "test_resnet"), 224))
    torch.cuda.reset_peak_memory_stats()
    expected, peak = (
        next(encoder.batches(photos)).values,
        torch.cuda.max_memory_allocated(),
    )
    torch.cuda.empty_cache()
    allowed = (peak + torch.cuda.memory_reserved()) / 2
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        found = next(encoder.batches(photos)).values
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert encoder._batch.size < len(photos)
    np.testing.assert_allclose(found, expected, atol=0.02 * np.abs(expected).max())


def test_two_processes_fine_tune_together(tmp_path):
    """With one GPU between them, which NCCL would refuse, or with one each."""
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    launch += [
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
        "-m",
        "hiergen.cli",
    ]
    options = ["--finetune", "--epochs", "2", "-o", tmp_path / "run"]
    done = subprocess.run(
        [*launch, *tiny_job(tmp_path), *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert [row["epoch"] for row in read_log(tmp_path / "run")] == ["0", "1", "2"]
