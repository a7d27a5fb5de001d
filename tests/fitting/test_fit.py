import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from clustered_rows import (
    World,
    answers_right,
    families,
    fit_head,
    logits_for,
    top1,
    tree_from,
    without_concepts,
)
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegressionCV
from sklearn.preprocessing import scale

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.runtime.calibration import calibrate
from hiergen.runtime.calibration.chains import chains_of
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting import FitSettings, fit, held_out_logits, scaling

TREE = families(3, 3)


@pytest.fixture
def world():
    return World(TREE)


def test_the_default_head_nears_the_best_rule_and_trains_its_gates(world):
    fitted, fresh = fit_head(TREE, world.rows(40), "gated"), world.rows(200)
    assert top1(fitted.head, fresh) > world.best_top1(fresh) - 0.025
    head = fitted.head
    chains = head.decode_gates(head.gates(torch.tensor(fresh.features)))
    assert (chains[:, 0].numpy() == np.array(TREE.parents)[fresh.targets]).mean() > 0.97
    assert sorted(fitted.held_out.rows) == list(range(360))
    assert json.loads(json.dumps(fitted.record)) == fitted.record


def test_the_gated_path_takes_over_where_no_line_separates_the_classes():
    points = np.random.default_rng(0).uniform(-1, 1, (2000, 3))
    targets = 4 * (points[:, 2] > 0) + (points[:, 0] * points[:, 1] > 0)
    rows = Examples(100 * points + 500, targets)
    train = Examples(rows.features[:1000], targets[:1000])
    fitted = fit_head(families(2, 4), train, "gated")
    assert top1(fitted.head, rows) > 0.9
    held_out = fitted.held_out
    assert (held_out.logits.argmax(1) == held_out.targets).float().mean() > 0.9


def test_rare_classes_borrow_from_their_relatives():
    tree = families(6, 5)
    world = World(tree, width=64, concept_step=0.3, class_step=0.3)
    rows, fresh = world.rows([20, 2, 2, 2, 2] * 6), world.rows(100)
    flat = top1(fit_head(without_concepts(tree), rows).head, fresh)
    assert top1(fit_head(tree, rows).head, fresh) > flat + 0.02


def test_a_useless_tree_does_not_lose_to_the_probe_on_digits():
    pixels, digits = load_digits(return_X_y=True)
    tree = tree_from([11, 12, 13, 11, 12, 13, 11, 12, 13, 11, -1, 10, 10, 10], 10)
    train, test = np.split(np.random.default_rng(0).permutation(len(digits)), [600])
    head = fit_head(tree, Examples(pixels[train], digits[train])).head
    probe = LogisticRegressionCV(
        Cs=[0.01, 0.1, 1, 10], l1_ratios=(0,), cv=4, scoring="accuracy",
        use_legacy_attributes=False,
    )  # fmt: skip
    probe.fit(scale(pixels)[train], digits[train])
    baseline = probe.score(scale(pixels)[test], digits[test])
    assert top1(head, Examples(pixels[test], digits[test])) > baseline - 0.01


def test_coarse_rows_improve_the_classes_below_them():
    world = World(TREE, width=64, class_step=0.4)
    named, more, fresh = world.rows(3), world.rows(60), world.rows(200)
    rows = Examples(
        np.concatenate((named.features, more.features)),
        np.concatenate((named.targets, np.array(TREE.parents)[more.targets])),
    )
    alone = top1(fit_head(TREE, named).head, fresh)
    assert top1(fit_head(TREE, rows).head, fresh) > alone + 0.05


def test_a_common_class_gets_no_advantage():
    world = World(TREE, class_step=0.35)
    head = fit_head(TREE, world.rows([1000] + [40] * 8)).head
    predicted = logits_for(head, world.rows(200)).argmax(1)
    assert 160 < (predicted == 0).sum() < 250


def test_shifted_copies_do_not_inflate_the_rate():
    world = World(TREE, width=128, concept_step=0.2, class_step=0.15)
    rows, fresh = world.rows(25), world.rows(300)
    copies = rows.features.repeat(3, 0) + 0.2 * world.rng.standard_normal((675, 128))
    fitted = fit_head(TREE, Examples(copies, rows.targets.repeat(3)))
    calibrate(fitted.head, TREE, fitted.held_out)
    logits = logits_for(fitted.head, fresh)
    assert top1(fitted.head, fresh) < 0.75
    assert answers_right(fitted.head, logits, fresh.targets).mean() > 0.92


