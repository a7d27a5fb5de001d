"""The tables of the accuracy benchmark."""

import numpy as np

from .datasets import REGIMES
from .intervals import average, paired
from .measure import print_table

Result = dict[str, np.ndarray]
"""For each measure, one value, or one for each test row."""
Results = dict[tuple[str, str, str], list[Result]]
"""For each regime, set and method, the result of each seed."""

# Each column's title, measure, method, and the method that is subtracted from it.
Column = tuple[str, str, str, str | None]
TABLES: dict[str, list[Column]] = {
    "Top-1, %": [
        ("hiergen", "top1", "hiergen", None),
        ("Probe", "top1", "probe", None),
        ("Gain over the probe", "top1", "hiergen", "probe"),
        ("Probe with early features", "top1", "wide-probe", None),
        ("HiClass", "top1", "hiclass", None),
        ("Gain over HiClass", "top1", "hiergen", "hiclass"),
        ("No concepts", "top1", "no-concepts", None),
        ("Gain from the hierarchy", "top1", "hiergen", "no-concepts"),
    ],
    "Mistakes and calibration": [
        ("distance@1", "distance", "hiergen", None),
        ("distance@1, probe", "distance", "probe", None),
        ("Calibration error, %", "calibration", "hiergen", None),
        ("Calibration error, probe", "calibration", "probe", None),
    ],
}
# The scale and the digits of each measure that is not a percentage.
UNITS = {"distance": (1, 3)}


def print_tables(results: Results) -> None:
    print("Means over the seeds. Gains are paired, with their 95% intervals.\n")
    for regime, heading in REGIMES.items():
        sets = list(dict.fromkeys(name for r, name, _ in results if r == regime))
        for title, every in TABLES.items() if sets else ():
            methods = {None, *(method for r, _, method in results if r == regime)}
            columns = [column for column in every if {*column[2:]} <= methods]
            if not columns:
                continue
            print(f"### {heading}. {title}\n")
            cells = [_cells(results, regime, sets, column) for column in columns]
            print_table(
                ["Set", *(column[0] for column in columns)],
                zip([*sets, "Average"], *cells, strict=True),
            )


def _cells(results: Results, regime: str, sets: list[str], column: Column) -> list[str]:
    """A cell for each set, and one for their average."""
    _, measure, method, rival = column
    scale, digits = UNITS.get(measure, (100, 1))

    def values(name: str, method: str) -> np.ndarray:
        return np.stack([seed[measure] for seed in results[regime, name, method]])

    if rival is None:
        means = [scale * values(name, method).mean() for name in sets]
        return [f"{mean:.{digits}f}" for mean in (*means, np.mean(means))]
    gains = [paired(values(name, method), values(name, rival)) for name in sets]
    return [gain.show(scale, digits) for gain in (*gains, average(gains))]
