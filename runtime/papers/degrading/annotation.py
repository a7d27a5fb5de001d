"""The level of a photo: the deepest at which a frozen run is right."""

import numpy as np
import torch

from ....compiler.tree import Tree
from ...ancestry import ancestry
from ...run.run import Run

ILLEGAL = -1


@torch.inference_mode()
def annotate(run: Run, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    levels: list[int] = []
    for outputs in run.classified(features):
        nodes = run.head.node_probabilities(outputs["logits"]).cpu().numpy()
        levels += deepest_right(
            run.tree, nodes, targets[len(levels) :][: len(nodes)]
        ).tolist()
    return np.array(levels)


def deepest_right(
    tree: Tree, node_probabilities: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Each row's level, or ILLEGAL.

    As in the paper, each level makes its own prediction. A pattern is legal if the
    first level is right, and no level is right below one that is wrong.
    """
    nodes = ancestry(tree)
    label_depths = nodes.depths[targets]
    right = np.zeros((len(targets), label_depths.max()), bool)
    for depth in range(1, right.shape[1] + 1):
        # A class that lies higher up still competes, or its photos would have to be
        # taken for something else.
        shallow_class = (nodes.heights == 0) & (nodes.depths < depth)
        rivals = np.flatnonzero((nodes.depths == depth) | shallow_class)
        predicted = rivals[node_probabilities[:, rivals].argmax(1)]
        right[:, depth - 1] = nodes.contains(predicted, targets)
        right[:, depth - 1] &= depth <= label_depths
    levels = right.cumprod(1).sum(1)
    legal = (levels == right.sum(1)) & ((levels > 0) | (label_depths == 0))
    return np.where(legal, levels, ILLEGAL)
