import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from tiny_photos import infer, tiny_backbone, write_photos

import hiergen
from hiergen.compiler.errors import HiergenError
from hiergen.runtime.data.folders import photo_examples
from hiergen.runtime.encoders.photos import inference
from hiergen.runtime.encoders.photos.backbone import (
    Backbone,
    BackboneSpec,
    describe_backbone,
)
from hiergen.runtime.encoders.photos.classifier import pretrained_classifier
from hiergen.runtime.encoders.photos.decoding import open_photo
from hiergen.runtime.encoders.photos.encoder import PhotoEncoder
from hiergen.runtime.encoders.photos.folded_vit import FoldedViT, fold_vit
from hiergen.runtime.encoders.photos.inference import Inference
from hiergen.runtime.encoders.protocol import UnreadableRows

PIXELS = torch.rand(3, 3, 32, 32, generator=torch.Generator().manual_seed(1))
CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), {"a": 5, "b": 6})


@pytest.fixture
def no_network(tmp_path, monkeypatch):
    """An empty Hugging Face cache, and a client that may not go online."""
    monkeypatch.setattr(
        huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub")
    )
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


def timm_features(name, photos):
    model = timm.create_model(f"local-dir:{name}", True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.no_grad():
        return model(torch.stack([transform(open_photo(p)) for p in photos])).numpy()


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("model", ["test_vit", "test_vit3", "test_resnet"])
def test_features_are_those_of_timm(tmp_path, photos, monkeypatch, model, precision):
    monkeypatch.setattr(inference, "choose_precision", lambda *_: precision)
    name = tiny_backbone(tmp_path, model, classes=5)
    expected = timm_features(name, photos)
    for _ in ("built", "cached"):
        found = infer(describe_backbone(name), photos, device=CPU)
        assert error(found, expected) < (1e-3 if precision == torch.float32 else 3e-2)


@needs_cuda
@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("model", ["test_vit", "test_resnet"])
def test_features_on_cuda(tmp_path, photos, model, compile, caplog):
    name = tiny_backbone(tmp_path, model)
    found = infer(describe_backbone(name), photos * 60, compile=compile)
    assert error(found, np.tile(timm_features(name, photos), (60, 1))) < 3e-2
    assert "failed" not in caplog.text


@pytest.mark.parametrize("tokens", [False, True])
@pytest.mark.parametrize("variant", [{}, {"reg_tokens": 2, "no_embed_class": True}])
def test_a_standard_vit_is_folded_exactly(tmp_path, variant, tokens):
    name = tiny_backbone(tmp_path, init_values=0.1, **variant)
    backbone = Backbone(describe_backbone(name, tokens=tokens))
    folded = FoldedViT(fold_vit(backbone, torch.float32), backbone.spec)
    for folded.attention.fused_attn in (True, False):
        torch.testing.assert_close(folded(PIXELS), backbone(PIXELS), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "variant",
    [
        {"qk_norm": True},
        {"pre_norm": True},
        {"global_pool": "avg"},
        {"act_layer": "silu"},
    ],
)
def test_another_vit_is_left_to_timm(tmp_path, variant):
    backbone = Backbone(describe_backbone(tiny_backbone(tmp_path, **variant)))
    assert fold_vit(backbone, torch.float32) is None


@pytest.mark.parametrize("variant", [{"reg_tokens": 2}, {"global_pool": "avg"}])
def test_tokens_are_the_pooled_features_and_then_the_patches(tmp_path, photos, variant):
    name = tiny_backbone(tmp_path, **variant)
    spec = describe_backbone(name, 48, tokens=True)
    tokens = infer(spec, photos)
    assert tokens.shape == (11, *spec.shape) == (11, 1 + 6 * 6, 64)
    assert error(tokens[:, 0], infer(describe_backbone(name, 48), photos)) < 1e-2


def test_a_stream_goes_past_broken_photos_and_then_names_them(tmp_path, photos):
    spec = describe_backbone(tiny_backbone(tmp_path))
    many = [tmp_path / "first.jpg", *photos * 30, tmp_path / "last.jpg"]
    batches, threads = [], torch.get_num_threads()
    with pytest.raises(UnreadableRows, match=r"first\.jpg.*\n.*last\.jpg"):
        batches.extend(PhotoEncoder(spec).stream(photo_examples("many", many)))
    assert len(batches) > 1
    assert [row for rows, _ in batches for row in rows] == list(range(1, 331))
    found = np.concatenate([features for _, features in batches])
    assert error(found, np.tile(infer(spec, photos), (30, 1))) < 1e-2
    assert torch.get_num_threads() == threads


def test_only_a_long_job_compiles_and_a_failure_does_not_stop_it(
    tmp_path, photos, monkeypatch, caplog
):
    def compile(*arguments, **options):
        raise RuntimeError("no C++ compiler")

    monkeypatch.setattr(torch, "compile", compile)
    spec = describe_backbone(tiny_backbone(tmp_path, "test_resnet"))
    expected = infer(spec, photos * 120)
    assert "compil" not in caplog.text
    monkeypatch.setattr(inference, "COMPILE_ABOVE_SECONDS", 0)
    assert error(infer(spec, photos * 120), expected) < 1e-2
    assert caplog.text.count("no C++ compiler") == 1


def test_changed_weights_are_refused(tmp_path):
    spec = describe_backbone(tiny_backbone(tmp_path))
    assert BackboneSpec.from_json(json.loads(json.dumps(spec.to_json()))) == spec
    Inference(spec)
    tiny_backbone(tmp_path, seed=1)
    for load in (Backbone, Inference):
        with pytest.raises(HiergenError, match="not the weights"):
            load(spec)


def test_finetuned_weights_need_no_published_ones(tmp_path):
    backbone = Backbone(describe_backbone(tiny_backbone(tmp_path, "test_resnet")))
    backbone.model.bn1.bias.data += 1
    weights = backbone.state_dict()
    spec = backbone.spec.with_weights(weights)
    (tmp_path / "model.safetensors").unlink()
    torch.testing.assert_close(Backbone(spec, weights)(PIXELS), backbone(PIXELS))
    backbone.model.bn1.bias.data += 1
    for wrong in (None, weights):
        with pytest.raises(HiergenError, match="missing or damaged"):
            Backbone(spec, wrong)


def test_downloaded_weights_need_no_network(tmp_path, no_network):
    name = "test_resnet.r160_in1k"
    with pytest.raises(HiergenError, match=r"not on this machine.*network"):
        describe_backbone(name)
    tiny_backbone(tmp_path / "model", "test_resnet", classes=1000)
    for repository in (f"timm--{name}", "someone--model"):
        folder = no_network / f"models--{repository}"
        shutil.copytree(tmp_path / "model", folder / "snapshots" / ("a" * 40))
        (folder / "refs").mkdir()
        (folder / "refs" / "main").write_text("a" * 40)
    spec = describe_backbone(name, 32)
    for spelling in (f"timm/{name}", f"hf-hub:timm/{name}", "test_resnet"):
        assert describe_backbone(spelling, 32) == spec
    assert pretrained_classifier(spec).labels[0] == "n01440764"
    other = describe_backbone("someone/model")
    assert pretrained_classifier(other).labels is None
    assert Backbone(other)(PIXELS).shape == Backbone(spec)(PIXELS).shape == (3, 96)


def test_the_pretrained_classifier_gives_the_models_logits(tmp_path):
    name = tiny_backbone(tmp_path, classes=7)
    backbone = Backbone(describe_backbone(name))
    classifier = pretrained_classifier(backbone.spec)
    model = timm.create_model(f"local-dir:{name}", True).eval()
    logits = backbone(PIXELS) @ classifier.weight.T + classifier.bias
    torch.testing.assert_close(logits, model(backbone.normalise(PIXELS)))


def test_a_wrong_choice_of_backbone_is_explained(tmp_path, no_network):
    with pytest.raises(HiergenError, match=r"Did you mean resnet18\.a"):
        describe_backbone("resnet18.a1_1k")
    with pytest.raises(HiergenError, match="no model named"):
        describe_backbone("bird finder")
    with pytest.raises(HiergenError, match=r"config\.json is missing"):
        describe_backbone(str(tmp_path))
    with pytest.raises(HiergenError, match="does not give tokens"):
        describe_backbone(tiny_backbone(tmp_path / "cnn", "test_resnet"), tokens=True)
    name = tiny_backbone(tmp_path / "vit")
    with pytest.raises(HiergenError, match="`image_size`"):
        describe_backbone(name, 4)
    with pytest.raises(HiergenError, match="no linear classifier"):
        pretrained_classifier(describe_backbone(name))
    (tmp_path / "vit" / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(HiergenError, match="cannot load these weights"):
        Backbone(describe_backbone(name))


def test_a_model_that_only_the_hub_lists_is_loaded_from_there(tmp_path, no_network):
    folder = no_network / "models--timm--test_vit.unlisted"
    tiny_backbone(folder / "snapshots" / ("a" * 40), classes=7)
    (folder / "refs").mkdir()
    for revision in ("main", "v2"):
        (folder / "refs" / revision).write_text("a" * 40)
    for name in ("timm/test_vit.unlisted", "test_vit.unlisted", "test_vit.unlisted@v2"):
        assert len(pretrained_classifier(describe_backbone(name)).bias) == 7


def test_a_dinov2_classifier_is_adopted_at_its_own_size(tmp_path):
    name = tiny_backbone(tmp_path, "vit_small_patch14_dinov2", classes=2, depth=1)
    run = hiergen.adopt(name, ontology={"all": ["a", "b"]}, classes=["a", "b"])
    assert run.encoder.spec.preprocessing.size == (32, 32)
    assert describe_backbone(name).preprocessing.size == (224, 224)
