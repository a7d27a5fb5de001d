"""The property tests can fail: each fault that is put into a template is caught."""

import dataclasses
import re
from importlib import import_module

import jinja2
import pytest
import torch
from hypothesis import Phase, given, settings
from small_ontologies import tree_of

from hiergen.compiler.blueprint import Attributes
from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.compiler.render import environment, render
from hiergen.runtime.heads import import_source
from hiergen.verify import Mismatch, Trial, assert_matches_reference, trials

ROWS = "animal>mammal>cat; plant>oak; mammal>dog; rock; animal>gull; plant>fir"
TREE = tree_of(ROWS)
HEADS = {
    "flat": plan(TREE, Shape(head="flat")),
    "gated": plan(TREE, Shape()),
    "paper": plan(TREE, Shape(paper=True, delta=2)),
    "sgca": plan(TREE, Shape(head="sgca", width=8, blocks=2)),
    "sgca-paper": plan(TREE, Shape(head="sgca", paper=True, width=8)),
    "level": plan(TREE, Shape(head="flat", level_predictor=True)),
    "attributes": dataclasses.replace(
        plan(TREE, Shape()), attributes=Attributes(("furry",), tuple("101000"))
    ),
}

# The head, a pattern in the templates, what replaces it, and what must then differ.
FAULTS = [
    ("flat", r"self\.positions < end", "self.positions <= end", r"loss\(\)"),
    ("flat", r"/ self\.temperature", "* self.temperature", "probabilities"),
    ("flat", r"certain = probability >", "certain = probability <", "answer_index"),
    ("flat", r"share \* weight", "share + 0 * weight", r"loss\(\)"),
    ("gated", r"self\.path_weight \* ", "", "the logits"),
    ("gated", r" \+ path\[\{\{ layer\.parent \}\}\]", "", "the logits"),
    ("gated", r"logits \+ path", "logits", "batched_outputs"),
    ("gated", r"children\.relu\(\) \*", "children.relu() + 0 *", "the logits"),
    ("gated", r"children\.relu\(\) \*", "children.detach().relu() *", "gradient"),
    ("gated", r", ~below\)", ")", "the full loss"),
    ("gated", r"gates > threshold", "gates > 0", "decode_gates"),
    ("paper", r"\* gate_%d\.sigmoid", "+ gate_%d.sigmoid", "the logits"),
    ("paper", r"\.index_select\(1, self\.columns\)", "", "the logits"),
    ("sgca", r"self\.mlp_norm\(labels\)", "labels.clone()", "the logits"),
    ("sgca-paper", r"levels <= ", "levels < ", "the full loss"),
    ("level", r"level >= 0", "level > 0", "the full loss"),
    ("level", r"logits\.detach\(\)", "logits", "gradient"),
    ("attributes", r"target < ROOT", "target <= ROOT", "the full loss"),
]


@pytest.mark.parametrize(("kind", "pattern", "fault", "symptom"), FAULTS)
def test_a_broken_template_is_caught(monkeypatch, kind, pattern, fault, symptom):
    sound = environment()

    def load(name):
        return re.sub(pattern, fault, sound.loader.get_source(sound, name)[0])

    blueprint = HEADS[kind]
    right = render(blueprint, formatted=False)
    broken = sound.overlay(loader=jinja2.FunctionLoader(load), cache_size=0)
    module = import_module("hiergen.compiler.render")
    monkeypatch.setattr(module, "environment", lambda: broken)
    wrong = render(blueprint, formatted=False)
    assert wrong != right, "the templates have changed: put this fault in another way"
    head = import_source(wrong).Head

    @settings(
        max_examples=100,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    @given(trials(blueprint))
    def compare(trial):
        assert_matches_reference(blueprint, trial, head)

    with pytest.raises(Mismatch, match=symptom):
        compare()


def test_a_head_for_another_class_order_is_caught():
    other = plan(tree_of(ROWS, classes=TREE.ids[: TREE.root][::-1]), Shape())
    stale = import_source(render(other, formatted=False)).Head
    with pytest.raises(Mismatch, match=r"CLASSES.*stale"):
        assert_matches_reference(HEADS["gated"], Trial(targets=(0,)), stale)


def test_the_callers_random_numbers_are_left_alone():
    before = torch.get_rng_state()
    assert_matches_reference(HEADS["gated"], Trial(targets=(0, TREE.root)))
    assert torch.equal(torch.get_rng_state(), before)
