"""The first paper's rivals. Each names a class and a chain of gated concepts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.compiler.tree import Tree
from hiergen.runtime.ancestry import ancestry
from hiergen.runtime.calibration import calibrate
from hiergen.runtime.calibration.held_out import balancing_weights
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting.splits import hold_out
from hiergen.runtime.heads import build_head
from hiergen.runtime.metrics import concept_overlap

from ..datasets import BALANCED
from ..probe import Probe, fit_probe
from .training import VALIDATION_SHARE, membership, subset, train_rival

# The first paper's delta of 20 is a fiftieth of its classes. Here that is 2.
DELTA = 2
PENALTIES = (0.001, 0.01, 0.1)
ALPHAS = (0.1, 0.3, 0.6)
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
DUALS = (0.0, 0.1, 0.3, 1.0, 3.0)
GATE_LOSS_WEIGHT = 5.0

Guess = tuple[np.ndarray, np.ndarray]
"""For each row a class, or a concept if none is named, and a chain padded with -1."""
Guesser = Callable[[np.ndarray], Guess]


@dataclass(frozen=True)
class Rivals:
    """Each is tuned for Acc_COMB on held-out training rows, then refitted on all."""

    tree: Tree
    train: Examples
    seed: int

    @cached_property
    def gates(self) -> list[int]:
        return list(plan(self.tree, Shape(delta=DELTA)).gates)

    def with_ancestors(self, indices: np.ndarray) -> Guess:
        gates = np.array(self.gates)
        above = ancestry(self.tree).contains(gates, indices[:, None])
        return indices, np.where(above, gates, -1)

    def flat(self) -> Guesser:
        return lambda x: self.with_ancestors(self._nodes(x)[:, self._classes].argmax(1))

    def aggregation(self) -> Guesser:
        def guess(nodes: np.ndarray, threshold: float) -> Guess:
            chains = self._decode(torch.from_numpy(nodes[:, self.gates]), threshold)
            return nodes[:, self._classes].argmax(1), chains

        return self._on_probe(guess, THRESHOLDS)

    def hedging(self) -> Guesser:
        """DARTS: the node of the highest expected information, plus a dual variable."""
        rewards = np.log2(self.tree.class_count / np.array(self.tree.sizes))

        def guess(nodes: np.ndarray, dual: float) -> Guess:
            # A concept with one class ties with it, and the class comes first.
            return self.with_ancestors(((rewards + dual) * nodes).round(6).argmax(1))

        return self._on_probe(guess, DUALS)

    def independent(self) -> Guesser:
        """One linear layer for classes and concepts, with the paper's own loss."""
        classes = self.tree.class_count
        on_chain = membership(self.tree)[:, self.gates]

        def losses(outputs: Tensor, targets: Tensor) -> Tensor:
            gates = functional.binary_cross_entropy_with_logits(
                outputs[:, classes:], on_chain[targets], reduction="none"
            )
            own = functional.cross_entropy(
                outputs[:, :classes], targets, reduction="none"
            )
            return own + GATE_LOSS_WEIGHT * gates.mean(1)

        def fit(rows: Examples, penalty: float, threshold: float) -> Guesser:
            model = self._linear(rows, classes + len(self.gates), losses, penalty)

            def guess(features: np.ndarray) -> Guess:
                logits, gates = model(features).tensor_split([classes], 1)
                return logits.argmax(1).numpy(), self._decode(
                    gates.sigmoid(), threshold
                )

            return guess

        return self._tuned(fit, list(product(PENALTIES, (0.1, 0.3, 0.5))))

    def hierarchical_cross_entropy(self) -> Guesser:
        """Each step down the chain is weighted by exp(-alpha x its depth)."""
        members, nodes = membership(self.tree), ancestry(self.tree)

        def fit(rows: Examples, penalty: float, alpha: float) -> Guesser:
            steps = members * torch.from_numpy(np.exp(-alpha * nodes.depths)).float()

            def losses(outputs: Tensor, targets: Tensor) -> Tensor:
                logs = (outputs.softmax(1) @ members).clamp(min=1e-30).log()
                return ((logs[:, nodes.parents] - logs) * steps[targets]).sum(1)

            model = self._linear(rows, self.tree.class_count, losses, penalty)
            return lambda x: self.with_ancestors(model(x).argmax(1).numpy())

        return self._tuned(fit, list(product(PENALTIES, ALPHAS)))

    def _linear(
        self,
        rows: Examples,
        outputs: int,
        losses: Callable[[Tensor, Tensor], Tensor],
        penalty: float,
    ) -> Callable[[np.ndarray], Tensor]:
        targets = torch.from_numpy(rows.targets)
        weights = balancing_weights(targets)
        weights /= weights.mean()

        def loss(layer: nn.Linear, inputs: Tensor, batch: np.ndarray) -> Tensor:
            fit = (losses(layer(inputs), targets[batch]) * weights[batch]).mean()
            return fit + penalty / 2 * layer.weight.square().sum()

        def build() -> nn.Module:
            layer = nn.Linear(rows.features.shape[1], outputs)
            nn.init.zeros_(layer.weight)
            # A bias that starts at 0 would take long to reach a concept's base rate.
            layer.bias.data[self.tree.class_count :] = -3.0
            return layer

        return train_rival(build, loss, rows, seed=self.seed, steps=300, rate=0.02)

    def _tuned(self, fit: Callable[..., Guesser], grid: list[tuple]) -> Guesser:
        rows = hold_out(self.train, VALIDATION_SHARE, self.seed)
        kept, held = (subset(self.train, part) for part in rows)
        scores = [self._score(fit(kept, *s)(held.features), held.targets) for s in grid]
        return fit(self.train, *grid[int(np.argmax(scores))])

    def _on_probe(
        self, guess: Callable[[np.ndarray, float], Guess], grid: tuple[float, ...]
    ) -> Guesser:
        held = self._probe.held_out
        nodes = self._probe.head.node_probabilities(held.logits).numpy()
        best = max(
            grid, key=lambda s: self._score(guess(nodes, s), held.targets.numpy())
        )
        return lambda features: guess(self._nodes(features), best)

    def _score(self, guess: Guess, truth: np.ndarray) -> float:
        chains = concept_overlap(self.tree, self.gates, truth, guess[1]).exact
        # Acc_CON breaks ties.
        return (chains & (guess[0] == truth)).mean() + 1e-3 * chains.mean()

    @cached_property
    def _probe(self) -> Probe:
        probe = fit_probe(self.tree, self.train, self.seed)
        calibrate(probe.head, self.tree, probe.held_out, BALANCED)
        probe.head.requires_grad_(False)
        return probe

    @property
    def _classes(self) -> slice:
        return slice(self.tree.class_count)

    def _nodes(self, features: np.ndarray) -> np.ndarray:
        head = self._probe.head
        return head.node_probabilities(head(torch.from_numpy(features))).numpy()

    def _decode(self, gates: Tensor, threshold: float) -> np.ndarray:
        head = build_head(plan(self.tree, Shape(delta=DELTA)), 1)
        return head.decode_gates(gates, threshold).numpy()
