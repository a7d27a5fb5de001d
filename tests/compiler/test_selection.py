import itertools
import logging

import pytest
from small_ontologies import ontology_of, paths_of, tree_of

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.ontology import Finding
from hiergen.compiler.options import Selection
from hiergen.compiler.selection import select_tree

PETS = "all>animal>canine>dog; all>pet>dog; canine>wolf; pet>goldfish"


def test_several_roots_get_one_added_root():
    tree = tree_of("rock; animal>cat; animal>dog")
    assert paths_of(tree) == ["root>rock", "root>animal>cat", "root>animal>dog"]


def test_the_added_root_does_not_take_an_id_of_the_source():
    assert paths_of(tree_of("root>a; b")) == ["root*>root>a", "root*>b"]


def test_a_single_node_is_a_class_below_a_root():
    assert paths_of(tree_of("only")) == ["root>only"]


def test_the_deepest_parent_is_kept_and_the_other_edge_reported():
    tree, findings = select_tree(ontology_of(PETS))
    assert paths_of(tree)[0] == "all>animal>canine>dog"
    assert [(f.kind, f.line) for f in findings] == [("dropped-edge", 1)]
    assert '"pet"' in findings[0].message
    assert [tree.ids[index] for index in tree.incomplete] == ["pet"]


def test_a_tie_goes_to_the_smallest_id_in_any_row_order():
    for rows in itertools.permutations(["a>pet", "a>canine", "pet>dog", "canine>dog"]):
        assert paths_of(tree_of(";".join(rows))) == ["a>canine>dog"]


def test_the_paper_keeps_the_first_parent_of_a_depth_first_search():
    ontology = ontology_of("r>b>c>dog; r>a>dog; c>wolf")
    tree, _ = select_tree(ontology, paper=True)
    assert paths_of(tree) == ["r>a>dog", "r>b>c>wolf"]
    assert {tree.ids[index] for index in tree.incomplete} == {"b", "c"}


def test_a_shortcut_edge_leaves_its_concept_complete():
    assert tree_of("r>a>b>c; a>c; r>d").incomplete == ()


def test_a_cycle_is_printed_with_its_lines():
    with pytest.raises(
        HiergenError, match=r'test.csv:1: .*a > b > a.\n.*"b" on line 2'
    ):
        tree_of("root>a; a>b; b>a")


def test_a_correction_breaks_a_cycle():
    assert paths_of(tree_of("root>a; a>b; b>a", parent=("a=root",))) == ["root>a>b"]


def test_classes_select_and_order():
    tree = tree_of("r>a>x; a>y; r>b>z", classes=("y", "x"))
    assert paths_of(tree) == ["r>a>y", "r>a>x"]


def test_a_selected_inner_node_is_a_class_beside_its_children():
    tree = tree_of("A>B; A>C", classes=("A", "B", "C"))
    assert paths_of(tree) == ["A/*>A", "A/*>B", "A/*>C"]


def test_a_selected_inner_node_with_nothing_selected_below_is_a_plain_class():
    assert paths_of(tree_of("r>A>B; r>C", classes=("A", "C"))) == ["r>A", "r>C"]


def test_a_class_listed_twice_is_refused():
    with pytest.raises(HiergenError, match='"cat" and "Cat" are the same class'):
        tree_of("r>cat; r>dog", classes=("cat", "Cat", "dog"))


def test_unknown_classes_are_listed_all_at_once():
    with pytest.raises(HiergenError, match=r'(?s)"kat".*"cat".*"dogg".*"dog"'):
        tree_of("r>cat; r>dog", classes=("kat", "dogg"))


def test_root_keeps_what_is_below_it_whichever_parent_would_win():
    assert paths_of(tree_of(PETS, root="pet")) == ["pet>dog", "pet>goldfish"]


def test_exclude_keeps_nodes_that_have_another_parent():
    tree = tree_of(PETS, exclude=("canine",))
    assert paths_of(tree) == ["all>pet>dog", "all>pet>goldfish"]


