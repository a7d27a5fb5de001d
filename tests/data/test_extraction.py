import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny_photos import cached_features, infer, tiny_backbone, write_photos

import hiergen
from hiergen.runtime.compute import blocks
from hiergen.runtime.encoders import cache
from hiergen.runtime.encoders.photos import inference, keys
from hiergen.runtime.encoders.photos.backbone import describe_backbone
from hiergen.runtime.encoders.protocol import UnreadableRows


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return tiny_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture
def spec(backbone, tmp_path, monkeypatch):
    monkeypatch.setenv("HIERGEN_CACHE", str(tmp_path / "cache"))
    # Two photos a batch, so that a few photos make several.
    monkeypatch.setattr(inference, "MAX_JOB_PHOTOS", 1)
    monkeypatch.setattr(inference, "BATCH_JOBS", 4)
    return describe_backbone(backbone)


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", {"a": 4, "b": 4})


@pytest.fixture
def decoded(monkeypatch):
    """The photos that have gone to the backbone."""
    seen, prepare = [], inference.prepare
    monkeypatch.setattr(
        inference, "prepare", lambda p, c: seen.append(p) or prepare(p, c)
    )
    return seen


def assert_right(photos, spec):
    np.testing.assert_array_equal(cached_features(photos, spec), infer(spec, photos))


def test_a_photo_is_encoded_once_wherever_it_lies(tmp_path, photos, spec, decoded):
    cached_features(photos[:5], spec)
    shutil.copy(photos[0], tmp_path / "copy.jpg")
    mixed = [*reversed(photos), tmp_path / "copy.jpg", photos[7]]
    cached_features(mixed, spec)
    assert sorted(decoded) == photos
    assert_right(mixed, spec)


def test_large_selections_stay_on_disk(photos, spec, backbone, monkeypatch):
    monkeypatch.setattr(blocks, "GATHER_BYTES", 0)
    spec = describe_backbone(backbone, tokens=True)
    tokens = cached_features(photos, spec)
    again = cached_features(photos[::-2], spec)
    assert isinstance(again, np.memmap)
    np.testing.assert_array_equal(again, tokens[::-2])


def test_images_from_python(photos, spec):
    assert_right([Image.new("RGB", (9, 9), colour) for colour in ("red", "blue")], spec)


@pytest.mark.parametrize("tick", [0, 2])
def test_a_change_that_keeps_size_and_date_is_seen(tmp_path, spec, monkeypatch, tick):
    monkeypatch.setattr(keys, "CLOCK_TICK_SECONDS", tick)
    for colour in ("red", "blue"):
        Image.new("RGB", (9, 9), colour).save(tmp_path / "a.bmp")
        os.utime(tmp_path / "a.bmp", (1e9, 1e9))
        assert_right([tmp_path / "a.bmp"], spec)


def test_an_untouched_photo_is_not_read_again(photos, spec, monkeypatch):
    monkeypatch.setattr(keys, "CLOCK_TICK_SECONDS", 0)
    first = cached_features(photos, spec)
    monkeypatch.setattr(keys, "_content_digest", pytest.fail)
    np.testing.assert_array_equal(cached_features(photos, spec), first)


def test_other_weights_and_sizes_get_their_own_features(tmp_path, photos, spec):
    for seed, size in ((1, 32), (2, 32), (2, 48)):
        name = tiny_backbone(tmp_path / "model", seed=seed)
        assert_right(photos, describe_backbone(name, size))


def test_an_interrupted_run_keeps_its_work(photos, spec, decoded, monkeypatch):
    add = cache.Cache.put

    def add_and_stop(*arguments):
        add(*arguments)
        if decoded:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache.Cache, "put", add_and_stop)
        cached_features(photos, spec)
    decoded.clear()
    cached_features(photos, spec)
    assert sorted(decoded) == photos[2:]


