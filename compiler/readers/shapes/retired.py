"""Rows that are no nodes or edges: synonyms, obsolete terms and other relations."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from ...wording import counted
from ..containers.table import Table
from ..vocabulary import IS_A, fold, with_role
from .columns import split_list

_FALSE = frozenset({"", "false", "no", "n", "f", "0", "na", "null", "none"})
_RETIRED = ("synonym", "misapplied", "obsolete", "deprecated", "invalid", "unaccepted")


def _cells(table: Table, role: str) -> list[str]:
    columns = (table.columns[place] for place in with_role(table.header, role))
    return next(filter(any, columns), [])


def without_other_relations(table: Table, relations: Sequence[str]) -> Table:
    """In a table of triples, only is-a and the relations asked for are edges."""
    if not table.header and len(table.columns) == 3:
        for place in (1, 2):
            if IS_A - {"parent"} & set(map(fold, set(table.columns[place][:200]))):
                names = ["child", "parent"]
                table = replace(
                    table, header=(*names[:place], "relation", *names[place:])
                )
    cells = _cells(table, "relation")
    followed = IS_A.union(map(fold, relations), [""])
    others = {value for value in set(cells) if fold(value) not in followed}
    if not others or others == set(cells):
        return table
    note = f"edges of {', '.join(sorted(others)[:9])}, which --relations can follow"
    return table.only([cell not in others for cell in cells], note)


def without_retired(table: Table) -> tuple[Table, list[tuple[str, str]]]:
    """The live rows, and the ids and names of synonyms, each after its accepted id."""
    rows, retired = range(len(table)), set()
    for role, is_retired in (
        ("obsolete", lambda cell: cell not in _FALSE),
        ("status", lambda cell: any(word in cell for word in _RETIRED)),
    ):
        cells = _cells(table, role)
        marks = {cell for cell in set(cells) if is_retired(cell.lower())}
        retired.update(compress(rows, map(marks.__contains__, cells)))
    accepted, parents = _cells(table, "accepted"), _cells(table, "parent")
    if not retired and not accepted:
        return table, []
    pointed_to = {*accepted[:5000], *parents[:5000]}
    keys = [
        table.columns[at]
        for r in ("id", "child", "name")
        for at in with_role(table.header, r)
    ]
    ids = max(
        keys,
        key=lambda key: len(pointed_to.intersection(key)),
        default=[""] * len(table),
    )
    names, synonyms, moved = _cells(table, "name") or ids, [], {}
    known = set(ids).difference(ids[row] for row in retired) if accepted else ()
    for row in compress(rows, accepted):
        if (
            accepted[row] != ids[row]
            and accepted[row].partition("|")[0].strip() in known
        ):
            retired.add(row)
            # A name may be a synonym of several taxa, in part of each.
            for target in accepted[row].split("|"):
                synonyms += [(target.strip(), ids[row]), (target.strip(), names[row])]
                moved.setdefault(ids[row], target.strip())
    links = list(map(moved.get, parents, parents))
    table = replace(
        table, columns=[links if one is parents else one for one in table.columns]
    )
    # A retired term stays for as long as a live one lies below it.
    row_of = {ids[row]: row for row in retired}
    live = [row for row in rows if row not in retired] if links else []
    for row in live:
        for parent in (links[row], *split_list(links[row])):
            if parent in row_of:
                live.append(row_of.pop(parent))
    retired.difference_update(live)
    if not retired:
        return table, synonyms
    note = f"{counted(len(retired), 'row')} of synonyms or obsolete terms"
    return table.only([row not in retired for row in rows], note), synonyms
