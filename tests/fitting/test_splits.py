import numpy as np
import pytest
import torch
from clustered_rows import World, families

from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting.scaling import Features
from hiergen.runtime.fitting.splits import find_groups, hold_out, make_folds

TREE = families(3, 3)


def groups_of(rows):
    return find_groups(Features(rows.features, torch.device("cpu")), rows)


def bursts(rows, size, jitter):
    features = rows.features.repeat(size, 0)
    noise = np.random.default_rng(0).standard_normal(features.shape)
    return Examples(features + jitter * noise, rows.targets.repeat(size))


@pytest.mark.parametrize(
    ("sources", "size", "jitter"),
    [(20, 3, 0.0), (20, 3, 0.3), (2, 3, 0.1), (4, 40, 0.2), (400, 3, 0.2)],
)
def test_each_burst_is_one_group(sources, size, jitter):
    rows = bursts(World(TREE, width=96).rows(sources), size, jitter)
    groups = groups_of(rows).reshape(-1, size)
    assert (groups == groups[:, :1]).all(1).mean() > 0.99
    assert len(np.unique(groups[:, 0])) == len(groups)


def test_copies_with_different_labels_are_one_group():
    rows = bursts(World(TREE, width=96).rows(100), 2, 0.0)
    rows.targets[::2] = np.array(TREE.parents)[rows.targets[::2]]
    groups = groups_of(rows)
    assert (groups[::2] == groups[1::2]).all()


@pytest.mark.parametrize("width", [1, 2, 8, 96])
def test_independent_rows_stay_apart(width):
    groups = groups_of(World(TREE, width=width).rows(200))
    assert groups.max() > 0.7 * len(groups)
    assert np.bincount(groups).max() < 10


def test_a_tight_class_is_not_one_group():
    rows = World(TREE, width=96).rows([400] + [20] * 8)
    blank = rows.targets == 0
    rows.features[blank] *= 0.01
    assert len(np.unique(groups_of(rows)[blank])) == 400


def test_a_slow_drift_leaves_its_class_rows_to_learn_from():
    rows = World(TREE, width=96).rows([300] + [100] * 8)
    steps = np.random.default_rng(0).standard_normal((300, 96))
    rows.features[rows.targets == 0] = 0.05 * steps.cumsum(0)
    assert 10 < np.bincount(groups_of(rows)).max() <= 180


def test_shared_copies_join_sites_but_never_all_of_them():
    rows = World(TREE, width=96).rows(40)
    sites = np.arange(len(rows)) % 6
    rows.features[1] = rows.features[0]
    groups = groups_of(Examples(rows.features, rows.targets, 10 * sites - 7))
    assert groups[0] == groups[1]
    assert groups.max() == 4
    rows.features[:6] = rows.features[0]
    assert groups_of(Examples(rows.features, rows.targets, sites)).max() > 0


def test_folds_are_stratified_and_keep_groups_whole():
    targets, groups = np.arange(300) // 30, np.arange(300) // 3
    folds = make_folds(groups, targets, 10, seed=0)
    assert sorted(np.concatenate([fold.held for fold in folds])) == list(range(300))
    for fold in folds:
        assert not set(groups[fold.train]) & set(groups[fold.held])
        assert np.bincount(targets[fold.held]).tolist() == [6] * 10


def test_large_data_holds_out_a_bounded_number_of_logits():
    rows = np.arange(200_000)
    (fold,) = make_folds(rows, rows % 10_000, 10_000, seed=0)
    assert 1000 <= len(fold.held) <= 2000
    assert len(fold.train) > 198_000


def test_a_common_class_does_not_crowd_the_others_out_of_the_held_out_rows():
    rows = np.arange(40_000)
    targets = np.where(rows % 50, 0, 1 + rows % 3)
    held = np.concatenate([fold.held for fold in make_folds(rows, targets, 4, seed=0)])
    assert (targets[held] > 0).sum() == 800


@pytest.mark.parametrize("seed", range(3))
def test_one_split_leaves_every_class_a_training_row(seed):
    rows = bursts(World(TREE, width=96).rows([1] * 6 + [20] * 3), 3, 0.1)
    train, held = hold_out(rows, share=0.3, seed=seed)
    assert set(rows.targets[train]) == set(range(9))
    assert not set(train // 3) & set(held // 3)
    assert len(held) == 60
