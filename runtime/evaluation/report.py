"""An evaluation as one HTML page, with no script and nothing to fetch."""

import base64
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ...compiler.tree import Tree
from .. import metrics
from ..ancestry import ancestry
from ..encoders.choosing import encoder_for
from ..encoders.protocol import Preview
from ..examples import Examples
from ..run.run import Run
from . import summary_text
from .outcomes import Outcomes
from .pages import source_title, write_html
from .report_charts import reliability, trade_off
from .report_tree import tree_lines
from .summary import Summary, rank_names

MISTAKES = 15
# One confusion, or one burst of photos, must not fill the whole section.
MOST_ALIKE = 2


@dataclass(frozen=True)
class Mistake:
    input: str
    photo: str | None
    """A JPEG in base64."""
    text: str | None
    truth: int
    predicted: int
    probability: float
    answer: int
    answer_is_right: bool
    common: int


def write_report(
    path: Path,
    run: Run,
    rows: Examples,
    outcomes: Outcomes,
    main: np.ndarray,
    summary: Summary,
) -> None:
    """`main` marks the rows that the summary's own metrics are about."""
    tree, scored = run.tree, outcomes.select(main)
    preview = partial(encoder_for(rows, run.encoder).preview, rows)
    page = {
        "data": source_title(rows),
        "blueprint": run.blueprint,
        "tree": tree,
        "ranks": rank_names(tree),
        "summary": summary,
        "text": summary_text,
    }
    if len(scored):
        page |= {
            "lines": tree_lines(tree, scored),
            "trade_off": trade_off(tree, scored, summary["answering"]["accuracy"]),
            "reliability": reliability(tree, scored),
            "mistakes": worst_mistakes(tree, preview, outcomes, main),
        }
    write_html(path, "report.html.jinja", page)


def worst_mistakes(
    tree: Tree, preview: Callable[[int], Preview], outcomes: Outcomes, main: np.ndarray
) -> list[Mistake]:
    """Wrong answers come before wrong classes that the answer stopped short of. Then
    the farthest from the truth come first, and then the most confident."""
    nodes, truth, predicted = ancestry(tree), outcomes.truth, outcomes.predicted
    common = nodes.common(truth, predicted)
    is_right = metrics.is_right(tree, truth, outcomes.answers)
    chance = outcomes.chain_probability[range(len(truth)), nodes.depths[predicted] - 1]
    order = np.lexsort((-chance, -nodes.heights[common], is_right))
    mistakes: list[Mistake] = []
    shown: Counter[tuple[int, int]] = Counter()
    wrong: list[int] = order[(main & (truth != predicted))[order]].tolist()
    for row in wrong:
        shown[truth[row], predicted[row]] += 1
        if shown[truth[row], predicted[row]] > MOST_ALIKE:
            continue
        name, jpeg, text = preview(row)
        mistakes.append(
            Mistake(
                input=name,
                photo=base64.b64encode(jpeg).decode() if jpeg else None,
                text=text,
                truth=truth[row],
                predicted=predicted[row],
                probability=chance[row],
                answer=outcomes.answers[row],
                answer_is_right=is_right[row],
                common=common[row],
            )
        )
        if len(mistakes) == MISTAKES:
            break
    return mistakes
