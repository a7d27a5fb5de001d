"""Folders, lists of classes, and files of names."""

import pytest
from reader_views import class_ids, paths, read_saved

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.readers import read, read_list


def make_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_nested_folders(tmp_path):
    make_files(
        tmp_path,
        *("Fruit/Pear/1.JPG", "Fruit/Apple/1.png", "Fruit/2.jpg", "Bread/1.jpg"),
        *("Bread/boxes/1.xml", "Bread/.ipynb_checkpoints/1.jpg", "__MACOSX/a/1.jpg"),
        "README.md",
    )
    (tmp_path / "Fruit/Fig").mkdir()
    assert paths(read(tmp_path)) == ["Fruit>Apple", "Bread", "Fruit>Fig", "Fruit>Pear"]
    assert read_list(tmp_path) == ["Bread", "Fruit/Apple", "Fruit/Fig", "Fruit/Pear"]


def test_folders_named_by_wordnet_id(tmp_path):
    make_files(tmp_path, "n02123045/images/1.JPEG", "n01440764/images/1.JPEG")
    ontology = read(tmp_path)
    assert class_ids(ontology) == ["n01440764", "n02123045"]
    assert ">fish>" in paths(ontology)[0]


def test_folders_that_are_no_hierarchy(tmp_path):
    with pytest.raises(HiergenError, match="no class folders"):
        read(tmp_path)
    make_files(tmp_path, "train/cat/1.jpg", "test/cat/1.jpg")
    with pytest.raises(HiergenError, match="splits"):
        read(tmp_path)
    (tmp_path / "train/cat/again").symlink_to(tmp_path / "train")
    (tmp_path / "train/cat/up").symlink_to(tmp_path)
    assert list(read(tmp_path / "train").parents) == ["cat"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "# ours\r\n owl \r\n\r\nGrèbe, little\r\n".encode("cp1252")),
        ("a.txt", "1\towl\n2\tGrèbe, little\n".encode("utf-16")),
        ("a.csv", 'Checklist\n\nSpecies\nowl\n"Grèbe, little"\n'.encode("utf-8-sig")),
        ("a.csv", "owl\nGrèbe, little\n".encode()),
        ("a.csv", "class\nowl\nGrèbe, little\n".encode()),
        ("a.csv", "id;Class;seen\n1;owl;x\n2;Grèbe, little;x\n".encode()),
        ("a.json", '["owl", "Grèbe, little"]'.encode()),
        ("a.json", '{"Grèbe, little": 1, "owl": 0}'.encode()),
        ("a.yaml", "nc: 2\nnames:\n  0: owl\n  1: Grèbe, little\n".encode()),
    ],
)
def test_class_lists(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_list(tmp_path / name) == ["owl", "Grèbe, little"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "0 Birds\n1 Ducks, Geese\n2 Owls\n"),
        ("names.txt", "Ducks, Geese\nOwls\nBirds\n"),
        ("names.csv", 'id,name\n2,Owls\n0,Birds\n1,"Ducks, Geese"\n'),
        ("names.json", '{"0": "Birds", "1": "Ducks, Geese", "2": "Owls"}'),
    ],
)
def test_names_for_ids(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    edges = "id,parent\n1,0\n2,0\n0,\n"
    ontology = read_saved(tmp_path, "a.csv", edges, names=tmp_path / name)
    assert paths(ontology) == ["Birds>Ducks, Geese", "Birds>Owls"]


def test_names_that_fit_no_id(tmp_path):
    (tmp_path / "names.txt").write_text("x Birds\n")
    with pytest.raises(HiergenError, match="names none of the ids"):
        read_saved(tmp_path, "a.txt", "1 0\n2 0\n", names=tmp_path / "names.txt")
