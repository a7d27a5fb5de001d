import struct

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageOps

from hiergen.compiler.errors import HiergenError
from hiergen.runtime.data.folders import photos_below
from hiergen.runtime.encoders.photos.decoding import open_photo
from hiergen.runtime.encoders.photos.preprocessing import Preprocessing, prepare
from hiergen.runtime.encoders.photos.scaling import AnySize


def preprocessing(size=(32, 32), crop_pct=1.0, mode="center", filter="bicubic"):
    return Preprocessing(size, crop_pct, mode, filter, (0.5, 0.4, 0.3), (0.2,) * 3)


def scene(width, height):
    noise = np.random.default_rng(0).integers(0, 256, (6, 7, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize((width, height))


def see_through_palette():
    image = Image.new("P", (8, 8), 0)
    image.info["transparency"] = 0
    return image


@pytest.mark.parametrize(
    ("name", "image", "seen"),
    [
        ("grey.jpg", Image.new("L", (8, 8), 100), (100, 100, 100)),
        ("cmyk.jpg", Image.new("CMYK", (8, 8), (255, 0, 0, 0)), (0, 255, 255)),
        ("deep.png", Image.new("I;16", (8, 8), 100 * 257), (100, 100, 100)),
        ("dark.png", Image.new("I;16", (8, 8), 200), (1, 1, 1)),
        ("deep.tif", Image.new("I;16B", (8, 8), 100 * 257), (100, 100, 100)),
        ("float.tif", Image.new("F", (8, 8), 0.4), (102, 102, 102)),
        ("clear.png", Image.new("RGBA", (8, 8), (0, 0, 0, 0)), (255, 255, 255)),
        ("half.png", Image.new("LA", (8, 8), (0, 128)), (127, 127, 127)),
        ("palette.gif", see_through_palette(), (255, 255, 255)),
        ("bits.png", Image.new("1", (8, 8), 1), (255, 255, 255)),
    ],
)
def test_a_photo_is_read_as_a_viewer_shows_it(tmp_path, name, image, seen):
    image.save(tmp_path / name)
    for photo in (tmp_path / name, str(tmp_path / name), image):
        read = open_photo(photo)
        assert read.mode == "RGB"
        assert read.getpixel((4, 4)) == pytest.approx(seen, abs=1)


def test_a_profile_for_another_colour_space_is_ignored(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    cyan.save(tmp_path / "a.jpg", icc_profile=profile)
    assert open_photo(tmp_path / "a.jpg").getpixel((4, 4)) == (0, 255, 255)


def test_exif_turns_a_photo_upright_and_leaves_the_callers_image_alone(tmp_path):
    upright, exif = scene(40, 20), Image.Exif()
    exif[274] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as given:
        for photo in (tmp_path / "a.png", given):
            assert open_photo(photo).tobytes() == upright.tobytes()
        assert given.size == (20, 40)


def test_a_large_jpeg_is_decoded_small_and_looks_the_same(tmp_path):
    scene(1600, 1200).save(tmp_path / "a.jpg", quality=95)
    assert open_photo(tmp_path / "a.jpg", 32).size == (200, 150)
    quick = prepare(tmp_path / "a.jpg", preprocessing())
    full = prepare(open_photo(tmp_path / "a.jpg"), preprocessing())
    assert np.abs(quick.astype(int) - full).mean() < 1


@pytest.mark.parametrize("photo_size", [(90, 61), (50, 77), (32, 32), (9, 14)])
@pytest.mark.parametrize(
    "config",
    [
        preprocessing(),
        preprocessing(crop_pct=0.875, filter="bilinear"),
        preprocessing(crop_pct=0.9, mode="squash"),
        preprocessing(crop_pct=1.15),
        preprocessing(mode="border"),
        preprocessing(crop_pct=0.9, mode="border", filter="lanczos"),
        preprocessing((24, 40), 0.875),
        preprocessing((40, 27), mode="border"),
    ],
)
def test_crops_are_those_of_timm(photo_size, config):
    from timm.data import create_transform

    transform = create_transform(
        config.size,
        mean=config.mean,
        crop_pct=config.crop_pct,
        crop_mode=config.crop_mode,
        interpolation=config.interpolation,
        normalize=False,
    )
    expected = transform(scene(*photo_size)).permute(1, 2, 0).numpy().astype(int)
    assert np.abs(prepare(scene(*photo_size), config) - expected).max() <= 2
    in_graph = AnySize(config)(torch.tensor(np.array(scene(*photo_size)))[None])
    assert np.abs(255 * in_graph[0].permute(1, 2, 0).numpy() - expected).max() <= 2.01


def test_broken_exif_does_not_stop_a_photo(tmp_path):
    # The orientation is 6, and the resolution, which must be a fraction, is text.
    tags = struct.pack("<HHIHH", 274, 3, 1, 6, 0) + struct.pack(
        "<HHI4s", 282, 2, 3, b"72"
    )
    mistyped = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    scene(40, 20).save(tmp_path / "a.jpg", exif=mistyped)
    scene(40, 20).save(tmp_path / "b.png", exif=b"Exif\0\0not a TIFF header")
    assert open_photo(tmp_path / "a.jpg").size == (20, 40)
    assert open_photo(tmp_path / "b.png").size == (40, 20)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.HEIC"])
def test_each_orientation_is_turned_once(tmp_path, name, orientation):
    stored, exif = scene(96, 64), Image.Exif()
    exif[274] = orientation
    stored.info["exif"] = exif.tobytes()
    stored.save(tmp_path / name, exif=exif.tobytes(), quality=95)
    (path,), expected = photos_below(tmp_path), ImageOps.exif_transpose(stored)
    for found in (open_photo(path), open_photo(open_photo(path))):
        assert np.abs(np.array(found, int) - expected).mean() < 4


def test_a_border_keeps_the_whole_photo():
    crop = prepare(Image.new("RGB", (80, 40), "red"), preprocessing(mode="border"))
    assert (crop[8:24] == (255, 0, 0)).all()
    assert (crop[:8] == (128, 102, 76)).all()


def test_a_thread_of_a_photo_is_not_blown_up():
    assert prepare(Image.new("RGB", (1, 500_000)), preprocessing()).shape == (32, 32, 3)


def test_broken_and_enormous_photos_are_named(tmp_path, monkeypatch):
    scene(200, 200).save(tmp_path / "whole.jpg")
    whole = (tmp_path / "whole.jpg").read_bytes()
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    for name in ("cut.jpg", "empty.jpg", "page.jpg", "absent.jpg"):
        with pytest.raises(HiergenError, match=name):
            open_photo(tmp_path / name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(HiergenError, match=r"whole\.jpg.*megapixels"):
        open_photo(tmp_path / "whole.jpg")


def test_only_visible_photos_are_found(tmp_path, caplog):
    folder = tmp_path / "photos"
    wanted = ["a/1.JPG", "a/2.png", "b/3.jpeg"]
    clutter = [".DS_Store", "a/._1.JPG", "a/Thumbs.db", "__MACOSX/1.jpg", "b/4.CR2"]
    for name in [*wanted, *clutter, "../elsewhere/5.jpg"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "c").symlink_to(tmp_path / "elsewhere")
    (folder / "a" / "loop").symlink_to(folder)
    assert photos_below(folder) == [folder / name for name in [*wanted, "c/5.jpg"]]
    assert "4.CR2" in caplog.text
