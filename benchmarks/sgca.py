"""The sgca head's forward pass, against the same layers on nn.MultiheadAttention.

python -m benchmarks.sgca
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.compiler.tree import Tree
from hiergen.runtime.compute.device import choose_device
from hiergen.runtime.heads import Head, build_head

from .measure import print_table, race

CLASSES, CONCEPTS, TOKENS, FEATURES, BATCH = 200, 50, 257, 384, 32


class PlainBlock(nn.Module):
    """A generated block's weights in torch's own layers."""

    def __init__(self, block: nn.Module, heads: int) -> None:
        super().__init__()
        layers = dict(block.named_children())
        self.attention_norm, self.mlp_norm = (
            layers["attention_norm"],
            layers["mlp_norm"],
        )
        self.mlp = nn.Sequential(layers["expand"], nn.GELU(), layers["contract"])
        weights = block.state_dict()
        width = len(weights["query.bias"])
        self.attention = nn.MultiheadAttention(
            width, heads, kdim=FEATURES, vdim=FEATURES, batch_first=True
        )
        names = ("query", "key", "value")
        state = {f"{name[0]}_proj_weight": weights[f"{name}.weight"] for name in names}
        if width == FEATURES:
            state = {"in_proj_weight": torch.cat(list(state.values()))}
        state["in_proj_bias"] = functional.pad(weights["query.bias"], (0, 2 * width))
        state |= {f"out_proj.{k}": weights[f"output.{k}"] for k in ("weight", "bias")}
        self.attention.load_state_dict(state)

    def forward(self, labels: Tensor, tokens: Tensor) -> Tensor:
        query = self.attention_norm(labels)
        labels = labels + self.attention(query, tokens, tokens, need_weights=False)[0]
        return labels + self.mlp(self.mlp_norm(labels))


class PlainHead(nn.Module):
    def __init__(self, head: Head, shape: Shape) -> None:
        super().__init__()
        self.head, self.paper = head, shape.paper
        self.blocks = nn.ModuleList(
            PlainBlock(head.get_submodule(f"block{number}"), shape.attention_heads)
            for number in range(1, shape.blocks + 1)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        labels = self.head.label_vectors.expand(len(tokens), -1, -1)
        for block in self.blocks:
            labels = block(labels, tokens)
        scores = self.head.pool(labels).squeeze(2)
        if self.paper:
            return scores[:, :CLASSES]
        families = scores[:, CLASSES:].repeat(1, CLASSES // CONCEPTS)
        return self.head.direct(tokens[:, 0]) + scores[:, :CLASSES] + families


def two_levels() -> Tree:
    parents = [CLASSES + 1 + index % CONCEPTS for index in range(CLASSES)]
    parents += [-1] + [CLASSES] * CONCEPTS
    ids = tuple(map(str, range(len(parents))))
    return Tree(ids, ids, tuple(parents), ("",) * len(ids), ((),) * len(ids), CLASSES)


@torch.inference_mode()
def compare(shape: Shape, precision: torch.dtype) -> list[object]:
    device, blueprint = choose_device(), plan(two_levels(), shape)
    head = build_head(blueprint, FEATURES).eval().to(device)
    plain = PlainHead(head, shape).eval().to(device)
    tokens = torch.randn(BATCH, TOKENS, FEATURES, device=device)
    torch.testing.assert_close(head(tokens), plain(tokens), atol=1e-3, rtol=1e-3)
    plain.to(precision)
    tokens = tokens.to(precision)

    def forward(model: nn.Module) -> None:
        model(tokens).cpu()

    jobs = {"plain": partial(forward, plain), "ours": partial(forward, head)}
    seconds = race(jobs, rounds=11, warm_up=2)
    return [
        "--paper" if shape.paper else "default",
        blueprint.label_width,
        shape.blocks,
        str(precision).removeprefix("torch."),
        *(f"{1000 * taken:.1f}" for taken in seconds.values()),
        f"{seconds['plain'] / seconds['ours']:.2f}x",
    ]


def main() -> None:
    labels = CLASSES + CONCEPTS
    print(f"{labels} labels, {TOKENS} tokens of {FEATURES}, batch {BATCH}\n")
    times = ("`nn.MultiheadAttention`, ms", "hiergen, ms")
    print_table(
        ("Head", "Width", "Blocks", "Precision", *times, "Speed-up"),
        (
            compare(
                Shape(head="sgca", paper=paper, width=width, blocks=blocks), precision
            )
            for precision in (torch.float32, torch.bfloat16)
            for paper, width in ((False, None), (True, FEATURES))
            for blocks in (1, 2)
        ),
    )


if __name__ == "__main__":
    main()
