import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from small_heads import TREE
from tiny_photos import tiny_backbone, write_photos

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.options import Options, Shape
from hiergen.runtime import Degrading, Training, degrade, load, train
from hiergen.runtime.papers.degrading.annotation import ILLEGAL, deepest_right
from hiergen.runtime.papers.degrading.distortions import (
    add_noise,
    blur,
    cut_out,
    distort,
)
from hiergen.runtime.papers.degrading.landmarks import Landmarks
from hiergen.runtime.settings import DISTORTIONS

WHITE = Image.new("RGB", (200, 100), "white")
LABELS = ("fruit/apple", "fruit/pear", "tool/saw", "tool/axe")


def rng(seed=0):
    return np.random.default_rng(seed)


def masked(image):
    return np.asarray(image).max(2) < 20


def table_of(folder):
    with (folder / "degraded.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_noise_has_the_deviation_asked_for_in_each_channel():
    noisy = add_noise(Image.new("RGB", (100, 100), "grey"), 0.15, rng())
    pixels = np.asarray(noisy).reshape(-1, 3) / 255
    assert pixels.std(0) == pytest.approx([0.15] * 3, abs=0.005)
    assert abs(np.corrcoef(pixels.T)[0, 1]) < 0.05


@pytest.mark.parametrize(
    ("degrees", "extent"), [(0, (1, 9)), (90, (9, 1)), (45, (6, 6))]
)
def test_blur_spreads_a_point_along_one_direction(degrees, extent):
    point = Image.new("RGB", (21, 21))
    point.putpixel((10, 10), (255, 255, 255))
    streak = np.asarray(blur(point, 9, degrees))[..., 0]
    assert (streak.any(1).sum(), streak.any(0).sum()) == extent
    assert streak[9:12, 9:12].max() == streak.max()
    assert streak.sum() == pytest.approx(255, abs=5)


def test_cutout_masks_three_parts_in_the_shape_of_the_box():
    parts = tuple((x, 0.5) for x in (0.1, 0.3, 0.5, 0.7, 0.9))
    mask = masked(cut_out(WHITE, Landmarks((0, 0, 0.5, 0.2), parts), 0.04, rng()))
    assert mask[50, [20, 60, 100, 140, 180]].sum() == 3
    assert (mask.any(1).sum(), mask.any(0).sum()) == (4, 3 * 20)


def test_without_parts_it_masks_four_of_the_centre_and_the_sides():
    mask = masked(cut_out(WHITE, Landmarks(), 0.04, rng()))
    assert mask[[50, 50, 50, 0, 99], [100, 0, 199, 100, 100]].sum() == 4
    assert mask.mean() == pytest.approx(4 * 0.04)


def test_draws_cover_every_combination_within_the_paper_s_ranges():
    small, ranges = WHITE.resize((40, 40)), {"noise": (0.1, 0.2), "blur": (5, 14)}
    draws = [distort(small, Landmarks(), DISTORTIONS, rng(seed)) for seed in range(200)]
    strengths = [dict(step.split()[:2] for step in draw.steps) for draw in draws]
    assert len({frozenset(chosen) for chosen in strengths}) == 15
    for kind, limits in (ranges | {"area": (0.4, 0.7)}).items():
        values = [float(chosen[kind]) for chosen in strengths if kind in chosen]
        assert (min(values), max(values)) == pytest.approx(limits, abs=0.011)
    for draw, chosen in zip(draws, strengths, strict=True):
        area = draw.image.width * draw.image.height / 1600
        assert area == pytest.approx(float(chosen.get("area", 1)), abs=0.03)


@pytest.mark.parametrize(
    ("label", "classes", "level"),
    [
        ("cat", {"cat": 1.0}, 3),
        ("cat", {"dog": 1.0}, 2),
        ("cat", {"gull": 1.0}, 1),
        ("cat", {"oak": 1.0}, ILLEGAL),
        ("rock", {"rock": 0.6, "cat": 0.4}, 1),
        ("mammal", {"dog": 1.0}, 2),
        # A class higher up outbids the cat, though no other node is as deep.
        ("cat", {"cat": 0.3, "dog": 0.25, "gull": 0.45}, 2),
        # The last level is right below a first that is wrong.
        ("cat", {"cat": 0.4, "oak": 0.3, "fir": 0.3}, ILLEGAL),
    ],
)
def test_the_level_is_the_deepest_that_is_right(label, classes, level):
    probabilities = np.zeros((1, len(TREE)))
    for name, probability in classes.items():
        probabilities[0, TREE.chain(TREE.index[name])] += probability
    assert deepest_right(TREE, probabilities, np.array([TREE.index[label]])) == [level]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Photos, and a run that was trained on others like them."""
    folder = tmp_path_factory.mktemp("degrade")
    write_photos(folder / "known", dict.fromkeys(LABELS, 8))
    write_photos(folder / "photos", dict.fromkeys(LABELS, 3), seed=1)
    settings = Training(backbone=tiny_backbone(folder / "vit"))
    train(
        folder / "known",
        folder / "run",
        None,
        Options(shape=Shape(head="flat")),
        settings,
    )
    return folder


def test_the_command_writes_data_that_train_and_evaluate_read(home, tmp_path, hiergen):
    out, run = tmp_path / "out", tmp_path / "run"
    command = ("degrade", home / "photos", "-o", out, "--annotator", home / "run")
    result = hiergen(*command, "--copies", 3)
    assert "model-labelled" in result.out
    assert "trained on" not in result.err
    rows = table_of(out)
    assert list(rows[0]) == ["path", "label", "level", "group"]
    assert sorted(row["path"] for row in rows) == sorted(
        path.relative_to(out).as_posix() for path in out.glob("degraded/*")
    )
    assert all(row["group"].startswith(f"photos/{row['label']}/") for row in rows)
    assert (len(rows), len({row["group"] for row in rows})) == (36, 12)
    assert Image.open(out / "contact-sheet.png").width > 1000

    predictions = load(home / "run").predict(out / "degraded.csv")
    for row, prediction in zip(rows, predictions, strict=True):
        is_right = row["label"].endswith(prediction.to_json()["class"])
        assert row["level"] == ("2" if is_right else "1")

    trained = hiergen(
        *("train", out / "degraded.csv", "--ontology", home / "run/head.py", "-o", run),
        *("--backbone", home / "vit", "--head", "flat", "--level-predictor"),
    )
    assert trained.status == 0, trained.err
    scores = json.loads(hiergen("evaluate", run, out / "degraded.csv", "--json").out)
    assert {"sdl", "p_h", "r_h"} <= scores.keys()
    assert "already exists" in hiergen(*command).err


def test_the_seed_fixes_the_photos_and_force_spares_other_files(home, tmp_path):
    def photos(**settings):
        degrade(home / "photos", tmp_path, home / "run", Degrading(**settings), True)
        return {
            path.name: path.read_bytes() for path in tmp_path.glob("degraded/*.jpg")
        }

    first = photos(copies=2)
    (tmp_path / "degraded/notes.txt").write_text("mine")
    again, other = photos(), photos(seed=1)
    assert again.items() < first.items()
    assert set(other.values()).isdisjoint(first.values())
    assert (tmp_path / "degraded/notes.txt").read_text() == "mine"


def test_groups_and_copies_of_one_file_stay_together(home, tmp_path):
    apples = sorted(home.glob("photos/fruit/apple/*"))
    twin = shutil.copy(apples[1], tmp_path / "twin.jpg")
    listed = zip((*apples, twin), ("nest", "nest", "", ""), strict=True)
    lines = "".join(f"{path},apple,{group}\n" for path, group in listed)
    (tmp_path / "list.csv").write_text("path,label,group\n" + lines)
    settings = Degrading(distortions=("downsample",))
    degrade(tmp_path / "list.csv", tmp_path / "out", home / "run", settings)
    groups = [row["group"] for row in table_of(tmp_path / "out")]
    assert groups[0] == groups[1] == groups[3] != groups[2]


def test_it_gives_up_on_a_photo_that_is_never_right(home, tmp_path):
    shutil.copytree(home / "photos", tmp_path / "photos")
    shutil.move(
        tmp_path / "photos/tool/saw/000.jpg", tmp_path / "photos/fruit/pear/x.jpg"
    )
    settings = Degrading(distortions=("downsample",), attempts=3)
    made = degrade(tmp_path / "photos", tmp_path / "out", home / "run", settings)
    assert (made.given_up, made.redrawn, made.levels) == (1, 2, {2: 11})
    assert len(list(tmp_path.glob("out/degraded/*"))) == 11


def test_an_annotator_that_knows_the_photos_is_reported(home, tmp_path, caplog):
    degrade(home / "known", tmp_path, home / "run")
    assert "The annotator was trained on" in caplog.text


def test_masks_follow_the_parts_when_a_large_photo_is_scaled_down(home, tmp_path):
    photo = tmp_path / "photos/apple/large.png"
    photo.parent.mkdir(parents=True)
    Image.open(home / "photos/fruit/apple/000.jpg").resize((1792, 896)).save(photo)
    boxes, parts = tmp_path / "boxes.csv", tmp_path / "parts.csv"
    boxes.write_text(
        "Path;X;Y;Width;Height\nphotos\\apple\\large.png;1400;0;200,5;200\n"
    )
    parts.write_text("path,part,x,y\napple/large.png,beak,1500,100\n")
    settings = Degrading(distortions=("cutout",), boxes=boxes, parts=parts)
    degrade(tmp_path / "photos", tmp_path / "out", home / "run", settings)
    mask = masked(Image.open(next(tmp_path.glob("out/degraded/*"))))
    assert mask.shape == (448, 896)
    assert np.argwhere(mask).mean(0) == pytest.approx([50, 750], abs=1)
    assert 0.045 < mask.sum() / 100**2 < 0.155


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("other.jpg,1,1,9,9", "names none of the photos"),
        ("fruit/apple/000.jpg,1,1,wide,9", "boxes.csv:2: x, y, width, height must be"),
        ("fruit/apple/000.jpg,0.1,0.1,0.5,0.5", "Give them in pixels"),
        ("fruit/apple/000.jpg,300,200,90,90", "is 48 x 40 px"),
    ],
)
def test_faulty_boxes_are_refused_and_old_data_is_kept(home, tmp_path, row, message):
    (tmp_path / "boxes.csv").write_text(f"path,x,y,width,height\n{row}\n")
    old = "path,label,level,group\ndegraded/000000-1.jpg,apple,1,a\n"
    (tmp_path / "degraded.csv").write_text(old)
    settings = Degrading(boxes=tmp_path / "boxes.csv")
    with pytest.raises(HiergenError, match=message):
        degrade(home / "photos", tmp_path, home / "run", settings, force=True)
    assert (tmp_path / "degraded.csv").read_text() == old
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--distortions", "noise,fog"), "not 'fog'"),
        (("--copies", 0), "--copies must be 1 or more"),
        ((), "would mix with those of"),
    ],
)
def test_mistaken_options_are_refused(home, hiergen, options, message):
    paths = (home / "photos", "-o", home / "photos/new", "--annotator", home / "run")
    refused = hiergen("degrade", *paths, *options)
    assert refused.status == 1
    assert message in refused.err
