import networkx
import numpy as np
import pandas as pd
import pytest
from small_ontologies import paths_of

import hiergen
from hiergen import HiergenError

EDGES = [
    ("animal", "pet"),
    ("pet", "cat"),
    ("pet", "dog"),
    ("animal", "owl"),
    ("plant", "oak"),
]
PATHS = [
    ("animal", "pet", "cat"),
    ("animal", "pet", "dog"),
    ("animal", "owl"),
    ("plant", "oak"),
]
SHAPES = {
    "nested": {"animal": {"pet": ["cat", "dog"], "owl": None}, "plant": "oak"},
    "nested in lists": {"animal": [{"pet": {"dog", "cat"}}, "owl"], "plant": ("oak",)},
    "members": {"animal": ["pet", "owl"], "pet": ["cat", "dog"], "plant": ["oak"]},
    "parents": {child: parent for parent, child in EDGES} | {"animal": None},
    "edges": EDGES,
    "edges in an array": np.array(EDGES),
    "paths": PATHS,
    "paths as text": ["/".join(path) for path in PATHS],
    "graph": networkx.DiGraph(EDGES),
    "frame of edges": pd.DataFrame(EDGES, columns=["parent", "child"]),
    "frame of ranks": pd.DataFrame(
        [
            ("animal", "pet", "cat"),
            ("animal", "pet", "dog"),
            ("animal", None, "owl"),
            ("plant", np.nan, "oak"),
        ],
        columns=["kingdom", "family", "species"],
    ),
    "frame with an index": pd.DataFrame(EDGES, columns=["parent", "id"]).set_index(
        "id"
    ),
}


def chains(source, **options):
    return sorted(paths_of(hiergen.show(source, **options).blueprint.tree))


@pytest.mark.parametrize("source", SHAPES.values(), ids=SHAPES)
def test_every_shape_gives_the_same_tree(source):
    assert chains(source) == sorted(">".join(("root", *path)) for path in PATHS)


def test_no_key_of_a_dict_has_a_special_meaning():
    groups = {"meta": ["a"], "text": ["b"], "children": ["c"], "name": ["NA"]}
    assert chains(groups) == [
        "root>children>c",
        "root>meta>a",
        "root>name>NA",
        "root>text>b",
    ]


def test_numbers_are_ids_and_a_graph_may_name_them():
    graph = networkx.DiGraph([(1, 11), (1, 12)])
    graph.nodes[11].update(name="wheat", rank="crop")
    tree = hiergen.show(graph).blueprint.tree
    assert (tree.ids, tree.names[0], tree.ranks[0]) == (
        ("11", "12", "1"),
        "wheat",
        "crop",
    )
    frame = pd.DataFrame({"id": [1, 11, 12], "parent_id": [None, 1, 1]})
    assert chains(frame) == chains({1: [11, 12]}) == ["1>11", "1>12"]


def holding_itself():
    groups = {"a": ["b"]}
    groups["c"] = groups
    return groups


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([edge[::-1] for edge in EDGES], r"upside down.*\(parent, child\)"),
        (networkx.DiGraph(EDGES).reverse(), r"upside down.*graph.reverse\(\)"),
        (networkx.Graph(EDGES), "undirected"),
        ([("a", "b"), ("b", "a")], "cycle"),
        ([{"id": 1, "parent": 2}], "list of dicts"),
        (holding_itself(), "nesting is deeper"),
        ({}, "no classes"),
        ([], "no classes"),
        (7, "cannot be a int"),
    ],
)
def test_what_is_refused(source, message):
    with pytest.raises(HiergenError, match=message):
        hiergen.show(source)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["10", "9", "b2", "b10"], ["root>9", "root>10", "root>b2", "root>b10"]),
        (["<=50K", ">50K"], ["root><=50K", "root>>50K"]),
        (["AC/DC", "Queen"], ["root>AC/DC", "root>Queen"]),
        (["a/x", "a/y", "a", "b/x"], ["root>a>a/x", "root>a>y", "root>b>b/x"]),
        (["a > I/O", "b > y"], ["root>a>I/O", "root>b>y"]),
        (["a/x", "a/y", "N/A"], ["root>N/A", "root>a>x", "root>a>y"]),
    ],
)
def test_without_a_hierarchy_the_labels_are_one(labels, expected):
    features = np.tile(np.eye(len(labels)), (3, 1))
    run = hiergen.train({"features": features, "labels": labels * 3}, head="flat")
    assert paths_of(run.tree) == expected
