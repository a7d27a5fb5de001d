import numpy as np
import pytest
import torch
from tiny_photos import write_photos

from hiergen.compiler.errors import HiergenError
from hiergen.runtime.data.sources import read_data, read_inputs

FEATURES = np.arange(12, dtype=np.float32).reshape(3, 4)
LABELS = np.array(["a", "b", "a"])


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", {"fruit": 1, "fruit/pêche": 2, "milk": 1})


def listed(tmp_path, text, encoding="utf-8"):
    (tmp_path / "photos" / "list.csv").write_bytes(text.encode(encoding))
    return tmp_path / "photos" / "list.csv"


def saved(tmp_path, save=np.savez, **arrays):
    save(tmp_path / "a.npz", **{"features": FEATURES, "labels": LABELS} | arrays)
    return tmp_path / "a.npz"


def test_a_photo_is_labelled_by_its_folders(tmp_path, photos):
    rows = read_data(tmp_path / "photos")
    assert tuple(rows.labels) == ("fruit", "fruit/pêche", "fruit/pêche", "milk")
    assert tuple(rows.inputs) == tuple(photos)


def test_photos_outside_class_folders_are_refused(tmp_path, photos):
    photos[0].rename(tmp_path / "photos" / "stray.jpg")
    with pytest.raises(HiergenError, match=r"1 of 4 photos .* stray\.jpg"):
        read_data(tmp_path / "photos")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "path,label,group,level\nmilk/000.jpg,01,,2\n"
            "fruit/pêche/000.jpg,pêche,g,\nfruit/pêche/001.jpg,NA,g,0\n",
            "utf-8",
        ),
        (
            "Shelf photos;;;\r\n\r\nLevel;Group;Label;Path\r\n2,0;;01;milk\\000.jpg\r\n"
            ";;;\r\n;g; pêche ;fruit\\pêche\\000.jpg\r\n0;g;NA;fruit\\pêche\\001.jpg",
            "cp1252",
        ),
    ],
)
def test_a_list_of_photos_as_people_save_it(tmp_path, photos, text, encoding):
    rows = read_data(listed(tmp_path, text, encoding))
    assert tuple(rows.inputs) == (photos[3], photos[1], photos[2])
    assert tuple(rows.labels) == ("01", "pêche", "NA")
    assert rows.groups.tolist() == [0, 1, 1]
    assert rows.levels.tolist() == [2, -1, 0]


def test_cells_that_were_pasted_or_exported(tmp_path, photos):
    text = "path,label,group,level\nmilk/000.jpg,oat\xa0milk,shop\xa01,2E+00\n"
    rows = read_data(listed(tmp_path, text + "milk/000.jpg,oat milk,shop 1,NA\n"))
    assert tuple(rows.labels) == ("oat milk", "oat milk")
    assert rows.groups.tolist() == [0, 0]
    assert rows.levels.tolist() == [2, -1]


def test_paths_may_all_start_from_the_current_folder(tmp_path, photos, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = read_data(listed(tmp_path, "path,label\nphotos/milk/000.jpg,milk\n"))
    assert rows.inputs[0].resolve() == photos[3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\nmilk/000.jpg,a\nx.jpg,a\ny.jpg,a", r"(?s)csv:3.*x.jpg.*csv:4"),
        ("path,label\nmilk/000.jpg,a\n,a", r'csv:3: no photo at ""'),
        ("path,label\nmilk/000.jpg,a\nmilk/000.jpg,", "csv:3: the label is empty"),
        ("path,species\nmilk/000.jpg,a", 'no column "label"'),
        ("path,label,level\nmilk/000.jpg,a,genus", 'csv:2: the level is "genus"'),
        ("path,label,level\nmilk/000.jpg,a,1.5", 'csv:2: the level is "1.5"'),
        ("path,label\nmilk/000.jpg,a\nmilk/000.jpg,Gull, Herring", 'csv:3: "Herring"'),
        ("path,label\n", "no rows"),
    ],
)
def test_a_bad_list_names_the_line(tmp_path, photos, text, message):
    with pytest.raises(HiergenError, match=message):
        read_data(listed(tmp_path, text))


