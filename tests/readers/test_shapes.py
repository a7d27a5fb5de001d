"""One small hierarchy in every shape and container, and publishers' own layouts."""

import json

import pytest
from reader_views import class_ids, kinds, paths, read_saved

PETS = ["animal>pet>cat", "animal>pet>dog", "animal>bird>owl", "plant>tree>oak"]
ROWS = [path.split(">") for path in PETS]
EDGES = [
    ("animal", "pet"),
    ("pet", "cat"),
    ("pet", "dog"),
    ("animal", "bird"),
    ("bird", "owl"),
    ("plant", "tree"),
    ("tree", "oak"),
]
NAMES = ["animal", "pet", "cat", "dog", "bird", "owl", "plant", "tree", "oak"]
PARENT = {child: parent for parent, child in EDGES}
ID = {name: 10 + place for place, name in enumerate(NAMES)}
NESTED = {
    "animal": {"pet": ["cat", "dog"], "bird": ["owl"]},
    "plant": {"tree": ["oak"]},
}
DEPTH = dict(zip(NAMES, [0, 1, 2, 2, 1, 2, 0, 1, 2], strict=True))


def rows(template, values, header=""):
    return header + "".join(template.format(*row) + "\n" for row in values)


def linked(template, header="", none=""):
    return rows(
        template, [(ID[n], ID.get(PARENT.get(n), none), n) for n in NAMES], header
    )


def outline(indent, bullet=""):
    return "".join(f"{indent * DEPTH[name]}{bullet}{name}\n" for name in NAMES)


def children(name):
    return [child for parent, child in EDGES if parent == name]


def nested(name, key="children", with_ids=False):
    node = {"id": ID[name], "name": name} if with_ids else {"name": name, "value": 3}
    below = [nested(child, key, with_ids) for child in children(name)]
    return node | ({key: below} if below else {})


def full_path(name):
    return (f"{full_path(PARENT[name])} > " if name in PARENT else "") + name


def records(make):
    return [make(name) for name in NAMES]


