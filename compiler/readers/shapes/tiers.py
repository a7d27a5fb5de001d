"""Columns that name the same things: a code, its title and their translations."""

from dataclasses import dataclass
from functools import cached_property

from ..vocabulary import TAXON_RANKS, preference, stem_of, suggests_level
from .columns import Column, pairs_of

FINEST = ("species", "subspecies", "class", "fine", "leaf", "item", "product", "intent")
MOST_COLUMNS = 64
"""Comparing each with each takes too long beyond this many."""


@dataclass(eq=False)
class Tier:
    columns: list[Column]

    @cached_property
    def label(self) -> Column:
        """The column that the nodes are called by."""
        return min(self.columns, key=_unfitness)

    @cached_property
    def suggests_level(self) -> bool:
        return any(suggests_level(column.heading) for column in self.columns)

    def code_beside(self, label: Column) -> Column | None:
        """The column that identifies what `label` only names."""
        codes = (c for c in self.columns if c.kind == "codes" and c is not label)
        fitting = (c for c in codes if c.role != "note" and determines(c, label))
        is_full = (c for c in fitting if len(c.filled) >= 0.98 * len(label.filled))
        return next(is_full, None) if label.kind != "codes" else None


def _unfitness(column: Column) -> tuple[object, ...]:
    return (
        column.kind not in ("names", "prose"),
        column.role in ("alias", "note", "description", "id"),
        column.kind == "prose",
        not column.rank,
        column.role != "name" and not suggests_level(column.heading),
        preference(column.heading) if column.role == "name" else 0,
        column.place,
    )


def tiers_of(columns: list[Column]) -> list[Tier]:
    tiers: list[Tier] = []
    for column in columns:
        others = reversed(tiers if len(columns) <= MOST_COLUMNS else [])
        same = (t for t in others if any(_are_alike(c, column) for c in t.columns[:2]))
        if tier := next(same, None):
            tier.columns.append(column)
        else:
            tiers.append(Tier([column]))
    return tiers


def determines(first: Column, second: Column, slack: float = 0.02) -> bool:
    """Whether a value of `first` tells what `second` holds, or that it is empty."""
    pairs = {p for p in zip(first.sample, second.sample, strict=True) if p[0]}
    return len(pairs) <= (1 + slack) * len(first.values)


def _are_alike(first: Column, second: Column) -> bool:
    stems = stem_of(first.heading), stem_of(second.heading)
    fewer, more = sorted((len(first.values), len(second.values)))
    are_texts = "codes" not in (first.kind, second.kind)
    if stems[0] == stems[1] != "" and (not are_texts or 2 * fewer >= more):
        return len(pairs_of(first, second)) <= 1.5 * more
    if first.rank and second.rank and first.rank != second.rank:
        return False
    # A level that some rows do not reach is not the name that every row has.
    sparser, fuller = sorted((first, second), key=lambda one: len(one.filled))
    if sparser.rank and len(sparser.filled) < 0.9 * len(fuller.filled):
        return False
    # In a few rows any two columns are one to one, so there the headings decide.
    for upper, lower in ((first, second), (second, first)):
        is_group = upper.rank and upper.rank not in FINEST and are_texts
        if (
            is_group
            and lower.role == "name"
            and (more < 12 or upper.rank in TAXON_RANKS)
        ):
            return False
    # Two things may share a title, and two species a common name.
    slack = 0.05 if are_texts else 0.15
    is_sparse = 2 * len(second.filled) < len(first.filled)
    return (
        (is_sparse or 2 * fewer >= more)
        and determines(first, second, slack)
        and determines(second, first, slack)
    )
