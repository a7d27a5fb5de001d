"""A run that carries its backbone opens where the backbone cannot be had."""

import pickle
import shutil

import huggingface_hub
import pytest
from tiny_photos import tiny_backbone, write_photos
from tiny_texts import (
    TAXONOMY,
    TOPICS,
    labelled_texts,
    tiny_open_clip,
    tiny_sentence_encoder,
    tiny_siglip,
)

import hiergen
from hiergen.runtime.encoders.photos.joint import load_joint


def in_the_registry(folder):
    repository = folder / "models--timm--test_resnet.r160_in1k"
    snapshot = repository / "snapshots" / ("a" * 40)
    tiny_backbone(snapshot, "test_resnet", classes=1000)
    (snapshot / "config.json").unlink()
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    return "test_resnet.r160_in1k"


@pytest.mark.parametrize(
    "model",
    [
        tiny_backbone,
        in_the_registry,
        tiny_open_clip,
        tiny_siglip,
        tiny_sentence_encoder,
    ],
)
def test_it_needs_no_network_and_no_cache(tmp_path, monkeypatch, model):
    monkeypatch.setattr(
        huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "model")
    )
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    if model is tiny_sentence_encoder:
        inputs, labels = map(list, zip(*labelled_texts(4), strict=True))
        data = {"text": inputs, "label": labels}
    else:
        inputs = write_photos(data := tmp_path / "photos", dict.fromkeys(TOPICS, 3))
    options = {"ontology": TAXONOMY, "backbone": model(tmp_path / "model")}
    run = hiergen.train(data, output=tmp_path / "first", with_backbone=True, **options)
    expected = run.predict(inputs)

    shutil.rmtree(tmp_path / "model")
    load_joint.cache_clear()
    monkeypatch.setenv("HIERGEN_CACHE", str(tmp_path / "empty"))
    hiergen.load(tmp_path / "first").save(tmp_path / "second")
    shutil.rmtree(tmp_path / "first")
    moved = hiergen.load((tmp_path / "second").rename(tmp_path / "moved"))
    assert pickle.loads(pickle.dumps(moved)).predict(inputs) == expected


def test_the_next_run_in_the_folder_leaves_only_the_users_files(tmp_path):
    write_photos(tmp_path / "photos", {"a": 3, "b": 3})
    options = {
        "backbone": tiny_backbone(tmp_path / "model"),
        "output": tmp_path / "run",
    }
    hiergen.train(tmp_path / "photos", with_backbone=True, **options)
    (tmp_path / "run/backbone/notes.txt").write_text("mine")
    hiergen.train(tmp_path / "photos", force=True, **options)
    assert [path.name for path in (tmp_path / "run/backbone").iterdir()] == [
        "notes.txt"
    ]
