"""Make the copies of a row one row, so that none is both trained on and held out."""

from dataclasses import replace
from textwrap import shorten

import numpy as np

from ...compiler.messages import logger
from ...compiler.wording import counted, some
from ..encoders.protocol import Encoder
from ..examples import Examples

log = logger(__name__)


def merge_copies(encoder: Encoder, examples: Examples) -> Examples:
    """A row weighs as much as its copies did, so the mix of classes stays as it was.
    Under several labels, it weighs in all what its commonest label alone would."""
    contents = np.unique(encoder.keys(examples), return_inverse=True)[1]
    given = np.ones(len(examples)) if examples.weights is None else examples.weights
    if contents.max() + 1 == len(examples) and examples.weights is None:
        return examples
    levels = np.zeros_like(contents) if examples.levels is None else examples.levels
    columns = np.column_stack((contents, examples.targets, levels))
    _, firsts, merged = np.unique(
        columns, axis=0, return_index=True, return_inverse=True
    )
    order = np.argsort(firsts)
    firsts, weights = firsts[order], np.bincount(merged, given)[order]
    contents, commonest = contents[firsts], np.zeros(len(examples))
    np.maximum.at(commonest, contents, weights)
    weights *= commonest[contents] / np.bincount(contents, weights)[contents]
    if len(firsts) < len(examples):
        log.info(
            f"{examples.source}: merged "
            f"{counted(len(examples) - len(firsts), 'repeated row')}"
        )
        examples = examples.select(firsts)
    _report_conflicts(examples, contents)
    is_even = np.allclose(weights, weights[0])
    return replace(examples, weights=None if is_even else weights / weights.mean())


def _report_conflicts(examples: Examples, contents: np.ndarray) -> None:
    order = np.lexsort((examples.targets, contents))
    first, second = order[:-1], order[1:]
    clash = (contents[first] == contents[second]) & (
        examples.targets[first] != examples.targets[second]
    )
    if not clash.any():
        return

    def name(row: int) -> str:
        return (
            shorten(examples.name(row), 60)
            if examples.kind == "texts"
            else examples.name(row)
        )

    pairs = [
        f'{name(a)} as "{examples.labels[a]}" and'
        f' {name(b) if name(a) != name(b) else "again"} as "{examples.labels[b]}"'
        for a, b in zip(first[clash], second[clash], strict=True)
    ]
    log.warning(
        f"{examples.source} has the same input under two labels, and counts it once, "
        f"shared between them: {some(pairs, 3)}. Remove the wrong one."
    )