SAME = {
    "edges.csv": rows("{},{}", EDGES),
    "edges-upwards.csv": rows("{1},{0}", EDGES),
    "edges-headed.csv": rows("{1};{0}", EDGES, "Child;Parent\n"),
    "edges-spaced.txt": rows("{} {}", EDGES),
    "edges-from-to.csv": rows("{1},{0},1.0", EDGES, "source,target,weight\n"),
    "edges-as-ranks.csv": rows("{1},{0}", EDGES, "class,superclass\n"),
    "edges-with-roots.csv": rows("{},{}", [(n, PARENT.get(n, "")) for n in NAMES]),
    "triples.tsv": rows("{1}\tis_a\t{0}", EDGES) + "cat\teats\towl\n",
    "ids.csv": linked("{},{},{}", "id,parent_id,name\n"),
    "ids-bare.csv": linked("{},{},{}"),
    "ids-zero.csv": linked("{2},{1},{0}", "Title,ParentCategoryID,CategoryID\n", 0),
    "ids-null.tsv": linked("{}\t{}\t{}", "code\tparent\tlabel\n", "NULL"),
    "ids-pandas.csv": linked("{},{}.0,{}", "id,parent,name\n").replace(",.0", ","),
    "ids-parent-by-name.csv": rows(
        "{},{},{}", [(ID[n], n, PARENT.get(n, "")) for n in NAMES], "id,name,parent\n"
    ),
    "ranks.csv": rows("{},{},{}", ROWS, "kingdom,family,species\n"),
    "ranks-bare.csv": rows("{},{},{}", ROWS),
    "ranks-bare-upwards.csv": rows("{2},{1},{0}", ROWS),
    "ranks-shuffled.csv": rows("{1},{2},{0}", ROWS, "family,species,kingdom\n"),
    "ranks-catalogue.csv": rows("{1},{2},{0}", ROWS, "Aisle,Product,Department\n"),
    "ranks-levels.csv": rows("{2},{0},{1},x", ROWS, "Level 3,Level 1,Level 2,Notes\n"),
    "ranks-german.csv": rows("{};{};{}", ROWS, "Reich;Familie;Art\n"),
    "ranks-pandas.csv": rows(
        "{},{},{},{}", [(at, *row) for at, row in enumerate(ROWS)], ",l1,l2,l3\n"
    ),
    "ranks-merged.csv": "l1,l2,l3\nanimal,pet,cat\n,,dog\n,bird,owl\nplant,tree,oak\n",
    "staircase.csv": "l1,l2,l3\n" + outline(","),
    "children.csv": rows(
        "{},{}", [(n, "|".join(children(n))) for n in NAMES], "name,children\n"
    ),
    "path-column.csv": rows(
        '{},"{}"', [(ID[n], full_path(n)) for n in NAMES], "id,category\n"
    ),
    "arrows.txt": rows("{} > {} > {}", ROWS),
    "arrows.csv": rows("{} > {} > {}", ROWS, "path\n"),
    "slashes.txt": rows("{}/{}/{}", ROWS),
    "slashes-found.txt": rows("./{}/{}/{}/", ROWS),
    "backslashes.txt": rows("{}\\{}\\{}", ROWS),
    "dots.txt": rows("{}.{}.{}", ROWS),
    "bars.txt": rows("{}|{}|{}", ROWS),
    "numbered-paths.txt": rows("{} - {}", [(ID[n], full_path(n)) for n in NAMES]),
    "gid-paths.txt": "# Shop categories\n# Format: {GID} : {path}\n\n"
    + rows("gid://shop/Category/{:6} : {}", [(n, full_path(n)) for n in NAMES]),
    "spaces.txt": outline("  "),
    "one-space.txt": outline(" "),
    "tabs.txt": outline("\t"),
    "tabs.tsv": outline("\t"),
    "dashes.txt": outline("-"),
    "spaced-dashes.txt": outline("--", " "),
    "bullets.txt": outline("    ", "* "),
    "bullets.md": "Our classes.\n\n" + outline("  ", "- "),
    "headings.md": "# animal\n## pet\n- cat\n- dog\n\nSome prose.\n## bird\n- **owl**\n"
    "# plant\n## tree\n1. [oak](oak.md)\n",
    "numbering.txt": "1 animal\n1.1 pet\n1.1.1 cat\n1.1.2 dog\n1.2 bird\n1.2.1 owl\n"
    "2 plant\n2.1 tree\n2.1.1 oak\n",
    "drawn.txt": ".\n├── animal\n│   ├── pet\n│   │   ├── cat\n│   │   └── dog\n"
    "│   └── bird\n│       └── owl\n└── plant\n    └── tree\n        └── oak\n\n"
    "9 directories, 0 files\n",
    "groups.json": NESTED,
    "groups-wrapped.json": {"version": 2, "taxonomy": NESTED},
    "groups.yaml": "animal:\n  pet: [cat, dog]\n  bird:\n    - owl\n"
    "plant:\n  - tree:\n      oak:\n",
    "d3.json": [nested("animal"), nested("plant")],
    "nested-ids.json": {
        "categories": [
            nested(top, "subcategories", True) for top in ("animal", "plant")
        ]
    },
    "child-lists.json": {name: children(name) for name in NAMES},
    "child-to-parent.json": {name: PARENT.get(name) for name in NAMES},
    "lineages.json": {row[2]: row[:2] for row in ROWS},
    "pairs.json": EDGES,
    "paths.json": ["/".join(row) for row in ROWS],
    "columns.json": dict(zip(("l1", "l2", "l3"), zip(*ROWS, strict=True), strict=True)),
    "keyed.json": {ID[n]: {"name": n, "parent": ID.get(PARENT.get(n))} for n in NAMES},
    "keyed-ranks.yaml": rows("{2}: {{kingdom: {0}, family: {1}}}", ROWS),
    "records.jsonl": "\n".join(
        records(lambda n: json.dumps({"name": n, "parent": PARENT.get(n)}))
    ),
    "child-ids.json": records(
        lambda n: {"id": ID[n], "name": n, "children": [ID[c] for c in children(n)]}
    ),
    "node-link.json": {
        "directed": True,
        "nodes": records(lambda n: {"id": ID[n], "name": n}),
        "links": [{"source": ID[a], "target": ID[b]} for a, b in EDGES],
    },
    "obo-graph.json": {
        "graphs": [
            {
                "id": "pets",
                "nodes": records(lambda n: {"id": f"P:{ID[n]}", "lbl": n}),
                "edges": [
                    {"sub": f"P:{ID[b]}", "pred": "is_a", "obj": f"P:{ID[a]}"}
                    for a, b in EDGES
                ],
            }
        ]
    },
    "verticals.json": {
        "version": "1",
        "verticals": [
            {
                "name": "Everything",
                "categories": records(
                    lambda n: {
                        "id": f"gid://{n}",
                        "name": n,
                        "parent_id": PARENT.get(n) and f"gid://{PARENT[n]}",
                        "attributes": [{"id": "gid://colour", "name": "Colour"}],
                        "children": [
                            {"id": f"gid://{c}", "name": c} for c in children(n)
                        ],
                    }
                ),
            }
        ],
    },
    "darknet.tree": rows(
        "{} {}", [(n, NAMES.index(PARENT[n]) if n in PARENT else -1) for n in NAMES]
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_every_shape_gives_the_same_hierarchy(tmp_path, name):
    content = SAME[name]
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    ontology = read_saved(tmp_path, name, text)
    assert paths(ontology) == PETS
    assert set(ontology.lines) == set(ontology.parents)
    assert set(kinds(ontology)) <= {"other"}


def test_synonyms_of_a_backbone_become_aliases(tmp_path):
    ontology = read_saved(
        tmp_path,
        "Taxon.tsv",
        "taxonID\tparentNameUsageID\tacceptedNameUsageID\tscientificName\t"
        "canonicalName\ttaxonRank\tnamePublishedIn\ttaxonomicStatus\tfamily\tgenus\n"
        '1\t\t\tParidae Vigors\tParidae\tFAMILY\t"Zool. J\taccepted\tParidae\t\n'
        "2\t1\t\tCyanistes Kaup\tCyanistes\tGENUS\t\taccepted\tParidae\tCyanistes\n"
        "3\t2\t\tCyanistes caeruleus (L.)\tCyanistes caeruleus\tSPECIES\t"
        '"Syst" Nat\taccepted\tParidae\tCyanistes\n'
        "4\t2\t3\tParus caeruleus L.\tParus caeruleus\tSPECIES\t\tsynonym\tParidae\t"
        "Cyanistes\n",
    )
    assert paths(ontology) == ["Paridae>Cyanistes>Cyanistes caeruleus"]
    assert {"4", "Parus caeruleus"} < set(ontology.aliases["3"])
    assert ontology.ranks["2"] == "genus"
    assert not ontology.findings


def test_a_bird_list_with_codes_and_a_sort_key(tmp_path):
    ontology = read_saved(
        tmp_path,
        "birds.csv",
        "TAXON_ORDER,CATEGORY,SPECIES_CODE,PRIMARY_COM_NAME,SCI_NAME,ORDER,FAMILY\n"
        "2,species,ostric2,Ostrich,Struthio camelus,Struthioniformes,Struthionidae\n"
        "7,spuh,y00934,ostrich sp.,Struthio sp.,Struthioniformes,Struthionidae\n"
        "9,species,grerhe1,Greater Rhea,Rhea americana,Rheiformes,Rheidae\n",
    )
    assert paths(ontology)[2] == "Rheiformes>Rheidae>Rhea americana"
    assert {"grerhe1", "Greater Rhea"} <= set(ontology.aliases["Rhea americana"])


def test_a_master_list_in_steps(tmp_path):
    ontology = read_saved(
        tmp_path,
        "master.csv",
        "World Bird List\n\nOrder,Family (Scientific),Family (English),Genus,"
        "Species (Scientific),Authority,Species (English)\n"
        "RHEIFORMES,,,,,,\n,Rheidae,Rheas,,,,\n,,,Rhea,,Brisson,\n"
        ",,,,americana,Linnaeus,Greater Rhea\n,,,,pennata,d'Orbigny,Lesser Rhea\n",
    )
    assert paths(ontology)[1] == "RHEIFORMES>Rheidae>Rhea>pennata"
    assert set(ontology.aliases["pennata"]) == {"Rhea pennata", "Lesser Rhea"}


def test_a_lineage_between_an_id_and_a_common_name(tmp_path):
    line = "a1b2c3d4-0001;mammalia;carnivora;felidae;puma;concolor;puma"
    ontology = read_saved(
        tmp_path,
        "labels.txt",
        f"{line}\na1b2c3d4-0002;mammalia;carnivora;felidae;;;cat family\n"
        "a1b2c3d4-0003;aves;;;;;bird\na1b2c3d4-0004;;;;;;blank\n",
    )
    assert paths(ontology) == [
        "mammalia>carnivora>felidae>puma>concolor",
        "aves",
        "blank",
    ]
    assert set(ontology.aliases["concolor"]) == {
        line,
        "a1b2c3d4-0001",
        "puma",
        "puma concolor",
    }
    assert "a1b2c3d4-0004" in ontology.aliases["blank"]


def test_annotation_categories_in_the_order_of_their_ids(tmp_path):
    categories = [
        {"supercategory": "vehicle", "id": 3, "name": "car"},
        {"supercategory": "person", "id": 1, "name": "person", "keypoints": ["nose"]},
        {"supercategory": "vehicle", "id": 2, "name": "bicycle"},
    ]
    document = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": categories}
    ontology = read_saved(tmp_path, "coco.json", json.dumps(document))
    assert class_ids(ontology) == ["person", "bicycle", "car"]
    assert paths(ontology)[0] == "person>person"
    assert not ontology.findings


def test_a_grouping_that_cuts_across_the_ranks_is_no_level(tmp_path):
    text = rows(
        "{0} {1},{2},Animalia,{3},{0},{1}",
        [
            ("Parus", "major", "Birds", "Chordata"),
            ("Canis", "lupus", "Mammals", "Chordata"),
            ("Salpa", "maxima", "Other", "Chordata"),
            ("Hydra", "viridis", "Other", "Cnidaria"),
        ],
        "name,supercategory,kingdom,phylum,genus,specific_epithet\n",
    )
    ontology = read_saved(tmp_path, "taxa.csv", text)
    assert paths(ontology)[0] == "Animalia>Chordata>Parus>Parus major"


def test_names_that_join_a_number_and_a_lineage(tmp_path):
    names = ["00001_Aves_Paridae_Parus_major", "00000_Aves_Picidae_Picus_major"]
    ontology = read_saved(tmp_path, "folders.txt", "\n".join(names))
    assert class_ids(ontology) == ["Picus/major", "Parus/major"]
    assert {names[0], "Parus major"} <= set(ontology.aliases["Parus/major"])
    assert not ontology.findings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ids.txt", "n02123045\nn01440764\n"),
        ("named.txt", "n02123045 tabby, tabby cat\nn01440764 tench, Tinca tinca\n"),
        ("numbered.txt", "n02123045 1 tabby\nn01440764 2 tench\n"),
        ("folders.txt", "n02123045-tabby\nn01440764-tench\n"),
        ("synsets.txt", "tabby.n.01\ntench.n.01\n"),
        ("table.csv", "index,wnid,name\n1,n01440764,tench\n0,n02123045,tabby\n"),
        ("index.json", '{"0": ["n02123045", "tabby"], "1": ["n01440764", "tench"]}'),
    ],
)
def test_wordnet_lists(tmp_path, name, text):
    first, second = paths(read_saved(tmp_path, name, text))
    assert ">domestic cat>" in first
    assert ">fish>" in second


