"""SKOS, RDFS and OWL, in any RDF syntax."""

import re
from collections import defaultdict

from ...errors import HiergenError
from ...graph import reach
from ...ontology import Ontology
from ...options import Reading
from ...wording import counted
from .. import limits
from ..vocabulary import fold
from .triples import BASE, NAMES, parse_triples

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
SKOSXL = "http://www.w3.org/2008/05/skos-xl#"
OBO = "http://www.geneontology.org/formats/oboInOwl#"

_LABELS = (SKOS + "prefLabel", SKOSXL + "prefLabel", RDFS + "label")
_DEFINITIONS = (SKOS + "definition", "http://purl.obolibrary.org/obo/IAO_0000115")
_DEFINITIONS += (SKOS + "scopeNote", RDFS + "comment")
_ALIASES = (SKOS + "altLabel", SKOSXL + "altLabel", SKOS + "notation", OBO + "id")
_ALIASES += (OBO + "hasAlternativeId", OBO + "hasExactSynonym")
_BUILT_IN = {OWL + "Thing", OWL + "Nothing", RDFS + "Resource"}
_DEFINITION = re.compile(
    r"""^([ \t]*+)(?:<[\w:]++\s++rdf:(?:about|ID)=["']([^"']*)|\{? ?"@id": ?"([^"]*)"""
    r"""|<([^>\s]*)>|([\w.-]*:[^\s;,]+))""",
    re.MULTILINE,
)


class _Statements:
    """Links and literals, by predicate."""

    def __init__(self, source: str, size: int) -> None:
        self.source = source
        # Prefixes and entities abbreviate, so a short file can say a great deal.
        self.room = self.limit = limits.unpacked_bytes(size)
        self.links: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self.literals: dict[str, list[tuple[str, str, str]]] = defaultdict(list)

    def add(
        self, subject: str, predicate: str, value: str, language: str | None
    ) -> None:
        self.room -= len(subject) + len(predicate) + len(value)
        if self.room < 0:
            raise HiergenError(
                f"{self.source}: its prefixes expand to more than the limit of "
                f"{self.limit >> 20} MiB. Save it as N-Triples."
            )
        if language is None:
            self.links[predicate].append((subject, value))
        elif text := value.strip():
            self.literals[predicate].append((subject, text, language.lower()))

    def typed(self, *types: str) -> set[str]:
        return {node for node, kind in self.links[RDF + "type"] if kind in types}


def read_rdf(text: str, source: str, format: str, reading: Reading) -> Ontology:
    statements = _Statements(source, len(text))
    parse_triples(text, source, format, statements.add)
    nodes, edges, model = _hierarchy(statements)
    for relation in reading.relations:
        edges += _related(statements, relation, source)
    deprecated = statements.typed(OWL + "DeprecatedClass")
    for node, value, _ in statements.literals[OWL + "deprecated"]:
        if value.lower() in ("true", "1"):
            deprecated.add(node)
    above = defaultdict(list)
    for child, parent in edges if deprecated else ():
        above[child].append(parent)
    # A deprecated node stays for as long as a live one lies below it.
    deprecated.difference_update(reach(above, above.keys() - deprecated))
    left_out = _BUILT_IN | deprecated
    nodes.update(node for edge in edges for node in edge)
    parents: dict[str, set[str]] = {
        node: set() for node in sorted(nodes - left_out) if not node.startswith("_:")
    }
    if not parents:
        raise HiergenError(
            f"{source}: it has no SKOS concepts and no RDFS or OWL classes. If another "
            "property links children to parents, name it with --relations."
        )
    for child, parent in edges:
        if child in parents and parent in parents and child != parent:
            parents[child].add(parent)
    ontology = Ontology(source, f"{model} in {NAMES[format]}", {})
    lines = _definition_lines(text)
    if deprecated:
        ontology.skipped.append(counted(len(deprecated), "deprecated node"))
    _spell_out_labels(statements)
    language = (reading.language or "en").lower()
    labels = _texts(statements, _LABELS, language)
    definitions = _texts(statements, _DEFINITIONS, language)
    aliases = defaultdict(list)
    for predicate in _ALIASES:
        for node, value, _ in statements.literals[predicate]:
            aliases[node].append(value)
    for node, ups in parents.items():
        public, ending = node.removeprefix(BASE), _ending(node)
        ontology.parents[public] = tuple(sorted(p.removeprefix(BASE) for p in ups))
        name, *others = [*labels.get(node, ()), ending]
        ontology.names[public] = name
        if others := sorted({*others, *aliases[node]} - {name}):
            ontology.aliases[public] = tuple(others)
        if node in definitions:
            ontology.descriptions[public] = definitions[node][0]
        if line := lines.get(node) or lines.get(ending):
            ontology.lines[public] = line
    return ontology


