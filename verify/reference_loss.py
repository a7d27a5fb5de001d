"""The losses of the reference. Each is a weighted mean over a plain list of terms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .reference import Reference, log_sigmoid

Terms = Iterator[tuple[int, Tensor]]
"""Each term of a loss, with the row that it belongs to."""


@dataclass
class ReferenceLoss:
    reference: Reference
    targets: Sequence[int]
    levels: Sequence[int] | None
    row_weights: Sequence[float] | None

    def full(self, outputs: Mapping[str, Tensor]) -> Tensor:
        blueprint = self.reference.blueprint
        if blueprint.head == "sgca" and blueprint.paper:
            loss = self._mean(self._label_terms(outputs["scores"]))
        else:
            loss = self.of_classes(outputs["logits"])
        if "gate_logits" in outputs:
            gates = self._mean(self._gate_terms(outputs["gate_logits"]))
            loss = loss + blueprint.gate_loss_weight * gates
        if blueprint.level_predictor:
            levels = self.reference.level_logits(outputs)
            loss = loss + self._mean(self._level_terms(levels))
        if "attribute_logits" in outputs:
            loss = loss + self._mean(self._attribute_terms(outputs["attribute_logits"]))
        return loss

    def of_classes(self, logits: Tensor) -> Tensor:
        return self._mean(self._class_terms(logits))

    def _class_terms(self, logits: Tensor) -> Terms:
        walk = self.reference.walk
        for row, target in enumerate(self.targets):
            below = [leaf for leaf in walk.classes if walk.covers(target, leaf)]
            yield row, logits[row].logsumexp(0) - logits[row, below].logsumexp(0)

    def _gate_terms(self, gate_logits: Tensor) -> Terms:
        walk = self.reference.walk
        for row, target in enumerate(self.targets):
            for gate, logit in zip(walk.gates, gate_logits[row].unbind(), strict=True):
                truth = float(walk.covers(gate, target))
                if not truth and walk.covers(target, gate):
                    continue  # A coarse label says nothing of the gates below it.
                if self.reference.blueprint.gate_loss == "mse":
                    yield row, (logit.sigmoid() - truth) ** 2
                else:
                    yield row, -log_sigmoid(logit if truth else -logit)

    def _label_terms(self, scores: Tensor) -> Terms:
        chains, labels = self.reference.walk.chains, self.reference.labels
        by_depth: dict[int, list[int]] = {}
        for column, node in enumerate(labels):
            by_depth.setdefault(len(chains[node]), []).append(column)
        for row, target in enumerate(self.targets):
            total = scores.new_zeros(())
            for depth, node in enumerate(chains[target], start=1):
                columns = set(by_depth[depth])
                if node in self.reference.walk.classes:
                    columns.update(map(labels.index, self.reference.walk.classes))
                rivals = scores[row, sorted(columns)]
                total = total + rivals.logsumexp(0) - scores[row, labels.index(node)]
            yield row, total

    def _level_terms(self, logits: Tensor) -> Terms:
        for row, level in enumerate(self.levels or ()):
            if level >= 0:
                yield row, logits[row].logsumexp(0) - logits[row, level]

    def _attribute_terms(self, logits: Tensor) -> Terms:
        attributes = self.reference.blueprint.attributes
        for row, target in enumerate(self.targets):
            if attributes is not None and target in self.reference.walk.classes:
                for logit, has in zip(
                    logits[row], attributes.rows[target], strict=True
                ):
                    yield row, -log_sigmoid(logit if has == "1" else -logit)

    def _mean(self, terms: Terms) -> Tensor:
        total, mass = torch.zeros((), dtype=torch.float64), 0.0
        for row, term in terms:
            weight = 1.0 if self.row_weights is None else self.row_weights[row]
            total, mass = total + weight * term, mass + weight
        return total / mass if mass else total