@pytest.mark.parametrize("pattern", ["*.sqlite", "*.json", "*.safetensors"])
def test_a_file_cut_short_by_a_crash_does_no_harm(
    tmp_path, photos, spec, backbone, pattern
):
    expected = np.array(cached_features(photos, spec))
    (path,) = (tmp_path / "cache").rglob(pattern)
    os.truncate(path, path.stat().st_size // 2 + 3)
    again = cached_features(photos[::-1], describe_backbone(backbone))
    np.testing.assert_array_equal(again, expected[::-1])
    assert_right(photos, spec)


@pytest.mark.parametrize("half", [0, 1])
def test_a_cache_that_is_half_zeroed_is_computed_again(
    tmp_path, photos, backbone, spec, half, decoded
):
    spec = describe_backbone(backbone, 96, tokens=True)
    expected = cached_features(photos, spec)
    path = tmp_path / "cache" / cache.FILE
    with path.open("r+b") as file:
        file.seek(half * (size := path.stat().st_size // 2))
        file.write(bytes(size))
    for _ in range(2):
        np.testing.assert_array_equal(cached_features(photos, spec), expected)
    decoded.clear()
    np.testing.assert_array_equal(cached_features(photos, spec), expected)
    assert not decoded


def test_a_value_that_was_changed_is_not_believed(spec, tmp_path):
    with closing(cache.Cache("model")) as store:
        store.put([(b"a", b"first value"), (b"b", b"second value")])
    path = tmp_path / "cache" / cache.FILE
    path.write_bytes(path.read_bytes().replace(b"first", b"worst"))
    with closing(cache.Cache("model")) as store:
        assert store.get([b"a", b"b", b"c"]) == [None, b"second value", None]


def test_two_writers_at_once(spec):
    entries = [(bytes([row]), bytes([row]) * 100) for row in range(200)]

    def write(order):
        with closing(cache.Cache("model")) as store:
            for row in order:
                store.put([entries[row]])

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, [range(150), range(199, 50, -1)]))
    with closing(cache.Cache("model")) as store:
        assert store.get(dict(entries)) == [value for _, value in entries]


def test_broken_photos_are_named_together_and_the_rest_kept(photos, spec, decoded):
    photos[1].write_bytes(b"")
    photos[6].unlink()
    with pytest.raises(UnreadableRows, match=r"001\.jpg.*\n.*002\.jpg"):
        cached_features(photos, spec)
    decoded.clear()
    assert len(cached_features([photos[0], photos[7]], spec)) == 2
    assert not decoded


def test_a_cache_that_cannot_be_written(
    tmp_path, photos, backbone, monkeypatch, caplog
):
    monkeypatch.setenv("HIERGEN_CACHE", str(photos[0] / "below a file"))
    spec = describe_backbone(backbone)
    np.testing.assert_array_equal(cached_features(photos, spec), infer(spec, photos))
    assert caplog.text.count("cannot write to the cache") == 1


def test_a_cache_that_fills_up(photos, spec, backbone, monkeypatch, caplog):
    monkeypatch.setattr(cache, "SETUP", cache.SETUP + "PRAGMA max_page_count = 1;")
    spec = describe_backbone(backbone, 96, tokens=True)
    for _ in range(2):
        assert_right(photos, spec)
    assert "disk is full" in caplog.text


def test_cached_features_and_a_folded_vit_need_no_timm(photos, spec, backbone):
    cached_features(photos, spec)
    script = """if True:
        import sys
        from hiergen.runtime.encoders.photos.backbone import describe_backbone
        from tiny_photos import cached_features
        from PIL import Image
        photos = [*sys.argv[2:], Image.new("RGB", (9, 9))]
        assert len(cached_features(photos, describe_backbone(sys.argv[1]))) == 9
        assert "timm" not in sys.modules and "torchvision" not in sys.modules
    """
    subprocess.run(
        [sys.executable, "-c", script, backbone, *photos],
        check=True,
        cwd=Path(__file__).parents[1],
    )


def test_the_oldest_entries_make_room(spec, tmp_path, monkeypatch):
    monkeypatch.setenv("HIERGEN_CACHE_GB", "0.004")
    names = [b"%d" % number for number in range(200)]
    with closing(cache.Cache("any")) as kept:
        for name in names:
            kept.put([(name, bytes(100_000))])
        is_kept = [value is not None for value in kept.get(names)]
    assert is_kept == sorted(is_kept)
    assert 20 <= sum(is_kept) <= 30
    assert hiergen.cache().bytes < 4e6


def test_features_larger_than_the_cache_are_whole(photos, spec, monkeypatch):
    monkeypatch.setenv("HIERGEN_CACHE_GB", "0")
    assert_right(photos, spec)
    assert not [path for path in cache.backbone_files() if path.suffix != ".json"]


def test_each_precision_has_its_own_features(photos, spec, decoded, monkeypatch):
    for precision in ("fp32", "bf16", "fp32"):
        monkeypatch.setenv("HIERGEN_PRECISION", precision)
        cached_features(photos, spec)
    assert len(decoded) == 2 * len(photos)


def test_clearing_leaves_the_users_own_files(photos, spec, tmp_path):
    cached_features(photos, spec)
    own = [tmp_path / "cache/notes.txt", tmp_path / "cache/backbones/mine.safetensors"]
    for path in own:
        path.write_text("mine")
    assert hiergen.cache().bytes > 0
    assert hiergen.cache(clear=True).bytes == 0
    assert {p for p in (tmp_path / "cache").rglob("*") if p.is_file()} == {*own}


@pytest.mark.parametrize("limit", ["5 GB", "-1", "nan"])
def test_a_limit_that_is_no_size_is_named(limit, monkeypatch):
    monkeypatch.setenv("HIERGEN_CACHE_GB", limit)
    with pytest.raises(hiergen.HiergenError, match="HIERGEN_CACHE_GB"):
        hiergen.cache()
