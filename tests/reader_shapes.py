"""One small hierarchy, written in every shape and container."""

import json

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


_CONTENTS = {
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
    "edge-arrows.txt": rows("{} -> {}", EDGES),
    "path-lists.json": [{"name": row[2], "path": row[:2]} for row in ROWS],
    "unknown-key.json": [nested("animal", "kinds"), nested("plant", "kinds")],
    "children-in-rows.txt": "animal\tpet\tbird\npet\tcat\tdog\nbird\towl\n"
    "plant\ttree\ntree\toak\n",
    "codes-beside-names.csv": rows(
        "{0},{1},{2},{3},{4},{5}",
        [[cell for name in row for cell in (ID[name], name)] for row in ROWS],
        "Segment,Segment Name,Class,Class Name,Commodity,Commodity Name\n",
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
SHAPES = {
    name: content if isinstance(content, str) else json.dumps(content, indent=1)
    for name, content in _CONTENTS.items()
}
