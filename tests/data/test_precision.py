"""The int8 path of photos and texts, and the folded models' files in the cache."""

import numpy as np
import pytest
import torch
from tiny_photos import infer, tiny_backbone, write_photos
from tiny_texts import labelled_texts, tiny_sentence_encoder

from hiergen import HiergenError
from hiergen.runtime.compute import int8
from hiergen.runtime.compute.device import choose_precision
from hiergen.runtime.encoders.cache import backbone_files
from hiergen.runtime.encoders.photos.backbone import BackboneSpec, describe_backbone
from hiergen.runtime.encoders.texts import model

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def in_int8(tmp_path, monkeypatch):
    monkeypatch.setenv("HIERGEN_PRECISION", "int8")
    monkeypatch.setenv("HIERGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(model, "choose_device", lambda: CPU)


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", {"a": 3, "b": 3, "c": 3})


def wide_vit(folder, **changes):
    spec = describe_backbone(tiny_backbone(folder, embed_dim=256), early=True)
    return BackboneSpec(**vars(spec) | changes)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(
        expected - expected.mean(0)
    )


@pytest.mark.parametrize("width", [256, 301])
def test_the_largest_products_do_not_overflow(width):
    weight, inputs = torch.ones(256, width), torch.ones(3, width)
    weight[1::2, ::2], inputs[1], inputs[2] = -1, 0, -1e6
    layer = int8.Int8Linear(int8.quantize(weight, torch.ones(256)))
    expected = inputs @ weight.T + 1
    assert (
        (layer(inputs) - expected).abs() <= 0.01 * expected.abs().amax(1, True)
    ).all()


def test_a_photos_features_do_not_depend_on_its_batch(tmp_path, photos):
    exact = infer(wide_vit(tmp_path), photos, device=CPU)
    spec = wide_vit(tmp_path, int8=True)
    together = infer(spec, photos, device=CPU)
    assert 1e-4 < error(together, exact) < 0.05
    alone = np.concatenate([infer(spec, [one], device=CPU) for one in photos])
    assert error(alone, together) < 0.2 * error(together, exact)


def test_a_model_that_rounding_would_spoil_stays_in_fp32(tmp_path, photos, monkeypatch):
    monkeypatch.setattr(int8, "MOST_ERROR", 1e-6)
    found = infer(wide_vit(tmp_path, int8=True), photos, device=CPU)
    np.testing.assert_array_equal(found, infer(wide_vit(tmp_path), photos, device=CPU))


def test_a_damaged_folded_model_is_made_again(tmp_path, photos):
    spec = wide_vit(tmp_path, int8=True)
    expected = infer(spec, photos, device=CPU)
    (path,) = (path for path in backbone_files() if path.suffix == ".safetensors")
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    np.testing.assert_array_equal(infer(spec, photos, device=CPU), expected)


def test_a_texts_features_do_not_depend_on_its_batch(tmp_path):
    own = model.SentenceModel(tiny_sentence_encoder(tmp_path / "model", width=256))
    texts = [text[: 4 + 3 * at] for at, (text, _) in enumerate(labelled_texts(3))]
    together, exact = own.embed(texts), own.library.encode(texts, device="cpu")
    assert 1e-4 < error(together, exact) < 0.05
    alone = np.concatenate([own.embed([text]) for text in texts])
    assert error(alone, together) < 0.2 * error(together, exact)


def test_a_folded_text_model_needs_no_library_until_its_files_change(tmp_path):
    first = model.SentenceModel(tiny_sentence_encoder(tmp_path / "model"))
    again = model.SentenceModel(first.name)
    np.testing.assert_array_equal(again.embed(["owl"]), first.embed(["owl"]))
    assert again.spec == first.spec and "library" not in vars(again)
    changed = model.SentenceModel(tiny_sentence_encoder(tmp_path / "model", seed=1))
    assert changed.spec.weight_hash != first.spec.weight_hash


def test_an_unknown_precision_is_named(monkeypatch):
    monkeypatch.setenv("HIERGEN_PRECISION", "half")
    with pytest.raises(HiergenError, match="HIERGEN_PRECISION is 'half'"):
        choose_precision(CPU)
