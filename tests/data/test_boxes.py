"""Boxes from MegaDetector, from COCO and from tables."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tiny_photos import tiny_backbone

import hiergen
from hiergen import HiergenError
from hiergen.runtime.data.cutouts import Cutout
from hiergen.runtime.data.sources import read_data
from hiergen.runtime.encoders.photos.decoding import open_photo
from hiergen.runtime.settings import Columns

BOXES = {"red": (20, 10, 40, 40), "blue": (120, 40, 50, 50)}
NAMES = [f"site/{number}.png" for number in range(8)]


@pytest.fixture(autouse=True)
def scenes(tmp_path, monkeypatch):
    """Each has a red and a blue square, but for the last."""
    monkeypatch.chdir(tmp_path)
    Path("site").mkdir()
    for number, name in enumerate(NAMES):
        noise = np.random.default_rng(number).integers(90, 160, (100, 200, 3), np.uint8)
        scene = Image.fromarray(noise)
        for colour, (x, y, width, height) in BOXES.items() if number < 7 else ():
            scene.paste(colour, (x, y, x + width, y + height))
        scene.save(name)


def coco(scale=1):
    images = [
        {"id": f"i{at}", "file_name": name, "width": 200 * scale, "height": 100 * scale}
        for at, name in enumerate(NAMES)
    ]
    annotations = [
        {"image_id": image["id"], "category_id": kind, "bbox": [n * scale for n in box]}
        for image in images[:7]
        for kind, box in enumerate(BOXES.values())
    ]
    categories = [{"id": kind, "name": name} for kind, name in enumerate(BOXES)]
    Path("coco.json").write_text(
        json.dumps(
            {"images": images, "annotations": annotations, "categories": categories}
        )
    )
    return "coco.json"


def megadetector(prefix=""):
    shares = [
        [n / side for n, side in zip(box, (200, 100) * 2, strict=True)]
        for box in BOXES.values()
    ]
    found = [
        {"category": kind, "conf": 0.9, "bbox": box}
        for kind, box in zip("12", shares, strict=True)
    ]
    faint = [{"category": "1", "conf": 0.1, "bbox": [0.5, 0.1, 0.1, 0.1]}]
    images = [
        {"file": prefix + name.replace("/", "\\"), "detections": found + faint}
        for name in NAMES[:7]
    ]
    images.append({"file": prefix + NAMES[7], "failure": "Failure image access"})
    document = {
        "info": {},
        "detection_categories": {"1": "animal", "2": "person"},
        "images": images,
    }
    Path("md.json").write_text(json.dumps(document))
    return "md.json"


def table(corners=False):
    rows = [
        (name, colour, x, y, w + x * corners, h + y * corners)
        for name in NAMES[:7]
        for colour, (x, y, w, h) in BOXES.items()
    ]
    header = (
        ("xmin", "ymin", "xmax", "ymax") if corners else ("x", "y", "width", "height")
    )
    with Path("boxes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("path", "label", *header), *rows, (NAMES[7], "red", *["NA"] * 4)]
        )
    return "boxes.csv"


@pytest.fixture
def run():
    return hiergen.train(coco(), backbone=tiny_backbone(Path("model")))


def test_every_kind_of_file_gives_the_same_answers(run):
    makers = (
        coco,
        lambda: coco(3),
        megadetector,
        lambda: megadetector("D:\\cards\\"),
        table,
        lambda: table(True),
    )
    for make in makers:
        found = run.predict("site", boxes=make())
        assert [one.class_id for one in found] == ["red", "blue"] * 7 + [""]
        assert (found[-1].status, found[-1].to_json()["box"]) == ("no box", None)
    by_columns = run.predict("boxes.csv", boxes="xmin,ymin,xmax,ymax")
    assert [one.box for one in by_columns[:2]] == [*BOXES.values()]
    assert len(run.predict("site", boxes=megadetector(), box_confidence=0.05)) == 22
    (group,) = run.predict("site", boxes=table(), by_group=True)
    assert len(group.burst.inputs) == 8


def test_a_table_that_starts_with_no_box_has_every_column(run):
    run.predict_to([Path(NAMES[7]), Path(NAMES[0])], "out.csv", boxes=table(), top=2)
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["status"] == "no box", row["top1"], row["x"]) for row in rows] == [
        (True, "", ""),
        (False, "red", "20.0"),
        (False, "blue", "120.0"),
    ]


def test_labelled_boxes(run):
    assert run.record["rows"] == 14 and '"photo"' in run.record["held_out"]["split"]
    summary = hiergen.evaluate(run, table(), boxes="x,y,width,height")
    assert (summary["no_box"], summary["top1"]) == (1, 1)
    Path("labels.csv").write_text(
        "\n".join(["path,label", *(f"{name},red" for name in NAMES)])
    )
    rows = read_data("labels.csv", Columns(boxes=megadetector()))
    assert {row.box for row in rows.inputs} == {(0.1, 0.1, 0.2, 0.4)}


def test_a_review_keeps_the_boxes(run):
    made = hiergen.review(run, "site", "review", boxes=table())
    text = made.table.read_text("utf-8").replace(".png,,", ".png,red,")
    made.table.write_text(text, "utf-8")
    assert {row.box for row in read_data(made.table).inputs} == {*BOXES.values()}


def test_a_box_is_in_the_upright_photo_whatever_size_it_decodes_at():
    exif, scene = Image.Exif(), Image.open(NAMES[0]).resize((3200, 1600))
    exif[274] = 6
    scene.transpose(Image.Transpose.ROTATE_90).save("turned.jpg", exif=exif)
    cut = open_photo(Cutout(Path("turned.jpg"), (320, 160, 640, 640)), 32)
    assert cut.size == (88, 88)
    assert np.abs(np.array(cut, int)[12:-12, 12:-12] - (255, 0, 0)).mean() < 8


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.csv", 'path,x,y,width,height\nsite/0.png,1,2,"1,200",4', "thousands"),
        ("b.json", "[1]", "not the JSON of COCO"),
        (
            "b.json",
            '{"images": [{"file": "other.png", "detections": []}]}',
            "none of the photos",
        ),
        (
            "b.csv",
            "path,x,y,width,height\nsite/0.png,1,2,-3,4",
            "b.csv:2: a box is four",
        ),
        ("b.csv", "path,x,y,width,height\nsite/0.png,900,2,30,40", "lies outside"),
    ],
)
def test_bad_boxes_are_named(run, name, content, message):
    Path(name).write_text(content)
    with pytest.raises(HiergenError, match=message):
        run.predict("site", boxes=name)


def test_published_files(shared):
    rows = read_data(shared / "photos/boxes/coco.json")
    assert len(rows) == 21 and rows.labels[0] == "Virginia Opossum"
    assert all(min(open_photo(row).size) > 0 for row in rows.inputs)
    columns = Columns(boxes=shared / "photos/boxes/megadetector.json")
    listing = {
        "path": [str(row.photo) for row in rows.inputs],
        "label": list(rows.labels),
    }
    assert read_data(pd.DataFrame(listing), columns).inputs[0].box == (
        0.35,
        0.35,
        0.3,
        0.3,
    )
