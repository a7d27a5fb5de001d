"""Data that says which rows are for testing, and which belong together."""

import pytest
from tiny_photos import write_photos

from hiergen.compiler.errors import HiergenError
from hiergen.runtime.data.sources import read_data
from hiergen.runtime.data.splits import TEST, TRAIN, VALIDATION, part_of
from hiergen.runtime.settings import Columns


def listed(folder, header, *rows):
    photos = write_photos(folder, {"photos": len(rows)})
    lines = (f"{photo},{row}" for photo, row in zip(photos, rows, strict=True))
    (folder / "list.csv").write_text("\n".join((f"path,{header}", *lines)))
    return folder / "list.csv"


def test_each_split_folder_serves_as_what_it_is(tmp_path):
    write_photos(tmp_path, {"Train/cat": 3, "valid/cat": 2, "test/dog": 1})
    rows = read_data(tmp_path)
    parts = [
        part_of(rows, split).labels.tolist() for split in (TRAIN, VALIDATION, TEST)
    ]
    assert parts == [["cat"] * 3, ["cat"] * 2, ["dog"]]


def test_unlabelled_test_photos_are_no_class(tmp_path):
    write_photos(tmp_path, {"train/cat": 2, "train/dog": 1, "test": 2})
    rows = read_data(tmp_path)
    assert set(part_of(rows, TRAIN).labels) == {"cat", "dog"}
    with pytest.raises(HiergenError, match="2 of its test rows have no label"):
        part_of(rows, TEST, TRAIN)


def test_a_train_among_other_vehicles_is_a_class(tmp_path):
    write_photos(tmp_path, {"train": 1, "bus": 1})
    assert set(part_of(read_data(tmp_path), TRAIN).labels) == {"train", "bus"}


def test_splits_beside_another_folder_are_ambiguous(tmp_path):
    write_photos(tmp_path, {"train/cat": 1, "test/cat": 1, "more/cat": 1})
    with pytest.raises(HiergenError, match='splits of the data, but also "more"'):
        read_data(tmp_path)


def test_a_split_that_is_none_of_the_three_is_refused(tmp_path):
    with pytest.raises(HiergenError, match=r'list\.csv:3: the split is "extra"'):
        read_data(listed(tmp_path, "label,split", "cat,train", "cat,extra"))


@pytest.mark.parametrize(
    ("chosen", "heading", "count"),
    [(None, "site", 2), ("seq_id", "seq_id", 3), ("day", "day", 4)],
)
def test_the_column_with_the_largest_groups_is_the_group(
    tmp_path, chosen, heading, count
):
    cells = ("cat,1,a,mon", "cat,1,a,tue", "dog,2,a,wed", "dog,3,b,thu")
    table = listed(tmp_path, "label,seq_id,Site,day", *cells)
    rows = read_data(table, Columns(group_column=chosen))
    assert (rows.grouped_by, len(set(rows.groups))) == (heading, count)
