"""From features to predictions, with the options that shape an answer."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ...compiler.messages import logger
from ..ancestry import ancestry
from ..compute.compiling import Compiled
from ..compute.torch_state import own_torch_state
from ..heads import Head, as_input
from ..settings import Answering
from .predictions import Node, Prediction
from .ranking import expected_distance
from .scope import allowed_classes, depths_of_rank

log = logger(__name__)


class Answerer:
    def __init__(
        self,
        blueprint: Blueprint,
        head: Head,
        answering: Answering,
        threshold: float | None,
    ) -> None:
        self.tree, self.head, self.threshold = blueprint.tree, head, threshold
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
            self.depth_of_rank = depths_of_rank(self.tree, str(answering.rank))

    def __call__(
        self, names: Sequence[str], features: np.ndarray
    ) -> Iterator[Prediction]:
        columns = {key: value.tolist() for key, value in self.decode(features).items()}
        tree, root = self.tree, self.tree.root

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
            if self.depth_of_rank is not None:
                depth = self.depth_of_rank[columns["class_index"][row]]
            top, attributes = (), None
            if self.top:
                top = nodes(columns["top"][row], columns["top_probability"][row])
            if self.attributes:
                chances = (round(chance, 6) for chance in columns["attributes"][row])
                attributes = dict(zip(self.attributes, chances, strict=True))
            answer = chain[depth - 1] if depth else nodes([root], [1.0])[0]
            yield Prediction(name, chain, answer, top, attributes)

    @own_torch_state()
    @torch.inference_mode()
    def decode(self, features: np.ndarray) -> dict[str, Tensor]:
        head = self.head
        outputs = self.classify(as_input(head, features), self.threshold)
        logits = outputs.pop("logits")
        outputs.pop("gates", None)
        if self.excluded is not None:
            logits = logits.masked_fill(self.excluded, -math.inf)
            # A level predictor cannot read logits of minus infinity.
            own = self.threshold is None
            threshold = head.threshold.item() if own else self.threshold
            outputs |= head.predict(logits, threshold)
        if self.top or self.by_distance:
            outputs |= self.rank_classes(logits, outputs["answer_index"])
        return outputs

    def rank_classes(self, logits: Tensor, answer: Tensor) -> dict[str, Tensor]:
        if self.by_distance:
            # The classes come first among the nodes.
            probabilities = self.head.node_probabilities(logits)
            merit = -expected_distance(self.head, self.tree, probabilities)
        else:
            merit = probabilities = self.head.probabilities(logits)
        if self.excluded is not None:
            merit = merit.masked_fill(self.excluded, -math.inf)
        top = merit.topk(max(1, self.top)).indices
        ranked = {"top": top, "top_probability": probabilities.gather(1, top)}
        if not self.by_distance:
            return ranked
        # The chain follows the new class. The answer climbs to the deepest node that it
        # shares with that chain, and so is right at least as often as before.
        best = top[:, 0]
        shared = ancestry(self.tree).common(answer.cpu().numpy(), best.cpu().numpy())
        chain = self.head.lineages[best, 1:]
        return ranked | {
            "class_index": best,
            "chain": chain,
            "chain_probability": probabilities.gather(1, chain.clamp(min=0)),
            "answer_index": torch.from_numpy(shared),
        }
