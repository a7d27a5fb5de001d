"""Rank classes by how bad a mistake each would be (conditional risk minimisation)."""

import torch
from torch import Tensor

from ...compiler.tree import Tree
from ..heads import Head


def expected_distance(head: Head, tree: Tree, probabilities: Tensor) -> Tensor:
    """[batch, classes]: the mean height of each class's common ancestor with the truth.

    The root is as far as a class can be. Each node on the class's chain that holds the
    truth brings it nearer, by the height that the node lies below its parent.
    `probabilities` are the head's `node_probabilities`.
    """
    heights = torch.tensor(tree.heights).to(probabilities)
    drops = heights[list(tree.parents)] - heights
    # The padding of a chain, -1, selects this last row of zeros.
    gains = torch.nn.functional.pad((probabilities * drops).T, (0, 0, 0, 1))
    chains = head.lineages[:, 1:] % len(gains)
    nearer = torch.nn.functional.embedding_bag(chains, gains, mode="sum")
    return heights[tree.root] - nearer.T
