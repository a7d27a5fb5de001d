"""Propose columns whose values point to each other: edges, parents and child lists."""

from itertools import permutations

from ...cells import NOTHING
from ...graph import top_down
from ..vocabulary import fold, preference, suggests_level
from .columns import Column, split_list, with_role
from .layout import Evidence, Layout, Proposals

NO_PARENT = NOTHING | {"", "0", "-1", "none", "nil", "~"}
_MOST_COLUMNS = 16


def propose_links(columns: list[Column]) -> Proposals:
    children = [one for one in with_role(columns, "children") if not one.rank]
    found = [
        proposal
        for link in [*with_role(columns, "parent")[:6], *children[:1]]
        for proposal in _headed(link, columns)
    ]
    if stated := [one for one in found if one[0] == Evidence.STATED]:
        # A table may give each parent twice over, by id and by name.
        return stated[:1]
    return found[:2] + _unheaded(columns)


def share_found(link: Column, ids: Column) -> float:
    """The share of the values of `link` that some other row has in `ids`."""
    pairs = zip(link.sample, ids.sample, strict=True)
    cells = {cell for cell, own in pairs if cell != own} - (NO_PARENT - ids.values)
    if link.kind == "lists" or (
        link.role and any("|" in cell or "," in cell or ";" in cell for cell in cells)
    ):
        cells = {
            p for c in cells for p in ([c] if c in ids.values else split_list(c) or [c])
        }
    others = ids.raw
    if not link.role and any(map(str.__eq__, link.sample, ids.sample)):
        others = (
            own for cell, own in zip(link.raw, ids.raw, strict=True) if cell != own
        )
    return len(cells.intersection(others)) / max(1, len(cells))


def _headed(link: Column, columns: list[Column]) -> Proposals:
    others = [
        c for c in columns if c.role not in ("parent", "children", "relation", "index")
    ]
    others = [
        c for c in others if c.kind != "lists" and c.role not in ("accepted", "note")
    ]
    if not others:
        return []
    order = {"child": 0, "id": 1, "name": 2}
    others.sort(key=lambda c: (order.get(c.role or "", 3), preference(c.heading)))
    # Any column of small numbers holds some that are ids of parents too.
    likely = [c for c in others if c.variety > 0.5 or c.role == "child"][:_MOST_COLUMNS]
    shares: dict[Column, float] = {}
    for column in likely or others[:1]:
        # Each look takes a pass over the table, and none can beat one that finds all.
        if 1 not in shares.values():
            shares[column] = share_found(link, column)
    target = max(shares, key=lambda c: shares[c] * (1 if c.role in order else 0.9))
    is_rooted = not NO_PARENT.isdisjoint(link.raw) or any(
        map(str.__eq__, link.raw, target.raw)
    )
    has_rival = any(c.is_grouping and c not in (link, target) for c in columns)
    if _belongs_elsewhere(link, target, columns):
        return []
    if shares[target] >= 0.5 or (shares[target] and (is_rooted or not has_rival)):
        evidence = Evidence.STATED
    elif shares[target] or not has_rival:
        evidence = Evidence.GROUPING
    else:
        evidence = Evidence.HEADINGS
    if link.role == "children":
        members = [one for cell in link.filled for one in split_list(cell)]
        # Lists that overlap so much may hold all the classes below, and not children.
        if len(members) > 1.5 * len(set(members)):
            evidence = min(evidence, Evidence.STRUCTURE)

        return [(evidence, Layout(children=link, id=target))]
    ids = [c for c in with_role(others, "id") if c.is_key and c is not target]
    if target.role == "name" and ids:
        # Parents go by name, but the ids still tell two rows of one name apart.
        return [(evidence, Layout(parent=link, id=ids[0], name=target))]
    if target.role != "child":
        layout = Layout(parent=link, id=target)
    else:
        layout = Layout(parent=link, child=target)
    is_turned = link.variety > target.variety and len(target.values) > 1
    if is_turned and _slope(link, target) < 1:
        if fold(link.heading) == "object":
            return []
        turned = Layout(parent=target, child=link)
        return [(Evidence.STRUCTURE, layout), (Evidence.STRUCTURE, turned)]
    return [(evidence, layout)]


def _belongs_elsewhere(link: Column, ids: Column, columns: list[Column]) -> bool:
    """Whether the parents are numbered apart, as their names then show."""
    parents = [c for c in with_role(columns, "parent") if c.kind == "names"]
    names = with_role(columns, "name")
    if not (link.are_whole_numbers and parents and names):
        return False
    return (
        all(share_found(parents[0], one) < 0.1 for one in names)
        and parents[0].variety < 1
    )


