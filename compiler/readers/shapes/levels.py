"""Propose which columns are levels, and in what order.

Any attribute groups the classes, as a level does. So a column is a level on further
evidence: it nests in another, the file is sorted by it, or its heading says so. The
chain of columns with the most evidence is proposed, and so is any that comes close.
"""

import random
from collections.abc import Callable
from functools import cache
from itertools import groupby, pairwise

from ..vocabulary import EVERYDAY_RANKS, TAXON_RANKS, stem_of
from .columns import Column, counts_rows, pairs_of
from .layout import Evidence, Layout, Proposals
from .tiers import FINEST, MOST_COLUMNS, Tier, tiers_of

Chain = tuple[Tier, ...]

_SERIES, _NESTS, _SORTED, _HEADED, _IN_PLACE, _UNLIKELY = 3, 2, 1, 1, 0.5, -1.75
"""Points of evidence."""
_CLEAR_LEAD = 1
_NO_LEVELS = ("rank", "index", "accepted", "obsolete", "relation")
_AFTERTHOUGHTS = ("note", "status", "description", "alias")


def propose_levels(columns: list[Column]) -> Proposals:
    usable = [
        column
        for column in columns
        if column.kind not in ("measures", "lists")
        and (column.kind != "flags" or column.rank)
        and column.role not in _NO_LEVELS
        # Numbers under `order` or `taxon_order` only sort the rows.
        and not (column.rank == "order" and column.are_whole_numbers)
    ]
    if typed := _typed_paths(usable):
        return [(Evidence.GROUPING, Layout(levels=tuple(typed)))]
    tiers = [
        tier
        for tier in tiers_of(usable)
        if _may_be_level(tier) or _starts_another(tier, usable)
    ]
    series = _series(tiers)
    if _is_taxonomy(series):
        tiers = [
            t for t in tiers if t in series or t.label.rank or _is_finest(t, tiers)
        ]
    chains = _Weighing(tiers, series).best_chains() if tiers else []
    evidence = Evidence.STRUCTURE if len(series) > 1 else Evidence.GROUPING
    found = [_down_to_rows([t.label for t in chain], columns) for chain in chains]
    return [
        (evidence, Layout(levels=tuple(one))) for one in found if one[1:] or found[1:]
    ]


def _typed_paths(columns: list[Column]) -> list[Column] | None:
    """Rows with no header that are paths by their form, or too few to be weighed."""
    names = [one for one in columns if not _is_id(one)]
    if (
        len(names) < 2
        or columns[0].table.header
        or names[0].variety > names[-1].variety
    ):
        return None
    if len(names) > MOST_COLUMNS:
        return names
    rows = list(zip(*(column.sample for column in names), strict=True))
    is_ragged = len({len(column.filled) for column in names}) > 2 and all(
        all(row[: len(row) - row.count("")]) for row in rows
    )
    is_ragged = is_ragged and all(
        splits(c, names[:at], 1) for at, c in enumerate(names) if at
    )
    are_names = all(column.kind == "names" for column in names)
    return names if are_names and (is_ragged or len(rows) < 4) else None


def _may_be_level(tier: Tier) -> bool:
    label = tier.label
    if label.rank or not label.table.header:
        return bool(label.rank) or not (label.are_whole_numbers or _is_id(label))
    if label.kind == "prose":
        return tier.suggests_level or label.role == "name"
    if label.kind == "codes":
        return tier.suggests_level and not _is_id(label)
    return len(label.values) > 1 or tier.suggests_level or label.role == "name"


def _starts_another(tier: Tier, columns: list[Column]) -> bool:
    """Whether each row's code is the start of its code in another column."""
    own = tier.label
    for other in columns if own.kind == "codes" and len(own.values) > 2 else ():
        pairs = pairs_of(own, other) if other.kind == "codes" else ()
        if sum(b.startswith(a) and a != b for a, b in pairs) > 0.9 * len(pairs) > 2:
            return True
    return False


def _is_id(column: Column) -> bool:
    return column.kind == "codes" and column.is_key


def _is_finest(tier: Tier, tiers: list[Tier]) -> bool:
    return len(tier.label.values) >= 0.9 * max(len(t.label.values) for t in tiers)


