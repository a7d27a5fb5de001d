"""Linear layers that multiply in 8-bit integers, by ONNX Runtime's kernels.

Those cover AVX2, VNNI and Arm. Each token is scaled by its own range, so what a row
gives does not depend on the rest of its batch.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# In a narrower layer, scaling the tokens costs what the integers save.
LEAST_WIDTH = 256
# Of how far the features of unlike samples lie apart, the most that rounding may move
# one. Some models have a few huge activations, and cannot spare the bits.
MOST_ERROR = 0.2


class Int8Linear(nn.Module):
    """From the tensors that `quantize` gives."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        import onnxruntime

        super().__init__()
        self.gain, self.sums, self.bias = (tensors[n] for n in ("gain", "sums", "bias"))
        options = onnxruntime.SessionOptions()
        # Callers run one batch on each core.
        options.intra_op_num_threads = 1
        # With an arena for each layer, every result would land outside the CPU's cache.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(
            tensors["graph"].numpy().tobytes(), options, ["CPUExecutionProvider"]
        )

    def forward(self, inputs: Tensor) -> Tensor:
        rows = (inputs * self.gain).reshape(-1, len(self.gain))
        least, most = rows.amin(1).clamp_(max=0), rows.amax(1).clamp_(min=0)
        step = (most - least).div_(255).clamp_(min=1e-30)
        zero = least.div_(step).round_()
        given = {"rows": rows, "step": step, "zero": zero.neg().byte()}
        (product,) = self._session.run(None, {k: v.numpy() for k, v in given.items()})
        outputs = torch.from_numpy(product).addcmul_(zero[:, None], self.sums)
        torch.addcmul(self.bias, outputs, step[:, None], out=outputs)
        return outputs.view(*inputs.shape[:-1], -1)


def is_worth_quantizing(weight: Tensor) -> bool:
    return min(weight.shape) >= LEAST_WIDTH


@torch.no_grad()
def quantize(weight: Tensor, bias: Tensor) -> dict[str, Tensor]:
    # An input with small weights tends to be large, so the two meet halfway.
    sizes = weight.norm(dim=0)
    gain = sizes.clamp(min=1e-3 * float(sizes.mean()) + 1e-30).sqrt()
    weight = weight / gain
    # AVX2 adds each two neighbouring products in 16 bits, which must not overflow.
    pairs = functional.pad(weight, (0, len(gain) % 2)).unflatten(1, (-1, 2)).sum(2)
    steps = torch.cat((weight, pairs), 1).abs().amax(1).clamp(min=1e-30) / 127
    whole = (weight / steps[:, None]).round()
    graph = _graph(whole.T.to(torch.int8).contiguous().numpy(), steps.numpy())
    return {
        "graph": torch.frombuffer(bytearray(graph), dtype=torch.uint8),
        "gain": gain,
        "sums": whole.sum(1) * steps,
        "bias": bias,
    }


def is_faithful(found: Tensor, exact: Tensor) -> bool:
    """Whether the features of some samples are still good, after rounding."""
    return bool((found - exact).norm() <= MOST_ERROR * (exact - exact.mean(0)).norm())


def _graph(weight: np.ndarray, steps: np.ndarray) -> bytes:
    """Round each row by its own step and zero, and multiply the whole numbers."""
    from onnx import TensorProto, helper, numpy_helper

    kinds = {"rows": TensorProto.FLOAT, "step": TensorProto.FLOAT}
    kinds["zero"] = TensorProto.UINT8
    constants = {"weight": weight, "steps": steps, "one": np.ones((), np.float32)}
    nodes = [
        helper.make_node("QuantizeLinear", list(kinds), ["whole"], axis=0),
        helper.make_node(
            "MatMulIntegerToFloat",
            ["whole", "weight", "one", "steps"],
            ["product"],
            domain="com.microsoft",
        ),
    ]
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info(n, kind, None) for n, kind in kinds.items()],
        [helper.make_tensor_value_info("product", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(
        graph, opset_imports=opsets, ir_version=8
    ).SerializeToString()
