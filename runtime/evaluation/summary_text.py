"""A summary as text for a terminal."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ...compiler.wording import counted, printable

MOST_RANKS, MOST_CLASSES = 30, 10


class Metric(NamedTuple):
    title: str
    meaning: str
    is_share: bool = True

    def show(self, value: float | None) -> str:
        return percent(value) if self.is_share or value is None else f"{value:.3f}"


METRICS = {
    "named": Metric("named", "the answer is a class"),
    "named_accuracy": Metric("named rightly", "of those, the class is right"),
    "answered": Metric("answered", "the answer is a class or a group"),
    "answered_accuracy": Metric("answered rightly", "of those, the answer is right"),
    "unfamiliar": Metric("unfamiliar", "the input is unlike every trained class"),
    "top1": Metric("top-1", "the top class is right"),
    "macro_f1": Metric("macro-F1", "the mean of the classes' F1, each counting alike"),
    "within_label": Metric("within label", "the top class is at or below the label"),
    "top5": Metric("top-5", "the true class is among the top five"),
    "distance@1": Metric(
        "distance@1", "height of the common ancestor of the top and true class", False
    ),
    "distance@5": Metric("distance@5", "the same, over the top five classes", False),
    "h_lca": Metric("h_LCA", "the same, over top-1 mistakes alone", False),
    "n_diff": Metric("N_diff", "the top class has another parent than the true one"),
    "answer_accuracy": Metric("not wrong", "the answer is right, or there is none"),
    "information": Metric(
        "information", "1 for the right class, 0 for the root or a wrong answer", False
    ),
    "sdl": Metric("SDL", "nodes by which the answer and the true chain differ", False),
    "p_h": Metric("P_H", "share of the answer's chain that is true"),
    "r_h": Metric("R_H", "share of the true chain that the answer gives"),
    "acc_con": Metric("Acc_CON", "the chain decoded from the gates is right"),
    "acc_comb": Metric("Acc_COMB", "that chain and the class are both right"),
    "mhp": Metric("mhP", "precision of that chain"),
    "mhr": Metric("mhR", "recall of that chain"),
    "concept_iou": Metric("concept IoU", "its overlap with the true concepts"),
    "attribute_iou": Metric("attribute IoU", "overlap with the class's attributes"),
}
# The rest are the papers'.
EVERYDAY = ("top1", "macro_f1", "within_label", "top5", "distance@1", "information")
COMPARED = {
    "top1": "top-1",
    "top1_of_shared_classes": "top-1, on the classes of both",
    "right_class": "names the right class",
    "right_answer": "gives a right answer",
    "wrong_answer": "gives a wrong answer",
}
APART = {
    "trained": "that the run was trained on",
    "coarse": "with a coarse label, judged only as far down as the label",
    "unseen": "of classes that were never trained, by their nearest trained ancestor",
    "background": "of background",
}


def format_summary(summary: Mapping[str, Any], all_metrics: bool = False) -> str:
    """What the answers come to, then the metrics, the ranks and the worst classes."""
    shown = METRICS.keys() if all_metrics else EVERYDAY
    sections = []
    if summary["rows"]:
        lines = [describe_answers(summary), f"Measured on {describe_rows(summary)}."]
        if answering := summary.get("answering"):
            lines[-1] += f" {describe_answering(answering)}"
        sections += ["\n".join(lines), _metrics(summary, shown)]
    if summary["ranks"][0]["rows"]:
        sections.append(_ranks(summary["ranks"]))
    if worst := summary["worst_classes"]:
        sections.append(_worst_classes(worst))
    if confused := summary["confusions"]:
        sections.append(_confusions(confused))
    for kind, description in APART.items():
        if rows := summary.get(kind):
            heading = f"{counted(rows['rows'], 'row')} {description}"
            sections.append(
                f"{heading}\n  {describe_answers(rows)}\n{_metrics(rows, shown)}"
            )
    if count := summary.get("no_box"):
        sections.append(f"{counted(count, 'photo')} with no box, and so not scored")
    if comparison := summary.get("against"):
        sections.append(f"Against the other run\n{format_comparison(comparison)}")
    return "\n\n".join(sections)


def format_comparison(comparison: Mapping[str, Any]) -> str:
    def points(share: float) -> str:
        return f"{100 * share:+.1f}"

    low, high = comparison["top1"]["interval"]
    verdict = (
        "better" if low > 0 else "worse" if high < 0 else "not clearly better or worse"
    )
    scope = f"{counted(comparison['rows'], 'row')} that neither was trained on"
    rows = [
        (
            title,
            percent(one["run"]),
            percent(one["other"]),
            points(one["difference"]),
            " to ".join(map(points, one["interval"])),
        )
        for key, title in COMPARED.items()
        if (one := comparison[key])
    ]
    header = ("", "this run", "the other", "points", "95% interval")
    parts = [
        f"  In top-1 this run is {verdict}, on {scope}.",
        _table([header, *rows], "<>>>>"),
    ]
    for kind in ("better", "worse"):
        if classes := comparison[kind]:
            rows = [
                (
                    one["name"],
                    percent(one["run"]),
                    percent(one["other"]),
                    f"{one['rows']:,}",
                )
                for one in classes[:MOST_CLASSES]
            ]
            header = (
                f"{counted(len(classes), 'class')} {kind}",
                "this run",
                "the other",
                "rows",
            )
            parts.append(_table([header, *rows], "<>>>"))
    changes = (f"  {printable(line)}" for line in comparison["hierarchy"])
    return "\n\n".join([*parts, "\n".join(changes) or "  The hierarchy is the same."])


def describe_answers(summary: Mapping[str, Any]) -> str:
    def rightly(key: str) -> str:
        low, high = summary["intervals"][key]
        return f"{summary[key]:.1%} ({low:.1%} to {high:.1%})"

    if summary["answered"] is None:
        return "No row could be held out."
    named, answered = summary["named"], summary["answered"]
    text = f"Names a class for {named:.0%} of rows"
    if summary["named_accuracy"] is not None:
        text += f", {rightly('named_accuracy')} of them rightly"
    text += f"; a group for {answered - named:.0%}"
    text += f"; unsure or unfamiliar for {1 - answered:.0%}."
    if answered > named:
        text += f" Of all answers, {rightly('answered_accuracy')} are right."
    return text


def describe_rows(summary: Mapping[str, Any]) -> str:
    text = f"{counted(summary['rows'], 'row')} labelled with a class"
    if "background" in summary:
        text += ", without the background"
    if summary.get("levels"):
        text += ". SDL, P_H and R_H are against the level column"
    return text


def describe_answering(answering: Mapping[str, Any]) -> str:
    if answering["threshold"] is None:
        return "The level predictor sets the answers."
    text = f"The threshold is {answering['threshold']:.4g}"
    if answering["accuracy"] is None:
        return f"{text}, which is not calibrated."
    basis = "an estimate"
    if answering["guaranteed"]:
        basis = (
            f"guaranteed with {answering['confidence']:.0%} confidence, for data like "
            "the calibration rows"
        )
    return f"{text}, set for {100 * answering['accuracy']:g}% accuracy ({basis})."


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _metrics(values: Mapping[str, Any], shown: Collection[str]) -> str:
    rows = [
        (metric.title, metric.show(values[key]), metric.meaning)
        for key, metric in METRICS.items()
        if key in values and key in shown
    ]
    return _table(rows, "<><")


def _ranks(ranks: Sequence[Mapping[str, Any]]) -> str:
    by_use = sorted(ranks[1:-1], key=lambda rank: -rank["answers"])
    hidden = {rank["rank"] for rank in by_use[MOST_RANKS - 2 :]}
    shares = ("accuracy", "answer_share", "answer_accuracy")
    rows = [
        (rank["rank"], *(percent(rank[key]) for key in shares))
        for rank in ranks
        if rank["rank"] not in hidden
    ]
    header = ("rank", "top class right", "share of answers", "answers right")
    more = f"\n  and {len(hidden):,} ranks with fewer answers" if hidden else ""
    return f"By rank\n{_table([header, *rows], '<>>>')}{more}"


def _worst_classes(classes: Sequence[Mapping[str, Any]]) -> str:
    header = ("class", "rows", "top-1", "answers right", "most often taken for")
    rows = [
        (
            worst["name"],
            f"{worst['rows']:,}",
            percent(worst["top1"]),
            percent(worst["answer_accuracy"]),
            worst["taken_for"]["name"],
        )
        for worst in classes
    ]
    return f"Worst classes\n{_table([header, *rows], '<>>><')}"


def _confusions(pairs: Sequence[Mapping[str, Any]]) -> str:
    rows = [
        (
            one["name"],
            one["taken_for"]["name"],
            f"{one['rows']:,}",
            percent(one["share"]),
        )
        for one in pairs
    ]
    header = ("class", "taken for", "rows", "of the class")
    return f"Commonest confusions\n{_table([header, *rows], '<<>>')}"


def _table(rows: Sequence[Sequence[str]], alignments: str) -> str:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return "\n".join("  " + "  ".join(map(format, row, specs)).rstrip() for row in rows)
