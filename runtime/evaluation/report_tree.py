"""The report's tree, as a flat list of lines that a template can nest."""

from dataclasses import dataclass

import numpy as np

from ...compiler.tree import Tree
from .. import metrics
from ..ancestry import ancestry
from .outcomes import Outcomes
from .per_node import NodeScores
from .shares import is_answer

# Browsers stop nesting elements at a few hundred. Deeper nodes are listed flat.
DEEPEST_FOLD = 40
FIRST_LINES = 60


@dataclass(frozen=True, slots=True)
class Line:
    index: int
    indent: int
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None
    top1: float | None
    answers: int
    """The answers that name this very node."""
    answer_accuracy: float | None
    folds: bool
    is_open: bool
    closes: int
    """How many folds end before this line."""


def tree_lines(tree: Tree, rows: Outcomes) -> list[Line]:
    """Each node that has rows or predictions, depth first, the most mistakes first."""
    nodes = ancestry(tree)
    scores = NodeScores.of(tree, rows)
    below = scores.support
    exact = nodes.count_below(rows.truth[rows.truth == rows.predicted])
    is_right = metrics.is_right(tree, rows.truth, rows.answers)
    judged = np.bincount(rows.answers, is_answer(tree, rows.answers), len(tree))
    answers = np.bincount(rows.answers, minlength=len(tree))
    right_answers = np.bincount(rows.answers[is_right], minlength=len(tree))
    children: list[list[int]] = [[] for _ in tree.ids]
    in_use = below + scores.predicted + nodes.count_below(rows.answers) > 0
    for index in np.lexsort((-below, exact - below)).tolist():
        if in_use[index] and index != tree.root:
            children[tree.parents[index]].append(index)

    # Whole levels start unfolded, as many as make a screen or two.
    levels = (np.bincount(nodes.depths[in_use]).cumsum() <= FIRST_LINES).sum()
    unfolded = max(1, int(levels) - 1)
    lines, pending, unclosed = [], [tree.root], 0
    while pending:
        index = pending.pop()
        pending += reversed(children[index])
        indent = min(tree.depths[index], DEEPEST_FOLD)
        folds = bool(children[index]) and indent < DEEPEST_FOLD
        # Out of sight, a run of only children opens with the fold above it.
        is_link = len(children[index]) == 1
        precision, recall, f1 = scores.at(index)
        lines.append(
            Line(
                index=index,
                indent=indent,
                rows=int(below[index]),
                precision=precision,
                recall=recall,
                f1=f1,
                top1=metrics.ratio(exact[index], below[index]),
                answers=int(answers[index]),
                answer_accuracy=metrics.ratio(right_answers[index], judged[index]),
                folds=folds,
                is_open=indent < unfolded or (indent > unfolded and is_link),
                closes=unclosed - indent,
            )
        )
        unclosed = indent + folds
    return lines
