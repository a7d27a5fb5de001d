import json

import numpy as np
import pytest
import torch
from clustered_rows import answers_right, families

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.runtime.calibration import Calibration, CalibrationSettings, calibrate
from hiergen.runtime.calibration.calibrating import calibrate_adopted
from hiergen.runtime.calibration.held_out import HeldOut
from hiergen.runtime.calibration.stacking import stack
from hiergen.runtime.heads import build_head

TREE = families(2, 3)
FIRST_FAMILY = 7


@pytest.fixture
def head():
    return build_head(plan(TREE, Shape(head="flat")), 1)


def draw(count, seed=0, temperature=1.0, prior=None):
    """Logits that are calibrated at this temperature, for balanced classes."""
    rng = np.random.default_rng(seed)
    targets = torch.tensor(rng.choice(6, count, p=prior))
    evidence = torch.tensor(rng.standard_normal((count, 6))) + 2 * torch.eye(6)[targets]
    return HeldOut((2 * temperature * evidence).float(), targets)


def test_scores_and_threshold_worked_out_by_hand(head):
    probabilities = torch.tensor([[0.6, 0.2, 0.1, 0.05, 0.03, 0.02]] * 4)
    # Right; a sibling; the other family; a coarse label, which does not count.
    reserved = HeldOut(probabilities.log(), torch.tensor([0, 1, 4, FIRST_FAMILY]))
    settings = CalibrationSettings(accuracy=0.5)
    calibration = calibrate(head, TREE, draw(0), settings, reserved=reserved)
    assert calibration.scores == pytest.approx([0, 0.6, 0.9])
    assert head.threshold.item() == pytest.approx(0.6)
    assert calibration.threshold(0.75) == pytest.approx(0.9)
    assert calibration.threshold(0.76) == 1
    assert head.predict(reserved.logits)["answer_index"][0] == FIRST_FAMILY


def test_the_rank_is_not_rounded_up_by_binary_fractions():
    scores = np.arange(1, 100, dtype=np.float32) / 128
    assert Calibration(0.55, True, "balanced", (), scores).threshold() == 55 / 128


@pytest.mark.parametrize(("accuracy", "count"), [(0.95, 19), (0.95, 99), (0.9, 49)])
def test_the_rate_holds_over_many_splits(head, accuracy, count):
    pool, rates = draw(4000, temperature=3), []
    for seed in range(300):
        chosen = torch.tensor(np.random.default_rng(seed).permutation(len(pool)))
        reserved, fresh = pool.select(chosen[:count]), pool.select(chosen[-400:])
        settings = CalibrationSettings(accuracy)
        calibrate(head, TREE, draw(0), settings, reserved=reserved)
        rates.append(answers_right(head, fresh.logits, fresh.targets).mean())
    # At these counts the expected accuracy is exactly the one that was asked for.
    assert np.mean(rates) == pytest.approx(accuracy, abs=3 * np.std(rates) / 300**0.5)


def test_too_few_rows_are_named_and_answer_with_the_root(head, caplog):
    rows = draw(18)
    calibrate(head, TREE, rows)
    assert "it needs 19 held-out rows" in caplog.text
    assert "there are 18" in caplog.text
    assert (head.predict(100 * rows.logits)["answer_index"] == TREE.root).all()


@pytest.mark.parametrize("temperature", [0.1, 1, 20])
def test_the_temperature_is_recovered(head, temperature):
    calibrate(head, TREE, draw(4000, temperature=temperature))
    assert head.temperature.item() == pytest.approx(temperature, rel=0.06)


def test_a_perfect_score_leaves_some_doubt(head):
    targets = torch.arange(30) % 6
    logits = torch.eye(6)[targets]
    calibrate(head, TREE, HeldOut(logits, targets))
    assert 0.95 < head.probabilities(logits).amax(1).mean() < 0.999


