"""RDF, OBO, Newick and NCBI dumps."""

import pytest
import rdflib
from reader_views import class_ids, kinds, paths, read_saved

from hiergen.compiler.errors import HiergenError

PREFIXES = """@prefix : <http://example.org/> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
"""
SKOS = f"""{PREFIXES}:top a skos:Concept; skos:narrower :e, :d .
:a skos:broader :top; skos:prefLabel "Hund"@de, "dog"@en-GB, "canis" .
:b skos:broader :top; skos:prefLabel "chat"@fr, "cat"@en, "felis" .
:c skos:broader :top; skos:prefLabel "hibou"@fr, "strix"; skos:altLabel "owl" .
:d skos:prefLabel "chêne"@fr .
:old a skos:Concept; skos:broader :top; owl:deprecated true .
:Local a owl:Class; rdfs:subClassOf skos:Concept .
"""
OWL = f"""{PREFIXES}:Cell a owl:Class; rdfs:subClassOf owl:Thing .
:Neuron a owl:Class; rdfs:subClassOf :Cell .
:P50 rdfs:label "part of" .
:Axon a owl:Class; rdfs:subClassOf [owl:onProperty :P50; owl:someValuesFrom :Neuron] .
"""
OBO = r"""format-version: 1.2

[Term]
id: X:1
name: cell\! {source="a"} ! a comment
alt_id: X:2
synonym: "unit of life" EXACT []
relationship: develops_from X:3

[Term]
id: X:2
is_obsolete: true

[Term]
id: X:3
name: early
is_a: X:1 ! cell

[Term]
id: X:4
name: wall
is_a: Y:9
relationship: BFO:50 X:3

[Typedef]
id: BFO:50
name: part of
"""


@pytest.mark.parametrize(
    ("name", "syntax"),
    [
        ("a.ttl", "turtle"),
        ("a.owl", "turtle"),
        ("a.nt", "nt"),
        ("a.rdf", "xml"),
        ("a.xml", "pretty-xml"),
        ("a.json", "json-ld"),
        ("unnamed", "nt"),
    ],
)
def test_skos_in_every_syntax(tmp_path, name, syntax):
    text = rdflib.Graph().parse(data=SKOS, format="turtle").serialize(format=syntax)
    ontology = read_saved(tmp_path, name, text, language="de")
    assert paths(ontology) == ["top>Hund", "top>cat", "top>strix", "top>chêne", "top>e"]
    assert {"owl", "hibou", "c"} == set(ontology.aliases["http://example.org/c"])


def test_english_is_the_default_and_concepts_have_lines(tmp_path):
    ontology = read_saved(tmp_path, "a.ttl", SKOS)
    assert paths(ontology)[0] == "top>dog"
    assert ontology.lines["http://example.org/b"] == 7


def test_relative_addresses_do_not_depend_on_the_folder(tmp_path):
    text = PREFIXES + "<#a> rdfs:subClassOf <#b> ."
    assert read_saved(tmp_path, "a.ttl", text).parents == {"#a": ("#b",), "#b": ()}


def test_owl_restrictions_are_followed_when_asked_for(tmp_path):
    assert paths(read_saved(tmp_path, "a.ttl", OWL)) == ["Axon", "Cell>Neuron"]
    ontology = read_saved(tmp_path, "a.ttl", OWL, relations=("part_of",))
    assert paths(ontology) == ["Cell>Neuron>Axon"]
    with pytest.raises(HiergenError, match=r"`relations` one of:.*P50"):
        read_saved(tmp_path, "a.ttl", OWL, relations=("eats",))


def test_obo(tmp_path):
    ontology = read_saved(tmp_path, "a.obo", OBO)
    assert paths(ontology) == ["cell!>early", "wall"]
    assert ontology.aliases["X:1"] == ("X:2", "unit of life")
    assert kinds(ontology) == ["dangling"]
    assert ontology.findings[0].line == 19
    ontology = read_saved(tmp_path, "a.txt", OBO, relations=("part_of",))
    assert paths(ontology) == ["cell!>early>wall"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nwk", "[&R] ((a_b:1e-3,'c, ''d''':2)95:1[&&NHX:S=x],\n(e)E)top:0;\n"),
        ("a.tree", "((a_b,'c, ''d''')0.9/80,(e)E)top;"),
        (
            "a.txt",
            "#NEXUS\nbegin trees;\ntranslate 1 a_b,\n3 e;\n"
            "tree one = ((1,'c, ''d'''),(3)E)top;\nend;",
        ),
    ],
)
def test_newick(tmp_path, name, text):
    ontology = read_saved(tmp_path, name, text)
    assert paths(ontology) == ["top>#1>a_b", "top>#1>c, 'd'", "top>E>e"]


@pytest.mark.parametrize(
    "text", ["((a,b),c", "(a,b));", "(a,,b);", "(a,b);(c,d);", "('a"]
)
def test_broken_newick(tmp_path, text):
    with pytest.raises(HiergenError, match=r"a\.nwk:1: this is not one whole Newick"):
        read_saved(tmp_path, "a.nwk", text)


def test_ncbi_dumps(tmp_path):
    def dump(*rows):
        return "".join("\t|\t".join(row) + "\t|\n" for row in rows)

    names = tmp_path / "names.dmp"
    names.write_text(
        dump(("9", "human", "", "common name"), ("9", "Homo", "", "scientific name"))
    )
    nodes = dump(("1", "1", "no rank", ""), ("9", "1", "genus", ""))
    ontology = read_saved(tmp_path, "nodes.dmp", nodes, names=names)
    assert class_ids(ontology) == ["9"]
    assert (ontology.names, ontology.ranks) == ({"9": "Homo"}, {"9": "genus"})
    assert ontology.aliases == {"9": ("human",)}
    with pytest.raises(HiergenError, match="`names`"):
        read_saved(tmp_path, "names.dmp", names.read_text())
