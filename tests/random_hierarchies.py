"""A random tree, written in any shape, with any headings and extra columns."""

import csv
import io
import json
from xml.sax.saxutils import quoteattr

LEVEL_HEADINGS = [
    ["level 1", "level 2", "level 3", "level 4"],
    ["order", "family", "genus", "species"],
    ["department", "category", "subcategory", "product"],
    ["Bereich", "Abteilung", "Fach", "Artikel"],
    ["field", "subject", "topic", "subtopic"],
    ["ancestor", "grandparent", "parent", "child"],
    ["root", "parent_category", "category", "subcategory"],
    ["medium", "genre", "author", "title"],
    ["level 4", "level 3", "level 2", "level 1"],
    ["source", "class", "type", "object"],
]
LINK_HEADINGS = [
    ["id", "parent", "name"],
    ["Code", "Broader code", "Title"],
    ["nr", "boven", "omschrijving"],
    ["category", "group", "description"],
]
EXTRA_HEADINGS = ["notes", "remark", "Hinweis", "info", "extra", "misc"]


def word(chance):
    syllables = (
        chance.choice("bdgklmnprstvz") + chance.choice("aeiou") for _ in "abcd"
    )
    return "".join(syllables)


def random_tree(chance, ragged):
    """Each node as its path, in preorder. Every level groups something."""
    depth, nodes = chance.randint(2, 4), []

    def grow(path, is_first):
        nodes.extend([path] if path else [])
        if len(path) == depth or (
            ragged and path and not is_first and chance.random() < 0.25
        ):
            return
        for number in range(chance.randint(2 if is_first else 1, 6 - depth // 2)):
            name = " ".join(word(chance) for _ in range(chance.choice([1, 1, 2])))
            grow((*path, name), is_first and not number)

    grow((), True)
    return nodes


def leaves(nodes):
    inner = {path[:-1] for path in nodes}
    return [path for path in nodes if path not in inner]


def extras(chance, count):
    """Columns of notes, numbers and translations."""
    makers = [
        lambda: " ".join(word(chance) for _ in range(chance.randint(6, 16))) + ".",
        lambda: f"see {word(chance)}" if chance.random() < 0.2 else "",
        lambda: str(chance.randint(0, 40)),
        lambda: f"{chance.random() * 9:.2f}",
        lambda: word(chance).title(),
        lambda: chance.choice(["yes", "no"]),
    ]
    chosen = chance.sample(makers, chance.randint(0, 3))
    return [[make() for _ in range(count)] for make in chosen]


def table(chance, header, rows, keep_order=False):
    more = extras(chance, len(rows))
    rows = [[*row, *(column[at] for column in more)] for at, row in enumerate(rows)]
    if not keep_order and chance.random() < 0.4:
        chance.shuffle(rows)
    if chance.random() < 0.8:
        rows.insert(0, [*header, *chance.sample(EXTRA_HEADINGS, len(more))])
    csv.writer(text := io.StringIO(), delimiter=chance.choice(",;\t")).writerows(rows)
    return "a.csv", text.getvalue()


def levels(chance, nodes):
    depth = max(map(len, nodes))
    header = chance.choice(LEVEL_HEADINGS)[-depth:]
    rows = [[*path, *[""] * (depth - len(path))] for path in leaves(nodes)]
    if chance.random() < 0.3:
        header, rows = header[::-1], [row[::-1] for row in rows]
    if chance.random() < 0.3:
        header, rows = ["id", *header], [[at, *row] for at, row in enumerate(rows)]
    return table(chance, header, rows)


def report(chance, nodes):
    """Each group is named once."""
    depth, rows, above = max(map(len, nodes)), [], ()
    for path in leaves(nodes):
        cells = [
            "" if path[: at + 1] == above[: at + 1] else one
            for at, one in enumerate(path)
        ]
        rows.append(cells + [""] * (depth - len(path)))
        above = path
    return table(chance, chance.choice(LEVEL_HEADINGS)[-depth:], rows, keep_order=True)


def codes_of(chance, nodes):
    join = chance.choice(["{}{}", "{}.{}", "{}{:02}"])
    codes, counts = {}, {}
    for path in nodes:
        counts[path[:-1]] = number = counts.get(path[:-1], 0) + 1
        codes[path] = (
            join.format(codes[path[:-1]], number) if path[1:] else f"{10 + number}"
        )
    return codes


def coded_levels(chance, nodes):
    depth, codes = max(map(len, nodes)), codes_of(chance, nodes)
    names = chance.choice(LEVEL_HEADINGS)[-depth:]
    header = [f"{name} {kind}" for name in names for kind in ("code", "title")]
    rows = [
        [
            cell
            for at in range(depth)
            for cell in (
                (codes[path[: at + 1]], path[at]) if at < len(path) else ("", "")
            )
        ]
        for path in leaves(nodes)
    ]
    return table(chance, header, rows)


def code_list(chance, nodes):
    codes = codes_of(chance, nodes)
    if chance.random() < 0.3 and not any("." in code for code in codes.values()):
        codes = {path: code.ljust(8, "0") for path, code in codes.items()}
    header = chance.choice(
        [["code", "title"], ["Sector", "Description"], ["kod", "nazwa"]]
    )
    return table(chance, header, [[codes[path], path[-1]] for path in nodes])


def parents(chance, nodes):
    spell = chance.choice(["{}", "n{}", "X{:04}"])
    numbers = chance.sample(range(1, 3 * len(nodes)), len(nodes))
    ids = dict(zip(nodes, map(spell.format, numbers), strict=True))
    rows = [[ids[path], ids.get(path[:-1], ""), path[-1]] for path in nodes]
    return table(chance, chance.choice(LINK_HEADINGS), rows)


def edges(chance, nodes):
    header = chance.choice(
        [["parent", "child"], ["source", "target"], ["oben", "unten"]]
    )
    rows = [list(path[-2:]) for path in nodes if path[1:] or path in leaves(nodes)]
    rows = [row if row[1:] else ["", *row] for row in rows]
    if chance.random() < 0.5:
        rows = [row[::-1] for row in rows]
        header = header[::-1] if chance.random() < 0.7 else header
    return table(chance, header, rows)


def lineages(chance, nodes):
    separator = chance.choice([" > ", "/", "; ", "|", "::"])
    rows = [[f"q{at}", separator.join(path)] for at, path in enumerate(leaves(nodes))]
    return table(chance, chance.choice([["id", "path"], ["Feature", "Taxon"]]), rows)


def depths(chance, nodes):
    rows = [[len(path), path[-1]] for path in nodes]
    name, text = table(chance, ["Level", "Title"], rows, keep_order=True)
    return (name, text) if text.startswith("Level") else outline(chance, nodes)


def outline(chance, nodes):
    indent, bullet = (
        chance.choice(["  ", "\t", "    "]),
        chance.choice(["", "- ", "* "]),
    )
    return "a.txt", "".join(f"{indent * (len(p) - 1)}{bullet}{p[-1]}\n" for p in nodes)


def _below(nodes, path):
    return [other for other in nodes if other[:-1] == path]


def groups(chance, nodes):
    def value(path):
        below = _below(nodes, path)
        if any(_below(nodes, other) for other in below):
            return {other[-1]: value(other) for other in below}
        return [other[-1] for other in below]

    document = value(())
    if chance.random() < 0.3:
        document = {"version": "2", "taxonomy": document}
    return chance.choice(["a.json", "a.yaml"]), json.dumps(document, indent=1)


def records(chance, nodes):
    name = chance.choice(["name", "title", "text", "nazwa"])
    members = chance.choice(["children", "items", "podkategorie"])
    more = extras(chance, len(nodes))

    def record(path):
        fields = {name: path[-1]} | {
            EXTRA_HEADINGS[n]: c[nodes.index(path)] for n, c in enumerate(more)
        }
        below = list(map(record, _below(nodes, path)))
        return fields | ({members: below} if below else {})

    return "a.json", json.dumps(list(map(record, _below(nodes, ()))), indent=1)


def elements(chance, nodes):
    tag, key = chance.choice([("outline", "text"), ("Choice", "value"), ("node", "")])

    def element(path):
        inside = "".join(map(element, _below(nodes, path)))
        if key:
            return f"<{tag} {key}={quoteattr(path[-1])}>\n{inside}</{tag}>\n"
        return f"<{tag}><name>{path[-1]}</name>\n{inside}</{tag}>\n"

    body = "".join(map(element, _below(nodes, ())))
    return "a.xml", f"<doc><head><title>Ours</title></head><body>{body}</body></doc>"


WRITERS = [levels, report, coded_levels, code_list, parents, edges, lineages, depths]
WRITERS += [outline, groups, records, elements]
