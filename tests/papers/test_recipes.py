import json
import sys

import numpy as np
import pytest
import torch
from small_heads import BLUEPRINTS, TREE
from small_runs import CLASSES, write_taxonomy

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.runtime import load
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting import FitSettings, fit
from hiergen.runtime.heads import as_input, build_head
from hiergen.runtime.papers.recipes import paper_recipe
from hiergen.runtime.papers.tokens import Tokens, class_tokens

SGCA = plan(TREE, Shape(head="sgca", width=16))


def examples(seed, telling=0, per_class=20):
    """Four tokens a row, far from unit scale. Only `telling` knows the class."""
    targets = np.repeat(np.arange(TREE.class_count), per_class)
    tokens = np.random.default_rng(seed).normal(0, 0.5, (len(targets), 4, 12))
    for row, target in enumerate(targets):
        tokens[row, telling, TREE.chain(target)] += 3
    return Examples((300 + 40 * tokens).astype(np.float32), targets)


def top1(head, rows, tokens=True):
    inputs = as_input(head, rows.features if tokens else rows.features[:, 0])
    return (head(inputs).argmax(1).numpy() == rows.targets).mean()


def test_the_first_paper_s_optimiser_takes_tensorflow_s_step():
    recipe = paper_recipe(BLUEPRINTS["gated-paper"])
    weight = torch.nn.Parameter(torch.zeros(1))
    weight.grad = torch.tensor([0.5])
    recipe.optimiser([weight]).step()
    assert weight.item() == pytest.approx(-0.1 * 0.5 / (0.9 + 0.1 * 0.25 + 1) ** 0.5)
    assert list(map(recipe.rate_factor, (0, 1, 2, 5))) == [1, 1, 0.94, 0.94**2]


@pytest.mark.parametrize(("epoch", "learns_classes"), [(1, False), (2, True)])
def test_concepts_are_learnt_for_two_epochs_before_classes(epoch, learns_classes):
    blueprint = BLUEPRINTS["gated-paper"]
    head, targets = build_head(blueprint, 5), torch.arange(6)
    paper_recipe(blueprint).loss(
        head, torch.randn(6, 5), targets, None, epoch
    ).backward()
    # The root's last output is the logit of its own class.
    assert head.root.weight.grad[:-1].any()
    assert head.root.weight.grad[-1].any() == learns_classes


@pytest.mark.parametrize("gate_loss", ["bce", "mse"])
def test_the_first_paper_s_head_learns_classes_and_gates(gate_loss):
    blueprint = plan(TREE, Shape(paper=True, delta=3, gate_loss=gate_loss))
    head = fit(blueprint, examples(0), validation=examples(2)).head
    new = examples(1)
    assert top1(head, new, tokens=False) > 0.9
    gates = head.gates(as_input(head, new.features[:, 0])) > 0.5
    truth = [[gate in TREE.chain(t) for gate in blueprint.gates] for t in new.targets]
    assert (gates.numpy() == truth).mean() > 0.95


def test_the_paper_s_held_out_rows_are_unseen_and_the_seed_fixes_the_head():
    noise = np.random.default_rng(0).normal(size=(120, 200))
    rows, blueprint = (
        Examples(noise, examples(0).targets),
        plan(TREE, Shape(head="flat", paper=True)),
    )
    fits = [fit(blueprint, rows, settings=FitSettings(s, epochs=10)) for s in (0, 0, 1)]
    weights = [fitted.head.direct.weight for fitted in fits]
    assert torch.equal(weights[0], weights[1])
    assert not torch.equal(weights[0], weights[2])
    held = fits[0].held_out
    assert sorted(held.rows) == list(range(120))
    assert (held.logits.argmax(1) == held.targets).float().mean() < 0.35
    assert top1(fits[0].head, rows) > 0.9


def test_attention_finds_what_the_class_token_lacks():
    fitted = fit(SGCA, examples(0, telling=2))
    assert fitted.head.path_weight > 0
    assert top1(fitted.head, examples(1, telling=2)) > 0.85
    held = fitted.held_out
    assert (held.logits.argmax(1) == held.targets).float().mean() > 0.85
    assert np.array_equal(held.targets, examples(0).targets[held.rows])


