"""Rows whose rank columns tell another story than their parent ids."""

from itertools import compress
from operator import ne

from ...cells import NOTHING
from ...ontology import Finding, Ontology
from ..containers.table import Table
from ..vocabulary import rank_of


def find_disagreements(
    ontology: Ontology, table: Table, ids: list[str], parent_ids: list[str]
) -> list[Finding]:
    """A row's ranks should be its parent's, with at most its own name added."""
    columns = {
        heading: column
        for heading, column in zip(table.header, table.columns, strict=False)
        if rank_of(heading) not in (None, "species", "subspecies") and any(column)
    }
    if len(columns) < 2:
        return []
    rows, inner = range(len(ids)), set(parent_ids)
    row_of = dict(compress(zip(ids, rows, strict=True), map(inner.__contains__, ids)))
    above = list(map(row_of.get, parent_ids, rows))
    # Most rows have exactly their parent's ranks, which one hash shows.
    hashes = list(map(hash, zip(*columns.values(), strict=True)))
    findings = []
    for row in compress(rows, map(ne, hashes, map(hashes.__getitem__, above))):
        node = ids[row]
        name = ontology.names.get(node, node)
        for heading, column in columns.items():
            own, inherited = column[row], column[above[row]]
            if not own or own == inherited or own in NOTHING:
                continue
            is_free = not inherited or inherited in NOTHING
            if is_free and (not ontology.names or name.startswith(own)):
                continue
            parent = ontology.names.get(parent_ids[row], parent_ids[row])
            message = (
                f'"{name}" has {heading} "{own}", but its parent id puts it under '
                f'"{parent}". The parent id is followed.'
            )
            line = table.lines[row]
            findings.append(
                Finding("disagreement", message, table.source, line, (node,))
            )
            break
    return findings
