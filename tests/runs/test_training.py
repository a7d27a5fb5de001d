import json

import numpy as np
import pytest
import torch
from PIL import Image
from small_runs import CLASSES, classify, write_features, write_taxonomy
from tiny_photos import tiny_backbone, write_photos

from hiergen.compiler.errors import HiergenError
from hiergen.runtime import Training, evaluate, load, train

FOLDERS = ("fruit/apple", "fruit/pear", "roots/beet", "roots/yam", "rice")


@pytest.fixture
def data(tmp_path):
    return write_features(tmp_path / "train.npz"), write_taxonomy(tmp_path / "tree.csv")


def test_photos_from_folders_to_answers(hiergen, tmp_path):
    write_photos(tmp_path / "train", dict.fromkeys(FOLDERS, 10))
    photos = write_photos(tmp_path / "test", dict.fromkeys(FOLDERS[1:], 2), seed=1)
    backbone, folder = tiny_backbone(tmp_path / "model"), tmp_path / "run"
    trained = hiergen("train", tmp_path / "train", "-o", folder, "--backbone", backbone)
    assert trained.status == 0, trained.err
    assert "95% accuracy (an estimate)" in trained.out
    lines = hiergen("predict", folder, tmp_path / "test", "--json").out.splitlines()
    expected = [photo.parent.name for photo in sorted(photos)]
    assert [json.loads(line)["class"] for line in lines] == expected
    evaluated = hiergen("evaluate", folder, tmp_path / "test", "--json")
    assert json.loads(evaluated.out)["top1"] == 1
    mixed = load(folder).predict([Image.open(photos[0]), photos[-1]])
    assert [prediction.class_id for prediction in mixed] == ["pear", "rice"]

    photos[0].write_bytes(b"not a photo")
    partly = hiergen("predict", folder, tmp_path / "test", "--json")
    assert (partly.status, len(partly.out.splitlines())) == (1, len(photos) - 1)
    assert str(photos[0]) in partly.err


def test_features_to_a_run_that_opens_the_same(data, tmp_path):
    run = train(data[0], tmp_path / "run", data[1])
    test = write_features(tmp_path / "test.npz", seed=1)
    predictions = run.predict(test)
    right = [p.class_id for p in predictions] == np.load(test)["labels"]
    assert right.mean() > 0.9
    assert load(tmp_path / "run").predict(test) == predictions
    assert train(data[0], ontology=data[1]).predict(test) == predictions
    with pytest.raises(HiergenError, match="trained on features"):
        run.predict(Image.new("RGB", (8, 8)))


def test_a_generated_head_takes_the_weights(hiergen, data, tmp_path):
    (tmp_path / "classes.txt").write_text("\n".join(reversed(CLASSES)))
    source = tmp_path / "head.py"
    hiergen("compile", data[1], "-o", source, "--classes", tmp_path / "classes.txt")
    run, module = train(data[0], ontology=source), {}
    exec(source.read_text(), module)
    head = module["Head"](24)
    head.load_state_dict(run.head.state_dict())
    assert module["CLASSES"] == CLASSES[::-1]
    inputs = torch.randn(3, 24)
    torch.testing.assert_close(head(inputs), classify(run, inputs)["logits"].cpu())


def test_training_rows_never_count_as_calibration(data, tmp_path, caplog):
    with pytest.raises(HiergenError, match="already used"):
        train(data[0], ontology=data[1], settings=Training(calibration=data[0]))
    old, new = np.load(data[0]), np.load(write_features(tmp_path / "new.npz", seed=1))
    both = {key: np.concatenate([old[key][:50], new[key]]) for key in old}
    np.savez(tmp_path / "both.npz", **both)
    settings = Training(calibration=tmp_path / "both.npz")
    calibration = train(data[0], ontology=data[1], settings=settings).calibration
    assert calibration.rows == 180
    assert "left 50 of 230 rows out" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--accuracy", "95"), "between 0 and 1"),
        (("--backbone", "resnet18"), "holds features, and not photos"),
        (("--background", "blank"), '"blank" is unknown'),
        (("--val", "missing.npz"), "no such file"),
    ],
)
def test_a_mistake_leaves_no_run(hiergen, data, tmp_path, options, message):
    folder = tmp_path / "run"
    outcome = hiergen("train", data[0], "-o", folder, "--ontology", data[1], *options)
    assert (outcome.status, folder.exists()) == (1, False)
    assert message in outcome.err


def test_camera_folders_and_the_bin_are_no_classes(tmp_path):
    folders = ["pear/100CAMA", "pear/101CAMA", "yam", "#recycle/yam"]
    write_photos(tmp_path / "train", dict.fromkeys(folders, 6))
    write_photos(tmp_path / "test", {"pear/102CAMA": 2}, seed=1)
    settings = Training(backbone=str(tiny_backbone(tmp_path / "model")))
    run = train(tmp_path / "train", None, {"crop": ["pear", "yam"]}, settings=settings)
    assert run.tree.ids[: run.tree.class_count] == ("pear", "yam")
    assert evaluate(run, tmp_path / "test")["rows"] == 2
    listed = [
        f"{p},{p.parts[len(tmp_path.parts) + 1]}" for p in tmp_path.glob("test/*/*/*")
    ]
    (tmp_path / "list.csv").write_text("\n".join(["image,labels", *listed]))
    assert evaluate(run, tmp_path / "list.csv")["rows"] == 2