def _series(tiers: list[Tier]) -> list[Tier]:
    """Tiers whose headings order them: Linnaean ranks, or levels with numbers."""
    ranked = {tier.label.rank: tier for tier in reversed(tiers) if tier.label.rank}
    series = [ranked[rank] for rank in TAXON_RANKS if rank in ranked]
    if _is_taxonomy(series):
        # In `order,family,class`, a class is what is classified.
        if (tier := ranked.get("class")) and "species" not in ranked:
            is_last = tier.label.place == max(one.label.place for one in series)
            if _lead(tier, series[-1]) > 0 or (is_last and tier.label.is_key):
                series.append(series.pop(series.index(tier)))
        return series
    numbered = sorted(
        (rank for rank in ranked if " " in rank), key=lambda r: int(r[6:])
    )
    series = [ranked[rank] for rank in numbered]
    if len(series) > 1:
        upwards = all(_lead(*pair) >= 0 for pair in pairwise(series))
        return series[::-1] if upwards and _lead(series[0], series[-1]) > 0 else series
    stems = {stem_of(tier.label.heading): tier for tier in tiers}
    for stem in filter(None, stems):
        prefixes = ("super", "parent", "main", "", "sub", "subsub")
        series = [stems[one + stem] for one in prefixes if one + stem in stems]
        if len(series) > 1 and all(_lead(*pair) <= 0 for pair in pairwise(series)):
            return series
    return []


def _is_taxonomy(series: list[Tier]) -> bool:
    ranks = {tier.label.rank for tier in series}.intersection(TAXON_RANKS)
    return len(ranks) > 1 and not EVERYDAY_RANKS.issuperset(ranks)


def _lead(first: Tier, second: Tier) -> int:
    """How many more values `first` has, on the rows that both fill."""
    pairs = pairs_of(first.label, second.label)
    return len({a for a, _ in pairs}) - len({b for _, b in pairs})


class _Weighing:
    def __init__(self, tiers: list[Tier], series: list[Tier]) -> None:
        self.series, self.link = series, cache(self._link)
        wins = {
            a: sum(self._is_finer(a, b) for b in tiers if b is not a) for a in tiers
        }
        order = sorted(tiers, key=wins.__getitem__)
        while len(order) > 1 and self._adds_nothing(order):
            order.pop()
        *groups, self.leaf = order
        self.groups = [
            t
            for t in groups
            if t.label.role not in _AFTERTHOUGHTS or t.label.variety <= 0.75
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
        return (_lead(first, second) * is_telling, *ties) > (0, 0, 0, 0)

    def _adds_nothing(self, order: list[Tier]) -> bool:
        """Whether the finest only renames classes that the others tell apart."""
        *others, last = order
        before = others[-1].label
        if last in self.series or (
            last.label.rank and not (_is_id(last.label) and last.label.role)
        ):
            return False
        if _is_id(last.label):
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
                and not _is_taxonomy(self.series)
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


def splits(column: Column, levels: list[Column], share: float = 0.9) -> bool:
    """Whether a column tells apart rows that have the same path."""
    samples = [level.sample for level in levels]
    paths = set(zip(*samples, strict=True))
    return len(paths) < share * len(set(zip(column.sample, *samples, strict=True)))


def _down_to_rows(levels: list[Column], columns: list[Column]) -> list[Column]:
    """Where the levels are only groups, the classes are in a column of names or ids."""
    last = levels[-1]
    names = [one for one in columns if one.role == "name" and one not in levels]
    if last.rank == "species" and len(levels) > 1:
        # A column may hold in full the binomials that two others hold in halves.
        for name in sorted(names, key=lambda one: one.place):
            rows = zip(levels[-2].sample, last.sample, name.sample, strict=True)
            whole = [full.startswith(f"{a} {b}") for a, b, full in rows if b]
            if 2 * sum(whole) > len(whole):
                return [*levels[:-1], name]
    if last.rank in FINEST or (last.role == "name" and not last.rank):
        return levels
    for column in sorted(columns, key=lambda one: one.kind == "codes"):
        is_text = (
            column.kind in ("names", "prose")
            and column.variety > 0.9
            and 2 * len(column.filled) > len(column.sample)
        )
        is_beside = stem_of(column.heading) == stem_of(last.heading) != ""
        is_own = is_text or (_is_id(column) and not counts_rows(column.sample))
        if (
            is_own
            and column.role != "note"
            and not is_beside
            and splits(column, levels)
        ):
            return [*levels, column]
    return levels