def test_the_estimated_rate_holds_over_many_training_sets():
    world, rates = World(TREE, width=8), []
    fresh = world.rows(200)
    for seed in range(8):
        fitted = fit_head(TREE, world.rows(30), seed=seed)
        calibrate(fitted.head, TREE, fitted.held_out)
        logits = logits_for(fitted.head, fresh)
        rates.append(answers_right(fitted.head, logits, fresh.targets).mean())
    assert top1(fitted.head, fresh) < 0.85
    assert 0.94 < np.mean(rates) < 0.97


def test_validation_rows_are_scored_by_the_final_head(world):
    validation = world.rows(10)
    fitted = fit_head(TREE, world.rows(10), "gated", validation=validation)
    again = held_out_logits(fitted.head, validation)
    assert torch.allclose(fitted.held_out.logits, again.logits, atol=1e-3)
    assert torch.equal(fitted.held_out.targets, again.targets)


def test_the_seed_decides_the_run_and_the_callers_random_numbers_are_untouched(world):
    rows, before = world.rows(6), torch.get_rng_state()
    first, second, other = (
        fit_head(TREE, rows, "gated", seed, validation=rows).head.state_dict()
        for seed in (1, 1, 2)
    )
    assert torch.equal(before, torch.get_rng_state())
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert not torch.equal(first["root.weight"], other["root.weight"])


def test_features_on_disk_fit_as_those_in_memory_do(world, tmp_path, monkeypatch):
    rows, validation = world.rows(20), world.rows(20)
    expected = fit_head(TREE, rows, validation=validation).held_out.logits
    # The class token, and one other.
    np.save(tmp_path / "rows.npy", np.stack((rows.features, -rows.features), 1))
    mapped = replace(rows, features=np.load(tmp_path / "rows.npy", mmap_mode="r"))
    validation = replace(validation, features=validation.features[:, None].repeat(2, 1))
    monkeypatch.setattr(scaling, "RESIDENT_VALUES", 0)
    monkeypatch.setattr("hiergen.runtime.compute.blocks.BLOCK_VALUES", 1000)
    streamed = fit_head(TREE, mapped, validation=validation).held_out.logits
    assert torch.allclose(streamed.softmax(1), expected.softmax(1), atol=0.02)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 10.0 ** np.linspace(-20, 30, x.shape[1]),
        lambda x: x + 1e4,
        lambda x: np.hstack((x, x, np.full((len(x), 3), 1.7e9))),
        lambda x: (1000 * x).astype(np.float16),
        lambda x: np.tile(x, 60),
    ],
    ids=["unscaled", "offset", "repeated and constant", "half", "wider than long"],
)
def test_the_form_of_the_features_does_not_matter(world, change):
    train, validation, fresh = world.rows(20), world.rows(10), world.rows(100)
    best = world.best_top1(fresh)
    train, validation, fresh = (
        replace(rows, features=change(rows.features.astype(float)))
        for rows in (train, validation, fresh)
    )
    assert top1(fit_head(TREE, train, validation=validation).head, fresh) > best - 0.05


def test_a_class_without_rows_warns_and_keeps_every_index(world, caplog):
    counts = [20, 0, 20, 20, 20, 1, 20, 20, 20]
    head = fit_head(TREE, world.rows(counts)).head
    assert "1 of 9 classes has no training row" in caplog.text
    assert "n1." in caplog.text
    fresh = world.rows(counts)
    assert logits_for(head, fresh).shape == (len(fresh), 9)
    assert top1(head, fresh) > 0.9


def test_many_classes_without_rows_take_little_probability():
    tree = families(4, 50)
    world, counts = World(tree), [20, 20, *[0] * 48] * 4
    head = fit_head(tree, world.rows(counts)).head
    probabilities = head.probabilities(logits_for(head, world.rows(counts)))
    assert probabilities[:, np.array(counts) == 0].sum(1).mean() < 0.02


def test_classes_with_only_coarse_labels_still_give_their_concept(world, caplog):
    rows = world.rows(20)
    rows.targets[rows.targets < 3] = TREE.parents[0]
    fitted = fit_head(TREE, rows)
    assert "3 of 9 classes have only coarse labels" in caplog.text
    logits = logits_for(fitted.head, world.rows([50] * 3 + [0] * 6))
    answers = fitted.head.predict(logits, 0.7)["answer_index"]
    assert (answers == TREE.parents[0]).float().mean() > 0.9


