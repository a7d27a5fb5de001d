"""Which columns of a rank table are its levels, and in what order."""

from itertools import pairwise

from ..cells import NOTHING
from .layout import Layout, ambiguous, is_unique
from .table import Table
from .vocabulary import (
    EVERYDAY_RANKS,
    OTHER_RANKS,
    TAXON_RANKS,
    look_like_ids,
    rank_of,
    role_of,
)

_FINEST = ("species", "subspecies", "fine", "finelabel", "fineclass", "leaf")
MOST_LEVELS = 64
"""Beyond this many columns, their order is taken from the file without checking."""


def find_levels(table: Table, layout: Layout) -> None:
    """Fill in `layout.levels`, and add the columns that merely rename the leaf."""
    columns = table.columns
    filled = [place for place, column in enumerate(columns) if any(column)]
    free = [at for at in filled if rank_of(table.title(at)) or not _role(table, at)]
    if len(filled) == 2 and layout.id is None:
        free = [at for at in filled if at != layout.name]
    free = [at for at in free if not any("\x1f" in cell for cell in columns[at][:1000])]
    codes = [at for at in free if look_like_ids(columns[at])]
    texts = len(free) - len(codes) + (layout.name is not None)
    for place in codes if texts else ():
        unique = is_unique(columns[place]) and all(columns[place])
        if texts > 1 or (unique and not rank_of(table.title(place))):
            if unique and not rank_of(table.title(place)):
                layout.id = place if layout.id is None else layout.id
                layout.aliases.append(place)
            if not _is_coded_rank(table, place, free):
                free.remove(place)
    ranked = {rank_of(table.title(at)): at for at in reversed(free)}
    ranked = {rank: at for rank, at in reversed(ranked.items()) if rank}
    if len(ranked) + (layout.name is not None) > 1:
        _from_headings(table, layout, ranked, free)
    else:
        _from_values(table, layout, free)
    if sum({*columns[at]} <= {"0", "1"} for at in layout.levels[:MOST_LEVELS]) > 1:
        raise ambiguous(table, "its columns of 0 and 1 are flags, and not levels")
    if layout.id is not None and _ids_are_leaves(table, layout.levels, layout.id):
        layout.levels.append(layout.id)
    if not layout.levels:
        raise ambiguous(table, "no column reads as a level of a hierarchy")


def _ids_are_leaves(table: Table, levels: list[int], place: int) -> bool:
    """Whether the levels are only groups, in which nothing but ids tell rows apart."""
    if not levels:
        return True
    last = table.title(levels[-1])
    if place in levels or role_of(last) or rank_of(last) in (*_FINEST, "class"):
        return False
    paths = set(zip(*(table.columns[at] for at in levels), strict=True))
    return len(paths) < 0.9 * len(table) and is_unique(table.columns[place])


def _role(table: Table, place: int) -> str | None:
    return role_of(table.title(place))


def _is_coded_rank(table: Table, place: int, free: list[int]) -> bool:
    """Unlike a sort key such as `taxon_order`, which stands beside the real `order`."""
    rank = rank_of(table.title(place))
    return bool(rank) and sum(rank_of(table.title(at)) == rank for at in free) == 1


def _from_headings(
    table: Table, layout: Layout, ranked: dict[str, int], free: list[int]
) -> None:
    columns = table.columns
    taxa = [rank for rank in TAXON_RANKS if rank in ranked]
    numbered = sorted((int(rank[6:]), at) for rank, at in ranked.items() if " " in rank)
    taxonomic = len(taxa) > 1 and not EVERYDAY_RANKS.issuperset(taxa)
    if taxonomic:
        levels = [ranked[rank] for rank in taxa]
        if "class" in taxa[:-1] and _class_is_leaf(table, ranked, taxa):
            levels.append(levels.pop(taxa.index("class")))
    elif len(numbered) > 1:
        levels = [place for _, place in numbered]
        if _is_below(columns[levels[0]], columns[levels[1]]):
            levels.reverse()
    else:
        levels = _ordered(table, sorted(ranked.values()))
    rest = [at for at in free if at not in levels]
    unique = [at for at in rest if _tells_apart(columns[at], columns[levels[-1]])]
    last = rank_of(table.title(levels[-1]))
    complete = last in _FINEST or (taxonomic and last == "class")
    if layout.name in levels and not is_unique(columns[layout.name]):
        layout.name = None  # "Class name" may head a level like any other.
    if layout.name is not None and layout.name not in levels:
        if last == "species" and _spells_out(table, levels, layout.name):
            levels[-1] = layout.name
        elif len(levels) == 1 and _is_below(columns[levels[0]], columns[layout.name]):
            levels.insert(0, layout.name)
            layout.name = None
        elif not complete:
            levels.append(layout.name)
    elif unique and not complete and layout.name is None:
        finer = [at for at in unique if rank_of(table.title(at))]
        repeats = len(set(zip(*(columns[at] for at in levels), strict=True)))
        if finer or taxonomic or repeats < len(table):
            levels.append((finer or unique)[0])
    for place in rest[:MOST_LEVELS]:
        heading = table.title(place)
        if place in unique and place not in levels:
            layout.aliases.append(place)
        elif place not in levels and (not taxonomic or rank_of(heading) in OTHER_RANKS):
            _insert_if_nested(table, levels, place)
    # A group written just before the ranks is their top, even across a homonym.
    group = levels[0] - 1
    if group in rest and group not in levels and rank_of(table.title(group)) == "group":
        levels.insert(0, group)
        layout.aliases = [at for at in layout.aliases if at != group]
    layout.levels = levels