def test_classes_that_an_option_leaves_out_are_reported():
    selection = Selection(classes=("wolf", "goldfish"), exclude=("wolf",))
    tree, findings = select_tree(ontology_of(PETS), selection)
    assert paths_of(tree) == ["all>pet>goldfish"]
    assert "leaves out 1" in findings[0].message


def test_a_concept_emptied_by_a_correction_is_no_class():
    assert paths_of(tree_of("r>a>x; r>b>y", parent=("x=b",))) == ["r>b>x", "r>b>y"]


def test_an_id_in_a_correction_may_hold_an_equals_sign():
    tree = tree_of("r>a>q=1; r>p=2>y", parent=("q=1=p=2",))
    assert paths_of(tree)[0] == "r>p=2>q=1"


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"parent": ("dog",)}, "CHILD=PARENT"),
        ({"parent": ("dog=pett",)}, 'nearest is "pet"'),
        ({"parent": ("dog=pet", "dog=canine")}, "two parents"),
        ({"parent": ("animal=dog",)}, "cycle"),
        ({"root": "nothing"}, "`root`"),
        ({"exclude": ("all",)}, "no class is left"),
        ({"classes": ()}, "no class is left"),
    ],
)
def test_bad_selections_are_refused(selection, message):
    with pytest.raises(HiergenError, match=message):
        tree_of(PETS, **selection)


def test_classes_come_from_labels_in_the_order_of_the_source(caplog):
    ontology = ontology_of("r>A>B; A>C; r>D>E; r>F")
    with caplog.at_level(logging.INFO):
        tree, _ = select_tree(ontology, labels=["D", "C", "A", "B"])
    assert paths_of(tree) == ["r>A>B", "r>A>C", "r>D"]
    assert "2 of the 4 classes" in caplog.text


def test_the_class_order_of_the_source_wins_over_its_file_order():
    ontology = ontology_of("r>a; r>b; r>c", classes=("c", "b", "a"))
    assert select_tree(ontology)[0].ids[:3] == ("c", "b", "a")
    assert select_tree(ontology, labels=["a", "c"])[0].ids[:2] == ("c", "a")


@pytest.mark.parametrize("labels", [["dog", "goldfish", "pet"], ["dog", "wolf", "pet"]])
def test_a_coarse_label_that_lost_classes_is_refused(labels):
    with pytest.raises(HiergenError, match=r'"pet" as a coarse label.*`parent='):
        select_tree(ontology_of(PETS), labels=labels)


def test_findings_about_nodes_that_are_not_selected_are_left_out():
    about = [(), ("wolf",), ("goldfish",)]
    findings = [Finding("other", "odd", "test.csv", nodes=nodes) for nodes in about]
    ontology = ontology_of(PETS, findings=findings)
    assert select_tree(ontology, Selection(classes=("wolf",)))[1] == findings[:2]


def test_a_generated_head_keeps_its_classes_whatever_the_labels():
    ontology = ontology_of("r>a; r>b; r>c", tree=tree_of("r>a; r>b; r>c"))
    assert select_tree(ontology, labels=["a"])[0] is ontology.tree
    without_b, _ = select_tree(ontology, Selection(exclude=("b",)), labels=["a"])
    assert paths_of(without_b) == ["r>a", "r>c"]


@pytest.mark.parametrize("paper", [False, True])
def test_a_very_deep_tree_needs_no_recursion(paper):
    ontology = ontology_of(">".join(f"n{depth}" for depth in range(5000)))
    assert select_tree(ontology, paper=paper)[0].depths[0] == 4999


def test_a_selection_from_a_generated_head_remembers_lost_classes():
    edges = "all>animal>canine>dog; canine>wolf; all>pet>goldfish"
    ontology = ontology_of(edges, tree=tree_of(PETS))
    tree, _ = select_tree(ontology, Selection(exclude=("wolf",)))
    assert tree.incomplete == (tree.index["pet"],)
