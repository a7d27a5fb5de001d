"""Layouts that one publisher uses, each known by an exact signature."""

import re
from dataclasses import replace
from itertools import islice
from xml.etree import ElementTree

from ...errors import HiergenError
from ...ontology import Ontology
from ..containers.delimited import NCBI_DELIMITER, numbered_lines, text_grid
from ..containers.markup import check_entities
from ..containers.table import Table, load_table
from ..containers.text import decode, tidy
from ..shapes.building import build
from ..shapes.columns import columns_of
from ..shapes.layout import parse_layout
from ..vocabulary import look_like_ids

_LINNAEAN = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
_DARKNET_LINE = re.compile(r"(.*\S)\s+(-?\d{1,9})")


def _read(table: Table, header: tuple[str, ...], option: str, read_as: str) -> Ontology:
    table = replace(table, header=header)
    columns = columns_of(table)
    ontology = build(table, columns, parse_layout(table, columns, option.split(",")))
    ontology.read_as = read_as
    return ontology


def as_published(table: Table) -> Ontology | None:
    """SpeciesNet's labels: a UUID, five ranks in lower case, and a common name."""
    if table.header or table.delimiter != ";" or len(table.columns) != 7:
        return None
    ids, *ranks, _ = table.columns
    if (
        not look_like_ids(ids)
        or "-" not in ids[0]
        or not "".join(map("".join, ranks)).islower()
    ):
        return None
    lines = list(map(";".join, table.rows))
    table = replace(table, columns=[*table.columns, lines])
    header = ("id", *_LINNAEAN[2:], "name", "line")
    return _read(table, header, "2,3,4,5,6,id=1,name=7,alias=8", "SpeciesNet's labels")


def read_joined_names(
    texts: list[str], lines: list[int], source: str
) -> Ontology | None:
    """iNaturalist's folders, which join a class number and a lineage by underscores."""
    widths = {text.count("_") for text in texts}
    if len(widths) != 1 or not 4 <= min(widths) <= len(_LINNAEAN):
        return None
    columns = list(map(list, zip(*(text.split("_") for text in texts), strict=True)))
    if not all(map(str.isdecimal, columns[0])):
        return None
    ranks = _LINNAEAN[-min(widths) :]
    table = Table(source, (), [*columns, texts], lines, "names")
    option = ",".join((*ranks, "id=number", "alias=folder"))
    read_as = 'a class number and a lineage, joined by "_"'
    return _read(table, ("number", *ranks, "folder"), option, read_as)


def is_darknet(sample: list[str]) -> bool:
    """A name and the line of its parent, which comes before it, or -1."""
    found = [_DARKNET_LINE.fullmatch(line.strip()) for line in sample]
    return all(
        one and not one[1].isdecimal() and -1 <= int(one[2]) < place
        for place, one in enumerate(found)
    )


def read_darknet(text: str, source: str) -> Ontology:
    texts, lines = numbered_lines(text)
    names, above = [], []
    for line, entry in zip(lines, texts, strict=True):
        found = _DARKNET_LINE.fullmatch(entry.strip())
        if not found or not -1 <= int(found[2]) < len(texts):
            raise HiergenError(
                f"{source}:{line}: a line of a Darknet tree is a name and the number "
                "of its parent's line, from 0, or -1. Correct this one."
            )
        names.append(found[1])
        above.append(int(found[2]))
    ids = names if len(set(names)) == len(names) else list(map(str, range(len(names))))
    parents = ["" if place < 0 else ids[place] for place in above]
    table = Table(
        source,
        (),
        [ids, parents, names if ids is not names else [""] * len(ids)],
        lines,
    )
    return _read(table, ("id", "parent", "name"), "id=1,parent=2", "a Darknet tree")


def read_ncbi(text: str, source: str) -> Ontology:
    grid = text_grid(text, source, NCBI_DELIMITER)
    grid.rows = ((line, cells[:3]) for line, cells in grid.rows)
    table = load_table(grid, lambda top: None)
    if len(table.columns) < 3 or not table.columns[1][0].isdecimal():
        raise HiergenError(
            f"{source}: this NCBI dump holds no parents. Give nodes.dmp as the source, "
            "and names.dmp to --names."
        )
    if not text.rstrip().endswith("|"):
        raise HiergenError(
            f"{source}:{table.lines[-1]}: the file is cut short. Get a fresh copy."
        )
    ontology = _read(table, ("id", "parent", "rank"), "id=1,parent=2", "NCBI nodes.dmp")
    ontology.ranks = {a: b for a, b in ontology.ranks.items() if b != "no rank"}
    return ontology


def darwin_core_table(files: dict[str, bytes], source: str) -> Table | None:
    """The core table of a Darwin Core Archive, headed by the terms in its meta.xml."""
    meta = next((name for name in files if name.rpartition("/")[2] == "meta.xml"), None)
    if meta is None:
        return None
    check_entities(description := decode(files[meta], source), source)
    try:
        core = ElementTree.fromstring(description).find("{*}core")
        assert core is not None
        name = (
            meta.removesuffix("meta.xml") + core.findtext(".//{*}location", "").strip()
        )
        text = tidy(decode(files[name], source, core.get("encoding")))
        fields = [*core.findall("{*}id"), *core.findall("{*}field[@index]")]
        terms = {int(one.attrib["index"]): one.get("term", "id") for one in fields}
        skipped = int(core.get("ignoreHeaderLines", 0))
    except (ElementTree.ParseError, AssertionError, KeyError, ValueError) as error:
        raise HiergenError(
            f"{source}: its meta.xml does not describe a core table that is in the "
            "archive. Unpack it, and give the table of taxa."
        ) from error
    grid = text_grid(
        text, source, core.get("fieldsTerminatedBy", ",").replace("\\t", "\t")[:1]
    )
    grid.rows, grid.container = (
        islice(grid.rows, max(0, skipped), None),
        f"{name}, of Darwin Core",
    )
    table = load_table(grid, lambda top: None)
    header = (terms.get(at, "").rpartition("/")[2] for at in range(len(table.columns)))
    return replace(table, header=tuple(header))
