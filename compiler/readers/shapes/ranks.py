"""Build the tree of a table that has a column for each level."""

from ..vocabulary import EVERYDAY_RANKS, TAXON_RANKS, is_heading
from .columns import Column
from .layout import Layout
from .lineages import TOP, Lineages
from .tiers import Tier


def add_levels(lineages: Lineages, layout: Layout, tiers: list[Tier]) -> list[int]:
    """The node of each row. `tiers` has the columns that belong to each level."""
    levels, lines = layout.levels, layout.levels[0].table.lines
    cells, ranks = [level.cells for level in levels], _rank_names(layout)
    if cells[1:] and not levels[-1].rank:
        cells[-1] = _without_own_names(cells, ranks)
    codes = [tier.code_beside(one) for tier, one in zip(tiers, levels, strict=True)]
    # Things of one name in one place are still two things if their ids differ.
    if layout.id and levels[-1].role in ("name", "description"):
        codes[-1] = layout.id
    if (
        levels[-1].rank in TAXON_RANKS[-3:-1]
        and codes[-1]
        and codes[-1].variety > levels[-1].variety
    ):
        codes[-1] = None  # It numbers specimens.
    keys = [code.cells if code else [""] * len(lines) for code in codes]

    def add_groups(row: int) -> int:
        node = TOP
        for depth, tier in enumerate(tiers[:-1]):
            if name := cells[depth][row]:
                count = len(lineages.lines)
                node = lineages.child(
                    node, name, lines[row], ranks[depth], keys[depth][row]
                )
                if node == count:
                    others = (c for c in tier.columns if c.kind == "names")
                    lineages.aliases[node] += (column.cells[row] for column in others)
        return node

    groups: dict[tuple[str, ...], int] = {}
    upper_codes = (code.cells for code in codes[:-1] if code)
    uppers = (
        zip(*cells[:-1], *upper_codes, strict=True) if cells[1:] else [()] * len(lines)
    )
    nodes = []
    for upper, name, key, line in zip(uppers, cells[-1], keys[-1], lines, strict=True):
        node = groups.get(upper)
        if node is None:
            node = groups[upper] = add_groups(len(nodes))
        nodes.append(lineages.child(node, name, line, ranks[-1], key) if name else node)
    for slot, level in enumerate(levels[1:], 1):
        is_species = level.rank == "species" and ranks[slot - 1] in (
            "genus",
            "subgenus",
        )
        if is_species and _are_epithets(level):
            _add_binomials(lineages, cells[slot - 1 : slot + 2], nodes)
    return nodes


def _rank_names(layout: Layout) -> list[str]:
    ranks = [
        level.rank
        if level.rank in TAXON_RANKS
        else level.heading.lower() * bool(level.rank or not is_heading(level.heading))
        for level in layout.levels
    ]
    if ranks[-2:] == ["genus", ""] and layout.rank is None:
        ranks[-1] = "species"
    return [rank or "" for rank in ranks]


def _without_own_names(cells: list[list[str]], ranks: list[str]) -> list[str]:
    """A row whose name repeats its last rank describes that node, not one below."""
    last = cells[0]
    for column in cells[1:-1]:
        last = [cell or above for above, cell in zip(last, column, strict=True)]
    names = cells[-1]
    taxonomic = not EVERYDAY_RANKS.issuperset(set(TAXON_RANKS).intersection(ranks))
    repeats = sum(map(str.__eq__, last, names))
    is_ragged = len(cells) > 2 and not all(cells[-2])
    if not taxonomic and not is_ragged and 2 * repeats <= len(names):
        return names
    return ["" if a == b else b for a, b in zip(last, names, strict=True)]


def _are_epithets(column: Column) -> bool:
    single = sum(cell.islower() and " " not in cell for cell in column.filled)
    return single >= 0.9 * len(column.filled)


def _add_binomials(
    lineages: Lineages, cells: list[list[str]], nodes: list[int]
) -> None:
    parents = [parent for parent, _, _ in lineages.nodes]
    for node, *names in zip(nodes, *cells, strict=True):
        words = list(filter(None, names))
        while len(words) > 1 and all(names[:2]):
            lineages.aliases[node].append(" ".join(words))
            lineages.epithets.add(node)
            node, words = parents[node], words[:-1]
