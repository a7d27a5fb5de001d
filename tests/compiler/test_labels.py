import logging

import pytest
from small_ontologies import ontology_of, tree_of

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.labels import (
    classes_within,
    find_nodes,
    match_labels,
    match_test_labels,
    read_label_map,
)

SHOP = "Fruit>Apple>Pink-Lady; Apple>Gala; Fruit>Kiwi; Packages>Juice>Tropicana"
PETS = "all>animal>canine>dog; all>pet>dog; canine>wolf; pet>goldfish"


def matched(tree, *labels, **options):
    indices = match_labels(tree, labels, source="data", **options)
    return [tree.ids[indices[label]] for label in labels]


def test_an_id_beats_an_alias_and_an_alias_beats_a_name():
    tree = tree_of("r>a; r>b; r>c", {"b": "x", "c": "cee"}, {"c": ("a", "x")})
    assert matched(tree, "a", "x", "cee") == ["a", "c", "c"]


def test_a_number_is_an_id_and_never_a_position():
    tree = tree_of("A>7; A>1; A>01; A>15")
    assert matched(tree, "1", "01") == ["1", "01"]
    for label in ("0", "2", "001", "1.5"):
        with pytest.raises(HiergenError, match="unknown"):
            matched(tree, label)


def test_a_homonym_is_refused_bare_and_matches_by_path():
    tree = tree_of("bird>m1>gannet; plant>m2>fig", {"m1": "Morus", "m2": "Morus"})
    assert matched(tree, "plant > Morus", "bird/Morus/gannet") == ["m2", "gannet"]
    assert matched(tree, "photos/PLANT/morus") == ["m2"]
    with pytest.raises(HiergenError, match=r'"m1" \(under bird\) or "m2" \(under pl'):
        matched(tree, "Morus")


def test_a_full_path_beats_the_end_of_a_longer_one():
    names = {"a1": "a", "a2": "a", "b1": "b", "b2": "b"}
    assert matched(tree_of("x>a2>b2; a1>b1", names), "a/b") == ["b1"]


def test_a_slash_stays_in_a_name():
    tree = tree_of("Electronics>I/O Cards; Games>O Cards")
    labels = ("Electronics > I/O Cards", "Electronics/I/O Cards")
    assert matched(tree, *labels) == ["I/O Cards"] * 2


def test_loose_matches_are_reported(caplog):
    tree = tree_of("r>Black-footed albatross; r>Étourneau; r>12.Gull")
    labels = ("001.Black_footed_Albatross", "e\u0301tourneau", "007.gull")
    with caplog.at_level(logging.INFO):
        assert matched(tree, *labels) == list(tree.ids[:3])
    assert "matched 3 without regard to case" in caplog.text


@pytest.mark.parametrize(
    ("rows", "label"),
    [("r>a-b; r>a_b", "A B"), ("r>2 door; r>van", "4 door"), ("r>C; r>Go", "C++")],
)
def test_a_loose_match_does_not_guess(rows, label):
    with pytest.raises(HiergenError):
        matched(tree_of(rows), label)


def test_nested_folders_match_another_hierarchy_by_their_end():
    tree = tree_of("red>Pink-Lady; green>Kiwi; Fruit>Gala")
    labels = ("Fruit/Apple/Pink-Lady", "Fruit/Kiwi")
    assert matched(tree, *labels) == ["Pink-Lady", "Kiwi"]


def test_two_folders_of_one_name_are_not_merged():
    with pytest.raises(HiergenError, match="Packages/Juice/Kiwi"):
        matched(tree_of(SHOP), "Fruit/Kiwi", "Packages/Juice/Kiwi")


def test_a_selected_inner_node_matches_as_the_class():
    tree = tree_of("r>A>B; r>C", {"A": "ay"}, classes=("A", "B", "C"))
    labels = ("A", "ay", "r/A", "r/A/B", "A/*")
    assert matched(tree, *labels) == ["A", "A", "A", "B", "A/*"]


