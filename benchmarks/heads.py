"""The generated heads beside a bare linear layer and `hierarchicalsoftmax`."""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergen.compiler.options import Shape
from hiergen.compiler.pipeline import plan_source
from hiergen.compiler.plan import plan
from hiergen.compiler.tree import Tree
from hiergen.runtime.heads import build_head

from .measure import CHECKOUT, SHARED, print_table, race

BATCH, FEATURES = 256, 2048


def trees(shared: Path) -> dict[str, Tree]:
    sources = {
        "ImageNet, 1,000": CHECKOUT / "ontologies/imagenet.txt",
        "iNaturalist 2021, 10,000": shared / "ontologies/inat21-edges.csv",
    }
    return {name: plan_source(source).tree for name, source in sources.items()}


def step(model: nn.Module, loss: Callable[[], Tensor]) -> Callable[[], None]:
    def forward_and_backward() -> None:
        model.zero_grad()
        loss().backward()

    return forward_and_backward


def hierarchical_softmax(tree: Tree, features: Tensor, target: Tensor) -> Callable:
    """A training step of the `hierarchicalsoftmax` package on the same tree."""
    from hierarchicalsoftmax import HierarchicalSoftmaxLoss, SoftmaxNode

    root = SoftmaxNode("root")
    nodes = {tree.root: root}
    for index in tree.top_down:
        nodes[index] = SoftmaxNode(str(index), parent=nodes[tree.parents[index]])
    root.set_indexes()
    # Its own lazy layer is several times slower in training than a plain one.
    layer = nn.Linear(FEATURES, root.layer_size)
    layer, loss = layer.to(features.device), HierarchicalSoftmaxLoss(root=root)
    ids = root.get_node_ids_tensor([nodes[index] for index in target.tolist()])
    ids = ids.to(features.device)
    return step(layer, lambda: loss(layer(features), ids))


def measure(tree: Tree, rounds: int, input_gradient: bool) -> list[list[str]]:
    features = torch.randn(BATCH, FEATURES, requires_grad=input_gradient)
    target = torch.randint(tree.class_count, (BATCH,))
    half_coarse = target.clone()
    half_coarse[::2] = torch.tensor(tree.parents)[target[::2]]
    bare = nn.Linear(FEATURES, tree.class_count)
    gated = build_head(plan(tree, Shape()), FEATURES)
    flat = build_head(plan(tree, Shape(head="flat")), FEATURES)
    training = {
        "bare layer": step(
            bare, lambda: functional.cross_entropy(bare(features), target)
        ),
        "`gated`": step(gated, lambda: gated(features, target)),
        "`flat`, half of the labels coarse": step(
            flat, lambda: flat(features, half_coarse)
        ),
        "`hierarchicalsoftmax`": hierarchical_softmax(tree, features, target),
    }
    inference = {
        "bare layer": lambda: bare(features).softmax(1),
        "`flat`": lambda: flat.predict(flat(features)),
        "`gated`": lambda: gated.predict(gated(features)),
    }
    timed = {"forward and backward": race(training, rounds)}
    with torch.inference_mode():
        timed["forward and decoding"] = race(inference, rounds)
    return [
        [work, name, f"{1000 * taken:.1f}", f"{taken / times['bare layer']:.2f}"]
        for work, times in timed.items()
        for name, taken in times.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument(
        "--input-gradient", action="store_true", help="as when fine-tuning a backbone"
    )
    options = parser.parse_args()
    torch.manual_seed(0)
    print_table(
        ["Classes", "Work", "Head", "ms", "Against the bare layer"],
        (
            [name, *row]
            for name, tree in trees(options.data).items()
            for row in measure(tree, options.rounds, options.input_gradient)
        ),
    )


if __name__ == "__main__":
    main()
