"""A generated head is an ordinary, well-behaved PyTorch module."""

import copy
import pickle

import pytest
import torch
from small_heads import (
    BLUEPRINTS,
    PARENTS,
    WIDTH,
    every_head,
    inputs_for,
    module_of,
    tree_of,
)
from torch._dynamo.testing import CompileCounter

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.runtime.heads import build_head, lasting_weights

TARGET = torch.tensor([0, 3, 7, 6])


def assert_same(head, other, inputs):
    torch.testing.assert_close(other.classify(inputs), head.classify(inputs))


@every_head
def test_copies_and_pickles(blueprint):
    head, inputs = build_head(blueprint, WIDTH), inputs_for(blueprint)
    assert_same(head, copy.deepcopy(head), inputs)
    assert_same(head, pickle.loads(pickle.dumps(head)), inputs)


@every_head
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_low_precision_stays_close(blueprint, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    head, inputs = build_head(blueprint, WIDTH), inputs_for(blueprint)
    expected = head(inputs, TARGET).item()
    head, inputs, target = head.to(device), inputs.to(device), TARGET.to(device)
    with torch.autocast(device, torch.bfloat16):
        assert head(inputs, target).item() == pytest.approx(expected, rel=0.05)
        assert head.classify(inputs)["chain_probability"].dtype == torch.float32
    head, inputs = head.bfloat16(), inputs.bfloat16()
    assert head(inputs, target).item() == pytest.approx(expected, rel=0.05)
    assert head.classify(inputs)["chain_probability"].dtype == torch.float32
    build_head(blueprint, WIDTH).load_state_dict(head.state_dict())


@every_head
def test_loads_after_the_meta_device(blueprint):
    head = build_head(blueprint, WIDTH)
    with torch.device("meta"):
        empty = build_head(blueprint, WIDTH)
    empty.to_empty(device="cpu").load_state_dict(head.state_dict())
    assert_same(head, empty, inputs_for(blueprint))


@every_head
def test_compiles_whole_and_once_for_all_batch_sizes(blueprint):
    torch.compiler.reset()
    head, counter = build_head(blueprint, WIDTH), CompileCounter()

    def everything(inputs, target, **level):
        return head(inputs), head(inputs, target, **level), head.classify(inputs)

    compiled = torch.compile(everything, backend=counter, fullgraph=True)
    for batch in (4, 7, 9, 30):
        inputs, target = inputs_for(blueprint, batch), torch.arange(batch) % 10
        level = {"level": target % 3} if blueprint.level_predictor else {}
        torch.testing.assert_close(
            compiled(inputs, target, **level), everything(inputs, target, **level)
        )
    # Once for the first size, and once for every other.
    assert counter.frame_count == 2


@every_head
def test_every_parameter_is_in_the_loss(blueprint):
    """DistributedDataParallel fails on a parameter that gets no gradient."""
    head = build_head(blueprint, WIDTH)
    level = {"level": TARGET % 3} if blueprint.level_predictor else {}
    head(inputs_for(blueprint), TARGET, **level).backward()
    assert all(parameter.grad is not None for parameter in head.parameters())


@pytest.mark.parametrize("strict", [True, False])
def test_weights_for_another_class_order_are_refused(strict):
    swapped = {"dog": "mammal", "oak": "plant", "cat": "mammal"} | PARENTS
    other = torch.nn.Sequential(build_head(plan(tree_of(swapped), Shape()), WIDTH))
    model = torch.nn.Sequential(build_head(BLUEPRINTS["gated"], WIDTH))
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(RuntimeError, match="another hierarchy"):
        model.load_state_dict(other.state_dict(), strict=strict)
    torch.testing.assert_close(model.state_dict(), before)


def test_weights_outlive_new_names():
    blueprint = BLUEPRINTS["gated"]
    head = build_head(blueprint, WIDTH)
    german = plan(tree_of(PARENTS, {"animal": "Tier", "plant": "Pflanze"}), Shape())
    for weights in (head.state_dict(), lasting_weights(head)):
        renamed = build_head(german, WIDTH)
        renamed.load_state_dict(weights)
        assert hasattr(renamed, "tier_0")
        assert_same(head, renamed, inputs_for(blueprint))


def test_a_tree_2000_deep():
    classes = {f"c{n}": f"n{n}" for n in range(2000)}
    concepts = {f"n{n}": f"n{n - 1}" for n in range(2000)}
    head = build_head(plan(tree_of(classes | concepts), Shape()), WIDTH)
    twin = pickle.loads(pickle.dumps(copy.deepcopy(head)))
    logits = torch.zeros(1, 2000)
    logits[0, -1] = 1
    assert twin.predict(logits)["chain"][0].tolist() == [*range(2001, 4000), 1999]
    assert twin(torch.randn(1, WIDTH), torch.tensor([3000])).isfinite()


def test_an_unlikely_concept_has_a_finite_loss():
    tree = tree_of({"a": "root", "b": "p", "c": "p", "root": None, "p": "root"})
    module = module_of(plan(tree, Shape(head="flat")))
    logits = torch.tensor([[0.0, -200.0, -200.0]])
    loss = module.Decoder().loss(logits, torch.tensor([module.INDEX["p"]]))
    assert loss.item() == pytest.approx(199.3069, abs=1e-3)


def test_ruled_out_classes_leave_the_loss_finite():
    decoder = module_of(BLUEPRINTS["flat"]).Decoder()
    logits = torch.tensor([[-torch.inf, 0, 0, 0, 0, -torch.inf]], requires_grad=True)
    loss = decoder.loss(logits, torch.tensor([8]))
    loss.backward()
    assert loss.item() == pytest.approx(torch.tensor(4.0).log().item())
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("target", [-100, -1, 10])
def test_a_target_outside_the_tree_is_an_error(target):
    head = build_head(BLUEPRINTS["gated"], WIDTH)
    with pytest.raises((IndexError, RuntimeError), match="out of"):
        head(torch.randn(1, WIDTH), torch.tensor([target]))


def test_answers_climb_as_the_threshold_rises():
    module = module_of(BLUEPRINTS["flat"])
    logits = torch.tensor([[0.55, 0.02, 0.25, 0.02, 0.15, 0.01]]).log()
    answers = [
        module.NODES[module.Decoder().predict(logits, threshold)["answer_index"]]
        for threshold in (0.4, 0.7, 0.9, 0.96, 1.0)
    ]
    assert answers == ["cat", "mammal", "animal", "thing", "thing"]
