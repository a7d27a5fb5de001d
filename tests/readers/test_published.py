"""Real published files, read with no options."""

import json

import pytest
from reader_views import class_ids, paths

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.options import Reading
from hiergen.compiler.readers import read

FIRST_AND_LAST = {
    "astronomy-thesaurus.rdf": ("/uat/0", "/uat/998"),
    "audioset.json": ("/m/05zppz", "/m/04zc0"),
    "bird-orders.newick": ("Struthioniformes", "Passeriformes"),
    "cifar100-groups.json": ("apple", "tulip"),
    "cifar100.csv": ("apple", "worm"),
    "cub200-outline.txt": ("Fulmarus glacialis", "Chordeiles"),
    "cub200.xlsx": ("Black_footed_Albatross", "Common_Yellowthroat"),
    "darwin-core-taxa.csv": ("/taxa/2", "/taxa/39"),
    "go-slim.obo": ("GO:0000003", "GO:0071941"),
    "google-products.txt": ("Live Animals", "Watercraft Steering Wheels"),
    "iab-content.tsv": ("151", "389"),
    "imagenet-synsets.txt": ("n01440764", "n15075141"),
    "inat19-val.json": ("UYRGAX", "MZILUT"),
    "inat21-edges.csv": ("Lumbricus terrestris", "Lygodium japonicum"),
    "inat21-folders.txt": ("Lumbricus/terrestris", "japonicum"),
    "nabirds/hierarchy.txt": ("295", "1010"),
    "ncbi/nodes.dmp": ("10710", "2697049"),
    "open-images.json": ("/m/0242l", "/m/0djtd"),
    "physh.jsonld": ("90d621c01e9a", "ea35a728c32e"),
    "pizza.owl": ("#American", "#Veneziana"),
    "schema-org.jsonld": ("/F31_Performance", "/CountryRepresentation/Country"),
    "seek-taxonomy.csv": ("7", "868005"),
    "speciesnet.txt": ("gazella/gazella", "blank"),
    "whatnot.yml": ("2", "2596"),
    "wordnet-edges.txt": ("n02119789", "n12990597"),
    "yolo/9k.tree": ("n05538625", "n11524451"),
}
NAMES = {
    "nabirds/hierarchy.txt": "nabirds/classes.txt",
    "ncbi/nodes.dmp": "ncbi/names.dmp",
    "yolo/9k.tree": "yolo/9k.names",
}


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "ontologies/expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", FIRST_AND_LAST)
def test_counts_ends_and_a_chain(shared, expected, name):
    ontology, facts = read(shared / "ontologies" / name), expected[name]
    classes, links = class_ids(ontology), ontology.parents.values()
    assert len(classes) == facts["classes"]
    assert len(links) == facts["nodes"]
    assert sum(not link for link in links) == facts["roots"]
    assert sum(len(link) > 1 for link in links) == facts["nodes_with_several_parents"]
    assert classes[0].endswith(FIRST_AND_LAST[name][0])
    assert classes[-1].endswith(FIRST_AND_LAST[name][1])
    assert_chain(ontology, facts)


def test_every_other_file_is_read_or_rightly_refused(shared, expected):
    for name in expected.keys() - FIRST_AND_LAST.keys() - {"imageclef.arff"}:
        ontology = read(shared / "ontologies" / name)
        assert len(class_ids(ontology)) == expected[name]["classes"], name
        assert_chain(ontology, expected[name])
    with pytest.raises(HiergenError, match="does not read"):
        read(shared / "ontologies/imageclef.arff")


def assert_chain(ontology, facts):
    reached = set(class_ids(ontology))
    for step in facts["chain_leaf_to_root"]:
        key = step.partition(" | ")
        found = [n for n in reached if {n, ontology.names.get(n)} & {key[0], key[2]}]
        assert found, step
        reached = {parent for node in found for parent in ontology.parents[node]}
    assert reached <= {"Root"}


@pytest.mark.parametrize("name", NAMES)
def test_companion_names(shared, expected, name):
    folder = shared / "ontologies"
    ontology = read(folder / name, Reading(names=folder / NAMES[name]))
    chain = [step.partition(" | ")[2] for step in expected[name]["chain_leaf_to_root"]]
    assert ">".join(reversed(chain)) in paths(ontology)
