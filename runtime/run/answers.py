"""From features to predictions, with the options that shape an answer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ...compiler.messages import logger
from ..ancestry import ancestry
from ..calibration.bursts import pool
from ..compute.compiling import Compiled
from ..compute.device import upload
from ..compute.torch_state import own_torch_state
from ..heads import STATUSES, Head, as_input, pooled
from ..settings import Answering
from ..words import Words, word_logits
from .predictions import Node, Prediction
from .ranking import expected_distance
from .scope import allowed_classes, depths_of_rank

log = logger(__name__)

# A tenth of held-out rows are less familiar than this. Of a batch that is unlike the
# training data, three times as many are.
UNUSUAL, UNUSUAL_SHARE, FEWEST_IN_A_BATCH = 0.1, 0.3, 10


class Answerer:
    def __init__(
        self,
        blueprint: Blueprint,
        head: Head,
        words: Words | None,
        answering: Answering,
        threshold: float | None,
    ) -> None:
        self.tree, self.head, self.threshold = blueprint.tree, head, threshold
        self.words = words
        self.attributes = blueprint.attributes.names if blueprint.attributes else None
        self.by_distance = answering.ranking == "distance"
        self.classify = head.classify
        if answering.compile:
            # An unrolled head is bound by kernel launches, which CUDA graphs remove.
            mode = "reduce-overhead" if head.temperature.is_cuda else None
            self.classify = Compiled(head.classify, fullgraph=True, mode=mode)
        self.excluded, choices = None, self.tree.class_count
        if answering.within:
            allowed = allowed_classes(self.tree, answering.within)
            self.excluded = torch.ones_like(head.log_prior, dtype=torch.bool)
            self.excluded[allowed], choices = False, len(allowed)
            log.info(
                "Choosing among %s classes. The run's accuracy does not apply to that.",
                f"{choices:,}",
            )
        self.top = min(answering.top or 0, choices)
        self.depth_of_rank = None
        if answering.rank is not None:
            depths = depths_of_rank(self.tree, str(answering.rank))
            self.depth_of_rank = torch.tensor(depths, device=head.temperature.device)
        self._rows = self._unusual = 0

    def __call__(
        self,
        names: Sequence[str] | np.ndarray,
        features: np.ndarray,
        tokens: np.ndarray | None,
        logits: Tensor | None = None,
    ) -> Iterator[Prediction]:
        """Any `logits` take the place of the rows' own."""
        columns = {
            key: value.tolist()
            for key, value in self.decode(features, tokens, logits).items()
        }
        tree, root = self.tree, self.tree.root
        self._rows += len(names)
        self._unusual += sum(value < UNUSUAL for value in columns["familiarity"])

        def nodes(indices: list[int], chances: list[float]) -> tuple[Node, ...]:
            return tuple(
                Node(tree.ids[index], tree.names[index], tree.ranks[index], chance)
                for index, chance in zip(indices, chances, strict=True)
                if index >= 0
            )

        for row, name in enumerate(names):
            if math.isnan(columns["chain_probability"][row][0]):
                raise HiergenError(
                    f"The features of input {name} are so large that the logits "
                    "overflow. Scale them as those of the training rows were."
                )
            chain = nodes(columns["chain"][row], columns["chain_probability"][row])
            depth = tree.depths[columns["answer_index"][row]]
            top, attributes = (), None
            if self.top:
                top = nodes(columns["top"][row], columns["top_probability"][row])
            if self.attributes:
                chances = (round(chance, 6) for chance in columns["attributes"][row])
                attributes = dict(zip(self.attributes, chances, strict=True))
            answer = chain[depth - 1] if depth else nodes([root], [1.0])[0]
            status, familiarity = (
                STATUSES[columns["status"][row]],
                columns["familiarity"][row],
            )
            yield Prediction(name, chain, answer, status, familiarity, top, attributes)

    def no_box(self, name: str) -> Prediction:
        tree = self.tree
        root = Node(
            tree.ids[tree.root], tree.names[tree.root], tree.ranks[tree.root], 1.0
        )
        return Prediction(name, (), root, "no box", 0.0)

    def filled(self, prediction: Prediction) -> Prediction:
        """With every cell that another prediction of the same job may have."""
        attributes = dict.fromkeys(self.attributes or (), 0.0)
        return replace(
            prediction, top=(prediction.answer,) * self.top, attributes=attributes
        )

    @own_torch_state()
    @torch.inference_mode()
    def pool(
        self,
        features: np.ndarray,
        tokens: np.ndarray | None,
        groups: np.ndarray,
        is_empty: np.ndarray,
    ) -> tuple[Tensor, np.ndarray]:
        """The logits of each group, and its clearest row."""
        return pool(
            self.head, self._classified(features, tokens)[1]["logits"], groups, is_empty
        )

    def _classified(
        self, features: np.ndarray, tokens: np.ndarray | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        inputs = as_input(self.head, features)
        extra = word_logits(self.words, tokens, slice(None), inputs)
        return inputs, self.classify(inputs, self.threshold, extra)

    def warn_if_unusual(self, source: str) -> None:
        """For all the rows so far, taken together."""
        rows, share = self._rows, self._unusual / max(self._rows, 1)
        by_chance = 2 * math.sqrt(UNUSUAL_SHARE * (1 - UNUSUAL_SHARE) / max(rows, 1))
        if rows >= FEWEST_IN_A_BATCH and share > UNUSUAL_SHARE + by_chance:
            log.warning(
                f"{source} looks unlike the training data: {share:.0%} of its rows "
                f"have a familiarity below {UNUSUAL:g}, where {UNUSUAL:.0%} would be "
                "usual. The accuracy may not hold. Label some of them, and train on "
                "those too."
            )

    @own_torch_state()
    @torch.inference_mode()
    def decode(
        self,
        features: np.ndarray,
        tokens: np.ndarray | None,
        given: Tensor | None = None,
    ) -> dict[str, Tensor]:
        head, (inputs, outputs) = self.head, self._classified(features, tokens)
        logits, inputs = outputs.pop("logits"), pooled(inputs)
        logits = logits if given is None else given
        outputs.pop("gates", None)
        if self.excluded is not None:
            logits = logits.masked_fill(self.excluded, -math.inf)
        if self.excluded is not None or given is not None:
            # A level predictor cannot read logits of minus infinity.
            own = self.threshold is None
            threshold = head.threshold.item() if own else self.threshold
            outputs |= head.predict(logits, threshold, inputs)
        if self.top or self.by_distance:
            outputs |= self.rank_classes(logits, inputs, outputs)
        if self.depth_of_rank is not None:
            outputs |= head.answer_at(
                outputs, self.depth_of_rank[outputs["class_index"]]
            )
        return outputs

    def rank_classes(
        self, logits: Tensor, inputs: Tensor, outputs: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        head = self.head
        merit = probabilities = head.probabilities(logits)
        if self.by_distance:
            merit = -expected_distance(head, self.tree, head.node_probabilities(logits))
        if self.excluded is not None:
            merit = merit.masked_fill(self.excluded, -math.inf)
        top = merit.topk(max(1, self.top)).indices
        if self.by_distance:
            # The chain follows the new class. The answer climbs to the deepest node
            # that it shares with that chain, and so is right at least as often as
            # before.
            nodes, best = ancestry(self.tree), top[:, 0]
            shared = nodes.common(
                outputs["answer_index"].cpu().numpy(), best.cpu().numpy()
            )
            outputs = head.follow(best, probabilities, inputs) | {
                "familiarity": outputs["familiarity"]
            }
            outputs |= head.answer_at(
                outputs, upload(nodes.depths[shared], best.device)
            )
        # What the guard takes from the first class, it takes from each.
        first = (
            outputs["chain_probability"]
            .where(outputs["chain"] == outputs["class_index"][:, None], 0)
            .sum(1, keepdim=True)
        )
        kept = first / probabilities.gather(1, outputs["class_index"][:, None]).clamp(
            min=1e-30
        )
        return outputs | {
            "top": top,
            "top_probability": kept * probabilities.gather(1, top),
        }
