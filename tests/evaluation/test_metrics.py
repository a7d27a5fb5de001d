"""The metrics against values worked out by hand, on this tree:

thing > animal > mammal > cat, dog
      > animal > gull
      > plant > oak, fir
      > rock
"""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_heads import TREE, tree_of

from hiergen.runtime import metrics
from hiergen.runtime.ancestry import Ancestry


def indices(text):
    return np.array([TREE.index.get(node, -1) for node in text.split()])


def test_chain_overlap():
    truth = indices("cat cat    cat cat   thing thing  gull")
    found = indices("cat mammal dog thing thing animal oak")
    overlap = metrics.chain_overlap(TREE, truth, found)
    assert overlap.difference.tolist() == [0, 1, 2, 3, 0, 1, 4]
    assert overlap.precision == pytest.approx([1, 1, 2 / 3, 0, 1, 0, 0])
    assert overlap.recall == pytest.approx([1, 2 / 3, 2 / 3, 0, 1, 0, 0])


def test_concept_overlap_counts_only_gated_concepts():
    truth = indices("cat cat gull rock rock oak")
    chains = indices("animal mammal  animal -  animal mammal  - -  plant -  - -")
    gates = indices("animal mammal plant")
    overlap = metrics.concept_overlap(TREE, gates, truth, chains.reshape(-1, 2))
    assert overlap.exact.tolist() == [True, False, False, True, False, False]
    assert overlap.precision.tolist() == [1, 1, 0.5, 1, 0, 0]
    assert overlap.recall.tolist() == [1, 0.5, 1, 1, 0, 0]
    assert overlap.iou.tolist() == [1, 0.5, 0.5, 1, 0, 0]
    condensed = metrics.concept_overlap(
        TREE, indices("mammal"), indices("cat"), indices("mammal")[None]
    )
    assert condensed.exact.tolist() == [True]


def test_distance_is_the_height_of_the_common_ancestor():
    truth, found = indices("cat cat cat cat oak"), indices("cat dog gull rock fir")
    assert metrics.distance(TREE, truth, found).tolist() == [0, 1, 2, 3, 1]
    assert metrics.distance(TREE, indices("cat"), found[None, :3]).tolist() == [1]
    assert metrics.has_other_chain(TREE, truth, found).tolist() == [0, 0, 1, 1, 0]


def test_information():
    truth, answers = indices("cat " * 5), indices("cat mammal animal thing plant")
    assert metrics.is_right(TREE, truth, answers).tolist() == [1, 1, 1, 1, 0]
    assert metrics.information(TREE, truth, answers) == pytest.approx(
        [1, 1 - math.log(2, 6), 1 - math.log(3, 6), 0, 0]
    )


def test_one_class_divides_by_nothing():
    tree, zero = tree_of({"only": "root", "root": None}), np.array([0])
    assert metrics.information(tree, zero, zero).tolist() == [1]


def test_levels():
    truth, levels = indices("cat cat cat cat rock"), np.array([0, 2, 3, -1, 2])
    wanted = indices("thing mammal cat cat rock")
    assert metrics.at_levels(TREE, truth, levels).tolist() == wanted.tolist()


def test_overlap_of_masks():
    true = np.array([[1, 1, 0], [0, 0, 0], [0, 0, 0]], bool)
    found = np.array([[0, 1, 1], [0, 0, 0], [1, 0, 0]], bool)
    assert metrics.Overlap.of_masks(true, found).iou == pytest.approx([1 / 3, 1, 0])


@st.composite
def trees(draw):
    # A parent among the last few nodes makes deep trees as well as wide ones.
    steps = draw(st.lists(st.integers(1, 4), min_size=1, max_size=40))
    parents = {"0": None} | {str(n): str(max(0, n - s)) for n, s in enumerate(steps, 1)}
    inner = set(parents.values())
    return tree_of({n: parents[n] for n in sorted(parents, key=inner.__contains__)})


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(trees())
def test_ancestry_agrees_with_walking_the_tree(tree):
    nodes, every = Ancestry(tree), np.arange(len(tree))
    lines = [[tree.root, *tree.chain(index)] for index in every]
    contains = np.array([[above in line for line in lines] for above in every])
    common = [[[n for n in a if n in b][-1] for b in lines] for a in lines]
    at_depth = [[line[: depth + 1][-1] for depth in every] for line in lines]
    assert (nodes.contains(every[:, None], every) == contains).all()
    assert nodes.common(every[:, None], every).tolist() == common
    assert nodes.at_depth(every[:, None], every).tolist() == at_depth
    assert (nodes.count_below(every[::2]) == contains[:, ::2].sum(1)).all()
    assert (nodes.count_above(every[::2]) == contains[::2].sum(0)).all()
