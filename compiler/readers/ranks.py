"""Rank tables: one column for each level, one row for each path."""

from collections import Counter
from itertools import accumulate

from ..cells import NOTHING
from ..ontology import Ontology
from .layout import Layout, first_with_role, is_unique, split_list
from .levels import species_column
from .lineages import TOP, Lineages
from .table import Table
from .vocabulary import EVERYDAY_RANKS, TAXON_RANKS, rank_of, role_of


def read_ranks(
    table: Table, layout: Layout, synonyms: dict[str, list[str]]
) -> Ontology:
    """`synonyms` holds further aliases, by the id of the accepted row."""
    levels = layout.levels
    columns = [_without_placeholders(table.columns[place]) for place in levels]
    if table.container not in ("JSON", "YAML") and _is_ditto(columns):
        columns = _filled_down(columns)
    species = species_column(table, levels)
    ranks = _rank_names(table, layout, species)
    if layout.name == levels[-1] and len(levels) > 1:
        columns[-1] = _without_own_names(columns, ranks)
    lineages = Lineages(table.source)
    nodes = _add_rows(lineages, table, layout, columns, ranks)
    if species is not None:
        _add_binomials(lineages, columns, levels.index(species), nodes)
    describe_rows(lineages, table, layout, nodes)
    if layout.id is not None and synonyms:
        for node, key in zip(nodes, table.columns[layout.id], strict=True):
            lineages.aliases[node] += synonyms.get(key, ())
    lineages.aliases.pop(TOP, None)
    titles = ", ".join(table.title(place) for place in levels)
    shape = "a rank table" if len(levels) > 1 else "a list"
    return lineages.ontology(f"{shape} in {table.container}, columns {titles}")


def _without_placeholders(column: list[str]) -> list[str]:
    blanks = set(NOTHING.intersection(column))
    # One row called None is a class, such as the intent of no request.
    if "None" in blanks and column.count("None") == 1 and is_unique(column):
        blanks.remove("None")
    return ["" if cell in blanks else cell for cell in column] if blanks else column


def _is_ditto(columns: list[list[str]]) -> bool:
    """Whether groups are named once, over merged or empty cells, as in a report."""
    top = columns[0]
    if len(columns) < 2 or not top[0] or all(top):
        return False
    named = list(filter(None, top))
    return len(set(named)) == len(named) and 3 * top.count("") >= len(top)


def _filled_down(columns: list[list[str]]) -> list[list[str]]:
    def inherit(above: tuple[str, ...], row: tuple[str, ...]) -> tuple[str, ...]:
        start = next((place for place, cell in enumerate(row) if cell), 0)
        return above[:start] + row[start:]

    rows = accumulate(zip(*columns, strict=True), inherit)
    return list(map(list, zip(*rows, strict=True)))


def _rank_names(table: Table, layout: Layout, species: int | None) -> list[str]:
    ranks = []
    for place in layout.levels:
        heading = table.header[place] if table.header else ""
        rank = rank_of(heading)
        known = rank in TAXON_RANKS
        ranks.append(
            rank if known else "" if role_of(heading) and not rank else heading
        )
    ranks = [rank.lower() for rank in ranks]
    if species is not None and not table.header:
        slot = layout.levels.index(species)
        ranks[max(slot - 2, 0) : slot + 1] = ["family", "genus", "species"]
    if ranks[-2:] == ["genus", ""] and layout.rank is None:
        ranks[-1] = "species"
    return ranks


def _without_own_names(columns: list[list[str]], ranks: list[str]) -> list[str]:
    """A row whose name repeats its last rank describes that node, not one below."""
    last = columns[0]
    for column in columns[1:-1]:
        last = [cell or above for above, cell in zip(last, column, strict=True)]
    names = columns[-1]
    taxonomic = not EVERYDAY_RANKS.issuperset(set(TAXON_RANKS).intersection(ranks))
    if not taxonomic and 2 * sum(map(str.__eq__, last, names)) <= len(names):
        return names
    return ["" if a == b else b for a, b in zip(last, names, strict=True)]


def _add_rows(
    lineages: Lineages,
    table: Table,
    layout: Layout,
    columns: list[list[str]],
    ranks: list[str],
) -> list[int]:
    """The node of each row."""
    keys = [""] * len(table)
    # Things of one name in one place are still two things if their ids differ.
    if layout.id is not None and layout.name == layout.levels[-1]:
        ids = table.columns[layout.id]
        if len(set(columns[-1])) < len(table):
            paths = list(zip(*columns, strict=True))
            uses = Counter(path for path, _ in set(zip(paths, ids, strict=True)))
            keys = [b if uses[a] > 1 else "" for a, b in zip(paths, ids, strict=True)]
    groups: dict[tuple[str, ...], int] = {}
    nodes = []
    uppers = zip(*columns[:-1], strict=True) if len(columns) > 1 else [()] * len(table)
    for upper, name, key, line in zip(
        uppers, columns[-1], keys, table.lines, strict=True
    ):
        node = groups.get(upper)
        if node is None:
            node = groups[upper] = lineages.add(upper, line, ranks)
        nodes.append(lineages.child(node, name, line, ranks[-1], key) if name else node)
    return nodes


def _add_binomials(
    lineages: Lineages, columns: list[list[str]], slot: int, nodes: list[int]
) -> None:
    parents = [parent for parent, _, _ in lineages.nodes]
    genus = slot - 1
    for node, *names in zip(nodes, *columns[genus : slot + 2], strict=True):
        words = list(filter(None, names))
        while len(words) > 1 and all(names[:2]):
            lineages.aliases[node].append(" ".join(words))
            lineages.epithets.add(node)
            node, words = parents[node], words[:-1]


def describe_rows(
    lineages: Lineages, table: Table, layout: Layout, nodes: list[int]
) -> None:
    """Give the node of each row the ids, names, rank and class number on that row."""
    lists = first_with_role(table, "alias")
    others = dict.fromkeys([layout.id, layout.name, *layout.aliases])
    for place in others:
        if place is not None and place not in layout.levels:
            for node, cell in zip(nodes, table.columns[place], strict=True):
                lineages.aliases[node] += split_list(cell) if place == lists else [cell]
    if layout.name is not None and layout.name not in layout.levels:
        named = zip(nodes, table.columns[layout.name], strict=True)
        for row, (node, name) in enumerate(named):
            if node == TOP and name:
                nodes[row] = lineages.child(TOP, name, table.lines[row])
                cells = (table.columns[at][row] for at in others if at is not None)
                lineages.aliases[nodes[row]] += cells
    if not table.header and table.delimiter and any(at is not None for at in others):
        for node, row in zip(nodes, table.rows, strict=True):
            lineages.aliases[node].append(table.delimiter.join(row))
    lineages.aliases.pop(TOP, None)
    if layout.rank is not None:
        for node, rank in zip(nodes, table.columns[layout.rank], strict=True):
            if rank and node != TOP:
                lineages.ranks[node] = rank.lower()
    if layout.id is not None:
        ids = zip(nodes, table.columns[layout.id], strict=True)
        lineages.ids = {node: key for node, key in ids if key and node != TOP}
    numbers = layout.id if layout.index is None else layout.index
    if numbers is not None:
        lineages.order_classes(zip(nodes, table.columns[numbers], strict=True))
    if TOP in nodes:
        table.warn(
            f"rows that name no node were skipped: {nodes.count(TOP):,}.",
            table.lines[nodes.index(TOP)],
        )