@pytest.mark.parametrize("prior", ["balanced", "data"])
def test_probabilities_are_calibrated_for_the_prior_in_use(head, prior):
    skew = np.array([0.7, 0.1, 0.05, 0.05, 0.05, 0.05])
    settings = CalibrationSettings(prior=prior)
    calibrate(head, TREE, draw(6000, prior=skew), settings, class_counts=6000 * skew)
    fresh = draw(20_000, seed=1, prior=skew if prior == "data" else None)
    probabilities = head.probabilities(fresh.logits)
    shares = torch.bincount(fresh.targets) / len(fresh)
    assert probabilities.mean(0) == pytest.approx(shares, abs=0.01)
    confidence, top = probabilities.max(1)
    accuracy = (top == fresh.targets).float().mean()
    assert confidence.mean().item() == pytest.approx(accuracy.item(), abs=0.015)


def test_a_class_without_rows_stays_possible_under_the_prior_of_the_data(head):
    counts = np.array([9.0, 9, 9, 9, 9, 0])
    settings = CalibrationSettings(prior="data")
    calibrate(head, TREE, draw(50), settings, class_counts=counts)
    assert head.log_prior.isfinite().all()
    assert head.log_prior.argmin() == 5


@pytest.mark.parametrize("background", [0, FIRST_FAMILY])
def test_an_easy_background_hides_mistakes_unless_it_is_named(head, background):
    rows = draw(8000, prior=[0.85, 0, 0, 0.05, 0.05, 0.05])
    rows.logits[rows.targets == 0, 0] += 20
    animals = draw(4000, seed=1, prior=[0, 0, 0, 1 / 3, 1 / 3, 1 / 3])
    calibrate(head, TREE, rows)
    assert answers_right(head, animals.logits, animals.targets).mean() < 0.85
    calibrate(head, TREE, rows, CalibrationSettings(background=(background,)))
    accuracy = answers_right(head, animals.logits, animals.targets).mean()
    assert accuracy == pytest.approx(0.95, abs=0.02)


def test_reserved_rows_set_the_threshold_and_nothing_else(head):
    estimated = calibrate(head, TREE, draw(500))
    temperature = head.temperature.item()
    guaranteed = calibrate(head, TREE, draw(500), reserved=draw(90, 1, temperature=5))
    assert (estimated.guaranteed, guaranteed.guaranteed) == (False, True)
    assert head.temperature.item() == temperature
    assert len(guaranteed.scores) == 90


def test_adopting_keeps_the_top_class(head):
    rows = draw(2000, temperature=4, prior=[0.5, 0.1, 0.1, 0.1, 0.1, 0.1])
    calibration = calibrate_adopted(head, TREE, rows)
    assert (head.predict(rows.logits)["class_index"] == rows.logits.argmax(1)).all()
    assert head.temperature.item() == pytest.approx(4, rel=0.2)
    assert calibration.guaranteed
    assert len(calibration.scores) == 1500


def test_another_rate_comes_from_the_saved_scores(head):
    rows = draw(300)
    saved = json.dumps(calibrate(head, TREE, rows).to_json())
    calibrate(head, TREE, rows, CalibrationSettings(0.99))
    assert Calibration.from_json(json.loads(saved)).threshold(0.99) == head.threshold


@pytest.mark.parametrize("accuracy", [0, 1, 95, -0.5, float("nan")])
def test_an_impossible_rate_is_refused(accuracy):
    with pytest.raises(HiergenError, match="`accuracy` must lie between 0 and 1"):
        CalibrationSettings(accuracy)


def test_stacking_adds_evidence_and_drops_what_misleads(head):
    rows = draw(4000)
    noise = torch.randn(rows.logits.shape, generator=torch.Generator().manual_seed(0))
    second = 2 * (noise + 2 * torch.eye(6)[rows.targets])
    members = torch.stack((2 * rows.logits, second, -torch.eye(6)[rows.targets]))
    weights = stack(head, members, rows.targets, torch.ones(4000), start=np.ones(3))
    assert weights == pytest.approx([0.5, 1, 0], abs=0.1)
