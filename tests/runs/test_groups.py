"""One answer for a burst, and files of predictions that outlive an interruption."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from handmade_runs import random_run, transparent_run
from PIL import Image
from small_heads import BLUEPRINTS, tree_of
from tiny_photos import tiny_backbone, write_photos

import hiergen
from hiergen import HiergenError
from hiergen.runtime.encoders.photos.backbone import describe_backbone
from hiergen.runtime.run import predicting, writing

TREE = tree_of(
    {"Empty": "all", "fox": "animal", "elk": "animal", "all": None, "animal": "all"}
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frames(*rows):
    """Each row is its sequence, and the probabilities of Empty, fox and elk."""
    chances = np.array([row[1:] for row in rows])
    return {
        "features": np.log(chances),
        "sequence": [row[0] for row in rows],
        "site": ["s", "t"] * (len(rows) // 2),
    }


def test_one_clear_frame_decides_and_many_doubtful_ones_do_not(monkeypatch):
    monkeypatch.setattr(
        predicting,
        "slices",
        lambda count, _: (slice(at, at + 7) for at in range(0, count, 7)),
    )
    empty = [(name, 0.96, 0.02, 0.02) for name in ("visit", "wind") * 20]
    doubtful = [("dusk", 0.01, 0.55, 0.44)] * 29
    data = frames(*empty, *doubtful, ("visit", 0.01, 0.98, 0.01))
    found = transparent_run(TREE).predict(data, by_group=True, accuracy=0.9)
    assert [(one.input, one.answer.id) for one in found] == [
        ("visit", "fox"),
        ("wind", "Empty"),
        ("dusk", "animal"),
    ]
    assert (found[0].burst.clearest, len(found[0].burst.inputs)) == ("69", 21)
    assert found[2].chain[-1].probability == pytest.approx(0.55, abs=1e-4)


def bursts(seed, count):
    """The frames of a burst share most of their noise, and the hard bursts are
    short."""
    rng = np.random.default_rng(seed)
    kinds, is_hard = rng.integers(4, size=count), rng.random(count) < 0.5
    centres = 3 * np.eye(8)[kinds] + rng.normal(size=(count, 8)) * (
        0.3 + 1.5 * is_hard[:, None]
    )
    own = np.repeat(np.arange(count), np.where(is_hard, 2, 14))
    features = centres[own] + rng.normal(0, 0.3, (len(own), 8))
    return {"features": features, "labels": kinds[own], "burst": own}, kinds


def test_the_accuracy_holds_for_groups():
    hiergen.train(bursts(0, 600)[0], output="run", accuracy=0.93)
    run, (data, kinds) = hiergen.load("run"), bursts(1, 1500)
    assert run.threshold(by_group=True) > run.threshold(0.93)
    named = [one for one in run.predict(data, by_group=True) if one.status == "class"]
    assert len(named) > 750
    assert np.mean([one.class_id == str(kinds[int(one.input)]) for one in named]) > 0.91


@pytest.fixture
def photo_run():
    return random_run(
        BLUEPRINTS["flat"], describe_backbone(tiny_backbone(Path("model")))
    )


def test_photos_are_grouped_by_folder_and_time(photo_run):
    photos = write_photos("in", {"one": 4, "two": 1, "untimed": 2})
    times = ["01 23:59:50", "02 00:00:20", "02 00:05:00", None, "01 23:59:51"]
    for photo, time in zip(photos, times, strict=False):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = (
            f"2026:05:{time}" if time else "0000:00:00 00:00:00"
        )
        Image.open(photo).copy().save(photo, exif=exif)
    found = photo_run.predict("in", by_group=True)
    assert [
        [photos.index(Path(name)) for name in one.burst.inputs] for one in found
    ] == [[0, 1], [2], [3], [4], [5, 6]]


def test_rows_without_groups_say_so():
    with pytest.raises(HiergenError, match="group_column"):
        transparent_run(TREE).predict(np.eye(3), by_group=True)


def stopping_after(monkeypatch, count, error):
    line, calls = writing.Lines.__call__, iter(range(count))

    def mortal(self, prediction):
        if next(calls, None) is None:
            raise error
        return line(self, prediction)

    monkeypatch.setattr(writing.Lines, "__call__", mortal)


@pytest.mark.parametrize("by_group", [False, True])
@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_interrupted_file_goes_on(monkeypatch, name, by_group, error):
    data = frames(*((f"a\n{at // 2}", 0.2, 0.1 + at / 50, 0.3) for at in range(20)))
    run, options = transparent_run(TREE), {"by_group": by_group, "top": 2}
    run.predict_to(data, f"whole-{name}", **options)
    monkeypatch.setattr(writing, "SECONDS_AT_RISK", -1)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(error):
        stopping_after(patch, 7, error)
        run.predict_to(data, name, **options)
    with Path(name).open("a") as file:
        file.write('"half a li')
    with pytest.raises(HiergenError, match="other inputs"):
        run.predict_to(data | {"features": data["features"] + 1}, name, **options)
    stopping_after(monkeypatch, (10 if by_group else 20) - 7, AssertionError)
    run.predict_to(data, name, **options)
    assert Path(name).read_bytes() == Path(f"whole-{name}").read_bytes()
    assert {path.name for path in Path().iterdir()} == {name, f"whole-{name}"}
    with pytest.raises(HiergenError, match="already exists"):
        run.predict_to(data, name, **options)


def test_a_broken_photo_is_still_named_after_going_on(photo_run):
    write_photos("in", {"a": 5})[1].write_text("broken")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stopping_after(patch, 2, KeyboardInterrupt)
        photo_run.predict_to("in", "out.jsonl")
    with pytest.raises(HiergenError, match=r"001\.jpg"):
        photo_run.predict_to("in", "out.jsonl")
    found = [
        json.loads(line)["input"][-7:-4]
        for line in Path("out.jsonl").read_text().splitlines()
    ]
    assert found == ["000", "002", "003", "004"]


def test_the_command_writes_what_it_would_print(hiergen):
    transparent_run(TREE).save("run")
    np.savez("rows.npz", features=np.eye(3))
    assert hiergen("predict", "run", "rows.npz", "-o", "out.csv").status == 0
    assert (
        Path("out.csv").read_text()
        == hiergen("predict", "run", "rows.npz", "--csv").out
    )
    assert len(list(csv.reader(Path("out.csv").read_text().splitlines()))) == 4
    refused = hiergen(
        "predict", "run", "rows.npz", "--csv", "-o", "rows.npz", "--force"
    )
    assert "one of the inputs" in refused.err
