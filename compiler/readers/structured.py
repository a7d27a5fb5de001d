"""Where in a JSON or YAML document the hierarchy is, and which shape it has."""

from typing import Any

from ..errors import HiergenError
from ..ontology import Ontology
from ..options import Reading
from .grids import Grid
from .nested import NestedReader, is_node, is_scalar, text_of
from .plain import read_lines
from .records import are_nodes, are_records, as_table, is_linked, records_table
from .tabular import load_grid, read_tabular
from .vocabulary import fold, role_of

_WRAPPERS = [
    "categories",
    "taxonomy",
    "hierarchy",
    "ontology",
    "tree",
    "taxa",
    "edges",
    "links",
    "classes",
    "labels",
    "names",
    "id2label",
    "concepts",
    "terms",
    "nodes",
    "graphs",
    "records",
    "results",
    "rows",
    "items",
    "data",
]
_METADATA = [
    "info",
    "version",
    "meta",
    "metadata",
    "licenses",
    "license",
    "schema",
    "description",
]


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
    table = as_table(value, nested, bool(reading.columns))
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
        if not isinstance(value, dict) or (key := _wrapper_key(value)) is None:
            break
        holder, value = value, value[key]
    return holder, value


def _are_named(value: Any) -> bool:
    return are_records(value) and "name" in map(role_of, value[0])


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
        return next((key for key in known if not are_nodes(value[key])), None)
    has_metadata = any(fold(key) in _METADATA for key in value)
    # Several lists of named records are groups, whatever one of them is called.
    named = [key for key in parts.values() if _are_named(value[key])]
    for key in known:
        is_table = are_records(value[key]) and (len(named) < 2 or is_linked(value[key]))
        if len(parts) == 1 or is_table or key in ("edges", "id2label"):
            return key
    only = next(iter(parts.values())) if len(parts) == 1 else None
    if only and (has_metadata or (are_records(value[only]) and is_linked(value[only]))):
        return only
    return None


def _add_nodes(
    ontology: Ontology, holder: Any, edges: Any, nested: NestedReader
) -> None:
    """A graph lists its names apart from its edges."""
    nodes = holder.get("nodes") if isinstance(holder, dict) else None
    if nodes and nodes is not edges and are_records(nodes):
        table = records_table(nodes, nested.source, nested.container)
        ids, names = table.find("id"), table.find("name", "label", "lbl")
        for node, name in zip(ids or (), names or (), strict=False):
            if name and node in ontology.parents:
                ontology.names[node] = name
