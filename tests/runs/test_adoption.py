import pytest
import torch
from small_runs import CLASSES, classify, write_taxonomy
from tiny_photos import tiny_backbone, write_photos

from hiergen.runtime import load
from hiergen.runtime.encoders.photos.backbone import Backbone
from hiergen.runtime.encoders.photos.classifier import pretrained_classifier

ORDER = CLASSES[::-1]


@pytest.fixture
def adopt(hiergen, tmp_path):
    model = tiny_backbone(tmp_path / "model", "test_resnet", classes=len(ORDER))
    tree = write_taxonomy(tmp_path / "tree.csv")

    def run(classes, *options):
        if classes:
            (tmp_path / "classes.txt").write_text("\n".join(classes))
            options += ("--classes", tmp_path / "classes.txt")
        folder = tmp_path / "run"
        return hiergen("adopt", model, "-o", folder, "--ontology", tree, *options)

    return run


@pytest.mark.parametrize("calibrated", [False, True])
def test_the_top_class_stays_the_models(adopt, tmp_path, calibrated):
    import timm

    write_photos(tmp_path / "photos", dict.fromkeys(CLASSES, 15))
    outcome = adopt(ORDER, *("--calibration", tmp_path / "photos") * calibrated)
    assert outcome.status == 0, outcome.err
    run = load(tmp_path / "run")
    assert run.tree.ids[: len(ORDER)] == ORDER
    assert (run.calibration is not None) == calibrated
    model = timm.create_model(f"local-dir:{tmp_path / 'model'}", pretrained=True).eval()
    backbone, pixels = Backbone(run.encoder.spec), torch.rand(16, 3, 32, 32)
    with torch.no_grad():
        outputs = classify(run, backbone(pixels))
        logits = model(backbone.normalise(pixels))
    torch.testing.assert_close(outputs["logits"].cpu(), logits, atol=1e-3, rtol=1e-3)
    assert outputs["class_index"].tolist() == logits.argmax(1).tolist()
    assert pretrained_classifier(run.encoder.spec).labels is None


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ((), "does not say what its outputs mean"),
        (ORDER[1:], "has 6 outputs, but --classes names 5"),
        ((*ORDER[1:], "yeti"), "yeti"),
        ((*ORDER[1:], "cat"), "cat"),
    ],
)
def test_classes_are_never_guessed(adopt, tmp_path, classes, message):
    outcome = adopt(classes)
    assert (outcome.status, (tmp_path / "run").exists()) == (1, False)
    assert message in outcome.err
