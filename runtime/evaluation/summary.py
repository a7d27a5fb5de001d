"""Every metric of a set of rows, as one object that JSON can hold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...compiler.blueprint import Blueprint
from ...compiler.tree import Tree
from .. import metrics
from ..ancestry import ancestry
from ..calibration.held_out import HeldOut
from ..heads import Head
from .outcomes import Outcomes, collect
from .per_node import NodeScores, confusions
from .shares import answer_shares, is_answer

WORST = 10

Summary = dict[str, Any]


def summarise_held_out(
    blueprint: Blueprint,
    head: Head,
    held_out: HeldOut,
    answers: np.ndarray,
    background: Sequence[int] = (),
) -> Summary:
    """The summary of held-out logits, and of the answers that they were given."""
    logits = held_out.logits.to(head.temperature.device)
    batches = (head.predict(part) | {"logits": part} for part in logits.split(256))
    outcomes = collect(head, held_out.targets.cpu().numpy(), batches)
    return summarise(blueprint, replace(outcomes, answers=answers), background)


def summarise(
    blueprint: Blueprint,
    outcomes: Outcomes,
    background: Sequence[int] = (),
    unseen: np.ndarray | None = None,
    trained: np.ndarray | None = None,
) -> Summary:
    """The metrics of the rows that are labelled with a class, and an object for each
    other kind of row. A metric that no row defines is None."""
    tree = blueprint.tree
    kinds = kinds_of_rows(tree, outcomes.truth, background, unseen, trained)
    main = outcomes.select(kinds["main"])
    summary = _of_classes(blueprint, main) | _of_answers(blueprint, main, main.answers)
    summary |= _of_chains(tree, main, main.answers)
    summary["ranks"] = _ranks(tree, main, outcomes.select(kinds["coarse"]))
    summary["worst_classes"] = worst_classes(tree, main, WORST)
    summary["confusions"] = confusions(tree, main, WORST)
    for kind in ("coarse", "unseen", "background", "trained"):
        if not kinds[kind].any():
            continue
        rows = outcomes.select(kinds[kind])
        within = metrics.is_right(tree, rows.predicted, rows.truth)
        known = rows if kind == "unseen" else _as_far_as_known(tree, rows)
        summary[kind] = {"rows": len(rows), "within_label": _mean(within)}
        summary[kind] |= _of_answers(blueprint, known, rows.answers)
        summary[kind] |= _of_chains(tree, rows, known.answers)
    return summary


def kinds_of_rows(
    tree: Tree,
    truth: np.ndarray,
    background: Sequence[int] = (),
    unseen: np.ndarray | None = None,
    trained: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Masks that divide the rows. The chosen accuracy applies to the main ones."""
    unseen = np.zeros(len(truth), bool) if unseen is None else unseen
    trained = np.zeros(len(truth), bool) if trained is None else trained
    below = ancestry(tree).count_above(np.array(background, dtype=np.int64)) > 0
    ordinary = ~trained & ~unseen & ~below[truth]
    return {
        "main": ordinary & (truth < tree.class_count),
        "coarse": ordinary & (truth >= tree.class_count),
        "unseen": ~trained & unseen,
        "background": ~trained & ~unseen & below[truth],
        "trained": trained,
    }


def _of_classes(blueprint: Blueprint, rows: Outcomes) -> Summary:
    tree, truth = blueprint.tree, rows.truth
    right = rows.predicted == truth
    distances = metrics.distance(tree, truth, rows.predicted)
    summary = {
        "rows": len(rows),
        "top1": _mean(right),
        "top5": _mean((rows.top == truth[:, None]).any(1)),
        "macro_f1": NodeScores.of(tree, rows).macro_f1(tree.class_count),
        "acc_cat": _mean(right),
        "distance@1": _mean(distances),
        "distance@5": _mean(metrics.distance(tree, truth, rows.top)),
        "h_lca": _mean(distances[~right]),
        "n_diff": _mean(metrics.has_other_chain(tree, truth, rows.predicted)),
    }
    if rows.concepts is not None:
        overlap = metrics.concept_overlap(tree, blueprint.gates, truth, rows.concepts)
        summary["acc_comb"] = _mean(right & overlap.exact)
    if rows.attributes is not None and blueprint.attributes is not None:
        bits = np.frombuffer("".join(blueprint.attributes.rows).encode(), np.uint8)
        true = (bits == ord("1")).reshape(tree.class_count, -1)[truth]
        overlap = metrics.Overlap.of_masks(true, rows.attributes)
        summary["attribute_iou"] = _mean(overlap.iou)
    return summary


def _of_answers(blueprint: Blueprint, rows: Outcomes, given: np.ndarray) -> Summary:
    """The metrics that need only a true node, which may be a concept. `given` are the
    answers before any was cut back to a coarse label."""
    tree, truth = blueprint.tree, rows.truth
    right = metrics.is_right(tree, truth, rows.answers)
    summary = answer_shares(tree, given, right, rows.familiarity, groups=rows.groups)
    summary |= {
        "answer_accuracy": _mean(right),
        "information": _mean(metrics.information(tree, truth, rows.answers)),
    }
    if rows.concepts is not None:
        overlap = metrics.concept_overlap(tree, blueprint.gates, truth, rows.concepts)
        summary["acc_con"] = _mean(overlap.exact)
        summary["mhp"] = _mean(overlap.precision)
        summary["mhr"] = _mean(overlap.recall)
        summary["concept_iou"] = _mean(overlap.iou)
    return summary


