import json

import numpy as np
import pytest
import torch
from small_heads import TREE
from small_runs import write_features, write_taxonomy

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.runtime.calibration.held_out import HeldOut
from hiergen.runtime.heads import build_head
from hiergen.runtime.metrics import at_levels, chain_overlap
from hiergen.runtime.papers.levels import best_threshold, fit_level_predictor

DEPTHS = np.array(TREE.depths)


def guesses(seed, rows=1500):
    """Logits, and classes that are drawn from their probabilities."""
    generator = torch.Generator().manual_seed(seed)
    logits = 3 * torch.randn(rows, TREE.class_count, generator=generator)
    targets = logits.softmax(1).multinomial(1, generator=generator)[:, 0]
    return HeldOut(logits, targets, np.arange(rows))


def sdl(head, rows, levels, threshold=None):
    answers = head.predict(rows.logits, threshold)["answer_index"].numpy()
    truth = at_levels(TREE, rows.targets.numpy(), levels)
    return chain_overlap(TREE, truth, answers).difference.mean()


@pytest.fixture
def head():
    return build_head(plan(TREE, Shape(head="flat", level_predictor=True)), 4)


def test_the_best_threshold_lies_between_the_right_and_the_wrong():
    chain = torch.tensor([[0.9, 0.8], [0.9, 0.6], [0.7, 0.0], [0.4, 0.4]])
    worth = torch.tensor([[1.0, 1], [1, 0], [1, 0], [1, 0]])
    assert best_threshold(chain, worth) == pytest.approx(0.65)
    assert best_threshold(chain, 0 * worth) == pytest.approx(0.95)
    assert best_threshold(chain, (chain > 0).float()) == pytest.approx(0.2)


def test_it_matches_the_best_fixed_threshold_on_an_uneven_tree(head):
    def levels_of(rows):
        return (
            (head.predict(rows.logits, 1.0)["chain_probability"] > 0.8).sum(1).numpy()
        )

    held, new = guesses(0), guesses(1)
    fit_level_predictor(head, TREE, held, levels_of(held))
    fixed = [sdl(head, new, levels_of(new), t) for t in np.linspace(0, 1, 21)]
    assert sdl(head, new, levels_of(new)) <= min(fixed) + 0.01


def test_it_learns_what_no_threshold_can(head):
    def levels_of(rows):
        is_plant = np.isin(rows.targets, [TREE.index["oak"], TREE.index["fir"]])
        return np.where(is_plant, 1, DEPTHS[rows.targets])

    held, new = guesses(0), guesses(1)
    assert fit_level_predictor(head, TREE, held, levels_of(held))["rule"] == "learnt"
    fixed = [sdl(head, new, levels_of(new), t) for t in np.linspace(0, 1, 21)]
    assert sdl(head, new, levels_of(new)) < min(fixed) - 0.05


def test_levels_from_an_annotator_that_knew_every_row_do_not_make_it_rash(head):
    held, new = guesses(0), guesses(1)
    fit_level_predictor(head, TREE, held, DEPTHS[held.targets])
    levels, learnt = DEPTHS[new.targets], sdl(head, new, DEPTHS[new.targets])
    head.least_probability.zero_()
    assert learnt < sdl(head, new, levels, threshold=0.0) - 0.02


def test_a_coarse_label_counts_only_down_to_its_own_depth(head):
    held = HeldOut(guesses(0, 3).logits, torch.full((3,), TREE.index["mammal"]))
    assert fit_level_predictor(head, TREE, held, np.array([1, 2, 3]))["rows"] == 2


def test_rows_without_a_level_are_left_out(head, caplog):
    held = guesses(0, 200)
    levels = np.where(np.arange(200) % 2, 1, -1)
    assert fit_level_predictor(head, TREE, held, levels)["rows"] == 100
    assert DEPTHS[head.predict(held.logits)["answer_index"]].max() == 1
    fit_level_predictor(head, TREE, held, np.full(200, -1))
    assert "No held-out row has a level" in caplog.text
    answers = [head.predict(held.logits, t)["answer_index"] for t in (None, 0.5)]
    assert torch.equal(*answers)


@pytest.mark.parametrize("options", [("--head", "flat"), ("--head", "flat", "--paper")])
def test_levels_set_the_answers_unless_an_accuracy_is_given(tmp_path, hiergen, options):
    # Cats and dogs are to be called mammals, and trees plants.
    levels = np.repeat([2, 1, 2, 1, 1, 1], 30)
    data = write_features(tmp_path / "a.npz", noise=0.3, level=levels)
    tree, run = write_taxonomy(tmp_path / "tree.csv"), tmp_path / "run"
    command = ("train", data, "--ontology", tree, "--level-predictor", "-o", run)
    assert hiergen(*command, *options).status == 0
    test = write_features(tmp_path / "b.npz", noise=0.3, seed=1, level=levels)

    def answers(*more):
        lines = hiergen("predict", run, test, "--json", *more).out.splitlines()
        return [json.loads(line)["answer"] for line in lines]

    wanted = np.repeat(["mammal", "plant", "mammal", "rock", "animal", "plant"], 30)
    assert (answers() == wanted).mean() > 0.95
    assert "cat" in answers("--accuracy", 0.8)
    assert json.loads(hiergen("evaluate", run, test, "--json").out)["sdl"] < 0.05


def test_the_data_that_it_learns_from_must_have_levels(tmp_path, hiergen):
    plain = write_features(tmp_path / "plain.npz")
    levelled = write_features(tmp_path / "levels.npz", seed=1, level=np.ones(180, int))
    tree = write_taxonomy(tmp_path / "tree.csv")
    options = ("--ontology", tree, "--level-predictor", "-o", tmp_path / "run")
    for data in ((plain,), (levelled, "--val", plain)):
        refused = hiergen("train", *data, *options)
        assert refused.status == 1
        assert "plain.npz has no levels" in refused.err