def test_inputs_keep_their_order_and_need_no_labels(tmp_path, photos):
    table = listed(tmp_path, "path\nmilk/000.jpg\nfruit/000.jpg\n")
    rows = read_inputs([photos[3], photos[1].parent, table, photos[3]])
    assert tuple(rows.inputs) == tuple(photos[row] for row in (3, 1, 2, 3, 0, 3))
    assert tuple(map(rows.name, (2, 3))) == (str(photos[2]), "milk/000.jpg")
    assert read_inputs([listed(tmp_path, "milk/000.jpg\n")]).inputs == [photos[3]]


@pytest.mark.parametrize("order", ["C", "F"])
def test_stored_features_are_mapped_and_compressed_ones_loaded(tmp_path, order):
    features = np.asarray(FEATURES, order=order)
    rows = read_data(saved(tmp_path, features=features))
    assert isinstance(rows.inputs, np.memmap)
    np.testing.assert_array_equal(rows.inputs, FEATURES)
    rows = read_data(saved(tmp_path, np.savez_compressed, features=features))
    np.testing.assert_array_equal(rows.inputs, FEATURES)


@pytest.mark.parametrize("labels", [[1, 7, 1], [1.0, 7.0, 1.0], [b"1", b"7", b"1"]])
def test_numbers_as_labels_are_ids(tmp_path, labels):
    path = saved(tmp_path, labels=labels, group=[5, 9, 5], level=[1, np.nan, 0])
    rows = read_data(path)
    assert tuple(rows.labels) == ("1", "7", "1")
    assert rows.groups.tolist() == [0, 1, 0]
    assert rows.levels.tolist() == [1, -1, 0]


def test_arrays_need_no_file():
    features = torch.tensor(FEATURES, dtype=torch.bfloat16, requires_grad=True)
    given = {"features": features, "labels": torch.tensor([1, 7, 1])}
    rows = read_data(given | {"group": ["g", None, None]})
    np.testing.assert_array_equal(rows.inputs, FEATURES)
    assert tuple(rows.labels) == ("1", "7", "1")
    assert rows.groups.tolist() == [0, 1, 2]


def test_features_are_named_by_their_ids_or_numbers(tmp_path):
    np.savez(tmp_path / "b.npz", features=FEATURES[:1], ids=["x"])
    rows = read_inputs([saved(tmp_path), tmp_path / "b.npz"])
    assert tuple(rows.names) == ("0", "1", "2", "x")
    np.testing.assert_array_equal(rows.inputs, FEATURES[[0, 1, 2, 0]])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": np.where(FEATURES == 5, np.nan, 0)}, "NaN.*first row 1"),
        ({"features": np.full((3, 4), 1e300)}, "3 of 3 rows .* infinity"),
        ({"features": np.zeros(3)}, r"shape \[3\]"),
        ({"features": np.zeros((0, 4))}, "no rows"),
        ({"features": np.full((3, 4), "a")}, "must be numbers"),
        ({"labels": LABELS[:2]}, r'"labels" has shape \[2\], but there are 3'),
        ({"labels": np.eye(3)}, r'"labels" has shape \[3, 3\]'),
        ({"labels": LABELS.astype(object)}, "Python objects"),
        ({"labels": [1, np.nan, 2]}, "row 1 .* the label is empty"),
    ],
)
def test_bad_features_are_explained(tmp_path, arrays, message):
    with pytest.raises(HiergenError, match=message):
        read_data(saved(tmp_path, **arrays))


def test_what_is_not_data_is_explained(tmp_path, photos):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.npz").write_bytes(saved(tmp_path).read_bytes()[:200])
    np.savez(tmp_path / "other.npz", x=FEATURES)
    for name, message in {
        "absent": "no such file",
        "empty": "no photos",
        "cut.npz": "cannot read this as an .npz",
        "other.npz": 'no array named "features"',
    }.items():
        for read in (read_data, lambda path: read_inputs([path])):
            with pytest.raises(HiergenError, match=f"{name}.*{message}"):
                read(tmp_path / name)
    with pytest.raises(HiergenError, match="one photo"):
        read_data(photos[0])
    with pytest.raises(HiergenError, match="separately"):
        read_inputs([photos[0], saved(tmp_path)])


def test_the_sample_data(shared):
    rows = read_data(shared / "photos/grocery/train")
    assert (len(rows), len(set(rows.labels))) == (2640, 81)
    assert read_data(shared / "features/cifar100/train.npz").inputs.shape == (
        15000,
        512,
    )
