"""A tree comes back as itself or is refused. It never comes back as another."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_hierarchies import WRITERS, leaves, random_tree
from reader_views import offered, paths, read_saved

EXAMPLES = int(os.environ.get("HIERGEN_FUZZ_EXAMPLES", 150))


@pytest.mark.parametrize("write", WRITERS)
def test_the_same_tree_or_a_refusal(tmp_path, write):
    refused = []

    @settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)
    @given(st.randoms(use_true_random=True), st.booleans())
    def check(chance, ragged):
        nodes = random_tree(chance, ragged)
        name, text = write(chance, nodes)
        refused.append(offered(tmp_path, name, text) is not None)
        if not refused[-1]:
            found = paths(read_saved(tmp_path, name, text))
            assert sorted(found) == sorted(map(">".join, leaves(nodes))), text

    check()
    assert sum(refused) < 0.25 * len(refused)
