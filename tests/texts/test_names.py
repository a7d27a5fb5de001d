"""Classes that are known by their names, with few rows or with none."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from tiny_photos import write_photos
from tiny_texts import TAXONOMY, TOPICS, labelled_texts, tiny_open_clip, tiny_siglip

import hiergen

SYNONYMS = pd.DataFrame(
    [
        (group, name, TOPICS[name].replace(" ", "|"))
        for group in TAXONOMY
        for name in TAXONOMY[group]
    ],
    columns=["group", "name", "synonyms"],
)


def frame(**options):
    return pd.DataFrame(labelled_texts(**options), columns=["text", "label"])


def test_names_and_synonyms_alone_classify_and_claim_no_accuracy(encoder):
    run = hiergen.adopt(encoder, ontology=SYNONYMS)
    assert hiergen.evaluate(run, frame())["top1"] > 0.9
    assert run.answer_rule()["accuracy"] is None
    calibrated = hiergen.adopt(
        encoder, ontology=SYNONYMS, calibration=frame(per_class=30)
    )
    assert calibrated.answer_rule()["accuracy"] == 0.95


def test_classes_need_names(encoder):
    with pytest.raises(hiergen.HiergenError, match="`ontology`"):
        hiergen.adopt(encoder)
    with pytest.raises(hiergen.HiergenError, match="have a code and no name"):
        hiergen.adopt(encoder, ontology={"1": ["11", "12"]})


def test_a_class_with_no_row_can_be_the_answer():
    """With the default encoder, since this takes one that knows what words mean."""
    menu = {"fruit": ["apple", "banana", "cherry"], "fish": ["salmon", "tuna", "cod"]}
    forms = [
        "fresh {}",
        "{} on sale",
        "a box of {}",
        "frozen {}",
        "{}, 500 g",
        "organic {}",
    ]
    forms += [f"{form} from {land}" for form in forms for land in ("Chile", "Spain")]
    labels = ["apple", "banana", "salmon", "tuna"]
    rows = pd.DataFrame(
        [(f.format(one), one) for one in labels for f in forms],
        columns=["text", "label"],
    )
    run = hiergen.train(rows, ontology=menu, accuracy=0.8)
    predictions = run.predict(["fresh cherry from Chile", "frozen cod"])
    assert [one.class_id for one in predictions] == ["cherry", "cod"]
    assert predictions[1].status == "class"


def test_labels_above_the_leaves_stay_the_classes(encoder):
    rows = frame().replace({"owl": "bird", "gull": "bird"})
    run = hiergen.train(rows[rows.label != "elm"], ontology=TAXONOMY, backbone=encoder)
    assert set(run.tree.ids[: run.tree.class_count]) == {"bird", "oak", "elm"}


def own_features(folder, photos):
    """As each library's own recipe gives them."""
    images = [Image.open(photo) for photo in photos]
    if folder.endswith("open_clip"):
        import open_clip

        model, _, prepare = open_clip.create_model_and_transforms(f"local-dir:{folder}")
        return model.eval().encode_image(torch.stack(list(map(prepare, images))), True)
    from transformers import AutoModel, AutoProcessor

    inputs = AutoProcessor.from_pretrained(folder)(images=images, return_tensors="pt")
    found = AutoModel.from_pretrained(folder).get_image_features(**inputs).pooler_output
    return torch.nn.functional.normalize(found)


@pytest.mark.parametrize("make", [tiny_open_clip, tiny_siglip])
def test_photos_by_their_names_and_then_by_a_few_labels(tmp_path, make):
    from hiergen.runtime.data.folders import photo_examples

    folder = make(tmp_path / make.__name__[5:])
    photos = write_photos(
        tmp_path / "train", dict.fromkeys(["owl", "gull", "oak"], 6), noise=5
    )
    write_photos(
        tmp_path / "test", dict.fromkeys(["owl", "gull", "oak"], 3), seed=1, noise=5
    )
    hiergen.adopt(folder, ontology=TAXONOMY, output=tmp_path / "run")
    adopted = hiergen.load(tmp_path / "run")
    assert len(adopted.predict(photos)) == len(photos)
    with torch.no_grad():
        expected = own_features(folder, photos).numpy()
    features = adopted.encode(photo_examples("photos", photos)).features
    assert np.sum(features * expected, 1).min() > 0.995
    run = hiergen.train(tmp_path / "train", ontology=TAXONOMY, backbone=folder)
    assert run.tree.class_count == 4
    assert hiergen.evaluate(run, tmp_path / "test")["top1"] == 1
    hiergen.export(run, tmp_path / "a.pt2")


@pytest.mark.parametrize("name", ["030.Fish_Crow", "salt &amp; vinegar", "tea; herbal"])
def test_a_name_with_digits_or_marks_is_still_a_name(encoder, name, caplog):
    hiergen.adopt(encoder, ontology={"food": [name, "apple", "pear"]})
    assert "no name" not in caplog.text