def _slope(parent: Column, child: Column) -> float:
    """Leaves for each root. A hierarchy has more of the first."""
    pairs = [p for p in zip(parent.cells, child.cells, strict=True) if p[0] != p[1]]
    parents, children = ({p[side] for p in pairs if all(p)} for side in (0, 1))
    return max(1, len(children - parents)) / max(1, len(parents - children))


def _unheaded(columns: list[Column]) -> Proposals:
    usable = [c for c in columns if c.kind in ("names", "codes", "flags")]
    usable = [
        c for c in usable if c.role not in ("relation", "note", "accepted", "depth")
    ]
    ends = [c for c in columns if fold(c.heading) in ("source", "target", "from", "to")]
    if len(ends) == 2 or len(usable) == 2:
        return _edges(*(ends if len(ends) == 2 else usable), are_ends=len(ends) == 2)
    found: Proposals = []
    for link, ids in permutations(usable[:_MOST_COLUMNS], 2):
        is_level = suggests_level(link.heading) and link.kind == "names"
        is_other = link.role not in (None, "id") or is_level
        if is_other or ids.variety < 0.8 or len(ids.filled) < len(ids.sample):
            continue
        is_common = 2 * sum(cell not in NO_PARENT for cell in link.sample) >= len(
            ids.sample
        )
        if not is_common or link.variety == 1 or not (share := share_found(link, ids)):
            continue
        is_rooted = not NO_PARENT.isdisjoint(link.raw)
        layout = (
            Layout(parent=link, id=ids) if is_rooted else Layout(parent=link, child=ids)
        )
        is_only = not any(c.is_grouping for c in usable if c not in (link, ids))
        if link.are_whole_numbers:
            # Counts and ratings are small numbers too, as are the ids of the first
            # rows.
            is_rooted |= (
                sum(map(str.__eq__, link.raw, ids.raw)) == 1 and not link.heading
            )
            if share >= 0.9 and is_rooted and _is_acyclic(link, ids):
                is_large = len(link.values) > 50
                found.append(
                    (Evidence.STRUCTURE if is_large else Evidence.GROUPING, layout)
                )
        elif (share >= 0.5 or is_only) and _is_acyclic(link, ids):
            found.append(
                (Evidence.STRUCTURE if share >= 0.5 else Evidence.GROUPING, layout)
            )
    return found


def _is_acyclic(link: Column, ids: Column) -> bool:
    known = set(ids.raw)
    pairs = zip(ids.raw, link.raw, strict=True)
    graph = {node: (up,) if up in known and up != node else () for node, up in pairs}
    return len(top_down(graph)) == len(graph)


def _edges(left: Column, right: Column, are_ends: bool) -> Proposals:
    """Two columns are edges, and not two levels, if inner nodes stand in both."""
    slope = _slope(left, right)
    tops = [
        not {"", "root", "Root", "ROOT", "-1"}.isdisjoint(c.cells)
        for c in (left, right)
    ]
    if slope < 1 or (slope == 1 and tops == [False, True]):
        left, right, slope = right, left, 1 / slope
    share = share_found(left, right)
    edges = Layout(parent=left, child=right)
    if not are_ends:
        are_headed = bool(left.rank or right.rank)
        namesakes = len({a for a, b in zip(left.raw, right.raw, strict=True) if a == b})
        if left.are_whole_numbers and right.are_whole_numbers and are_headed:
            return []
        if are_numbered_apart(left, right):
            levels = Layout(levels=(left, right))
            return [(Evidence.STRUCTURE, levels), (Evidence.STRUCTURE, edges)]
        if not share or (share < 0.5 and (are_headed or namesakes > 1)):
            return []
    is_chain = len(left.values) == len(left.filled) and right.variety == 1
    if (
        slope >= 1.5
        or (right.variety == 1 > left.variety)
        or tops[0] != tops[1]
        or is_chain
    ):
        return [(Evidence.STRUCTURE, edges)]
    return [
        (Evidence.STRUCTURE, one) for one in (edges, Layout(parent=right, child=left))
    ]


def are_numbered_apart(groups: Column, classes: Column) -> bool:
    """Whether each class number has a group number, and none is a root of its own."""
    if not (groups.are_whole_numbers and classes.are_whole_numbers):
        return False
    rows = len(classes.raw)
    counts = [{str(first + n) for n in range(rows)} for first in (0, 1)]
    return set(groups.raw) < set(classes.raw) and set(classes.raw) in counts
