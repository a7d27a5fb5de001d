"""The statements of an RDF file, read without any other file or the network."""

import io
import json
import logging
import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from ...errors import HiergenError
from .. import limits
from ..containers.markup import check_entities

Sink = Callable[[str, str, str, str | None], None]
"""Takes a subject, a predicate, an object, and the language if that is a literal.

Blank nodes start with `_:`, and an untagged literal has an empty language.
"""

BASE = "hiergen:/"
"""Stands in for the file's own address, which differs between machines."""

NAMES = {
    "turtle": "Turtle",
    "ntriples": "N-Triples",
    "jsonld": "JSON-LD",
    "rdfxml": "RDF/XML",
}
_TURTLE_TOKEN = re.compile(r"""<<|>>|<[^<>\s]*+>|"(?:[^"\\\n]|\\.)*+"?|#.*""")
_STEPS = {"<<": 1, ">>": -1}


class RemoteContextError(HiergenError):
    """The file may still read as plain JSON."""


def parse_triples(text: str, source: str, format: str, sink: Sink) -> None:
    if format == "rdfxml":
        check_entities(text, source)
        _parse_xml(text, source, sink)
        return
    if format == "jsonld":
        _check_jsonld(text, source)
    elif text.count("<<") > limits.RDF_DEPTH:
        steps = (_STEPS.get(found[0], 0) for found in _TURTLE_TOKEN.finditer(text))
        if max(accumulate(steps)) > limits.RDF_DEPTH:
            raise limits.too_deep(source, limit=limits.RDF_DEPTH)
    _parse_quickly(text, source, format, sink)


def _invalid(source: str, line: int | None, format: str, cause: object) -> HiergenError:
    return HiergenError(
        f"{source}{f':{line}' if line else ''}: this is not valid {NAMES[format]}: "
        f"{str(cause).rstrip('.')[:300]}. Correct it, or check whether the file was "
        "cut short."
    )


def _parse_quickly(text: str, source: str, format: str, sink: Sink) -> None:
    """Oxigraph is many times faster than rdflib here, and never fetches anything."""
    from pyoxigraph import Literal, NamedNode, RdfFormat, parse

    # TriG takes in Turtle and N-Triples, and N-Quads differs by a fourth term.
    syntax = {"jsonld": RdfFormat.JSON_LD, "ntriples": RdfFormat.N_QUADS}
    quads = parse(text, syntax.get(format, RdfFormat.TRIG), base_iri=BASE, lenient=True)
    try:
        for quad in quads:
            subject, value = quad.subject, quad.object
            name = subject.value if type(subject) is NamedNode else str(subject)
            if type(value) is Literal:
                sink(name, quad.predicate.value, value.value, value.language or "")
            else:
                target = value.value if type(value) is NamedNode else str(value)
                sink(name, quad.predicate.value, target, None)
    except SyntaxError as error:
        cause = re.sub(r"^Parser error.*?: ", "", error.msg)
        raise _invalid(source, error.lineno, format, cause) from None


def _parse_xml(text: str, source: str, sink: Sink) -> None:
    from xml.sax import SAXParseException

    from rdflib import BNode, Graph, Literal
    from rdflib.parser import InputSource
    from rdflib.plugins.parsers.rdfxml import RDFXMLParser

    def name(term: Any) -> str:
        return f"_:{term}" if isinstance(term, BNode) else str(term)

    class Stream(Graph):
        """Hands statements on, since indexing them takes as long as parsing."""

        def add(self, triple: Any) -> "Stream":
            subject, predicate, value = triple
            language = (value.language or "") if isinstance(value, Literal) else None
            sink(name(subject), str(predicate), name(value), language)
            return self

    if re.search(r"<(\w+:)?Ontology\b[^>]*ontologyIRI=", text[:5000]):
        raise HiergenError(
            f"{source}: this is OWL/XML, not RDF. Save it as RDF/XML or as Turtle."
        )
    content = InputSource()
    content.setPublicId(BASE)
    content.setCharacterStream(io.StringIO(text.lstrip()))
    # It would log every odd address, thousands of times over.
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)
    try:
        RDFXMLParser().parse(content, Stream())
    except SAXParseException as error:
        line = error.getLineNumber()
        raise _invalid(source, line, "rdfxml", error.getMessage()) from None
    except HiergenError:
        raise
    except Exception as error:  # rdflib has no one class for faults in a file.
        raise _invalid(source, None, "rdfxml", error) from None


def _check_jsonld(text: str, source: str) -> None:
    try:
        pending = [(json.loads(text), 0)]
    except ValueError as error:
        line, cause = getattr(error, "lineno", None), getattr(error, "msg", error)
        raise _invalid(source, line, "jsonld", cause) from None
    except RecursionError:
        pending = [([], limits.RDF_DEPTH + 1)]
    while pending:
        value, depth = pending.pop()
        if depth > limits.RDF_DEPTH:
            raise limits.too_deep(source, limit=limits.RDF_DEPTH)
        if isinstance(value, dict):
            if "@context" in value or "@import" in value:
                _refuse_remote([value.get("@context"), value.get("@import")], source)
            value = value.values()
        elif not isinstance(value, list):
            continue
        pending += [(one, depth + 1) for one in value if isinstance(one, dict | list)]


def _refuse_remote(contexts: list[Any], source: str) -> None:
    for context in contexts:
        for address in context if isinstance(context, list) else [context]:
            if isinstance(address, dict):
                _refuse_chained_terms(address, source)
            elif isinstance(address, str):
                raise RemoteContextError(
                    f'{source}: its JSON-LD context is remote ("{address}"), and '
                    "hiergen opens neither the network nor other files. Paste the "
                    "context into the file, or save it as Turtle."
                )


def _refuse_chained_terms(context: dict[str, Any], source: str) -> None:
    """A term may be defined by another, which the parser follows by recursion."""
    uses = {}
    for term, meaning in context.items():
        parts = meaning.values() if isinstance(meaning, dict) else [meaning]
        names = {
            one.partition(":")[0] for one in (term, *parts) if isinstance(one, str)
        }
        uses[term] = names - {term}
    reached = set(uses)
    for _ in range(limits.RDF_DEPTH):
        reached = {name for term in reached for name in uses[term] if name in uses}
    if reached:
        raise limits.too_deep(source, limit=limits.RDF_DEPTH)
