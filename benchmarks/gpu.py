"""A training step of the gated head on a GPU: eager, compiled with CUDA graphs, and
beside `hierarchicalsoftmax`, whose loss walks the tree for each sample."""

import argparse
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import torch

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.compiler.tree import Tree
from hiergen.runtime.heads import build_head

from .heads import BATCH, FEATURES, hierarchical_softmax, step, trees
from .measure import SHARED, print_table, race

COMPILED = "`gated`, compiled with CUDA graphs"


def measure(tree: Tree, device: torch.device, rounds: int) -> Iterator[list[str]]:
    torch.compiler.reset()
    features = torch.randn(BATCH, FEATURES, device=device)
    target = torch.randint(tree.class_count, (BATCH,), device=device)
    head = build_head(plan(tree, Shape()), FEATURES).to(device)
    compiled = torch.compile(head, fullgraph=True, mode="reduce-overhead")
    steps = {
        COMPILED: step(head, lambda: compiled(features, target)),
        "`gated`, eager": step(head, lambda: head(features, target)),
    }
    if find_spec("hierarchicalsoftmax"):
        steps["`hierarchicalsoftmax`"] = hierarchical_softmax(tree, features, target)

    def to_the_end(work: Callable[[], None]) -> Callable[[], None]:
        def job() -> None:
            torch.compiler.cudagraph_mark_step_begin()
            work()
            torch.get_device_module(device).synchronize()

        return job

    # The first calls compile, and then record the CUDA graphs.
    times = race({name: to_the_end(work) for name, work in steps.items()}, rounds, 5)
    for name, taken in times.items():
        yield [name, f"{1000 * taken:.2f}", f"{taken / times[COMPILED]:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this benchmark needs an NVIDIA GPU, and PyTorch finds none")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}.")
    print(f"Forward and backward, batch {BATCH}, {FEATURES:,} features, fp32.")
    if not find_spec("hierarchicalsoftmax"):
        print("`hierarchicalsoftmax` is not installed, and so is left out.")
    print()
    print_table(
        ["Classes", "Head", "ms", "Against the compiled head"],
        (
            [name, *row]
            for name, tree in trees(options.data).items()
            for row in measure(tree, torch.device("cuda"), options.rounds)
        ),
    )


if __name__ == "__main__":
    main()