@pytest.mark.parametrize(
    "names",
    [
        ["tench, Tinca tinca", "goldfish", "great white shark, white shark, man-eater"],
        ["Parus major", "Parus minor", "Pica pica"],
        ["001.Laysan_Albatross", "002.Sooty_Albatross"],
        ["Finch (Female/juvenile)", "Finch (Adult male)", "Owl", "Wren"],
    ],
)
def test_a_flat_list_stays_whole_and_says_so(tmp_path, names):
    ontology = read_saved(tmp_path, "classes.txt", "\n".join(names))
    assert class_ids(ontology) == names
    assert "--format" in ontology.findings[0].message


def test_parts_are_followed_only_when_asked_for(tmp_path):
    text = json.dumps(
        {
            "LabelName": "/m/01",
            "Subcategory": [
                {"LabelName": "/m/02", "Subcategory": [{"LabelName": "/m/04"}]},
                {"LabelName": "/m/03", "Part": [{"LabelName": "/m/05"}]},
                {"LabelName": "/m/04"},
            ],
        }
    )
    ontology = read_saved(tmp_path, "boxes.json", text)
    assert ontology.parents["/m/04"] == ("/m/02", "/m/01")
    assert "/m/05" not in ontology.parents
    assert "Part" in ontology.read_as
    with_parts = read_saved(tmp_path, "boxes.json", text, relations=("part",))
    assert with_parts.parents["/m/05"] == ("/m/03",)
