"""JSON and YAML as plain values. Every scalar is text, so "01" stays "01"."""

import json
import json.scanner
import re
import sys
from collections.abc import Iterator
from typing import Any

from ...errors import HiergenError
from .. import limits

_BRACE = re.compile(r'(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+([{}]?)')
_ESCAPE = re.compile(r"(?i)\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)")
_YAML_NULLS = ("", "~", "null", "Null", "NULL")


class Record(dict[str, Any]):
    """A mapping that knows where it starts."""

    __slots__ = ("line",)
    line: int

    @classmethod
    def of(cls, fields: Any, line: int) -> "Record":
        record = cls(fields)
        record.line = line
        return record


class Located(str):
    """A scalar that knows its line."""

    line: int


def located(text: str, line: int) -> Located:
    value = Located(text)
    value.line = line
    return value


def is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def text_of(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).strip() if isinstance(value, str) else ""


class Locator:
    """JSON keeps no lines, so its scalars are looked for, in document order."""

    def __init__(self, text: str) -> None:
        self.text, self.offset, self.line, self.misses = text, 0, 1, 0

    def __call__(self, value: Any) -> int:
        if isinstance(value, list):
            return next(iter([self(v) for v in value if is_scalar(v)]), self.line)
        if hasattr(value, "line"):
            return value.line
        if isinstance(value, str) and self.misses < 20:
            for spelling in (f'"{value}"', json.dumps(value), value):
                found = self.text.find(spelling, self.offset, self.offset + 100_000)
                if found >= 0:
                    self.line += self.text.count("\n", self.offset, found)
                    self.offset = found + 1
                    return self.line
            self.misses += 1
        return self.line


def load_json(text: str, source: str) -> Any:
    try:
        return _load_json(text, source, deep=False)
    except RecursionError:
        pass
    # The scanner written in Python needs no C stack, so it may safely go deeper.
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(usual + 4 * limits.DEPTH)
    try:
        return _load_json(text, source, deep=True)
    except RecursionError:
        raise limits.too_deep(source) from None
    finally:
        sys.setrecursionlimit(usual)


def _load_json(text: str, source: str, deep: bool) -> Any:
    lines = _object_lines(text)

    def record(pairs: list[tuple[str, Any]]) -> Record:
        made = Record.of(pairs, next(lines, 1))
        if len(made) < len(pairs):
            made.clear()
            for key, value in pairs:
                _put(made, key, value, source)
        return made

    decoder: Any = json.JSONDecoder(
        object_pairs_hook=record,
        parse_int=str,
        parse_float=lambda number: number.removesuffix(".0"),
        parse_constant=lambda _: None,
    )
    if deep:
        decoder.scan_once = vars(json.scanner)["py_make_scanner"](decoder)
    values, end = [], len(text) - len(text.lstrip())
    try:
        # Several values in a row are JSON Lines.
        while end < len(text):
            value, end = decoder.raw_decode(text, end)
            values.append(value)
            while text[end : end + 1].isspace():
                end += 1
    except json.JSONDecodeError as error:
        raise HiergenError(
            f"{source}:{error.lineno}: this is not valid JSON: {error.msg} (column "
            f"{error.colno}). Correct it, or check whether the file was cut short."
        ) from None
    _refuse_half_characters(text, source)
    return values[0] if len(values) == 1 else values


def _refuse_half_characters(text: str, source: str) -> None:
    """JSON can escape half of a character, which no file could then hold."""
    for found in _ESCAPE.finditer(text) if re.search(r"\\u[dD]", text) else ():
        if found[1]:
            line = text.count("\n", 0, found.start()) + 1
            raise HiergenError(
                f"{source}:{line}: {found[0]} is half of a character. Correct it."
            )


def _object_lines(text: str) -> Iterator[int]:
    """The first line of each object, in the order in which the objects end."""
    opened, line, counted = [], 1, 0
    for found in _BRACE.finditer(text):
        if found[1] == "{":
            line += text.count("\n", counted, found.end())
            counted = found.end()
            opened.append(line)
        elif opened:
            yield opened.pop()


def _put(record: Record, key: str, value: Any, source: str) -> None:
    if key in record and record[key] is not value:
        raise HiergenError(
            f'{source}:{getattr(key, "line", record.line)}: the key "{key}" appears '
            "twice in one mapping, so one of its values would be lost. Join the two."
        )
    record[key] = value


def load_yaml(text: str, source: str) -> Any:
    """From the parser's events, to count what aliases expand to as they are met."""
    import yaml

    most = max(limits.FREE_VALUES, len(text))
    anchors: dict[str, tuple[Any, int]] = {}
    # For each open collection: its members, its first event and the count before it.
    stack: list[tuple[list[Any], Any, int]] = [([], None, 0)]
    count = 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            line, start, before = event.start_mark.line + 1, event, count
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(([], event, count))
                if len(stack) > limits.YAML_DEPTH:
                    raise limits.too_deep(source, line, limits.YAML_DEPTH)
                continue
            if isinstance(event, yaml.ScalarEvent):
                value, size = _scalar(event, line), 1 + len(event.value) // 16
            elif isinstance(event, yaml.CollectionEndEvent):
                value, start, before = stack.pop()
                if isinstance(event, yaml.MappingEndEvent):
                    value = _mapping(value, start.start_mark.line + 1, source)
                size = 1
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise HiergenError(
                        f"{source}:{line}: the alias *{event.anchor} points to itself "
                        "or to nothing. Correct it or, if it is a name, quote it."
                    )
                value, size = anchors[event.anchor]
            else:
                continue
            count += size
            if count > most:
                raise HiergenError(
                    f"{source}:{line}: its aliases expand to more than the limit of "
                    f"{most:,} values. Write the hierarchy as an edge list."
                )
            if anchor := getattr(start, "anchor", None):
                anchors[anchor] = (value, count - before)
            stack[-1][0].append(value)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise HiergenError(
            f"{source}{f':{mark.line + 1}' if mark else ''}: this is not valid YAML: "
            f"{getattr(error, 'problem', None) or 'it has a control character'}. "
            "Correct it, or check whether the file was cut short."
        ) from None
    documents = [document for document in stack[0][0] if document is not None]
    return documents[0] if len(documents) == 1 else documents


def _scalar(event: Any, line: int) -> Located | None:
    is_null = not event.style and event.value in _YAML_NULLS
    return None if is_null else located(event.value, line)


def _mapping(members: list[Any], line: int, source: str) -> Record:
    record, merged = Record.of((), line), []
    for key, value in zip(members[::2], members[1::2], strict=True):
        if isinstance(key, list | dict):
            raise HiergenError(f"{source}:{line}: a key here is not a name. Quote it.")
        if key == "<<":
            merged += value if isinstance(value, list) else [value]
        else:
            _put(record, "null" if key is None else key, value, source)
    for other in merged:
        for key, value in other.items() if isinstance(other, dict) else ():
            record.setdefault(key, value)
    return record
