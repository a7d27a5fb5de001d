"""The first paper's tables: classes and chains of concepts."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from torch.optim import RMSprop

from hiergen.compiler.options import Options, Selection, Shape
from hiergen.compiler.pipeline import plan_source
from hiergen.compiler.plan import plan
from hiergen.compiler.tree import Tree
from hiergen.runtime import metrics
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting import FitSettings, fit
from hiergen.runtime.heads import Head
from hiergen.runtime.papers.recipes import PaperRecipe

from .. import datasets
from ..intervals import paired
from ..measure import print_table
from .concept_rivals import DELTA, Guess, Guesser, Rivals
from .session import Arrays, Session, percent, stacked
from .training import paper_head

PAPER = Shape(paper=True, delta=DELTA)
BASELINE = "Flat top-1 with its ancestors"
load = cache(datasets.load)


def from_gates(head: Head) -> Guesser:
    @torch.no_grad()
    def guess(features: np.ndarray) -> Guess:
        outputs = head.classify(torch.from_numpy(features))
        chains = head.decode_gates(outputs["gates"])
        return outputs["class_index"].numpy(), chains.numpy()

    return guess


def methods(rivals: Rivals) -> dict[str, Callable[[], Guesser]]:
    tree, train, seed = rivals.tree, rivals.train, rivals.seed

    @cache
    def default() -> Guesser:
        blueprint = plan(tree, Shape(delta=DELTA))
        return from_gates(fit(blueprint, train, settings=FitSettings(seed)).head)

    return {
        "Default": lambda: lambda x: rivals.with_ancestors(default()(x)[0]),
        "Default, chain from its gates": default,
        "`--paper`": lambda: from_gates(paper_head(plan(tree, PAPER), train, seed)),
        "Flat, independent concept outputs": rivals.independent,
        "Hedging (DARTS)": rivals.hedging,
        "Bottom-up aggregation": rivals.aggregation,
        "Hierarchical cross-entropy": rivals.hierarchical_cross_entropy,
        BASELINE: rivals.flat,
    }


def score(tree: Tree, gates: list[int], test: Examples, guesser: Guesser) -> Arrays:
    truth, (named, chains) = test.targets, guesser(test.features)
    overlap = metrics.concept_overlap(tree, gates, truth, chains)
    return {
        "Acc_CAT": named == truth,
        "Acc_CON": overlap.exact,
        "Acc_COMB": (named == truth) & overlap.exact,
        "mhP": overlap.precision,
        "mhR": overlap.recall,
        "N_diff": metrics.has_other_chain(tree, truth, named),
        "distance": metrics.distance(tree, truth, named),
    }


def compare(
    session: Session, key: str, task: Callable[[int], tuple[Rivals, Examples]]
) -> dict[str, list[Arrays]]:
    """Every method's scores on each seed's task."""
    results: dict[str, list[Arrays]] = {}
    for seed in session.seeds:
        rivals, test = task(seed)
        for method, make in methods(rivals).items():
            measure = partial(score, rivals.tree, rivals.gates, test)
            scores = session.once(f"{key} {method} {seed}", lambda: measure(make()))  # noqa: B023
            results.setdefault(method, []).append(scores)
    return results


def print_comparison(session: Session, name: str) -> None:
    data = load(name, session.data)

    def task(seed: int) -> tuple[Rivals, Examples]:
        return Rivals(data.tree, data.train, seed), data.test

    runs = compare(session, f"concepts {name}", task)
    results = {method: stacked(seeds) for method, seeds in runs.items()}
    shares = ("Acc_CAT", "Acc_CON", "Acc_COMB", "mhP", "mhR", "N_diff")
    print(f"Classes and concepts: {name}, {len(task(0)[0].gates)} gated concepts\n")
    print_table(
        ("Method", *shares, "h_LCA", "distance@1", "Acc_COMB against flat"),
        (
            (
                method,
                *(percent(r[share]) for share in shares),
                f"{r['distance'][~r['Acc_CAT']].mean():.2f}",
                f"{r['distance'].mean():.3f}",
                ""
                if method == BASELINE
                else paired(r["Acc_COMB"], results[BASELINE]["Acc_COMB"]).show(),
            )
            for method, r in results.items()
        ),
    )


def print_ablations(session: Session, name: str) -> None:
    data = load(name, session.data)
    torch_optimiser = "torch's own RMSprop"
    shapes = {f"λ = {w}": replace(PAPER, gate_loss_weight=w) for w in (0, 2, 5, 8)} | {
        "Squared error on the gates": replace(PAPER, gate_loss="mse"),
        torch_optimiser: PAPER,
        "Not condensed": replace(PAPER, tau=2.0, delta=1),
        "Condensed with δ = 20": replace(PAPER, delta=20),
    }

    def run(variant: str, seed: int) -> Arrays:
        blueprint, optimiser = plan(data.tree, shapes[variant]), PaperRecipe.optimiser
        if variant == torch_optimiser:
            plain = partial(RMSprop, lr=0.1, alpha=0.9, weight_decay=1e-4, momentum=0.9)
            optimiser = staticmethod(plain)
        with patch.object(PaperRecipe, "optimiser", optimiser):
            head = paper_head(blueprint, data.train, seed)
        return score(data.tree, list(blueprint.gates), data.test, from_gates(head))

    shares = ("Acc_CAT", "Acc_CON", "Acc_COMB", "mhP", "mhR")
    rows = []
    for variant, shape in shapes.items():
        key = f"ablations {name} {variant}"
        results = stacked(session.by_seed(key, partial(run, variant)))
        gates = len(plan(data.tree, shape).gates)
        rows.append((variant, gates, *(percent(results[share]) for share in shares)))
    print(f"Ablations of `--paper`: {name}\n")
    print_table(("Variant", "Gates", *shares), rows)


def without_some_classes(name: str, folder: Path, seed: int) -> tuple[Rivals, Examples]:
    """Leave out one class of each concept that has three or more of its own. Their
    test photos are labelled with that concept."""
    data, random = load(name, folder), np.random.default_rng(seed)
    full = data.tree
    siblings = ([c for c in below if c < full.root] for below in full.children)
    unseen = [random.choice(classes) for classes in siblings if len(classes) >= 3]
    kept = tuple(full.ids[c] for c in range(full.root) if c not in unseen)
    index, _, _, hierarchy = datasets.SETS[name]
    options = Options(selection=Selection(classes=kept))
    tree = plan_source(folder / index / hierarchy, options).tree
    nearest = [full.parents[c] if c in unseen else c for c in range(full.root)]
    indices = np.array([tree.index[full.ids[node]] for node in nearest])

    def select(rows: Examples, wanted: bool) -> Examples:
        chosen = np.isin(rows.targets, unseen) == wanted
        return Examples(rows.features[chosen], indices[rows.targets[chosen]])

    return Rivals(tree, select(data.train, False), seed), select(data.test, True)


def print_unseen(session: Session, name: str) -> None:
    task = partial(without_some_classes, name, session.data)
    shares = ("Acc_CON", "mhP", "mhR")
    # Each seed holds out other classes, so the rows are pooled.
    results = {
        method: {
            share: np.concatenate([run[share] for run in runs]) for share in shares
        }
        for method, runs in compare(session, f"unseen {name}", task).items()
    }
    baseline = results[BASELINE]["Acc_CON"]
    print(f"Concepts of classes never trained: {name}, {len(baseline):,} photos\n")
    print_table(
        ("Method", *shares, "Acc_CON against flat"),
        (
            (
                method,
                *(percent(r[share]) for share in shares),
                "" if method == BASELINE else paired(r["Acc_CON"], baseline).show(),
            )
            for method, r in results.items()
        ),
    )
