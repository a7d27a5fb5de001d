"""The reference itself, against values that follow from the definitions."""

import math

import pytest
import torch
from small_ontologies import tree_of

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.verify import Trial, assert_matches_reference
from hiergen.verify.reference import Reference
from hiergen.verify.reference_loss import ReferenceLoss

TREE = tree_of("rock; animal>cat; animal>dog")
ROCK, CAT, DOG, ROOT, ANIMAL = range(5)


def reference_of(shape, **weights):
    tensors = {
        name.replace("__", "."): torch.tensor(value, dtype=torch.float64)
        for name, value in weights.items()
    }
    return Reference(plan(TREE, shape), tensors)


def test_the_first_papers_equations():
    reference = reference_of(
        Shape(paper=True, delta=2, width=1),
        root__weight=[[2.0], [-1.0]],
        concept_0__weight=[[math.log(3) / 2], [4.0], [-2.0]],
    )
    outputs = reference.outputs(torch.ones(1, 1, dtype=torch.float64))
    # h = 2, so z = 3/4.
    assert outputs["logits"][0].tolist() == pytest.approx([-1, 6, -3])
    loss = ReferenceLoss(reference, [CAT], None, None).full(outputs)
    cross_entropy = math.log(math.exp(-1) + math.exp(6) + math.exp(-3)) - 6
    assert loss.item() == pytest.approx(cross_entropy - 5 * math.log(0.75))


def test_the_loss_of_an_unlikely_concept():
    loss = ReferenceLoss(reference_of(Shape(head="flat")), [ANIMAL], None, None)
    logits = torch.tensor([[0.0, -200.0, -200.0]], dtype=torch.float64)
    assert loss.of_classes(logits).item() == pytest.approx(200 - math.log(2))


@pytest.mark.parametrize(("bar", "answer"), [(0.4, CAT), (0.7, ANIMAL), (0.9, ROOT)])
def test_answers(bar, answer):
    reference = reference_of(Shape(head="flat"), temperature=1.0, log_prior=[0.0] * 3)
    found = reference.predict(torch.tensor([[0.2, 0.6, 0.2]]).double().log(), bar)
    assert found["chain"].tolist() == [[ANIMAL, CAT]]
    assert found["chain_probability"][0].tolist() == pytest.approx([0.8, 0.6])
    assert found["answer_index"].tolist() == [answer]


def test_a_chain_of_only_children_with_coarse_labels_alone():
    tree = tree_of(">".join(f"n{depth}" for depth in range(1200)))
    trial = Trial(targets=(tree.root, tree.index["n600"]))
    assert_matches_reference(plan(tree, Shape()), trial)
