"""Where in a JSON, YAML or XML document the hierarchy is, and which table it makes."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

from ...errors import HiergenError
from ...ontology import Ontology
from ...options import Reading
from ...wording import some
from ..choosing import Candidate, among_parts
from ..containers.delimited import Grid
from ..containers.documents import Locator, Record, is_scalar, text_of
from ..containers.headers import load_headed
from ..containers.table import Table
from ..formats.wordnet import is_synset
from ..vocabulary import fold, is_heading, look_like_ids, rank_of, role_of, with_role
from .columns import LIST_MARK
from .lines import line_candidates
from .nesting import Flattening, flat_records
from .outlines import parent_rows
from .tables import table_candidates

_WRAPPERS = (
    *("categories", "taxonomy", "hierarchy", "ontology", "tree", "taxa", "edges"),
    *("links", "classes", "labels", "names", "id2label", "concepts", "terms", "nodes"),
    *("graphs", "records", "results", "rows", "items", "data"),
)
"""Keys that hold a hierarchy, the likeliest first."""
_METADATA = {"info", "version", "meta", "metadata", "description", "schema"}
_METADATA |= {"license", "licenses"}


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, dict) for one in value)


def _are_placed(value: Any) -> bool:
    """Whether these are records that give their own place in the hierarchy."""
    keys = {key for one in value[:200] for key in one} if _are_records(value) else ()
    return any(role_of(key) in ("parent", "path") or rank_of(key) for key in keys)


@dataclass
class Document:
    source: str
    container: str
    locate: Locator
    reading: Reading

    @property
    def is_nested(self) -> bool:
        return (self.reading.format or "").lower() == "nested"

    def candidates(self, value: Any) -> list[Candidate]:
        sheet, holder, skipped = self.reading.sheet, None, []
        if sheet is not None:
            keys = list(value) if isinstance(value, dict) else []
            if sheet not in keys:
                raise HiergenError(
                    f'{self.source}: there is no key "{sheet}" at the top. '
                    f"Give --sheet one of: {', '.join(keys[:20])}."
                )
            holder, value = value, value[sheet]
        while keys := _wrapper_keys(value := _only_graph(value), self.container):
            if len(keys) > 1 and (holder is not None or self.is_nested):
                break
            if len(keys) > 1:
                parts = {
                    key: partial(self._read, value[key], value, []) for key in keys
                }
                found = among_parts(parts)
                if any(map(_are_placed, value.values())):
                    return found
                # The keys may as well be the groups at the top.
                whole = self._read(value, None, [])[0]
                return [replace(whole, options={"format": "nested"}), *found]
            others = [key for key in value if key != keys[0]]
            skipped += [f"the keys {some(others)}"] * bool(others)
            holder, value = value, value[keys[0]]
        return self._read(value, holder, skipped)

    def _read(self, value: Any, holder: Any, skipped: list[str]) -> list[Candidate]:
        source, container, reading = self.source, self.container, self.reading
        if is_scalar(value) or not value:
            raise self._empty()
        if isinstance(value, dict) and not all(map(is_scalar, value.values())):
            notes = [
                k
                for k, one in value.items()
                if fold(k) in ("info", "version") and isinstance(one, str)
            ]
            skipped = skipped + [f"the keys {some(notes)}"] * bool(notes)
            value = Record.of(
                {k: one for k, one in value.items() if k not in notes},
                self.locate(value),
            )

        if (
            isinstance(value, list)
            and all(map(is_scalar, value))
            and not self.is_nested
        ):
            texts = [one for one in value if text_of(one)]
            if not texts:
                raise self._empty()
            origin = Table(source, (), [], [], container, skipped=skipped)
            lines = list(map(self.locate, texts))
            return line_candidates(
                list(map(text_of, texts)), lines, source, reading, "text", origin
            )
        table = None if self.is_nested else self._plain_table(value)
        table = (
            table or flat_records(value, source, container) or self._flattened(value)
        )
        table.skipped[:0] = skipped
        found = table_candidates(table, reading)
        nodes = holder.get("nodes") if isinstance(holder, dict) else None
        if nodes and nodes is not value and _are_records(nodes):
            names = self._flattened(nodes)
            return [
                replace(c, build=lambda c=c: _with_names(c.build(), names))
                for c in found
            ]
        return found

    def _empty(self) -> HiergenError:
        return HiergenError(
            f"{self.source}: this {self.container} holds no hierarchy. Give a file with"
            " a list of records, or with groups and their members."
        )

    def _flattened(self, value: Any) -> Table:
        flattening = Flattening(value, self.locate, self.container, self.reading)
        table = flattening.table(self.source)
        if not any(map(any, table.columns)):
            raise self._empty()
        return _linked_rows(table) or _child_lists(table) or _in_one_column(table)

    def _plain_table(self, value: Any) -> Table | None:
        """Rows as lists, columns as lists, or one value or one list for each key."""
        if isinstance(value, list):
            if not all(
                isinstance(row, list) and all(map(is_scalar, row)) for row in value
            ):
                return None
            rows = [(self.locate(row), list(map(text_of, row))) for row in value]
            return load_headed(
                Grid(self.source, self.container, iter(rows)), self.reading.columns
            )
        keys, members = list(map(text_of, value)), list(value.values())
        if all(map(is_scalar, members)) and any(members):
            cells = list(map(text_of, members))
            repeats = len(set(cells)) < 0.9 * len(cells) or not set(cells).isdisjoint(
                keys
            )
            if (
                look_like_ids(keys)
                and not look_like_ids(cells)
                and 2 * len(set(cells)) > len(cells)
            ):
                header = ("id", "name")
            elif repeats or not (
                look_like_ids(cells) or all(" " in cell for cell in cells)
            ):
                header = ("child", "parent")
            else:
                header = ("name", "id" if look_like_ids(cells) else "description")
            return self._keyed(value, header, [keys, cells])
        if not all(
            isinstance(one, list) and all(map(is_scalar, one)) for one in members
        ):
            return None
        lists = [list(map(text_of, one)) for one in members]
        if len(set(map(len, lists))) == 1 and lists[0]:
            if len(keys) > 1 and all(map(is_heading, keys)):
                return self._keyed(members[0], tuple(keys), lists)
            if len(lists[0]) == 2 and all(is_synset(row[0]) for row in lists):
                columns = [keys, *map(list, zip(*lists, strict=True))]
                return self._keyed(value, ("index", "id", "name"), columns)
        upwards = _upward_lists(dict(zip(keys, lists, strict=True)))
        return upwards and self._keyed(value, upwards[0], [keys, upwards[1]])

    def _keyed(
        self, keys: Any, header: tuple[str, ...], columns: list[list[str]]
    ) -> Table:
        return Table(
            self.source, header, columns, list(map(self.locate, keys)), self.container
        )


def _only_graph(value: Any) -> Any:
    is_one = isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict)
    return value[0] if is_one and "edges" in value[0] and "nodes" in value[0] else value


def _wrapper_keys(value: Any, container: str) -> list[str]:
    """The keys that may hold the hierarchy, if the others are not groups beside
    them."""
    if not isinstance(value, dict):
        return []
    parts = {key: one for key, one in value.items() if one and not is_scalar(one)}
    known = [key for word in _WRAPPERS for key in parts if fold(key) == word]
    placed = [key for key in parts if _are_placed(parts[key])]
    if container == "XML":
        return (
            list(parts)
            if len(parts) == 1 and "children" not in parts and placed
            else []
        )
    if "edges" in parts or "id2label" in parts or {"nodes", "links"} <= parts.keys():
        return [key for key in known if key in ("edges", "id2label", "links")][:1]
    is_named = any(
        role_of(k) in ("id", "name") and isinstance(v, str) for k, v in value.items()
    )
    if is_named and any(
        fold(key) in ("children", "subcategories", "subcategory") for key in parts
    ):
        return []
    is_metadata = [
        key
        for key, one in value.items()
        if fold(key) in _METADATA and (isinstance(one, str) or known or placed)
    ]
    others = [key for key in parts if key not in is_metadata]
    named = [
        k
        for k in others
        if _are_records(parts[k]) and "name" in map(role_of, parts[k][0])
    ]
    for key in known:
        if others == [key] or (
            _are_records(parts[key]) and (len(named) < 2 or key in placed)
        ):
            return [key]
    are_groups = all(
        isinstance(parts[k], list) and all(map(is_scalar, parts[k])) for k in others
    )
    if is_metadata and len(others) > 1 and not are_groups and not is_named:
        return others
    has_fields = any(isinstance(one, str | bool) for one in value.values())
    if (
        len(others) == 1
        and (is_metadata or (has_fields and _are_records(parts[others[0]])))
        and not is_named
    ):
        return others
    return placed


def _upward_lists(
    lists: dict[str, list[str]],
) -> tuple[tuple[str, ...], list[str]] | None:
    """Lists that hold a key's parents or its lineage, and not its members."""
    listed = set(chain.from_iterable(lists.values()))
    paths = list(lists.values())
    if not listed.isdisjoint(lists):
        # A hierarchy has more leaves than roots.
        if len(lists.keys() - listed) <= sum(not lists.get(one) for one in listed) + 1:
            return None
        return ("child", "parent"), [
            "".join(one + LIST_MARK for one in path) for path in paths
        ]
    if not all(paths) or len(paths) < 4:
        return None
    if len({path[0] for path in paths}) > len({path[-1] for path in paths}):
        paths = [path[::-1] for path in paths]
    steps = {step for path in paths for step in pairwise(["", *path])}
    is_shared = len(listed) <= 0.65 * sum(map(len, paths))
    if not (
        is_shared and len(steps) == len(listed) and len(set(map(tuple, paths))) > 1
    ):
        return None
    whole = (
        path if path[-1] == key else [*path, key]
        for key, path in zip(lists, paths, strict=True)
    )
    return ("name", "path"), [LIST_MARK.join(path) for path in whole]


