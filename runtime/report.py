"""An evaluation as one HTML page, with no script and nothing to fetch."""

import base64
import io
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np

from ..compiler.files import replacing
from ..compiler.tree import Tree
from . import metrics, summary_text
from .ancestry import ancestry
from .data import Rows
from .outcomes import Outcomes
from .photos import open_photo
from .report_charts import reliability, trade_off
from .report_tree import tree_lines
from .run import Run
from .summary import Summary, rank_names

SIGNATURE = '<meta name="generator" content="hiergen">'
MISTAKES = 15
# One confusion, or one burst of photos, must not fill the whole section.
MOST_ALIKE = 2
THUMBNAIL = 320


@dataclass(frozen=True)
class Mistake:
    input: str
    photo: str | None
    """A JPEG in base64."""
    truth: int
    predicted: int
    probability: float
    answer: int
    answer_is_right: bool
    common: int


def write_report(
    path: Path,
    run: Run,
    rows: Rows,
    outcomes: Outcomes,
    main: np.ndarray,
    summary: Summary,
) -> None:
    """`main` marks the rows that the summary's own metrics are about."""
    tree, scored = run.tree, outcomes.select(main)
    source = Path(rows.source)
    page = {
        "signature": SIGNATURE,
        "data": _short(source.resolve()) if source.exists() else rows.source,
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
            "mistakes": worst_mistakes(tree, rows, outcomes, main),
        }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hiergen.templates", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=summary_text.percent, grouped="{:,}".format)
    html = environment.get_template("report.html.jinja").render(page)
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8", errors="replace")


def worst_mistakes(
    tree: Tree, rows: Rows, outcomes: Outcomes, main: np.ndarray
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
        photo = rows.photos[row] if rows.photos else None
        mistakes.append(
            Mistake(
                input=_short(photo) if photo else rows.inputs[row],
                photo=_thumbnail(photo) if photo else None,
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


def _short(path: Path) -> str:
    """Enough to find the file. A page gets passed on, so the rest stays private."""
    return "/".join(path.parts[1 if path.is_absolute() else 0 :][-2:])


def _thumbnail(photo: Path) -> str:
    image = open_photo(photo, THUMBNAIL)
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    # Pillow would carry a JPEG's comment over, which may say where it was taken.
    image.info.clear()
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=80)
    return base64.b64encode(jpeg.getvalue()).decode()
