"""hiergen's own machinery, each piece beside the library or the simpler way.

python -m benchmarks.choices [backbone] [decoding] [graphs] [imports] [levels] [members]
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import networkx
import numpy as np
import torch
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor
from torch.nn import functional

from hiergen.compiler import graph
from hiergen.compiler.options import Shape
from hiergen.compiler.pipeline import plan_source
from hiergen.compiler.plan import plan
from hiergen.compiler.sources import read_source
from hiergen.compiler.tree import Tree
from hiergen.runtime import metrics
from hiergen.runtime.calibration.calibrating import calibrate
from hiergen.runtime.compute.torch_state import THREADS
from hiergen.runtime.encoders.photos.backbone import Backbone, describe_backbone
from hiergen.runtime.encoders.photos.folded_vit import FoldedViT, fold_vit
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting import ensemble, fit
from hiergen.runtime.fitting.members import direct
from hiergen.runtime.fitting.near_duplicates import join
from hiergen.runtime.fitting.splits import hold_out
from hiergen.runtime.heads import build_head
from hiergen.runtime.papers.levels import fit_level_predictor

from . import datasets
from .measure import CHECKOUT, SHARED, print_table, race, run_process

Row = tuple[str, ...]


def in_ms(work: str, times: dict[str, float]) -> Row:
    (_, own), *others = times.items()
    shown = (f"{name}: {1000 * taken:,.1f} ms" for name, taken in others)
    return work, f"{1000 * own:,.1f} ms", "; ".join(shown)


@torch.inference_mode()
def backbone(_: Path) -> Iterator[Row]:
    model, pixels = Backbone(describe_backbone()), torch.rand(4, 3, 224, 224)
    folded = FoldedViT(fold_vit(model, torch.float32) or {}, model.spec)
    with THREADS.borrowed(1):
        times = race({"": lambda: folded(pixels), "timm": lambda: model(pixels)}, 9, 1)
    yield in_ms("The folded ViT: 4 photos on one core, in fp32", times)


@torch.inference_mode()
def decoding(_: Path) -> Iterator[Row]:
    tree = plan_source(CHECKOUT / "ontologies/inat.json").tree
    head = build_head(plan(tree, Shape(head="flat")), 1)
    logits, order = torch.randn(256, tree.class_count), head.positions.argsort()
    chances, chain = logits.softmax(1), head.lineages[logits.argmax(1), 1:]
    starts, ends = head.starts[chain], head.ends[chain]

    def by_mask() -> Tensor:
        inside = (head.positions >= starts[..., None]) & (
            head.positions < ends[..., None]
        )
        return inside.float() @ chances[..., None]

    def by_running_sum() -> Tensor:
        # In single precision, the differences would lose small probabilities.
        sums = functional.pad(chances.index_select(1, order).double().cumsum(1), (1, 0))
        return sums.gather(1, ends) - sums.gather(1, starts)

    jobs = {
        "": lambda: head._sum_below(chain, chances),
        "a mask": by_mask,
        "a running sum": by_running_sum,
    }
    yield in_ms("The square grid: chains of 256 rows, 8,142 classes", race(jobs))


def graphs(_: Path) -> Iterator[Row]:
    parents = read_source("wordnet").parents

    def own() -> None:
        graph.top_down(parents)
        graph.reach(graph.children_of(parents), ["n00001930"])

    def with_networkx() -> None:
        edges = networkx.DiGraph((up, node) for node in parents for up in parents[node])
        list(networkx.topological_sort(edges))
        networkx.descendants(edges, "n00001930")

    yield in_ms(
        "Order and reach in WordNet", race({"": own, "networkx": with_networkx}, 5, 1)
    )
    count = 500_000
    pairs = np.random.default_rng(0).integers(count, size=(count // 10, 2))

    def with_scipy() -> list[int]:
        sets = DisjointSet(range(count))
        for first, second in pairs.tolist():
            if sets.subset_size(first) + sets.subset_size(second) <= 12:
                sets.merge(first, second)
        return [sets[row] for row in range(count)]

    sizes = np.ones(count, int)
    jobs = {"": lambda: join(pairs, sizes, 12 * sizes), "scipy": with_scipy}
    yield in_ms("Union-find on 500,000 rows", race(jobs, 3, 1))


def imports(_: Path) -> Iterator[Row]:
    """What a library adds to every command that would use it."""
    uses = {
        "Loading the folded ViT": ("timm", "import timm"),
        "The step of `descent.py`": (
            "`torch.optim`",
            "torch.optim.AdamW([torch.ones(1)])",
        ),
        "The bounded Newton step": ("scipy", "import scipy.optimize"),
    }
    for work, (library, code) in uses.items():
        script = f"import time, torch; t = time.time(); {code}; print(time.time() - t)"
        seconds = min(
            float(run_process(sys.executable, "-c", script).output) for _ in range(3)
        )
        yield work, "No import", f"{library}: {1000 * seconds:,.0f} ms to import"


def levels(data: Path) -> Iterator[Row]:
    """Every second group of CLINC150 is to be named no deeper than the group."""
    rows = datasets.load("clinc150", data)
    tree, blueprint = (
        rows.tree,
        plan(rows.tree, Shape(head="flat", level_predictor=True)),
    )
    wanted = np.array(tree.depths) - np.array(tree.parents) % 2
    fitted = fit(blueprint, rows.train)
    calibrate(fitted.head, tree, fitted.held_out)
    chosen = fit_level_predictor(
        fitted.head, tree, fitted.held_out, wanted[rows.train.targets]
    )
    truth = metrics.at_levels(tree, rows.test.targets, wanted[rows.test.targets])

    def sdl(threshold: float | None) -> str:
        outputs = fitted.head.classify(torch.from_numpy(rows.test.features), threshold)
        answers = outputs["answer_index"].numpy()
        return f"{metrics.chain_overlap(tree, truth, answers).difference.mean():.3f}"

    work = "The learnt level rule: SDL on CLINC150, with half its groups wanted coarse"
    yield work, sdl(None), f"the best threshold: {sdl(chosen['threshold'])}"


def members(data: Path) -> Iterator[Row]:
    """Mean top-1 on a quarter of each set's training rows, with one member left out."""
    one_each = {"SHRINKAGES": {0.4: 0.4}, "PENALTIES": {20.0: 0.6}}
    changes = {
        "": nullcontext,
        "without LDA": lambda: patch.object(ensemble, "SHRINKAGES", {}),
        "without the direct path": lambda: patch.object(ensemble, "PENALTIES", {}),
        "without landmarks": lambda: patch.object(ensemble, "can_fit", lambda _: False),
        "with one setting of each": lambda: patch.multiple(ensemble, **one_each),
        "without shared weights": lambda: patch.object(direct, "SHARE", 0.0),
    }
    sets = [datasets.load(name, data) for name in datasets.SETS]
    splits = [map(one.train.select, hold_out(one.train, 0.25)) for one in sets]
    splits = [(one.tree, *split) for one, split in zip(sets, splits, strict=True)]

    def top1(regime: str, tree: Tree, train: Examples, held: Examples) -> float:
        head = fit(
            plan(tree, Shape(head="flat")), datasets.thin(tree, train, regime, 0)
        ).head
        return np.mean(
            head(torch.from_numpy(held.features)).argmax(1).numpy() == held.targets
        )

    for regime, title in datasets.REGIMES.items():
        found = {}
        for name, change in changes.items():
            with change():
                found[name] = 100 * np.mean([top1(regime, *split) for split in splits])
        whole = found.pop("")
        others = (f"{name}: {value:.1f}" for name, value in found.items())
        yield f"The ensemble's top-1. {title}", f"{whole:.1f}", "; ".join(others)


PARTS = {f.__name__: f for f in (backbone, decoding, graphs, imports, levels, members)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path, default=SHARED)
    options = parser.parse_args()
    rows = (row for part in options.parts or PARTS for row in PARTS[part](options.data))
    print_table(["Piece", "As it is", "Otherwise"], rows)


if __name__ == "__main__":
    main()
