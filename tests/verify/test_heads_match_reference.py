import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiergen.verify import assert_matches_reference, blueprints, trials

KINDS = [("flat", False), *[(h, p) for h in ("gated", "sgca") for p in (False, True)]]


@pytest.mark.parametrize(("head", "paper"), KINDS)
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_outputs_losses_and_gradients(head, paper, data):
    blueprint = data.draw(blueprints(head, paper))
    assert_matches_reference(blueprint, data.draw(trials(blueprint)))