def _class_is_leaf(table: Table, ranked: dict[str, int], taxa: list[str]) -> bool:
    """In `order,family,class`, a class is what is classified."""
    place, lower = ranked["class"], [ranked[r] for r in taxa[taxa.index("class") + 1 :]]
    column, finest = table.columns[place], table.columns[lower[-1]]
    if "species" in taxa or len(set(column[:5000])) < len(set(finest[:5000])):
        return False
    return _is_below(column, table.columns[lower[0]]) or (
        is_unique(column) and [*lower, place] == sorted(ranked[rank] for rank in taxa)
    )


def _spells_out(table: Table, levels: list[int], name: int) -> bool:
    """Whether `name` holds in full the binomials that two columns hold in halves."""
    if len(levels) < 2:
        return False
    genera, epithets = (table.columns[at][:200] for at in levels[-2:])
    rows = zip(genera, epithets, table.columns[name], strict=False)
    whole = [full.startswith(f"{a} {b}") for a, b, full in rows if b]
    return 2 * sum(whole) > len(whole)


def _insert_if_nested(table: Table, levels: list[int], place: int) -> None:
    column = table.columns[place]
    if len(set(column)) < 2 or 2 * column.count("") > len(column):
        return
    for slot, lower in enumerate(levels):
        if _is_below(table.columns[lower], column, slack=0):
            if not slot or _is_below(column, table.columns[levels[slot - 1]], slack=0):
                levels.insert(slot, place)
            return


def _from_values(table: Table, layout: Layout, free: list[int]) -> None:
    columns = table.columns
    if layout.name is not None:
        layout.aliases += [at for at in free if _renames(table, at, layout.name)]
        free = sorted([*(at for at in free if at not in layout.aliases), layout.name])
    species = species_column(table, free)
    if species is not None and len(free) == free.index(species) + 2:
        # After the species comes its common name, unless that is a subspecies.
        if not are_epithets(columns[free[-1]]) or all(columns[free[-1]]):
            layout.name = free.pop()
    elif len(free) > 2 and not table.header and _renames(table, free[-1], free[-2]):
        layout.aliases.append(free.pop())
    layout.levels = levels = _ordered(table, free)
    if levels not in (free, free[::-1]):
        for upper, lower in pairwise(levels):
            if not _nests(columns[lower], columns[upper], slack=0.1):
                raise ambiguous(
                    table,
                    f'column "{table.title(lower)}" does not nest in '
                    f'"{table.title(upper)}", so one of them may not be a level',
                )


def _renames(table: Table, place: int, other: int) -> bool:
    """Two columns that differ on each of many rows are names of the same things."""
    pair = (table.columns[place], table.columns[other])
    return len(table) > 11 and all(all(one) and is_unique(one) for one in pair)


def _ordered(table: Table, places: list[int]) -> list[int]:
    """The file's order or its reverse, but for columns that plainly lie lower."""
    columns = table.columns
    if not 1 < len(places) <= MOST_LEVELS:
        return places
    first, last = places[0], places[-1]
    rows = {
        pair for pair in zip(columns[first], columns[last], strict=True) if all(pair)
    }
    lead = len({a for a, _ in rows}) - len({b for _, b in rows})
    if lead > 0 or (not lead and _is_listed_upwards(table, first, last)):
        places = places[::-1]
    levels: list[int] = []
    for place in places:
        slot = len(levels)
        while slot and _is_below(columns[levels[slot - 1]], columns[place]):
            slot -= 1
        # Between two columns of distinct names, a repeated one is a homonym.
        if not slot and not lead and levels and is_unique(columns[levels[0]]):
            slot = len(levels)
        levels.insert(slot, place)
    return levels


def _is_listed_upwards(table: Table, first: int, last: int) -> bool:
    ranks = [rank_of(table.title(place)) or "" for place in (first, last)]
    for scale in (OTHER_RANKS, TAXON_RANKS):
        if set(ranks) <= set(scale):
            return scale.index(ranks[0]) > scale.index(ranks[1])
    return _role(table, first) == "name" or ranks[0] in _FINEST


def _nests(lower: list[str], upper: list[str], slack: float) -> bool:
    """Whether each value of `lower` has one value of `upper`, but for a few."""
    pairs = [pair for pair in set(zip(lower, upper, strict=True)) if all(pair)]
    return len(pairs) <= (1 + slack) * len({value for value, _ in pairs})


def _is_below(lower: list[str], upper: list[str], slack: float = 0.1) -> bool:
    return _nests(lower, upper, slack) and not _nests(upper, lower, slack)


def _tells_apart(column: list[str], level: list[str]) -> bool:
    """Whether nearly every row that reaches `level` has a value of its own."""
    rows = zip(column[:50_000], level, strict=False)
    values = [value for value, reached in rows if reached]
    return len(set(values) - {""}) >= 0.9 * len(values)


def are_epithets(column: list[str]) -> bool:
    values = [value for value in column[:2000] if value and value not in NOTHING]
    single = sum(value.islower() and " " not in value for value in values)
    return bool(values) and single >= 0.9 * len(values)


def species_column(table: Table, levels: list[int]) -> int | None:
    """The column of epithets: the species, or the second after the family names."""
    for slot, place in enumerate(levels[1:], 1):
        if rank_of(table.title(place)) == "species":
            is_species = rank_of(table.title(levels[slot - 1])) in ("genus", "subgenus")
        else:
            family = table.columns[levels[slot - 2]][:500] if slot > 1 else []
            names = list(filter(None, family))
            alike = sum(name.endswith(("idae", "aceae")) for name in names)
            is_species = 2 * alike > len(names) and not rank_of(table.title(place))
        if is_species and are_epithets(table.columns[place]):
            return place
    return None