def test_a_concept_that_repeats_its_only_class_is_no_rival():
    tree = tree_of("r>1>2; r>3", {"1": "Wren", "2": "Wren"})
    assert matched(tree, "Wren") == ["2"]


def test_a_label_map_serves_the_rest():
    label_map = {"gala2": "Gala", "PÉ": "pink lady"}
    labels = ("gala2", "Fruit/PE\u0301", "Kiwi")
    found = matched(tree_of(SHOP), *labels, label_map=label_map)
    assert found == ["Gala", "Pink-Lady", "Kiwi"]


def test_leftovers_come_all_at_once_with_the_nearest_match():
    with pytest.raises(HiergenError) as error:
        matched(tree_of(SHOP), "Kiwi", "Galla", "Fruit/Kiwy")
    assert '"Galla" is unknown; the nearest is "Gala"' in str(error.value)
    assert '"Fruit/Kiwy" is unknown; the nearest is "Kiwi"' in str(error.value)
    assert "`label_map`" in str(error.value)


def test_an_incomplete_concept_is_no_label_but_options_may_name_it():
    tree = tree_of(PETS)
    with pytest.raises(HiergenError, match="coarse label"):
        matched(tree, "pet")
    assert find_nodes(tree, ["Pet"], source="--background") == [tree.index["pet"]]
    assert classes_within(tree, ["pet"], source="--within") == [tree.index["goldfish"]]


def test_a_checklist_may_name_what_the_head_lacks(caplog):
    tree = tree_of(SHOP)
    assert classes_within(tree, ["Apple", "Durian"], source="list") == [0, 1]
    assert "Durian" in caplog.text
    with pytest.raises(HiergenError, match="Durian"):
        classes_within(tree, ["Durian"], source="list")


def test_an_unseen_class_gets_its_ancestor_from_the_folder_path():
    tree = tree_of(SHOP)
    found = match_test_labels(tree, ["Fruit/Apple/Red/Fuji", "Kiwi"], source="test")
    assert found.unseen == {"Fruit/Apple/Red/Fuji"}
    assert [tree.ids[index] for index in found.indices.values()] == ["Kiwi", "Apple"]
    with pytest.raises(HiergenError, match=r'(?s)"Galla".*"Gala".*`ontology`'):
        match_test_labels(tree, ["Galla"], source="test")


def test_an_unseen_class_gets_its_ancestor_from_a_wider_ontology():
    tree = tree_of(SHOP)
    wider = ontology_of(f"{SHOP}; Apple>Red>Fuji; Juice>kiwi; Tools>Saw")
    labels = ["003.fuji", "kiwi", "Saw", "GALA"]
    found = match_test_labels(tree, labels, source="test", wider=wider)
    assert found.unseen == set(labels[:3])
    ids = [tree.ids[found.indices[label]] for label in labels]
    assert ids == ["Apple", "Juice", "root", "Gala"]


@pytest.mark.parametrize(
    "text",
    [
        "label,id\nPL,Pink-Lady\n01,Gala\n",
        "PL\tPink-Lady\n01\tGala\n",
        "\ufeffMap\r\n\r\nNote;ID;Label\r\nx; Pink-Lady ;PL\r\n;Gala;01\r\n;;Kiwi\r\n",
        "node,label\nPink-Lady,PL\nGala,01\nGala,01\n",
    ],
)
def test_a_label_map_reads_as_people_save_it(tmp_path, text):
    path = tmp_path / "map.csv"
    path.write_bytes(text.encode())
    assert read_label_map(path) == {"PL": "Pink-Lady", "01": "Gala"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,id\na,x\na,y\n", r'map.csv:3: .*"x" on line 2'),
        ("a\nb\n", "two columns"),
        ("a,b,c\nd,e,f\n", "two columns"),
    ],
)
def test_a_bad_label_map_is_refused(tmp_path, text, message):
    path = tmp_path / "map.csv"
    path.write_text(text)
    with pytest.raises(HiergenError, match=message):
        read_label_map(path)
