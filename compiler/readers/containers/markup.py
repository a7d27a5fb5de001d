"""XML as plain values: an element is a record of its attributes and its children."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

from ...errors import HiergenError
from .. import limits
from ..vocabulary import role_of
from .documents import Record, located

_ENTITY = re.compile(r"""<!ENTITY\s+(%\s+)?([^\s"']+)\s+("[^"]*"|'[^']*'|\w+)""")
_REFERENCE = re.compile(r"&([^\s&;#]+);")
_FIELDS = ("id", "name", "description", "alias", "note")
_HUGE = 1 << 40


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    line: int
    start: int
    text: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)
    value: Any = None


def load_xml(text: str, source: str) -> Any:
    """The content of the document's element, which is itself no node."""
    elements = _parse(text, source)
    if not any(one.attributes or "".join(one.text).strip() for one in elements[:-1]):
        # Nothing but tags, so those are the names.
        for element in elements:
            fields = {
                "name": element.tag,
                "children": [c.value for c in element.children],
            }
            element.value = Record.of(fields, element.line)
        return elements[-1].value["children"]
    uses = Counter(element.tag for element in elements)
    repeated = {
        tag
        for element in elements
        for tag, count in Counter(child.tag for child in element.children).items()
        if count > 1
    }
    _name_clades(elements)
    for element in elements:
        if uses[element.tag] == 1 and element.children:
            # What stands once, around the nodes, describes the document and no node.
            element.attributes, element.text = {}, []
            element.children = [
                child
                for child in element.children
                if child.children
                or (uses[child.tag] > 1 and role_of(child.tag) not in _FIELDS)
                or child.tag in repeated
            ]
        element.value = _record(element, repeated)
    return elements[-1].value


def _name_clades(elements: list[_Element]) -> None:
    """In phyloXML, as in Newick, a clade without a name is a node all the same."""
    clades = sorted(
        (one for one in elements if one.tag == "clade"), key=lambda one: one.start
    )
    for number, clade in enumerate(clades):
        taxa = (
            one
            for child in clade.children
            if child.tag == "taxonomy"
            for one in child.children
        )
        names = [one for one in (*clade.children, *taxa) if one.tag.endswith("name")]
        clade.attributes = {"name": "".join(names[0].text) if names else f"#{number}"}


def _record(element: _Element, repeated: set[str]) -> Any:
    text = " ".join("".join(element.text).split())
    is_field = role_of(element.tag) in _FIELDS
    if not element.children and (not element.attributes or (text and is_field)):
        return located(text, element.line)
    record = Record.of(element.attributes, element.line)
    if text:
        record.setdefault("text", text)
    for child in element.children:
        if isinstance(child.value, str) and child.tag not in repeated:
            record[child.tag] = child.value
        elif isinstance(record.get(child.tag), list):
            record[child.tag].append(child.value)
        else:
            record[child.tag] = [child.value]
    return record


def _parse(text: str, source: str) -> list[_Element]:
    """Every element, each after its children. Expat opens nothing by itself."""
    check_entities(text, source)
    parser = expat.ParserCreate()
    opened: list[_Element] = []
    closed: list[_Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(opened) >= limits.DEPTH:
            raise limits.too_deep(source, parser.CurrentLineNumber)
        own = {k: v for k, v in attributes.items() if not k.startswith(("xml", "xsi:"))}
        element = _Element(
            tag.rpartition(":")[2],
            own,
            parser.CurrentLineNumber,
            parser.CurrentByteIndex,
        )
        if opened:
            opened[-1].children.append(element)
        opened.append(element)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: closed.append(opened.pop())
    parser.CharacterDataHandler = lambda part: opened[-1].text.append(part)
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise HiergenError(
            f"{source}:{error.lineno}: this is not valid XML: "
            f"{expat.ErrorString(error.code)}. Correct it, or check whether the file "
            "was cut short."
        ) from None
    return closed


def check_entities(text: str, source: str) -> None:
    """Real OWL shortens addresses with entities, so they are measured, not banned."""
    sizes: dict[str, int] = {}

    def expansion(part: str) -> int:
        return sum(sizes.get(name, 0) for name in _REFERENCE.findall(part))

    declared = _ENTITY.findall(text)
    later = {name for _, name, _ in declared}
    for parameter, name, value in declared:
        if parameter or value[0] not in "\"'":
            raise HiergenError(
                f'{source}: the entity "{name}" stands for another file, which hiergen '
                "never opens. Write its content in its place."
            )
        # What cannot be measured in one pass counts as too large.
        is_disguised = re.search(r"&#(0*38|x0*26);(?!#)", value)
        looks_ahead = any(
            other in later and other not in sizes for other in _REFERENCE.findall(value)
        )
        size = _HUGE if is_disguised or looks_ahead else len(value) + expansion(value)
        sizes.setdefault(name, min(size, _HUGE))
    if sizes and expansion(text) > (limit := max(1 << 20, 10 * len(text))):
        raise HiergenError(
            f"{source}: its XML entities expand to more than the limit of "
            f"{limit >> 20} MiB. Write their content in their place."
        )
