"""Levels whose headings give their order, as far as the data does not turn it round."""

from itertools import pairwise

from ..vocabulary import EVERYDAY_RANKS, TAXON_RANKS, stem_of
from .columns import pairs_of
from .tiers import Tier


def series_of(tiers: list[Tier]) -> list[Tier]:
    """Tiers whose headings order them: Linnaean ranks, or levels with numbers."""
    ranked = {tier.label.rank: tier for tier in reversed(tiers) if tier.label.rank}
    series = [ranked[rank] for rank in TAXON_RANKS if rank in ranked]
    if is_taxonomy(series):
        # In `order,family,class`, a class is what is classified.
        if (tier := ranked.get("class")) and "species" not in ranked:
            is_last = tier.label.place == max(one.label.place for one in series)
            if lead(tier, series[-1]) > 0 or (is_last and tier.label.is_key):
                series.append(series.pop(series.index(tier)))
        return series
    numbered = sorted(
        (rank for rank in ranked if " " in rank), key=lambda r: int(r[6:])
    )
    series = [ranked[rank] for rank in numbered]
    if len(series) > 1:
        upwards = all(lead(*pair) >= 0 for pair in pairwise(series))
        return series[::-1] if upwards and lead(series[0], series[-1]) > 0 else series
    stems = {stem_of(tier.label.heading): tier for tier in tiers}
    for stem in filter(None, stems):
        prefixes = ("super", "parent", "main", "", "sub", "subsub")
        series = [stems[one + stem] for one in prefixes if one + stem in stems]
        if len(series) > 1 and all(lead(*pair) <= 0 for pair in pairwise(series)):
            return series
    return []


def is_taxonomy(series: list[Tier]) -> bool:
    ranks = {tier.label.rank for tier in series}.intersection(TAXON_RANKS)
    return len(ranks) > 1 and not EVERYDAY_RANKS.issuperset(ranks)


def lead(first: Tier, second: Tier) -> int:
    """How many more values `first` has, on the rows that both fill."""
    pairs = pairs_of(first.label, second.label)
    return len({a for a, _ in pairs}) - len({b for _, b in pairs})