def test_attention_that_does_not_help_leaves_the_flat_head():
    rows = examples(0)
    head, flat = fit(SGCA, rows).head, fit(BLUEPRINTS["flat"], rows).head
    tokens = as_input(head, examples(1).features)
    assert head.path_weight == 0
    torch.testing.assert_close(head(tokens), flat(tokens[:, 0]))


def test_folding_the_scale_of_the_tokens_changes_no_score():
    source, head = examples(0).features, build_head(BLUEPRINTS["sgca"], 12)
    tokens = Tokens(source, torch.device("cpu"))
    before = head.scores(tokens[np.arange(5)])
    tokens.fold_into(head)
    after = head.scores(as_input(head, source[:5]))
    torch.testing.assert_close(after, before, atol=1e-4, rtol=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_tokens_that_were_read_do_not_stay_in_memory(tmp_path):
    def resident_megabytes():
        with open("/proc/self/statm") as status:  # noqa: PTH123
            return int(status.read().split()[1]) * 4 / 1024

    np.save(tmp_path / "tokens.npy", np.ones((1000, 64, 512), np.float16))
    source = np.load(tmp_path / "tokens.npy", mmap_mode="r")
    tokens = Tokens(source, torch.device("cpu"))
    before = resident_megabytes()
    assert class_tokens(source).shape == (1000, 512)
    for batch in np.arange(1000).reshape(-1, 10):
        tokens[batch]
    assert resident_megabytes() - before < 20


@pytest.fixture
def train(tmp_path, hiergen):
    """Train the second paper's head on tokens, with vectors of 62 columns."""
    random = np.random.default_rng(0)
    lines = (" ".join([name, *map(str, random.normal(size=62))]) for name in TREE.ids)
    (tmp_path / "glove.txt").write_text("\n".join(lines))

    def run(*options, **columns):
        for seed, name in enumerate(("train", "val")):
            rows = examples(seed, telling=2)
            labels = np.array(CLASSES)[rows.targets]
            np.savez(tmp_path / name, features=rows.features, labels=labels, **columns)
        return hiergen(
            *("train", tmp_path / "train.npz", "--val", tmp_path / "val.npz"),
            *("--ontology", write_taxonomy(tmp_path / "tree.csv"), "--head", "sgca"),
            *("--paper", "--label-vectors", tmp_path / "glove.txt"),
            *("-o", tmp_path / "run", *options),
        )

    return run


def test_the_second_paper_s_head_keeps_its_vectors_and_learns(train, tmp_path, hiergen):
    assert train(level=np.ones(120, int)).status == 0
    vectors = load(tmp_path / "run").head.label_vectors.cpu().numpy()
    written = np.loadtxt(tmp_path / "glove.txt", usecols=range(1, 63))
    written = np.delete(written, TREE.root, 0)
    assert vectors.shape == (9, 64)
    assert vectors[:, :62] == pytest.approx(written / (written**2).mean() ** 0.5, 1e-5)
    result = hiergen("evaluate", tmp_path / "run", tmp_path / "val.npz", "--json")
    scores = json.loads(result.out)
    assert scores["top1"] > 0.85
    predictions = load(tmp_path / "run").predict(tmp_path / "val.npz")
    answers = [prediction.to_json()["answer"] for prediction in predictions]
    assert np.isin(answers, ["animal", "plant", "rock"]).mean() > 0.9
    # The rock lies higher than the other classes, and must still be able to win.
    assert answers.count("rock") > 15


def test_without_levels_no_untrained_predictor_sets_the_answers(train, tmp_path):
    trained = train("--epochs", 1, "--width", 8)
    assert "level predictor is left out" in trained.err
    run = load(tmp_path / "run")
    assert not run.blueprint.level_predictor
    assert run.head.label_vectors.shape == (9, 8)
    assert len(run.predict(tmp_path / "val.npz")) == 120


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--level-predictor",), "has no levels"),
        (("--head", "flat"), "--label-vectors would do nothing without --head sgca"),
        (("--epochs", 0), "--epochs"),
    ],
)
def test_options_that_cannot_work_are_refused(train, options, message):
    refused = train(*options)
    assert refused.status == 1
    assert message in refused.err
