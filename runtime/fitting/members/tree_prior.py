"""Estimate class means when each node lies a Gaussian step away from its parent.

One pass up the tree and one pass down give every posterior mean, in linear time. A
class with few rows is drawn towards its relatives. The size of the steps is fitted, so
a tree that says nothing of the features has no effect.
"""

import numpy as np
import torch
from torch import Tensor

from ....compiler.tree import Tree

ROUNDS = 8
FIRST_VARIANCE = 0.1
# Classes that look alike so far must still be able to part.
LEAST_CLASS_VARIANCE = 1e-3


class TreePrior:
    def __init__(self, tree: Tree) -> None:
        self.root = tree.root
        # A concept with one child is that child, since two steps add up to one.
        same, above, steps = list(range(len(tree))), list(tree.parents), [0] * len(tree)
        is_passed = [len(below) == 1 for below in tree.children]
        is_passed[tree.root] = False
        for index in reversed(tree.top_down):
            if is_passed[parent := tree.parents[index]]:
                same[parent] = same[index]
        for index in tree.top_down:
            if is_passed[parent := tree.parents[index]]:
                above[index] = above[parent]
            steps[index] = 0 if is_passed[index] else steps[above[index]] + 1
        self.same, self.parents, depths = map(torch.tensor, (same, above, steps))
        order = depths.argsort(stable=True)
        self.layers = order.split(torch.bincount(depths).tolist())[1:]
        self.is_step = depths > 0
        # Classes share one variance, and concepts one for each depth.
        self.kinds = torch.where(torch.arange(len(tree)) < tree.root, 0, depths)

    def means(self, sums: Tensor, counts: Tensor) -> Tensor:
        """Each class's mean, from each node's own rows, whose noise has variance 1."""
        sums, counts = (
            torch.zeros_like(own).index_add_(0, self.same, own)
            for own in (sums, counts)
        )
        variances = torch.full((int(self.kinds.max()) + 1,), FIRST_VARIANCE)
        # A few dimensions are enough to fit a few variances.
        columns = np.unique(np.linspace(0, sums.shape[1] - 1, 128).astype(int))
        sample = sums[:, columns]
        for _ in range(ROUNDS):
            means, freedom = self.posterior(sample, counts, variances)
            steps = (means - means[self.parents]).square().mean(1)
            steps *= self.is_step
            # MacKay's update, which converges much faster than EM.
            variances = (torch.bincount(self.kinds, steps) + 1e-6) / (
                torch.bincount(self.kinds, freedom) + 1e-5
            )
            variances[0].clamp_(min=LEAST_CLASS_VARIANCE)
        return self.posterior(sums, counts, variances)[0][: self.root]

    def posterior(
        self, sums: Tensor, counts: Tensor, variances: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each node's mean, and how far the data decide its step, from 0 to 1."""
        variance = variances[self.kinds]
        means, precision = sums.clone(), counts.clone()
        for layer in reversed(self.layers):
            passed = 1 / (1 + variance[layer] * precision[layer])
            means.index_add_(0, self.parents[layer], means[layer] * passed[:, None])
            precision.index_add_(0, self.parents[layer], precision[layer] * passed)
        doubt, freedom = torch.zeros_like(counts), torch.zeros_like(counts)
        doubt[self.root] = 1 / precision[self.root]
        means[self.root] *= doubt[self.root]
        for layer in self.layers:
            parents, step = self.parents[layer], variance[layer]
            kept = 1 / (1 + step * precision[layer])
            means[layer] = kept[:, None] * (
                means[parents] + step[:, None] * means[layer]
            )
            doubt[layer] = kept * (step + kept * doubt[parents])
            seen = kept * precision[layer]
            freedom[layer] = step * seen * (1 - seen * doubt[parents]).clamp(min=0)
        return means, freedom
