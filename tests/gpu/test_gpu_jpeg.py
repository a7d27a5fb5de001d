"""The GPU's path from a JPEG to a crop gives what Pillow's does."""

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from tiny_photos import tiny_backbone

from hiergen.runtime.encoders.photos import gpu_jpeg
from hiergen.runtime.encoders.photos.backbone import describe_backbone
from hiergen.runtime.encoders.photos.decoding import open_photo
from hiergen.runtime.encoders.photos.gpu_jpeg import (
    GpuCropper,
    crop_together,
    read_jpeg,
)
from hiergen.runtime.encoders.photos.inference import Inference
from hiergen.runtime.encoders.photos.preprocessing import Preprocessing, prepare

SIZES = [(451, 300), (300, 451), (40, 31), (97, 97), (900, 120), (3, 200)]
CENTRE = Preprocessing((64, 64), 0.875, "center", "bicubic", (0.5,) * 3, (1,) * 3)
has_jpeg_engines = pytest.mark.skipif(
    not (torch.cuda.is_available() and GpuCropper.suits(CENTRE, torch.device("cuda"))),
    reason="needs a GPU with JPEG engines",
)


@pytest.fixture(scope="module")
def cat(checkout):
    return Image.open(checkout / "examples/cat.jpg").convert("RGB")


def channels_first(image):
    return torch.tensor(np.array(image)).permute(2, 0, 1)


def turned(cat, folder, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    cat.save(folder / f"{orientation}.jpg", exif=exif)
    return folder / f"{orientation}.jpg"


@pytest.mark.parametrize("interpolation", ["bicubic", "bilinear"])
@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize("size", [(64, 64), (48, 80)])
def test_photos_of_all_shapes_are_cropped_together(cat, interpolation, mode, size):
    steps = Preprocessing(size, 0.9, mode, interpolation, (0.2, 0.4, 0.6), (1,) * 3)
    photos = [cat.resize(size) for size in SIZES]
    found = crop_together(list(map(channels_first, photos)), steps).numpy()
    expected = np.stack([prepare(photo, steps) for photo in photos])
    errors = np.abs(found.astype(int) - expected)
    assert errors.max() <= 2
    assert errors.mean() < 0.1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright(cat, tmp_path, orientation):
    path = turned(cat, tmp_path, orientation)
    jpeg, upright = read_jpeg(path), open_photo(path)
    found = gpu_jpeg._upright(channels_first(Image.open(path)), jpeg.orientation)
    assert jpeg.size == upright.size
    assert found.equal(channels_first(upright))


def odd_photos(cat, folder):
    cat.save(folder / "progressive.jpg", progressive=True)
    cat.convert("CMYK").save(folder / "cmyk.jpg")
    cat.save(folder / "rgb.jpg", keep_rgb=True)
    cat.save(folder / "png.jpg", "PNG")
    (folder / "cut.jpg").write_bytes(turned(cat, folder, 1).read_bytes()[:5000])
    names = ("progressive", "cmyk", "rgb", "png", "cut", "missing")
    return [folder / f"{name}.jpg" for name in names]


def test_odd_files_are_left_to_pillow(cat, tmp_path):
    assert [read_jpeg(path) for path in odd_photos(cat, tmp_path)] == [None] * 6


@has_jpeg_engines
def test_decoding_on_cuda(cat, tmp_path):
    paths = [turned(cat, tmp_path, orientation) for orientation in range(1, 9)]
    for number, size in enumerate(SIZES[:5]):
        paths.append(tmp_path / f"sized{number}.jpg")
        cat.resize(size).save(paths[-1], subsampling=number % 3)
    paths.append(tmp_path / "grey.jpg")
    cat.convert("L").save(paths[-1])
    ((indices, found),) = GpuCropper(CENTRE, torch.device("cuda"))(paths)
    assert indices == list(range(len(paths)))
    expected = np.stack([prepare(open_photo(path), CENTRE) for path in paths])
    assert np.abs(found.cpu().numpy().astype(int) - expected).mean((1, 2, 3)).max() < 2


@has_jpeg_engines
def test_mixed_and_broken_photos_on_cuda(cat, tmp_path, monkeypatch):
    plain = [turned(cat, tmp_path, orientation) for orientation in range(1, 9)]
    photos = (plain + odd_photos(cat, tmp_path)) * 80
    encode = Inference(describe_backbone(tiny_backbone(tmp_path / "vit")))
    on_gpu = list(encode.batches(photos))
    monkeypatch.setattr(GpuCropper, "suits", lambda *_: False)
    for found, expected in zip(on_gpu, encode.batches(photos), strict=True):
        assert (found.rows, found.problems) == (expected.rows, expected.problems)
        errors = np.linalg.norm(found.values - expected.values, axis=1)
        assert 0 < errors.max() < 0.05 * np.linalg.norm(expected.values, axis=1).min()
