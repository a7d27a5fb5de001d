"""The parts of a JSON or YAML document that are tables."""

from itertools import chain, pairwise
from typing import Any, TypeGuard

from ..errors import HiergenError
from . import limits
from .documents import Record
from .layout import first_with_role
from .nested import NestedReader, is_members_key, is_node, is_scalar, text_of
from .table import Table
from .vocabulary import fold, is_heading, look_like_ids, rank_of, role_of
from .wordnet import is_synset


def are_records(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and all(isinstance(one, dict) for one in value)


def are_nodes(value: Any) -> bool:
    return are_records(value) and not is_linked(value)


def is_linked(records: list[dict[str, Any]]) -> bool:
    """Whether records give their own place in the hierarchy."""
    keys = {key for one in records[:200] for key in one if is_scalar(one[key])}
    return any(role_of(key) in ("parent", "path") or rank_of(key) for key in keys)


def as_table(value: Any, nested: NestedReader, forced: bool) -> Table | None:
    """The document as rows, or nothing if its nesting is the hierarchy."""
    source, container = nested.source, nested.container
    if isinstance(value, dict) and (table := _mapping_table(value, nested)):
        return table
    if isinstance(value, dict) and all(isinstance(v, dict) for v in value.values()):
        keyed = list(value.values())
        fields = {key for one in keyed[:200] for key in one}
        if (
            is_linked(keyed)
            or "parents" in fields
            or ("children" in fields and all(map(_has_listed_children, keyed)))
        ):
            table = records_table(keyed, source, container)
            role = "name" if any(map(rank_of, fields)) else "id"
            taken = first_with_role(table, role) is not None
            table.header = ("alias" if taken else role, *table.header)
            table.columns.insert(0, list(map(str, value)))
            return table
    if are_records(value) and not any(map(_holds_nodes, value)):
        keys = dict.fromkeys(chain.from_iterable(value[:200]))
        shared = [key for key in keys if sum(key in one for one in value[:200]) > 1]
        is_flat = all(map(is_scalar, value[0].values())) and len(value[0]) > 1
        if forced or any(map(is_heading, keys)) or (is_flat and shared):
            return records_table(value, source, container)
    linked = _records_with_parents(value)
    return records_table(linked, source, container) if linked else None


def _has_listed_children(record: dict[str, Any]) -> bool:
    children = record.get("children") or []
    return isinstance(children, list) and all(map(is_scalar, children))


def _holds_nodes(record: dict[str, Any]) -> bool:
    """Whether a record nests its members, where a row would list only their ids."""
    kinds = set(map(type, record.values()))
    if list not in kinds and Record not in kinds:
        return False
    for key, value in record.items():
        role = role_of(key)
        if isinstance(value, list) and value and role not in ("parent", "alias"):
            if any(isinstance(one, dict) for one in value):
                return role == "children" or not is_linked([record])
            if role is None and not is_linked([record]) and is_members_key(key):
                return not any(role_of(other) == "children" for other in record)
        elif isinstance(value, dict) and (role == "children" or not is_node(record)):
            return not is_linked([record])
    return False


def _records_with_parents(value: Any) -> list[Record]:
    """Records at any depth that name their parent, which then beats their nesting."""
    found, pending = [], [value]
    while pending:
        one = pending.pop()
        if isinstance(one, list):
            pending += reversed(one)
        elif isinstance(one, dict):
            if is_node(one) and any(fold(key) == "parentid" for key in one):
                found.append(one)
            pending += reversed(one.values())
    ids = {text_of(one.get("id")) for one in found}
    parents = {
        text_of(v) for one in found for k, v in one.items() if fold(k) == "parentid"
    }
    return found if parents <= ids | {""} else []


def _mapping_table(value: dict[str, Any], nested: NestedReader) -> Table | None:
    """Mappings that are tables: of columns, of numbered rows, or child to parent."""
    source, container, members = nested.source, nested.container, list(value.values())
    keys = list(map(str, value))
    lists = all(isinstance(one, list) and all(map(is_scalar, one)) for one in members)
    if lists and len({len(one) for one in members}) == 1 and members[0]:
        columns = [list(map(text_of, one)) for one in members]
        if len(keys) > 1 and all(map(is_heading, keys)):
            lines = [nested.line_of(one) for one in members[0]]
            return Table(source, tuple(keys), columns, lines, container)
        if all(is_synset(row[0]) for row in columns) and len(columns[0]) == 2:
            columns = [keys, *map(list, zip(*columns, strict=True))]
            lines = [nested.line_of(key) for key in value]
            return Table(source, ("index", "id", "name"), columns, lines, container)
    if lists and (table := _upward_table(value, nested)):
        return table
    if not all(map(is_scalar, members)) or not any(members):
        return None
    cells = list(map(text_of, members))
    lines = [nested.line_of(key) for key in value]
    repeats = len(set(cells)) < 0.9 * len(cells) or not set(cells).isdisjoint(keys)
    if repeats or not (look_like_ids(keys) or look_like_ids(cells)):
        header = ("child", "parent")
    else:
        header = ("id", "name") if look_like_ids(keys) else ("name", "id")
    return Table(source, header, [keys, cells], lines, container)


def _upward_table(value: dict[str, Any], nested: NestedReader) -> Table | None:
    """Lists that hold a key's parents or its lineage, and not its members."""
    lists = {str(key): list(map(text_of, one)) for key, one in value.items()}
    listed = set(chain.from_iterable(lists.values()))
    if not listed.isdisjoint(lists):
        # A hierarchy has more leaves than roots.
        if len(lists.keys() - listed) <= sum(not lists.get(one) for one in listed) + 1:
            return None
        header, cells = ("child", "parent"), list(map(_cell, value.values()))
    else:
        paths = [one for one in lists.values() if one]
        if len({path[0] for path in paths}) > len({path[-1] for path in paths}):
            paths = [path[::-1] for path in paths]
        steps = {step for path in paths for step in pairwise(["", *path])}
        shared = len(listed) <= 0.65 * sum(map(len, paths))
        is_tree = len(steps) == len(listed) and len(set(map(tuple, paths))) > 1
        if not (shared and is_tree and len(paths) == len(lists) > 3):
            return None
        header, cells = ("name", "path"), [" > ".join(path) for path in paths]
    lines = [nested.line_of(key) for key in value]
    table = Table(nested.source, header, [list(lists), cells], lines, nested.container)
    table.warn(
        "each list was read as what lies above its key. If the lists hold members, "
        "add --format nested."
    )
    return table


def records_table(records: list[Any], source: str, container: str) -> Table:
    keys = dict.fromkeys(chain.from_iterable(records))
    cells = len(keys) * len(records)
    if len(keys) > limits.COLUMNS or cells > max(
        limits.FREE_CELLS, limits.EXPANSION * sum(map(len, records))
    ):
        raise HiergenError(
            f"{source}: its records have {len(keys):,} different keys, which is over "
            "the limit. Give them the same keys."
        )
    columns = []
    for key in keys:
        column = [record.get(key) for record in records]
        is_text = set(map(type, column)) == {str}
        columns.append(list(map(str.strip if is_text else _cell, column)))
    lines = [record.line for record in records]
    return Table(source, tuple(map(text_of, keys)), columns, lines, container)


def _cell(value: Any) -> str:
    if isinstance(value, list):
        members = [_cell(one) for one in value if not isinstance(one, list)]
        return "\x1f".join([*members, ""]) if members else ""
    if isinstance(value, dict):
        return text_of(value.get("id") or value.get("name") or value.get("en"))
    return text_of(value)
