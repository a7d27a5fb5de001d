"""Selection and condensing on random graphs, against definitions in networkx."""

import dataclasses
import os
import pickle
import subprocess
import sys

import networkx
from hypothesis import given, settings
from hypothesis import strategies as st

from hiergen.compiler.condense import condense, condensed_children
from hiergen.compiler.labels import match_labels
from hiergen.compiler.options import Selection
from hiergen.compiler.overview import count_parameters
from hiergen.compiler.selection import select_tree
from hiergen.runtime.heads import build_head
from hiergen.verify import blueprints, ontologies, selections, shapes

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def graph_of(ontology):
    return networkx.DiGraph(ontology.parents).reverse()


def classes_below(tree, concept):
    leaves = range(tree.class_count)
    return {tree.ids[leaf] for leaf in leaves if concept in tree.chain(leaf)}


@quick
@given(ontologies(), st.booleans(), st.data())
def test_a_tree_keeps_its_classes_and_only_true_edges(ontology, paper, data):
    selection = data.draw(selections(ontology))
    tree, _ = select_tree(ontology, selection, paper=paper)
    graph = graph_of(ontology)
    leaves = tuple(node for node in ontology.parents if not graph.out_degree(node))
    classes = tree.ids[: tree.root]
    assert classes == (selection.classes or leaves)

    def node_of(index):
        node = tree.ids[index]
        return node if node in graph else node.rpartition("/")[0]

    for index in tree.top_down:
        node, parent = node_of(index), node_of(tree.parents[index])
        if tree.parents[index] != tree.root or graph.in_degree(node):
            assert node == parent or graph.has_edge(parent, node)
    for concept in range(tree.root + 1, len(tree)):
        below = {node_of(concept), *networkx.descendants(graph, node_of(concept))}
        lost = below.intersection(classes) - classes_below(tree, concept)
        assert bool(lost) == (concept in tree.incomplete)
    assert match_labels(tree, classes, source="") == {n: tree.index[n] for n in classes}


@quick
@given(ontologies(), st.booleans(), st.data())
def test_the_order_of_rows_does_not_change_the_tree(ontology, paper, data):
    tree, _ = select_tree(ontology, paper=paper)
    rows = data.draw(st.permutations(list(ontology.parents)))
    parents = {node: ontology.parents[node][::-1] for node in rows}
    shuffled = dataclasses.replace(ontology, parents=parents)
    selection = Selection(classes=tree.ids[: tree.root])
    assert select_tree(shuffled, selection, paper=paper)[0] == tree


@quick
@given(ontologies())
def test_each_class_keeps_its_longest_path(ontology):
    tree, _ = select_tree(ontology)
    graph = graph_of(ontology)
    added = tree.ids[tree.root] not in graph
    for leaf, node in enumerate(tree.ids[: tree.root]):
        above = graph.subgraph({node, *networkx.ancestors(graph, node)})
        assert tree.depths[leaf] - added == networkx.dag_longest_path_length(above)


@quick
@given(ontologies(), st.floats(0.3, 1.1), st.integers(1, 4))
def test_condensing_keeps_every_class_and_only_true_ancestors(ontology, tau, delta):
    tree, _ = select_tree(ontology)
    gates = condense(tree, tau, delta)
    children = condensed_children(tree, gates)
    kept = [node for below in children.values() for node in below]
    assert sorted(kept) == [*range(tree.class_count), *gates]
    for node in tree.top_down:
        chain = tree.chain(node)[:-1]
        survivor = [tree.root, *(other for other in chain if other in gates)][-1]
        assert node not in kept or node in children[survivor]
        if node > tree.root:
            size = len(classes_below(tree, node))
            earns_gate = size >= delta and size / tree.sizes[survivor] < tau
            assert (node in gates) == earns_gate


@settings(quick, max_examples=60)
@given(blueprints(), st.integers(1, 9))
def test_parameters_are_counted_without_torch(blueprint, width):
    built = sum(p.numel() for p in build_head(blueprint, width).parameters())
    assert count_parameters(blueprint, width) == built


RENDER_RANDOM_HEADS = """
import pickle, sys
from hiergen.compiler.plan import plan
from hiergen.compiler.render import render
from hiergen.compiler.selection import select_tree
for ontology, selection, shape in pickle.load(sys.stdin.buffer):
    tree, findings = select_tree(ontology, selection, paper=shape.paper)
    print(ascii((render(plan(tree, shape), formatted=False), tree, findings)))
"""


def test_output_does_not_depend_on_the_hash_seed():
    cases = []

    @settings(quick, max_examples=60)
    @given(ontologies(), shapes(), st.data())
    def collect(ontology, shape, data):
        selection = data.draw(selections(ontology))
        if ontology.parents[last := list(ontology.parents)[-1]]:
            selection = data.draw(st.sampled_from([selection, Selection(root=last)]))
        cases.append((ontology, selection, shape))

    collect()
    outputs = {
        subprocess.run(
            [sys.executable, "-c", RENDER_RANDOM_HEADS],
            input=pickle.dumps(cases),
            env={**os.environ, "PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        ).stdout
        for seed in ("0", "1", "2")
    }
    assert len(outputs) == 1
    assert outputs.pop().count(b"\n") == len(cases)
