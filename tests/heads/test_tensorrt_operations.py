"""Inference needs only operations that TensorRT converts with a dynamic batch."""

import pytest
import torch
from small_heads import BLUEPRINTS, WIDTH, every_head, inputs_for

from hiergen.runtime.heads import build_head
from hiergen.verify.reference_guard import random_guard
from hiergen.verify.reference_landmarks import random_landmarks

# Torch-TensorRT 2.15 registers a converter for each with `supports_dynamic_shapes`.
CONVERTIBLE = {
    *("_softmax", "_to_copy", "add", "addmm", "arange", "argmax", "bitwise_and"),
    *("cat", "clamp", "clone", "constant_pad_nd", "div", "eq", "expand", "full"),
    *("ge", "gelu", "gt", "index_select", "minimum", "mm", "mul", "permute", "relu"),
    *("native_layer_norm", "scalar_tensor", "scaled_dot_product_attention", "select"),
    *("sigmoid", "slice", "softplus", "split_with_sizes", "squeeze", "sub", "sum"),
    *("sym_size", "topk", "unsqueeze", "view", "where", "abs", "neg", "bmm"),
    *("amax", "amin", "bitwise_or", "exp", "le", "log", "lt", "maximum", "pow", "sqrt"),
    # Over a chain, so its loop is short.
    "cumsum",
}
KEPT_WHOLE = ("softplus", "scaled_dot_product_attention")
REMOVED_BEFORE_CONVERSION = {"_assert_tensor_metadata", "full_like"}


class Inference(torch.nn.Module):
    def __init__(self, head):
        super().__init__()
        self.head = head

    def forward(self, inputs):
        outputs = self.head.classify(inputs)
        if "gates" in outputs:
            outputs["gate_chain"] = self.head.decode_gates(outputs["gates"])
        return outputs


def unconvertible(head, inputs):
    model = Inference(head).eval()
    batch = {0: torch.export.Dim("batch")}
    program = torch.export.export(model, (inputs,), dynamic_shapes=(batch,))
    table = torch.export.default_decompositions()
    for name in KEPT_WHOLE:
        table.pop(getattr(torch.ops.aten, name).default, None)
    program = program.run_decompositions(table)
    torch.testing.assert_close(program.module()(inputs[:1]), model(inputs[:1]))
    used = {
        node.target.overloadpacket.__name__
        for node in program.graph.nodes
        if isinstance(node.target, torch._ops.OpOverload)
    }
    return used - CONVERTIBLE - REMOVED_BEFORE_CONVERSION


@every_head
@pytest.mark.parametrize("is_table", [False, True])
def test_every_operation_converts(blueprint, is_table):
    head, tree = build_head(blueprint, WIDTH), blueprint.tree
    head.guard.load_state_dict(random_guard(len(tree), tree.root, WIDTH, kind=2))
    if hasattr(head, "landmarks"):
        head.landmarks.load_state_dict(random_landmarks(tree.root, WIDTH, is_table))

    assert unconvertible(head, inputs_for(blueprint)) == set()


def test_the_check_can_fail():
    head = build_head(BLUEPRINTS["flat"], WIDTH)
    head.direct.register_forward_hook(lambda *call: call[2].abs().log1p())
    assert unconvertible(head, torch.randn(4, WIDTH)) == {"log1p"}
