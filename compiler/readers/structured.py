"""Where in a JSON or YAML document the hierarchy is, and which shape it has."""

from itertools import chain, pairwise
from typing import Any

from ..errors import HiergenError
from ..ontology import Ontology
from ..options import Reading
from . import limits
from .documents import Record
from .grids import Grid
from .layout import first_with_role
from .nested import NestedReader, is_members_key, is_node, is_scalar, text_of
from .plain import read_lines
from .table import Table
from .tabular import load_grid, read_tabular
from .vocabulary import fold, is_heading, look_like_ids, rank_of, role_of
from .wordnet import is_synset

_WRAPPERS = (
    "categories taxonomy hierarchy ontology tree taxa edges links classes labels "
    "names id2label concepts terms nodes graphs records results rows items data"
).split()
_METADATA = "info version meta metadata licenses license schema description".split()


def read_document(
    value: Any, text: str, source: str, container: str, reading: Reading
) -> Ontology:
    holder, value = _unwrap(value, source, reading.sheet)
    if is_scalar(value) or not value:
        raise HiergenError(
            f"{source}: this {container} holds no hierarchy. Give a file with a list "
            "of records, or with groups and their members."
        )
    nested = NestedReader(text, source, container, reading.relations)
    if (reading.format or "").lower() == "nested":
        return nested.read(value)
    if isinstance(value, list):
        if all(map(is_scalar, value)):
            texts = [name for name in map(text_of, value) if name.strip()]
            lines = [nested.line_of(one) for one in value if text_of(one).strip()]
            return read_lines(texts, lines, source, "text", container)
        if all(isinstance(row, list) and all(map(is_scalar, row)) for row in value):
            rows = [(nested.line_of(row), list(map(text_of, row))) for row in value]
            table = load_grid(Grid(source, container, iter(rows)), reading)
            return read_tabular(table, reading)
    table = _as_table(value, nested, bool(reading.columns))
    if table is None:
        return nested.read(value)
    ontology = read_tabular(table, reading)
    _add_nodes(ontology, holder, value, nested)
    return ontology


def _unwrap(value: Any, source: str, sheet: str | None) -> tuple[Any, Any]:
    """Step past metadata to the hierarchy. Also return the mapping that holds it."""
    holder = None
    if sheet is not None:
        keys = list(value) if isinstance(value, dict) else []
        if sheet not in keys:
            raise HiergenError(
                f'{source}: there is no key "{sheet}" at the top. '
                f"Give --sheet one of: {', '.join(keys[:20])}."
            )
        holder, value = value, value[sheet]
    for _ in range(5):
        if isinstance(value, list) and len(value) == 1 and _is_graph(value[0]):
            value = value[0]
        key = _wrapper_key(value) if isinstance(value, dict) else None
        if key is None:
            break
        holder, value = value, value[key]
    return holder, value


def _is_graph(value: Any) -> bool:
    return isinstance(value, dict) and "edges" in value and "nodes" in value


def _wrapper_key(value: dict[str, Any]) -> str | None:
    parts = {
        fold(key): key
        for key, one in value.items()
        if one and not is_scalar(one) and fold(key) not in _METADATA
    }
    known = [parts[word] for word in _WRAPPERS if word in parts]
    if is_node(value) and not _is_graph(value):
        # A root and its children, unless what it holds is a table or a list of names.
        return next((key for key in known if not _are_nodes(value[key])), None)
    has_metadata = any(fold(key) in _METADATA for key in value)
    for key in known:
        if len(parts) == 1 or _are_records(value[key]) or key in ("edges", "id2label"):
            return key
    only = next(iter(parts.values())) if len(parts) == 1 else None
    if only and (has_metadata or _are_records(value[only]) and _is_linked(value[only])):
        return only
    return None


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, dict) for one in value)


def _are_nodes(value: Any) -> bool:
    return _are_records(value) and not _is_linked(value)


def _is_linked(records: list[dict[str, Any]]) -> bool:
    """Whether records give their own place in the hierarchy."""
    keys = {key for one in records[:200] for key in one if is_scalar(one[key])}
    return any(role_of(key) in ("parent", "path") or rank_of(key) for key in keys)


def _as_table(value: Any, nested: NestedReader, forced: bool) -> Table | None:
    """The document as rows, or nothing if its nesting is the hierarchy."""
    source, container = nested.source, nested.container
    if isinstance(value, dict) and (table := _mapping_table(value, nested)):
        return table
    if isinstance(value, dict) and all(isinstance(v, dict) for v in value.values()):
        keyed = list(value.values())
        fields = {key for one in keyed[:200] for key in one}
        if (
            _is_linked(keyed)
            or "parents" in fields
            or ("children" in fields and all(map(_has_listed_children, keyed)))
        ):
            table = _records_table(keyed, source, container)
            role = "name" if any(map(rank_of, fields)) else "id"
            taken = first_with_role(table, role) is not None
            table.header = ("alias" if taken else role, *table.header)
            table.columns.insert(0, list(map(str, value)))
            return table
    if _are_records(value) and not any(map(_holds_nodes, value)):
        keys = dict.fromkeys(chain.from_iterable(value[:200]))
        shared = [key for key in keys if sum(key in one for one in value[:200]) > 1]
        is_flat = all(map(is_scalar, value[0].values())) and len(value[0]) > 1
        if forced or any(map(is_heading, keys)) or (is_flat and shared):
            return _records_table(value, source, container)
    linked = _records_with_parents(value)
    return _records_table(linked, source, container) if linked else None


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
                return role == "children" or not _is_linked([record])
            if role is None and not _is_linked([record]) and is_members_key(key):
                return not any(role_of(other) == "children" for other in record)
        elif isinstance(value, dict) and (role == "children" or not is_node(record)):
            return not _is_linked([record])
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


def _records_table(records: list[Any], source: str, container: str) -> Table:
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


def _add_nodes(
    ontology: Ontology, holder: Any, edges: Any, nested: NestedReader
) -> None:
    """A graph lists its names apart from its edges."""
    nodes = holder.get("nodes") if isinstance(holder, dict) else None
    if nodes and nodes is not edges and _are_records(nodes):
        table = _records_table(nodes, nested.source, nested.container)
        ids, names = table.find("id"), table.find("name", "label", "lbl")
        for node, name in zip(ids or (), names or (), strict=False):
            if name and node in ontology.parents:
                ontology.names[node] = name