def _of_chains(tree: Tree, rows: Outcomes, answers: np.ndarray) -> Summary:
    """The answers against the labels or, where the data gives them, the levels."""
    truth = rows.truth
    if rows.levels is not None:
        # An answer below the level is too deep, whatever class the row belongs to.
        given = (rows.levels >= 0) & (rows.levels <= ancestry(tree).depths[truth])
        answers = np.where(given, rows.answers, answers)
        truth = metrics.at_levels(tree, truth, rows.levels)
    overlap = metrics.chain_overlap(tree, truth, answers)
    return {
        "sdl": _mean(overlap.difference),
        "p_h": _mean(overlap.precision),
        "r_h": _mean(overlap.recall),
    }


def _as_far_as_known(tree: Tree, rows: Outcomes) -> Outcomes:
    """Cut off what goes below a coarse label, since it is neither right nor wrong."""
    nodes, truth = ancestry(tree), rows.truth
    answers = np.where(nodes.contains(truth, rows.answers), truth, rows.answers)
    concepts = rows.concepts
    if concepts is not None:
        below = nodes.contains(truth[:, None], concepts) & (concepts != truth[:, None])
        concepts = np.where(below, -1, concepts)
    return replace(rows, answers=answers, concepts=concepts)


def rank_names(tree: Tree) -> list[str]:
    """Each node's rank. Where the source names none, its depth stands in."""
    leaf = "leaf" if "class" in map(str.lower, tree.ranks) else "class"
    names = [
        rank or (leaf if index < tree.root else f"depth {depth}")
        for index, (rank, depth) in enumerate(zip(tree.ranks, tree.depths, strict=True))
    ]
    names[tree.root] = "root"
    return names


def _ranks(tree: Tree, main: Outcomes, coarse: Outcomes) -> list[Summary]:
    """From the root down: how often the top class is right at each rank, on the rows
    whose label reaches it, and the share and the accuracy of the answers there."""
    names, ranks = np.unique(rank_names(tree), return_inverse=True)
    truth = np.concatenate((main.truth, coarse.truth))
    predicted = np.concatenate((main.predicted, coarse.predicted))
    outermost = _outermost(tree, ranks.tolist())
    rows, right = (
        np.bincount(ranks, counts * outermost)
        for counts in metrics.node_counts(tree, truth, predicted)
    )
    right_answers = main.answers[metrics.is_right(tree, main.truth, main.answers)]
    judged = np.bincount(ranks[main.answers], is_answer(tree, main.answers), len(names))
    answers = np.bincount(ranks[main.answers], minlength=len(names))
    answered_right = np.bincount(
        ranks[right_answers], is_answer(tree, right_answers), len(names)
    )
    depth = np.bincount(ranks, tree.depths) / np.bincount(ranks)
    only_classes = np.bincount(ranks, tree.heights) == 0
    order: list[int] = np.lexsort((depth, only_classes)).tolist()
    return [
        {
            "rank": str(names[rank]),
            "rows": int(rows[rank]),
            "accuracy": metrics.ratio(right[rank], rows[rank]),
            "answers": int(answers[rank]),
            "answer_share": metrics.ratio(answers[rank], len(main)),
            "answer_accuracy": metrics.ratio(answered_right[rank], judged[rank]),
        }
        for rank in order
    ]


def _outermost(tree: Tree, ranks: list[int]) -> np.ndarray:
    """Which nodes have no ancestor of their own rank. A chain may repeat a rank, such
    as "clade", and a row must count once."""
    above = [0] * len(tree)
    for index in tree.top_down:
        parent = tree.parents[index]
        above[index] = above[parent] | 1 << ranks[parent]
    return np.array(
        [not bits >> rank & 1 for bits, rank in zip(above, ranks, strict=True)]
    )


def worst_classes(tree: Tree, rows: Outcomes, count: int) -> list[Summary]:
    """The classes with the lowest top-1, and among equals those with most rows."""
    wrong = rows.predicted != rows.truth
    totals = np.bincount(rows.truth)
    classes, mistakes = np.unique(rows.truth[wrong], return_counts=True)
    order = np.lexsort((-mistakes, -mistakes / totals[classes]))
    worst = []
    for index in classes[order[:count]]:
        own = rows.select(rows.truth == index)
        taken_for = np.bincount(own.predicted[own.predicted != index]).argmax()
        right = metrics.is_right(tree, own.truth, own.answers)
        worst.append(
            {
                "id": tree.ids[index],
                "name": tree.names[index],
                "rows": len(own),
                "top1": _mean(own.predicted == index),
                "answer_accuracy": _mean(right[is_answer(tree, own.answers)]),
                "taken_for": {"id": tree.ids[taken_for], "name": tree.names[taken_for]},
            }
        )
    return worst


def _mean(values: np.ndarray) -> float | None:
    return metrics.ratio(values.sum(), len(values))
