"""Any input gives a tree or a clear error."""

import contextlib
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_shapes import SHAPES
from reader_views import read_saved

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.readers import read_list, read_table
from hiergen.compiler.readers.formats.detection import FORMATS
from hiergen.compiler.selection import select_tree

EXAMPLES = int(os.environ.get("HIERGEN_FUZZ_EXAMPLES", 150))
fuzz = settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)

SEEDS = SHAPES | {
    "a.obo": '[Term]\nid: X:1\nname: a\nsynonym: "b" EXACT []\n[Term]\nid: X:2\n'
    "is_a: X:1 ! a\nrelationship: part_of X:1\n",
    "a.nwk": "[&R] ((a:1,'b c':2)95:1,(d,e)f);",
    "a.nex": "#NEXUS\ntranslate 1 a, 2 b;\ntree t = (1,2);",
    "a.dmp": "1\t|\t1\t|\tno rank\t|\n2\t|\t1\t|\tgenus\t|\n3\t|\t1\t|\tgenus\t|\n",
    "a.ttl": "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n"
    '<a> s:broader <r>; s:prefLabel "a"@en .\n<b> s:broader <r> .',
    "a.jsonld": '{"@context": {"s": "http://www.w3.org/2004/02/skos/core#"}, '
    '"@id": "r", "s:narrower": [{"@id": "a"}, {"@id": "b"}]}',
    "taxa.txt": "01-a;aves;paridae;parus;major;tit\n02-b;aves;paridae;;;tits\n",
    "joined.txt": "0_A_B_C_d\n1_A_B_E_d\n",
}
PLAIN_WORDS = (
    "id name parent child children path rank alias synonyms status acceptedid "
    "leaf_class_id obsolete relation is_a source target nodes edges categories version "
    "group class order family genus species subspecies l1 l2 description "
    "a b c A a/b Paridae 0 1 2 -1 1.0 ² NA Total é"
)
WORDS = st.sampled_from([*PLAIN_WORDS.split(), "", "", "a > b", "a|b", "Parus a"])
MARKS = st.sampled_from([*"\n\t ,;:|/\\>-#*&!\"'()[]{}._", " > ", "\t|\t", "\n\n"])
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(0, 3),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=4)
    ),
    max_leaves=14,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def check(folder, name, content, **options):
    try:
        ontology = read_saved(folder, name, content, **options)
        nodes = ontology.parents
        assert all(nodes)
        assert all(p in nodes and p != n for n, above in nodes.items() for p in above)
        assert {*ontology.names, *ontology.aliases, *(ontology.classes or ())} <= {
            *nodes
        }
        select_tree(ontology)
    except HiergenError as error:
        assert name in str(error)
    for reader in (read_list, read_table):
        with contextlib.suppress(HiergenError):
            assert len(reader(folder / name))


@fuzz
@given(st.sampled_from(sorted(SEEDS)), st.data())
def test_damaged_files(folder, name, data):
    text = SEEDS[name]
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(text)))
        end = start + data.draw(st.sampled_from([0, 1, 3, 20, 10_000]))
        text = text[:start] + data.draw(WORDS | MARKS) + text[end:]
    check(folder, name, text)


@fuzz
@given(
    st.integers(1, 5).flatmap(
        lambda width: st.lists(
            st.lists(WORDS, min_size=width, max_size=width), max_size=7
        )
    ),
    st.just(())
    | st.lists(st.sampled_from(["1", "2", "id=1", "parent=2", "path=1", "name"])),
)
def test_any_table(folder, rows, columns):
    text = "".join(",".join(row) + "\n" for row in rows)
    check(folder, "a.csv", text, columns=tuple(columns))


@fuzz
@given(
    VALUES | st.lists(st.dictionaries(WORDS, VALUES, max_size=4), max_size=4),
    st.sampled_from(["a.json", "a.yaml"]),
)
def test_any_document(folder, value, name):
    check(folder, name, json.dumps(value))


@fuzz
@given(
    st.lists(WORDS | MARKS, max_size=30).map("".join) | st.text() | st.binary(),
    st.none() | st.sampled_from(FORMATS),
)
def test_any_text_in_any_format(folder, content, format):
    check(folder, "a.txt", content, format=format)


@fuzz
@given(st.text(st.characters(categories=["L", "N", "S"]), min_size=1))
def test_unicode_is_never_taken_for_a_code_page(folder, name):
    (folder / "a.txt").write_text(f"a{name}\nb\n", encoding="utf-8")
    assert read_list(folder / "a.txt") == [f"a{name}", "b"]