def _linked_rows(table: Table) -> Table | None:
    """Records at one depth that name each other as parents beat the nesting."""
    links, ids = (with_role(table.header, role)[:1] for role in ("parent", "id"))
    if not (table.depths and links and ids):
        return None
    cells = [cell.rstrip(LIST_MARK) for cell in table.columns[links[0]]]
    depths = {depth for depth, cell in zip(table.depths, cells, strict=True) if cell}
    kept = [depth in depths for depth in table.depths]
    flat = replace(table.only(kept, "what holds or repeats the records"), depths=None)
    keys = table.columns[ids[0]]
    above = parent_rows(table, table.depths, keys)
    agree = sum(cell == keys[up] for cell, up in zip(cells, above, strict=True) if cell)
    is_flat = len(depths) == 1 and 2 * agree < sum(map(bool, cells))
    return (
        flat
        if is_flat and not set(cells).isdisjoint(filter(None, flat.columns[ids[0]]))
        else None
    )


def _child_lists(table: Table) -> Table | None:
    """In a flat mapping of lists, a member that is also a key is that very group."""
    if table.header != ("name",) or max(table.depths or [0]) != 1:
        return None
    names = table.columns[0]
    above = list(parent_rows(table, table.depths or [], names))
    parents = [names[row] if row >= 0 else "" for row in above]
    keys = {name for name, parent in zip(names, parents, strict=True) if not parent}
    if not any(a in keys and a != b and b for a, b in zip(names, parents, strict=True)):
        return None
    return replace(
        table, header=("child", "parent"), columns=[names, parents], depths=None
    )


def _in_one_column(table: Table) -> Table:
    """The levels of a document may each call their ids and their names otherwise."""
    for role in ("id", "name") if table.depths else ():
        places = with_role(table.header, role)
        if places and not all(table.columns[places[0]]):
            rows = zip(*(table.columns[place] for place in places), strict=True)
            table.columns[places[0]] = [next(filter(None, row), "") for row in rows]
    return table


def _with_names(ontology: Ontology, nodes: Table) -> Ontology:
    """A graph lists its names apart from its edges."""
    ids, names = nodes.find("id"), nodes.find("name", "label", "lbl")
    for node, name in zip(ids or (), names or (), strict=False):
        if name and node in ontology.parents:
            ontology.names[node] = name
    return ontology
