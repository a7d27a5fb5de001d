import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from tiny_photos import tiny_backbone, write_photos

from hiergen.runtime import cache, encoder
from hiergen.runtime.backbone import describe_backbone
from hiergen.runtime.encoder import Encoder
from hiergen.runtime.extraction import extract
from hiergen.runtime.photos import UnreadablePhotos


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return tiny_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture
def spec(backbone, tmp_path, monkeypatch):
    monkeypatch.setenv("HIERGEN_CACHE", str(tmp_path / "cache"))
    # Two photos a batch, so that a few photos make several.
    monkeypatch.setattr(encoder, "MAX_JOB_PHOTOS", 1)
    monkeypatch.setattr(encoder, "BATCH_JOBS", 4)
    return describe_backbone(backbone)


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", {"a": 4, "b": 4})


@pytest.fixture
def decoded(monkeypatch):
    """The photos that have gone to the backbone."""
    seen, prepare = [], encoder.prepare
    monkeypatch.setattr(
        encoder, "prepare", lambda p, c: seen.append(p) or prepare(p, c)
    )
    return seen


def assert_right(photos, spec):
    np.testing.assert_array_equal(extract(photos, spec), Encoder(spec)(photos))


def test_a_photo_is_encoded_once_wherever_it_lies(tmp_path, photos, spec, decoded):
    first = extract(photos[:5], spec)
    assert isinstance(first, np.memmap)
    shutil.copy(photos[0], tmp_path / "copy.jpg")
    mixed = [*reversed(photos), tmp_path / "copy.jpg", photos[7]]
    extract(mixed, spec)
    assert sorted(decoded) == photos
    assert_right(mixed, spec)


def test_large_selections_stay_on_disk(photos, spec, backbone, monkeypatch):
    monkeypatch.setattr(cache, "GATHER_BYTES", 0)
    spec = describe_backbone(backbone, tokens=True)
    tokens = extract(photos, spec)
    again = extract(photos[::-2], spec)
    assert isinstance(again, np.memmap)
    np.testing.assert_array_equal(again, tokens[::-2])


def test_images_from_python(photos, spec):
    assert_right([Image.new("RGB", (9, 9), colour) for colour in ("red", "blue")], spec)


@pytest.mark.parametrize("tick", [0, 2])
def test_a_change_that_keeps_size_and_date_is_seen(tmp_path, spec, monkeypatch, tick):
    monkeypatch.setattr(cache, "CLOCK_TICK_SECONDS", tick)
    for colour in ("red", "blue"):
        Image.new("RGB", (9, 9), colour).save(tmp_path / "a.bmp")
        os.utime(tmp_path / "a.bmp", (1e9, 1e9))
        assert_right([tmp_path / "a.bmp"], spec)


def test_an_untouched_photo_is_not_read_again(photos, spec, monkeypatch):
    monkeypatch.setattr(cache, "CLOCK_TICK_SECONDS", 0)
    first = extract(photos, spec)
    monkeypatch.setattr(cache, "_content_digest", pytest.fail)
    np.testing.assert_array_equal(extract(photos, spec), first)


def test_other_weights_and_sizes_get_their_own_features(tmp_path, photos, spec):
    for seed, size in ((1, 32), (2, 32), (2, 48)):
        name = tiny_backbone(tmp_path / "model", seed=seed)
        assert_right(photos, describe_backbone(name, size))


def test_an_interrupted_run_keeps_its_work(photos, spec, decoded, monkeypatch):
    add = cache.FeatureCache.add

    def add_and_stop(*arguments):
        add(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache.FeatureCache, "add", add_and_stop)
        extract(photos, spec)
    decoded.clear()
    extract(photos, spec)
    assert sorted(decoded) == photos[2:]


@pytest.mark.parametrize("pattern", ["*.keys", "*.rows", "*.json", "*.safetensors"])
def test_a_file_cut_short_by_a_crash_does_no_harm(
    tmp_path, photos, spec, backbone, pattern
):
    expected = np.array(extract(photos, spec))
    (path,) = (tmp_path / "cache").rglob(pattern)
    os.truncate(path, path.stat().st_size // 2 + 3)
    again = extract(photos[::-1], describe_backbone(backbone))
    np.testing.assert_array_equal(again, expected[::-1])
    assert_right(photos, spec)


def test_two_writers_at_once(tmp_path):
    keys = [bytes([row]) * 16 for row in range(200)]
    rows = np.arange(400, dtype=np.float32).reshape(200, 2)
    caches = [cache.FeatureCache(tmp_path, (2,), rows.dtype, keys) for _ in range(2)]

    def write(store, order):
        for row in order:
            store.add([keys[row]], rows[row : row + 1])
        store.close()

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, caches, [range(150), range(199, 50, -1)]))
    later = cache.FeatureCache(tmp_path, (2,), rows.dtype, keys)
    np.testing.assert_array_equal(later.gather(keys), rows)


def test_broken_photos_are_named_together_and_the_rest_kept(photos, spec, decoded):
    photos[1].write_bytes(b"")
    photos[6].unlink()
    with pytest.raises(UnreadablePhotos, match=r"001\.jpg.*\n.*002\.jpg"):
        extract(photos, spec)
    decoded.clear()
    assert len(extract([photos[0], photos[7]], spec)) == 2
    assert not decoded


def test_a_cache_that_cannot_be_written(
    tmp_path, photos, backbone, monkeypatch, caplog
):
    monkeypatch.setenv("HIERGEN_CACHE", str(photos[0] / "below a file"))
    spec = describe_backbone(backbone)
    np.testing.assert_array_equal(extract(photos, spec), Encoder(spec)(photos))
    assert caplog.text.count("cannot write to the cache") == 1


def test_a_cache_that_fills_up(photos, spec, monkeypatch, caplog):
    calls = iter(range(100))

    def sync(file):
        if next(calls) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(cache, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", sync)
    for _ in range(2):
        assert_right(photos, spec)
    assert "No space left" in caplog.text


def test_cached_features_and_a_folded_vit_need_no_timm(photos, spec, backbone):
    extract(photos, spec)
    script = """if True:
        import sys
        from hiergen.runtime.backbone import describe_backbone
        from hiergen.runtime.extraction import extract
        from PIL import Image
        photos = [*sys.argv[2:], Image.new("RGB", (9, 9))]
        assert len(extract(photos, describe_backbone(sys.argv[1]))) == 9
        assert "timm" not in sys.modules and "torchvision" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, backbone, *photos], check=True)
