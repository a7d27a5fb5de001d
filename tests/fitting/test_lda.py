import numpy as np
import pytest
import torch
from clustered_rows import World, families, tree_from

from hiergen.runtime.class_counts import class_counts
from hiergen.runtime.fitting.members.tree_prior import TreePrior

UNEVEN = tree_from([8, 9, 8, 7, 10, 10, -1, 6, 7, 6, 9], 6)


def test_two_passes_give_the_posterior_of_the_dense_system():
    prior, variances = TreePrior(UNEVEN), torch.tensor([0.3, 2.0, 0.7])
    counts = torch.tensor([4.0, 1, 0, 9, 2, 0, 0, 3, 0, 0, 1])
    sums = counts[:, None] * torch.randn(11, 3, generator=torch.manual_seed(0))
    means, freedom = prior.posterior(sums, counts, variances)

    steps = torch.eye(11)[list(UNEVEN.top_down)]
    steps -= torch.eye(11)[prior.parents[list(UNEVEN.top_down)]]
    variance = variances[prior.kinds[list(UNEVEN.top_down)]]
    covariance = (counts.diag() + steps.T @ (steps / variance[:, None])).inverse()
    assert torch.allclose(means, covariance @ sums, atol=1e-5)
    left = (steps @ covariance @ steps.T).diag() / variance
    assert torch.allclose(freedom[list(UNEVEN.top_down)], 1 - left, atol=1e-5)


@pytest.mark.parametrize(("concept_step", "most"), [(1.0, 0.45), (0.0, 0.25)])
def test_the_prior_brings_means_of_one_row_closer_to_the_truth(concept_step, most):
    world = World(families(8, 6), 64, concept_step, class_step=0.5)
    rows = world.rows(1)
    sums, counts = torch.zeros(len(world.tree), 64), torch.zeros(len(world.tree))
    sums[rows.targets], counts[rows.targets] = torch.tensor(rows.features), 1
    means = TreePrior(world.tree).means(sums, counts).numpy()
    # A row itself is off by 1.
    assert np.mean((means - world.means[:48]) ** 2) < most


def test_coarse_rows_are_shared_among_the_classes_below():
    counts = class_counts(families(2, 2), np.array([0] + [5] * 8 + [6] * 2))
    assert counts == pytest.approx([7, 2, 1, 1])
