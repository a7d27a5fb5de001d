"""A training step of the gated head, beside a bare layer and a hierarchical softmax."""

import math
from collections.abc import Callable
from importlib.util import find_spec
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergen.compiler import tiling
from hiergen.compiler.blueprint import Blueprint
from hiergen.compiler.pipeline import plan_source
from hiergen.runtime.heads import build_head

from ..heads import BATCH, FEATURES, hierarchical_softmax, step
from ..measure import CHECKOUT, print_table, race

SOURCES = {"ImageNet, 1,000": "imagenet.txt", "iNaturalist, 8,142": "inat.json"}
Step = Callable[[], None]


def captured(model: nn.Module, loss: Callable[[], Tensor]) -> Step:
    """The whole step as one CUDA graph, by the recipe in the docs."""
    warming = torch.cuda.Stream()
    warming.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warming):
        for _ in range(3):
            step(model, loss)()
    torch.cuda.current_stream().wait_stream(warming)
    model.zero_grad()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss().backward()
    # The graph holds addresses, so whatever owns that memory must outlive it.
    return lambda owners=(model, loss): graph.replay()


def steps_for(blueprint: Blueprint) -> dict[str, Step]:
    features = torch.randn(BATCH, FEATURES, device="cuda")
    target = torch.randint(blueprint.tree.class_count, (BATCH,), device="cuda")

    def bare(run: Callable[..., Step]) -> Step:
        layer = nn.Linear(FEATURES, blueprint.tree.class_count).cuda()
        return run(layer, lambda: functional.cross_entropy(layer(features), target))

    def gated(run: Callable[..., Step], mode: str | None = None) -> Step:
        head = build_head(blueprint, FEATURES).cuda()
        model = torch.compile(head, fullgraph=True, mode=mode) if mode else head
        return run(head, lambda: model(features, target))

    with patch.object(tiling, "FEWEST_GATES", math.inf):
        unrolled = gated(step)
    steps = {
        "Bare layer, eager": bare(step),
        "Bare layer, as one CUDA graph": bare(captured),
        "`gated`, eager, unrolled as on a CPU": unrolled,
        "`gated`, eager": gated(step),
        '`gated`, compiled with `mode="reduce-overhead"`': gated(
            step, "reduce-overhead"
        ),
        "`gated`, compiled, as one CUDA graph": gated(captured, "default"),
    }
    if find_spec("hierarchicalsoftmax"):
        rival = hierarchical_softmax(blueprint.tree, features, target)
        steps["`hierarchicalsoftmax`"] = rival
    return steps


def milliseconds(work: Step) -> float:
    def to_the_end() -> None:
        torch.compiler.cudagraph_mark_step_begin()
        work()
        torch.cuda.synchronize()

    return 1000 * race({"": to_the_end}, rounds=31, warm_up=5)[""]


def report() -> None:
    columns = []
    for source in SOURCES.values():
        torch.compiler.reset()
        steps = steps_for(plan_source(CHECKOUT / "ontologies" / source))
        columns.append({name: milliseconds(work) for name, work in steps.items()})
    print_table(
        ["Forward and backward, ms", *SOURCES],
        ([name, *(f"{times[name]:.2f}" for times in columns)] for name in columns[0]),
    )
