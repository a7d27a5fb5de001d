"""Weigh the chains of columns that could be the levels.

Any attribute groups the classes, as a level does. So a column is a level on further
evidence: it nests in another, the file is sorted by it, or its heading says so. The
chain of columns with the most evidence is proposed, and so is any that comes close.
"""

import random
from collections.abc import Callable
from functools import cache
from itertools import groupby, pairwise

from .columns import Column, pairs_of, splits
from .series import is_taxonomy, lead
from .tiers import FINEST, Tier

Chain = tuple[Tier, ...]

_SERIES, _NESTS, _SORTED, _HEADED, _IN_PLACE, _UNLIKELY = 3, 2, 1, 1, 0.5, -1.75
"""Points of evidence."""
_CLEAR_LEAD = 1
_AFTERTHOUGHTS = ("note", "status", "description", "alias")


class Weighing:
    def __init__(self, tiers: list[Tier], series: list[Tier]) -> None:
        self.series, self.link = series, cache(self._link)
        wins = {
            a: sum(self._is_finer(a, b) for b in tiers if b is not a) for a in tiers
        }
        order = sorted(tiers, key=wins.__getitem__)
        while len(order) > 1 and self._adds_nothing(order):
            order.pop()
        *groups, self.leaf = order
        # A column with a value for nearly each row describes rows, and groups none.
        self.groups = [
            tier
            for tier in groups
            if tier.label.variety <= 0.75
            or tier.suggests_level
            or not (tier.label.role in _AFTERTHOUGHTS or self.leaf.label.rank)
        ]
        self.points = {tier: self._own_points(tier) for tier in self.groups}

    def _is_finer(self, first: Tier, second: Tier) -> bool:
        if first in self.series and second in self.series:
            return self.series.index(first) > self.series.index(second)
        a, b = first.label, second.label
        ties = (
            (a.role == "name" and not a.rank) - (b.role == "name" and not b.rank),
            (a.rank in FINEST) - (b.rank in FINEST),
            a.place - b.place,
        )
        is_telling = min(len(a.values), len(b.values)) > 1 or not (a.rank and b.rank)
        return (lead(first, second) * is_telling, *ties) > (0, 0, 0, 0)

    def _adds_nothing(self, order: list[Tier]) -> bool:
        """Whether the finest only renames classes that the others tell apart."""
        *others, last = order
        before = others[-1].label
        if last in self.series or (
            last.label.rank and not (last.label.is_id and last.label.role)
        ):
            return False
        if last.label.is_id:
            return not splits(last.label, [tier.label for tier in others])
        if before.rank in ("species", "subspecies"):
            chain = [t.label for t in others if t in self.series or t.label is before]
        elif (
            len(before.sample) < 12
            and last.label.role not in _AFTERTHOUGHTS
            and (before.variety < 1 or last.label.role == "name")
        ):
            return False
        else:
            is_ragged = len(before.filled) < 0.9 * len(before.sample)
            if before.variety < 0.5 and not is_ragged:
                return False
            left = (
                t for t in others if t.label.place <= before.place or t in self.series
            )
            chain = [tier.label for tier in left]
        return not splits(last.label, chain)

    def _own_points(self, tier: Tier) -> float:
        label, leaf = tier.label, self.leaf.label
        if tier in self.series:
            return _SERIES
        is_unlikely = (
            label.role in _AFTERTHOUGHTS
            or label.kind == "prose"
            or (2 * len(label.filled) < len(leaf.filled) and not label.rank)
        )
        return (
            _IN_PLACE * (label.place < leaf.place)
            + _HEADED * tier.suggests_level
            + _SORTED * _is_sorted(label)
            + _UNLIKELY * is_unlikely
            + 0.1
        )

    def _link(self, upper: Tier, lower: Tier) -> float | None:
        """The evidence that `lower` lies below `upper`, or None if it does not."""
        if upper in self.series and lower in self.series:
            return _NESTS
        pairs = pairs_of(lower.label, upper.label)
        strays = len(pairs) - len({value for value, _ in pairs})
        shuffled = random.Random(0).sample(upper.label.sample, len(upper.label.sample))
        mixed = set(filter(all, set(zip(lower.label.sample, shuffled, strict=True))))
        by_chance = len(mixed) - len({value for value, _ in mixed})
        if by_chance > 2 and strays <= 0.2 * by_chance:
            return _NESTS
        if (
            _is_sorted(upper.label, lower.label)
            and upper.label.place < lower.label.place
        ):
            return _SORTED * (strays > 0)
        are_headed = upper.suggests_level and lower.suggests_level
        is_next = lower.label.place - upper.label.place == 1
        is_excused = strays == 1 and by_chance <= 2 and are_headed and is_next
        return 0 if pairs and (not strays or is_excused) else None

    def best_chains(self) -> list[Chain]:
        """The best chain, and those that hold another tier and are nearly as good."""
        above = self._best_paths(self.groups, self.link)
        below = self._best_paths(self.groups[::-1], lambda a, b: self.link(b, a))
        through = {
            tier: (
                above[tier][0] + below[tier][0] - self.points[tier],
                (*above[tier][1], *below[tier][1][-2::-1]),
            )
            for tier in self.groups
        }
        points, best = max([(0, ()), *through.values()], key=lambda found: found[0])
        rivals = [
            chain
            for tier, (other, chain) in through.items()
            if tier not in best and other > max(0, points - _CLEAR_LEAD)
        ]
        if not best:
            # A lone grouping that is headed like a note may still be the hierarchy.
            rivals = [
                (t,)
                for t in self.groups
                if 2 * len(t.label.filled) > len(self.leaf.label.filled)
            ]
        chains = [best, *rivals, *self._doubts(best)]
        return list(dict.fromkeys((*chain, self.leaf) for chain in chains))

    def _best_paths(
        self, tiers: list[Tier], link: Callable[[Tier, Tier], float | None]
    ) -> dict[Tier, tuple[float, Chain]]:
        """For each tier, the best chain that ends at it."""
        best: dict[Tier, tuple[float, Chain]] = {}
        for tier in tiers:
            ways = [
                (points + gain, chain)
                for other, (points, chain) in best.items()
                if (gain := link(other, tier)) is not None
            ]
            points, chain = max([(0, ()), *ways], key=lambda way: way[0])
            best[tier] = points + self.points[tier], (*chain, tier)
        return best

    def _doubts(self, best: Chain) -> list[Chain]:
        """The chain without a tier that has little for it, or with one in its midst."""
        places = [tier.label.place for tier in (*best, self.leaf)]
        is_in_order = places in (sorted(places), sorted(places, reverse=True))
        doubts = [
            tuple(other for other in best if other is not tier)
            for tier in best
            if len(best) > 1
            and not tier.suggests_level
            and tier.label.role not in _AFTERTHOUGHTS
            and (
                0.9 * len(self.leaf.label.values) < len(tier.label.values)
                or not (is_in_order or self._is_held(tier, best))
            )
        ]
        for tier in self.groups if places == sorted(places) else ():
            is_between = places[0] < tier.label.place < places[-1]
            is_likely = self.points[tier] > (_HEADED if self.series else 0)
            if (
                tier not in best
                and is_between
                and is_likely
                and not is_taxonomy(self.series)
            ):
                doubts.append(tuple(sorted((*best, tier), key=lambda t: t.label.place)))
        return doubts

    def _is_held(self, tier: Tier, chain: Chain) -> bool:
        links = (self.link(*pair) for pair in pairwise(chain) if tier in pair)
        return _NESTS in links


def _is_sorted(*columns: Column) -> bool:
    """Whether rows that agree in these columns stand together, and not by chance."""
    rows = [row for row in zip(*(c.sample for c in columns), strict=True) if all(row)]
    runs, distinct = sum(1 for _ in groupby(rows)), len(set(rows))
    return distinct > 1 and len(rows) - runs > 1 and runs <= 1.05 * distinct
