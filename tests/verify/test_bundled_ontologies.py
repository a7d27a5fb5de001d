import pytest

from hiergen.compiler.labels import match_labels
from hiergen.compiler.options import Options, Shape
from hiergen.compiler.overview import describe
from hiergen.compiler.pipeline import plan_source
from hiergen.runtime.heads import build_head
from hiergen.verify import Trial, assert_matches_reference


@pytest.mark.parametrize(
    ("name", "count", "first", "last"),
    [
        ("inat.json", 8142, "Hermodice carunculata", "Brefeldia maxima"),
        ("imagenet.txt", 1000, "n01440764", "n15075141"),
        ("cifar100.csv", 100, "apple", "worm"),
    ],
)
def test_classes_and_head(checkout, name, count, first, last):
    blueprint = describe(checkout / "ontologies" / name).blueprint
    tree = blueprint.tree
    assert (tree.class_count, tree.ids[0], tree.ids[count - 1]) == (count, first, last)
    targets = (0, count - 1, tree.root, blueprint.gates[-1], len(tree) - 1)
    assert_matches_reference(blueprint, Trial(targets))


def test_imagenet_as_in_the_first_paper(checkout):
    options = Options(shape=Shape(paper=True))
    overview = describe(checkout / "ontologies/imagenet.txt", options)
    facts = overview.to_json()
    assert (facts["gates"], facts["condensed_height"]) == (40, 7)
    top = {
        concept["name"]: concept["classes"]
        for concept in facts["condensed_tree"]
        if concept["parent"] == "n00001740"
    }
    assert top == {"living thing": 410, "artifact": 522, "matter": 36}
    head = build_head(overview.blueprint, 2048)
    assert sum(p.numel() for p in head.parameters()) == facts["parameters"] == 6_699_344


def test_the_deepest_parent_keeps_the_dogs_among_the_mammals(checkout):
    tree = describe(checkout / "ontologies/imagenet.txt").blueprint.tree
    assert tree.sizes[tree.names.index("mammal")] == 218


def test_bird_folders_match_a_published_spreadsheet(shared):
    labels = sorted(path.name for path in (shared / "photos/birds/train").iterdir())
    tree = plan_source(shared / "ontologies/cub200.xlsx", labels=labels).tree
    assert tree.class_count == 50
    assert set(match_labels(tree, labels, source="").values()) == set(range(50))


def test_a_speciesnet_label_matches_in_each_of_its_forms(shared):
    source = shared / "ontologies/speciesnet.txt"
    line = source.read_text().splitlines()[1]
    uuid, *_, genus, epithet, common = line.split(";")
    labels = [line, uuid, common, f"{genus} {epithet}".capitalize()]
    tree = plan_source(source, labels=labels).tree
    assert set(match_labels(tree, labels, source="").values()) == {0}
