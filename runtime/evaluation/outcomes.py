"""What a head made of labelled rows, in a few numbers a row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..heads import Head

TOP = 5


@dataclass(frozen=True)
class Outcomes:
    truth: np.ndarray
    """[rows]: the index of each label."""
    top: np.ndarray
    """[rows, at most TOP]: the most probable classes, the best first."""
    answers: np.ndarray
    chain_probability: np.ndarray
    """[rows, height], along the top class's chain."""
    familiarity: np.ndarray
    concepts: np.ndarray | None = None
    """[rows, any]: the chain that was decoded from the gates, padded with -1."""
    attributes: np.ndarray | None = None
    """[rows, attributes] of booleans."""
    levels: np.ndarray | None = None
    """[rows]: how deep the data says to answer, or -1."""
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def predicted(self) -> np.ndarray:
        return self.top[:, 0]

    def select(self, rows: np.ndarray) -> Self:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        chosen = {name: c[rows] for name, c in columns.items() if c is not None}
        return replace(self, **chosen)


@torch.inference_mode()
def collect(
    head: Head, truth: np.ndarray, batches: Iterable[Mapping[str, Tensor]]
) -> Outcomes:
    """Keep what the metrics need of each batch of `head.classify`, and no logits."""
    columns: dict[str, np.ndarray] = {}
    done = 0
    for outputs in batches:
        count = len(outputs["logits"])
        for name, values in _essentials(head, outputs).items():
            array = values.cpu().numpy()
            if name not in columns:
                columns[name] = np.empty((len(truth), *array.shape[1:]), array.dtype)
            columns[name][done : done + count] = array
        done += count
    return Outcomes(truth, **columns)


def _essentials(head: Head, outputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    # Probabilities would tie at 0 far down the list, where logits do not.
    scores = head.calibrate(outputs["logits"])
    # On a tie, the head's own class comes first.
    scores.scatter_(1, outputs["class_index"].unsqueeze(1), torch.inf)
    kept = {
        "top": scores.topk(min(TOP, scores.shape[1])).indices,
        "answers": outputs["answer_index"],
        "familiarity": outputs["familiarity"],
        "chain_probability": outputs["chain_probability"],
    }
    if "gates" in outputs and outputs["gates"].shape[1]:
        kept["concepts"] = head.decode_gates(outputs["gates"])
    if "attributes" in outputs:
        kept["attributes"] = outputs["attributes"] > 0.5
    return kept
