"""Summaries against values worked out by hand, on the tree of test_metrics.py."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from small_heads import BLUEPRINTS, TREE, WIDTH, every_head, tree_of

from hiergen.compiler.blueprint import Blueprint
from hiergen.runtime.calibration.held_out import HeldOut
from hiergen.runtime.evaluation.outcomes import Outcomes
from hiergen.runtime.evaluation.summary import summarise, summarise_held_out
from hiergen.runtime.evaluation.summary_text import format_summary
from hiergen.runtime.heads import build_head


def outcomes_of(table, tree=TREE, **columns):
    """Each line: the label, the top two classes, the answer, and two decoded gates."""
    lines = [line.split() for line in table.strip().splitlines()]
    cells = np.array([[tree.index.get(node, -1) for node in line] for line in lines])
    concepts = cells[:, 4:] if cells.shape[1] > 4 else None
    chances = np.zeros((len(cells), 3))
    truth, top, answers = cells[:, 0], cells[:, 1:3], cells[:, 3]
    familiarity = np.ones(len(cells))
    return Outcomes(truth, top, answers, chances, familiarity, concepts, **columns)


CLASS_ROWS = """
    cat  cat  dog  cat    animal mammal
    cat  dog  cat  mammal animal mammal
    gull gull rock animal animal mammal
    oak  rock cat  rock   -      -
    rock rock oak  thing  -      -"""
GATED = BLUEPRINTS["gated-level-attributes"]


def pick(summary, wanted):
    return {key: summary[key] for key in wanted}


def test_every_metric():
    attributes = np.array([[1, 0], [1, 1], [0, 0], [1, 0], [0, 1]], bool)
    summary = summarise(GATED, outcomes_of(CLASS_ROWS, attributes=attributes))
    wanted = {
        "rows": 5,
        "named": 2 / 5,
        "named_accuracy": 1 / 2,
        "answered": 4 / 5,
        "answered_accuracy": 3 / 4,
        "unsure": 1 / 5,
        "unfamiliar": 0,
        "top1": 3 / 5,
        "acc_cat": 3 / 5,
        "top5": 4 / 5,
        "distance@1": (1 + 3) / 5,
        "distance@5": (0.5 + 0.5 + 1.5 + 3 + 1.5) / 5,
        "h_lca": (1 + 3) / 2,
        "n_diff": 1 / 5,
        "answer_accuracy": 4 / 5,
        "information": (1 + 1 - math.log(2, 6) + 1 - math.log(3, 6)) / 5,
        "sdl": (0 + 1 + 1 + 3 + 1) / 5,
        "p_h": 3 / 5,
        "r_h": (1 + 2 / 3 + 1 / 2) / 5,
        "macro_f1": (2 / 3 + 0 + 1 + 0 + 2 / 3) / 5,
        "acc_con": 3 / 5,
        "acc_comb": 2 / 5,
        "mhp": (1 + 1 + 0.5 + 0 + 1) / 5,
        "mhr": (1 + 1 + 1 + 0 + 1) / 5,
        "concept_iou": (1 + 1 + 0.5 + 0 + 1) / 5,
        "attribute_iou": (1 + 0.5 + 1) / 5,
    }
    assert pick(summary, wanted) == pytest.approx(wanted)
    assert set(summary) == {
        *wanted,
        "intervals",
        "ranks",
        "worst_classes",
        "confusions",
    }


def test_ranks_and_worst_classes():
    summary = summarise(GATED, outcomes_of(CLASS_ROWS))
    assert [tuple(rank.values()) for rank in summary["ranks"]] == [
        ("root", 5, 1, 1, 0.2, None),
        ("depth 1", 4, 3 / 4, 1, 0.2, 1),
        ("depth 2", 2, 1, 1, 0.2, 1),
        ("class", 5, 3 / 5, 2, 0.4, 0.5),
    ]
    worst = [
        (c["id"], c["rows"], c["top1"], c["answer_accuracy"], c["taken_for"]["id"])
        for c in summary["worst_classes"]
    ]
    assert worst == [("oak", 1, 0, 0, "rock"), ("cat", 2, 0.5, 1, "dog")]


def test_a_rank_that_repeats_on_a_chain_counts_each_row_once():
    ranks = ("species",) * 6 + ("", "clade", "clade", "clade")
    blueprint = replace(GATED, tree=replace(TREE, ranks=ranks))
    table = summarise(blueprint, outcomes_of(CLASS_ROWS))["ranks"]
    counts = [(rank["rank"], rank["rows"], rank["answers"]) for rank in table]
    assert counts == [("root", 5, 1), ("clade", 4, 2), ("species", 5, 2)]


def test_levels_set_the_true_node():
    levels = np.array([2, 2, -1, 0, 0])
    summary = summarise(GATED, outcomes_of(CLASS_ROWS, levels=levels))
    wanted = {
        "sdl": (1 + 0 + 1 + 1 + 0) / 5,
        "p_h": (2 / 3 + 1 + 1 + 0 + 1) / 5,
        "r_h": (1 + 1 + 1 / 2 + 0 + 1) / 5,
        "answer_accuracy": 4 / 5,
    }
    assert pick(summary, wanted) == pytest.approx(wanted)


CONCEPT_ROWS = """
    animal cat cat  cat   animal mammal
    animal oak gull plant plant  -"""


def test_coarse_rows_are_judged_only_as_far_as_their_label():
    alone = summarise(GATED, outcomes_of(CLASS_ROWS))
    summary = summarise(GATED, outcomes_of(CLASS_ROWS + CONCEPT_ROWS))
    wanted = {"rows": 2, "within_label": 0.5, "answer_accuracy": 0.5, "acc_con": 0.5}
    assert pick(summary["coarse"], [*wanted, "sdl"]) == wanted | {"sdl": 1}
    assert pick(summary["ranks"][1], ["rows", "accuracy"]) == {
        "rows": 6,
        "accuracy": 4 / 6,
    }
    del alone["ranks"]
    assert pick(summary, alone) == alone


def test_an_answer_below_the_level_of_a_coarse_row_is_too_deep():
    summary = summarise(GATED, outcomes_of(CONCEPT_ROWS, levels=np.array([1, 1])))
    assert summary["coarse"]["sdl"] == 2


def test_any_answer_below_an_unseen_classs_ancestor_is_wrong():
    summary = summarise(GATED, outcomes_of(CONCEPT_ROWS), unseen=np.ones(2, bool))
    wanted = {"within_label": 0.5, "answer_accuracy": 0, "acc_con": 0, "mhr": 0.5}
    assert pick(summary["unseen"], wanted) == wanted
    assert summary["top1"] is None
    assert "never trained" in format_summary(summary)


@pytest.mark.parametrize(
    ("background", "rows", "top1"), [("rock", 4, 2 / 4), ("animal", 2, 1 / 2)]
)
def test_background_is_apart(background, rows, top1):
    summary = summarise(GATED, outcomes_of(CLASS_ROWS), [TREE.index[background]])
    assert (summary["rows"], summary["top1"]) == (rows, top1)
    assert summary["background"]["rows"] == 5 - rows


@every_head
@pytest.mark.parametrize("count", [0, 6])
def test_held_out_logits(blueprint, count):
    targets = torch.tensor([0, 1, 2, 3, 4, 0])[:count]
    head = build_head(blueprint, WIDTH)
    summary = summarise_held_out(
        blueprint, head, HeldOut(9 * torch.eye(6)[:count], targets), np.arange(count)
    )
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert summary["top1"] == (5 / 6 if count else None)
    assert summary["named_accuracy"] == summary["top1"]


def test_text_of_a_deep_tree_is_short_and_names_cannot_steer_the_terminal():
    spine = {"n0": None} | {f"n{depth}": f"n{depth - 1}" for depth in range(1, 2000)}
    tree = tree_of({"a": "n1999", "b": "n5"} | spine, names={"a": "a\x1b[2J\nz"})
    summary = summarise(Blueprint(tree, "flat"), outcomes_of("a b a n1500", tree))
    assert (summary["distance@1"], summary["sdl"]) == (1995, 500)
    text = format_summary(summary)
    assert len(text.splitlines()) < 60
    assert "depth 1500" in text
    assert "\x1b" not in text