def _hierarchy(statements: _Statements) -> tuple[set[str], list[tuple[str, str]], str]:
    """The declared nodes, the edges from child to parent, and what the model is."""
    links = statements.links
    broader = links[SKOS + "broader"] + [(b, a) for a, b in links[SKOS + "narrower"]]
    if not broader:
        broader = [(b, a) for a, b in links[SKOS + "narrowerTransitive"]]
        broader = _direct(broader + links[SKOS + "broaderTransitive"])
    concepts = statements.typed(SKOS + "Concept").union(*broader)
    # A thesaurus often declares a few classes of its own, which are not concepts.
    subclasses = [e for e in _subclass_edges(statements) if not e[1].startswith(SKOS)]
    is_shared = any(not concepts.isdisjoint(edge) for edge in subclasses)
    if concepts and len(concepts) > len(subclasses) and not is_shared:
        return concepts, broader, "SKOS"
    classes = statements.typed(OWL + "Class", RDFS + "Class")
    model = "RDFS or OWL classes" + ", and SKOS" * bool(broader)
    return classes, subclasses + broader, model


def _subclass_edges(statements: _Statements) -> list[tuple[str, str]]:
    """A subclass of an intersection is a subclass of each class in it."""
    links, parts = statements.links, defaultdict(list)
    for predicate in (OWL + "intersectionOf", RDF + "first", RDF + "rest"):
        for blank, part in links[predicate]:
            parts[blank] += [part] * (blank.startswith("_:") and part != RDF + "nil")
    edges = links[RDFS + "subClassOf"]
    return [
        (child, one)
        for child, up in edges
        for one in (reach(parts, [up]) if up in parts else [up])
    ]


def _direct(edges: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Without those that follow from two others."""
    above = defaultdict(set)
    for child, parent in edges:
        above[child].update({parent} - {child})
    direct = {
        n: ups.difference(*(above.get(up, ()) for up in ups))
        for n, ups in above.items()
    }
    return [
        (child, parent)
        for child, ups in direct.items()
        for parent in ups or above[child]
    ]


def _ending(iri: str) -> str:
    return re.split(r"[/#:;]", iri.rstrip("/#"))[-1] or iri


def _spell_out_labels(statements: _Statements) -> None:
    """In SKOS-XL a label is a resource, which has the text."""
    forms = defaultdict(list)
    for label, text, tag in statements.literals[SKOSXL + "literalForm"]:
        forms[label].append((text, tag))
    for predicate in (SKOSXL + "prefLabel", SKOSXL + "altLabel"):
        for node, label in statements.links[predicate]:
            statements.literals[predicate] += [(node, *form) for form in forms[label]]


def _texts(
    statements: _Statements, predicates: tuple[str, ...], language: str
) -> dict[str, list[str]]:
    """Best first: the language asked for, English, untagged, and then any."""
    found = defaultdict(list)
    for order, predicate in enumerate(predicates):
        for node, text, tag in statements.literals[predicate]:
            main = tag.partition("-")[0]
            misses = (tag != language, main != language.partition("-")[0])
            found[node].append((*misses, main != "en", tag != "", tag, order, text))
    return {node: [one[-1] for one in sorted(all_)] for node, all_ in found.items()}


def _related(
    statements: _Statements, relation: str, source: str
) -> list[tuple[str, str]]:
    """Edges of a property, stated outright or as an OWL restriction."""
    links = statements.links
    restricted = dict(links[OWL + "onProperty"])
    labelled = statements.literals[RDFS + "label"]
    named = {node for node, text, _ in labelled if fold(text) == fold(relation)}
    properties = {
        one
        for one in (*links, *restricted.values())
        if one in named or one == relation or fold(_ending(one)) == fold(relation)
    }
    targets = dict(links[OWL + "someValuesFrom"])
    edges = [edge for one in properties for edge in links[one]]
    edges += [
        (node, targets[blank])
        for node, blank in _subclass_edges(statements)
        if restricted.get(blank) in properties and blank in targets
    ]
    if not edges:
        used = {_ending(one) for one in (*links, *restricted.values()) if links[one]}
        used.update(map(_ending, restricted.values()))
        raise HiergenError(
            f'{source}: it has no relation "{relation}". Give --relations one of: '
            f"{', '.join(sorted(used)[:40])}."
        )
    return edges


def _definition_lines(text: str) -> dict[str, int]:
    """Parsers keep no lines. A subject is where its name is least indented."""
    best: dict[str, tuple[int, int]] = {}
    line, counted = 1, 0
    for found in _DEFINITION.finditer(text):
        line += text.count("\n", counted, found.end())
        counted = found.end()
        name, place = found[found.lastindex or 0], (len(found[1]), line)
        key = name if "://" in name else _ending(name)
        best[key] = min(best.get(key, place), place)
    return {key: line for key, (_, line) in best.items()}
