"""From any table to an ontology, whichever shape it has."""

from collections import defaultdict
from itertools import compress

from ..errors import HiergenError
from ..ontology import Ontology
from ..options import Reading
from .columns import chosen_layout
from .grids import Grid
from .headers import find_header, needed_columns, settle_first_row
from .layout import Layout, first_with_role, inferred_layout
from .levels import find_levels
from .links import read_links
from .paths import read_path_column
from .ragged import as_edges
from .ranks import read_ranks
from .synsets import synset_table
from .table import Table, load_table
from .text import tidy
from .vocabulary import IS_A, fold

_TRUE = frozenset({"true", "True", "TRUE", "yes", "Yes", "1"})


def load_grid(grid: Grid, reading: Reading) -> Table:
    named = [entry.rpartition("=")[2].strip() for entry in reading.columns]
    return load_table(
        grid,
        lambda top: find_header(top, named),
        None if reading.columns else needed_columns,
    )


def read_sheets(grids: dict[str, Grid], reading: Reading) -> Ontology:
    """The one sheet that holds a hierarchy. Others may hold notes and lists."""
    found: dict[str, Ontology] = {}
    errors = []
    for name, grid in grids.items():
        try:
            grid.rows = ((line, list(map(tidy, cells))) for line, cells in grid.rows)
            found[name] = read_tabular(load_grid(grid, reading), reading)
        except HiergenError as error:
            errors.append(error)
    nested = [name for name, one in found.items() if _has_groups(one)]
    if errors and not nested:
        raise errors[0]
    names = nested or list(found)
    if any(found[name].parents != found[names[0]].parents for name in names):
        raise HiergenError(
            f"{found[names[0]].source}: several sheets could be the hierarchy. "
            f"Give --sheet one of: {', '.join(names)}."
        )
    return found[names[0]]


def _has_groups(ontology: Ontology) -> bool:
    """Pairs of a label and a value, as on a cover sheet, group nothing."""
    links = [link for link in ontology.parents.values() if link]
    return len(set(links)) < len(links)


def read_tabular(table: Table, reading: Reading) -> Ontology:
    if not reading.columns:
        table = as_edges(table) or table
        if not table.header:
            settle_first_row(table)
    if not reading.columns and (ontology := synset_table(table)):
        return ontology
    _keep_relations(table, reading)
    if reading.columns:
        layout = chosen_layout(table, reading.columns)
    else:
        layout = inferred_layout(table)
    synonyms = _drop_retired(table, layout)
    if not table.lines:
        raise HiergenError(
            f"{table.source}: every row is obsolete, a synonym or of another relation. "
            "To follow another relation, name it with --relations."
        )
    if layout.parent is not None or layout.children is not None:
        ontology = read_links(table, layout, synonyms)
    elif layout.path is not None:
        ontology = read_path_column(table, layout)
    else:
        if not layout.levels:
            find_levels(table, layout)
        ontology = read_ranks(table, layout, synonyms)
    ontology.findings[:0] = table.findings
    return ontology


def _keep_relations(table: Table, reading: Reading) -> None:
    """In a table of triples, only is-a and the relations asked for are edges."""
    place = first_with_role(table, "relation")
    if place is None and not table.header and len(table.columns) == 3:
        words = [set(map(fold, set(column[:200]))) for column in table.columns]
        place = next((at for at in (1, 2) if words[at] & IS_A - {"parent"}), None)
        if place is not None:
            names = ["child", "parent"]
            table.header = (*names[:place], "relation", *names[place:])
    if place is None:
        return
    followed = IS_A | set(map(fold, reading.relations))
    column = table.columns[place]
    kept = {value for value in set(column) if fold(value) in followed}
    if kept or len(set(column)) > 1:
        table.keep_rows([value in kept or not value for value in column])


def _drop_retired(table: Table, layout: Layout) -> dict[str, list[str]]:
    """Remove synonyms and obsolete rows. Return their names by the accepted id."""
    synonyms: dict[str, list[str]] = defaultdict(list)
    retired = set()
    rows = range(len(table))
    if (place := first_with_role(table, "obsolete")) is not None:
        retired.update(compress(rows, map(_TRUE.__contains__, table.columns[place])))
    if (place := first_with_role(table, "status")) is not None:
        column = table.columns[place]
        words = ("synonym", "misapplied", "obsolete", "deprecated")
        bad = {one for one in set(column) if any(w in one.lower() for w in words)}
        retired.update(compress(rows, map(bad.__contains__, column)))
    place = first_with_role(table, "accepted")
    if place is not None and layout.id is not None:
        ids, accepted = table.columns[layout.id], table.columns[place]
        names = ids if layout.name is None else table.columns[layout.name]
        for row in compress(rows, accepted):
            if accepted[row] != ids[row]:
                retired.add(row)
                synonyms[accepted[row]] += filter(None, (ids[row], names[row]))
        if layout.parent is not None and synonyms:
            moved = {ids[row]: accepted[row] for row in retired if accepted[row]}
            cells = table.columns[layout.parent]
            table.columns[layout.parent] = list(map(moved.get, cells, cells))
    if retired:
        table.keep_rows([row not in retired for row in rows])
    return synonyms
