"""Linear discriminant analysis, with a shrunken covariance and the tree's prior."""

import numpy as np
import torch
from torch import Tensor

from ...compute.blocks import blocks
from ...compute.device import upload
from ...examples import Examples
from ..scaling import Affine, Features, eigen
from .tree_prior import TreePrior


class LDA:
    """One pass over the rows, after which any shrinkage costs next to nothing."""

    def __init__(
        self,
        prior: TreePrior,
        features: Features,
        rows: np.ndarray,
        examples: Examples,
    ) -> None:
        """`examples` run parallel to `features`, of which only `rows` are read."""
        self.prior, targets = prior, examples.targets
        counts = np.bincount(
            targets[rows], examples.weights_of(rows), len(prior.parents)
        )
        self.counts = torch.from_numpy(counts).float()
        # On the CPU, since a GPU adds into shared rows in no fixed order.
        self.sums = torch.zeros(len(counts), features.width)
        for block in blocks(rows, features.source.shape[1]):
            labels = torch.from_numpy(targets[block])
            weights = torch.from_numpy(examples.weights_of(block))[:, None]
            self.sums.index_add_(0, labels, weights * features[block].cpu())
        means = (self.sums / self.counts.clamp(min=1e-12)[:, None]).to(features.device)
        # One imaginary row, so that there is a covariance even if no label has two.
        scatter = torch.eye(features.width, device=features.device) / 2
        for block in blocks(rows, features.source.shape[1]):
            residuals = features[block] - means[targets[block]]
            weights = upload(examples.weights_of(block), features.device)
            scatter.addmm_(residuals.T * weights, residuals)
        freedom = float(np.maximum(counts - 1, 0).sum()) + 1
        self.variances, self.axes = eigen(scatter / freedom)

    def whitening(self, shrinkage: float) -> Tensor:
        """The matrix that gives rows of one class a variance of 1 in every direction.

        `shrinkage` moves the covariance towards a sphere, all the way at 1.
        """
        shrunken = torch.lerp(self.variances, self.variances.mean(), shrinkage)
        return self.axes / shrunken.clamp(min=1e-8).sqrt()

    def discriminant(self, shrinkage: float) -> Affine:
        whitening = self.whitening(shrinkage)
        sums = (self.sums.to(whitening) @ whitening).cpu()
        means = self.prior.means(sums, self.counts).to(whitening)
        return Affine(means.T, -means.square().sum(1) / 2).after(whitening)

    def input_map(self, shrinkage: float) -> Tensor:
        """A whitening under which the features have a mean square of 1."""
        whitening = self.whitening(shrinkage)
        sums, counts = self.sums.to(whitening), self.counts.to(whitening)
        within = self.variances @ whitening.square().sum(0)
        between = (sums @ whitening).square().sum(1) @ (1 / counts.clamp(min=1e-12))
        return whitening / ((within + between / counts.sum()) / len(whitening)).sqrt()
