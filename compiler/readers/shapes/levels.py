"""Propose which columns are levels, and in what order."""

from ..vocabulary import stem_of
from .columns import Column, counts_rows, pairs_of, splits
from .layout import Evidence, Layout, Proposals
from .series import is_taxonomy, series_of
from .tiers import FINEST, MOST_COLUMNS, Tier, tiers_of
from .weighing import Weighing

_NO_LEVELS = ("rank", "index", "accepted", "obsolete", "relation")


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
    series = series_of(tiers)
    if is_taxonomy(series):
        tiers = [
            t for t in tiers if t in series or t.label.rank or _is_finest(t, tiers)
        ]
    chains = Weighing(tiers, series).best_chains() if tiers else []
    evidence = Evidence.STRUCTURE if len(series) > 1 else Evidence.GROUPING
    found = [_down_to_rows([t.label for t in chain], columns) for chain in chains]
    return [
        (evidence, Layout(levels=tuple(one))) for one in found if one[1:] or found[1:]
    ]


def _typed_paths(columns: list[Column]) -> list[Column] | None:
    """Rows with no header that are paths by their form, or too few to be weighed."""
    names = [one for one in columns if not one.is_id]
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
        return bool(label.rank) or not (label.are_whole_numbers or label.is_id)
    if label.kind == "prose":
        return tier.suggests_level or label.role == "name"
    if label.kind == "codes":
        return tier.suggests_level and not label.is_id
    return len(label.values) > 1 or tier.suggests_level or label.role == "name"


def _starts_another(tier: Tier, columns: list[Column]) -> bool:
    """Whether each row's code is the start of its code in another column."""
    own = tier.label
    for other in columns if own.kind == "codes" and len(own.values) > 2 else ():
        pairs = pairs_of(own, other) if other.kind == "codes" else ()
        if sum(b.startswith(a) and a != b for a, b in pairs) > 0.9 * len(pairs) > 2:
            return True
    return False


def _is_finest(tier: Tier, tiers: list[Tier]) -> bool:
    return len(tier.label.values) >= 0.9 * max(len(t.label.values) for t in tiers)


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
        is_own = is_text or (column.is_id and not counts_rows(column.sample))
        if (
            is_own
            and column.role != "note"
            and not is_beside
            and splits(column, levels)
        ):
            return [*levels, column]
    return levels
