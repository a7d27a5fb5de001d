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


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (
            ":b rdfs:subClassOf :a . :c rdfs:subClassOf :a . :d skos:broader :c .",
            "a>b a>c>d",
        ),
        (
            ":b rdfs:subClassOf :a; owl:deprecated true . :c rdfs:subClassOf :b .",
            "a>b>c",
        ),
        (":c rdfs:subClassOf [owl:intersectionOf (:a [owl:onProperty :p])] .", "a>c"),
        (":c skos:broaderTransitive :a, :b . :b skos:broaderTransitive :a .", "a>b>c"),
    ],
)
def test_edges_that_are_stated_in_other_ways(tmp_path, statements, expected):
    ontology = read_saved(tmp_path, "a.ttl", PREFIXES + statements)
    assert paths(ontology) == expected.split()
    assert max(map(len, ontology.parents.values())) == 1


def test_labels_as_resources_and_definitions(tmp_path):
    text = f"""{PREFIXES}@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
    :b skos:broader :a; xl:altLabel [xl:literalForm "hound"@en];
       skos:definition "Es bellt."@de, "It barks."@en ."""
    ontology = read_saved(tmp_path, "a.ttl", text)
    assert ontology.aliases["http://example.org/b"] == ("hound",)
    assert ontology.descriptions == {"http://example.org/b": "It barks."}


def test_plain_keys_need_no_remote_context(tmp_path):
    text = """{"@context": "http://127.0.0.1:1/a", "uri": "u", "conceptSet": [
    {"uri": "u1", "prefLabel": {"de": "Tier", "en-US": "animal"}},
    {"uri": "u2", "prefLabel": {"en-US": "dog"}, "broader": ["u1"]},
    {"uri": "u3", "prefLabel": {"en-US": "dodo"}, "broader": ["u1"],
     "retired": "1690"}]}"""
    assert paths(read_saved(tmp_path, "a.json", text)) == ["animal>dog"]


def test_obo_comments_definitions_and_conditional_edges(tmp_path):
    text = (
        '[Term] ! see: x\nid: a\ndef: "The \\"top\\"." [ref]\n[Term]\nid:'
        ' b\n[Term]\nid: c\nis_a: a {source="x"}\nis_a: b {gci_relation="part_of",'
        ' gci_filler="T:1"} ! b\n'
    )
    ontology = read_saved(tmp_path, "a.obo", text)
    assert ontology.parents == {"a": (), "b": (), "c": ("a",)}
    assert ontology.descriptions == {"a": 'The "top".'}


@pytest.mark.parametrize(
    "text",
    [
        "(A:[&rate=1]48,'b, c':[&r={1,2}]2)top;",
        "#NEXUS\ntranslate 1 A, 2 'b, c';\ntree t [&lnP=-1] = [&R] (1,2)top;",
    ],
)
def test_comments_and_quotes_anywhere_in_a_tree(tmp_path, text):
    assert paths(read_saved(tmp_path, "a.tre", text)) == ["top>A", "top>b, c"]
