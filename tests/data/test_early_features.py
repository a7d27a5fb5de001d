"""The mean of an early block, which a run keeps only where held-out rows gain by it."""

import numpy as np
import pytest
import torch
from clustered_rows import World, families
from tiny_photos import tiny_backbone, write_photos

import hiergen
from hiergen.runtime.encoders.photos import inference
from hiergen.runtime.encoders.photos.backbone import Backbone, describe_backbone
from hiergen.runtime.encoders.photos.folded_vit import FoldedViT, fold_vit
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting.widths import is_wider_better
from hiergen.runtime.training import job


def test_it_is_the_mean_patch_of_a_block_a_quarter_of_the_way_in(tmp_path):
    spec = describe_backbone(tiny_backbone(tmp_path, depth=8, reg_tokens=2), early=True)
    backbone, pixels, seen = Backbone(spec), torch.rand(2, 3, 32, 32), []
    backbone.model.blocks[1].register_forward_hook(lambda *call: seen.append(call[2]))
    pooled = backbone.model(backbone.normalise(pixels))
    expected = torch.cat((pooled, seen[0][:, 3:].mean(1)), 1)
    for model in (backbone, FoldedViT(fold_vit(backbone, torch.float32), spec)):
        torch.testing.assert_close(model(pixels), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("validates", [False, True])
def test_only_telling_features_are_kept(validates):
    tree = families(3, 4)
    rows = World(tree, width=32, concept_step=0.4, class_step=0.4).rows(60)
    noisy = rows.features.copy()
    noisy[:, 16:] = np.random.default_rng(0).normal(size=(len(rows), 16))
    for features, is_kept in ((rows.features, True), (noisy, False)):
        every = Examples(features, rows.targets)
        training, held = map(every.select, np.split(np.arange(len(rows)), [480]))
        assert (
            is_wider_better(tree, training, held if validates else None, 16, 0)
            == is_kept
        )


@pytest.mark.parametrize(
    ("helps", "pooled_only", "width"),
    [(True, False, 128), (False, False, 64), (True, True, 64)],
)
def test_a_run_reads_what_was_kept(tmp_path, monkeypatch, helps, pooled_only, width):
    monkeypatch.setattr(job, "is_wider_better", lambda *_: helps)
    data = tmp_path / "photos"
    photos = write_photos(data, {"a": 12, "b": 12}, noise=5)
    options = {
        "backbone": tiny_backbone(tmp_path / "model"),
        "pooled_only": pooled_only,
    }
    hiergen.train(data, output=tmp_path / "run", **options)
    run = hiergen.load(tmp_path / "run")
    assert run.head.in_features == width
    assert run.head.guard.scale.nonzero().max() == 63
    assert [one.class_id for one in run.predict(photos)] == ["a"] * 12 + ["b"] * 12
    hiergen.export(run, tmp_path / "run.pt2")
    # Either way, the photos that it was trained on are in the cache.
    monkeypatch.delattr(inference, "prepare")
    assert hiergen.evaluate(run, data)["trained"]["within_label"] == 1