CHAIN = tree_from([4, -1, 1, 2, 3], 1)


@pytest.mark.parametrize(
    ("tree", "targets", "groups"),
    [
        (TREE, [0], None),
        (TREE, [0, 8], None),
        (TREE, list(range(9)), None),
        (TREE, [10, 11, 12, 9] * 3, None),
        (TREE, [0, 4] * 6, [7] * 12),
        (CHAIN, [0, 2, 3, 0], None),
    ],
    ids=["one row", "two rows", "one each", "all coarse", "one group", "only children"],
)
def test_tiny_data_gives_a_finite_head_that_knows_its_rows(tree, targets, groups):
    points = 3 * np.eye(13)[targets] + np.random.default_rng(0).random(
        (len(targets), 13)
    )
    rows = Examples(points, np.array(targets), groups and np.array(groups))
    fitted = fit_head(tree, rows, "gated")
    calibrate(fitted.head, tree, fitted.held_out)
    assert all(value.isfinite().all() for value in fitted.head.state_dict().values())
    tops = fitted.head.predict(logits_for(fitted.head, rows))["class_index"].tolist()
    for target, top in zip(targets, tops, strict=True):
        assert target in [tree.root, *tree.chain(top)]
    assert fitted.head.threshold == 1


def test_constant_features_warn_and_claim_nothing(caplog):
    rows = Examples(np.full((90, 4), 3.0), np.arange(90) % 9)
    fitted = fit_head(TREE, rows)
    assert "nothing to learn" in caplog.text
    calibrate(fitted.head, TREE, fitted.held_out)
    assert fitted.head.probabilities(logits_for(fitted.head, rows)).max() < 0.15


@pytest.mark.parametrize(
    ("features", "targets", "message"),
    [
        (np.zeros((0, 2)), [], "no training rows"),
        (np.zeros((3, 2)), [0, 1], "3 training rows of features, but 2 labels"),
        (np.zeros((2, 2)), [0, 13], "training row 1 is 13"),
        (np.zeros((2, 2)), [-1, 0], "training row 0 is -1"),
        (np.array([[0, 1], [0, np.nan]]), [0, 1], "Row 1 of the features"),
        (np.array([[0, 1], [1, 0], [1e200, 0]]), [0, 1, 2], "Row 2 of the features"),
    ],
)
def test_bad_rows_are_named(features, targets, message):
    with pytest.raises(HiergenError, match=message):
        fit_head(TREE, Examples(features, np.array(targets, dtype=int)))


def test_a_negative_seed_is_refused():
    with pytest.raises(HiergenError, match="`seed` must be from 0"):
        FitSettings(seed=-1)


def test_validation_rows_of_another_width_are_refused(world):
    with pytest.raises(HiergenError, match=r"shape \[5\], but a training row \[24\]"):
        fit_head(TREE, world.rows(2), validation=World(TREE, width=5).rows(2))


def test_descent_does_not_import_the_compiler_of_torch():
    code = (
        "import sys, numpy, torch\n"
        "from hiergen.runtime.fitting.descent import descend\n"
        "x = torch.ones(1, requires_grad=True)\n"
        "descend([x], lambda _: x @ x, numpy.ones(4), steps=9, batch_size=2, rate=.1)\n"
        "assert x < 0.9 and 'torch._dynamo' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_fits_as_well_as_the_cpu(world):
    rows, fresh = world.rows(30), world.rows(100)
    rows.targets[:60] = np.array(TREE.parents)[rows.targets[:60]]
    on_cpu, on_gpu = (
        fit(plan(TREE, Shape()), rows, settings=FitSettings(device=torch.device(name)))
        for name in ("cpu", "cuda")
    )
    assert top1(on_gpu.head, fresh) == pytest.approx(top1(on_cpu.head, fresh), abs=0.02)


def test_chains_of_only_children_change_nothing_and_are_not_carried():
    short = families(2, 2)
    long = tree_from([5, 5, 305, 305, -1, 4, 4, *range(6, 305)], 4)
    rows = World(short, class_step=0.3).rows(60)
    plain, deep = (fit_head(tree, rows) for tree in (short, long))
    torch.testing.assert_close(
        deep.held_out.logits, plain.held_out.logits, atol=1e-2, rtol=0
    )
    chains = chains_of(deep.head, long, deep.held_out)
    assert chains.nodes.shape[1] == 2 and 305 in chains.nodes
