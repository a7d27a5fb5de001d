"""The readings of a table that its data bears out best."""

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...errors import HiergenError
from ...ontology import Ontology
from ...options import Reading
from ..choosing import Candidate
from ..containers.headers import with_and_without_header
from ..containers.table import Table
from ..formats.publishers import as_published
from ..formats.synsets import synset_table
from .blanks import columns_to_fill, filled_down, is_a_habit
from .building import build
from .codes import propose_codes
from .columns import Column, columns_of, with_role
from .layout import Evidence, Layout, Proposals, parse_layout
from .levels import propose_levels
from .links import are_numbered_apart, propose_links, share_found
from .members import rearranged
from .outlines import propose_outline
from .paths import propose_paths
from .retired import without_other_relations, without_retired
from .tiers import Tier

_PHOTO = re.compile(r"(?i).*\.(jpe?g|png)")


def table_candidates(table: Table, reading: Reading) -> list[Candidate]:
    words = re.split(r"[\W_]", " ".join(table.header).lower())
    if (
        table.container not in ("JSON", "YAML")
        and (reading.language or "").lower() not in words
    ):
        reading.refuse(("language",), f"for {table.source}, which has no heading in it")
    if not reading.columns:
        if ontology := synset_table(table) or as_published(table):
            return [Candidate(lambda: ontology, rows=len(table))]
        table = rearranged(table)
    table = without_other_relations(table, reading.relations)
    if reading.columns:
        table = _named_by_option(table, reading)
    tables = with_and_without_header(table)
    if reading.columns:
        # Columns that are given by number say nothing of a header that is in doubt.
        tables = tables[-1:]
    found = [one for table in tables for one in _candidates(table, reading)]
    if len(tables) > 1:
        doubt = f"line {table.lines[0]} may be a header or data"
        return [replace(one, doubt=one.doubt or doubt) for one in found]
    return found


def _named_by_option(table: Table, reading: Reading) -> Table:
    """`--columns order,family,species` may give headings to a table that has none."""
    names = reading.columns
    are_headings = not any("=" in name or name.isdigit() for name in names)
    if not table.header and are_headings and len(names) == len(table.columns):
        return replace(table, header=tuple(names))
    return table


class _Found(NamedTuple):
    evidence: Evidence
    layout: Layout
    columns: list[Column]
    blanks: str = ""
    """The value of --blanks that gives it, where both values are possible."""


def _candidates(table: Table, reading: Reading) -> list[Candidate]:
    table, synonyms = without_retired(table)
    if not (columns := columns_of(table)):
        raise HiergenError(
            f"{table.source}: every row is empty, obsolete or a synonym."
        )
    found = _given(columns, reading) if reading.columns else _proposed(columns, reading)
    best = max(one.evidence for one in found)

    def read(one: _Found) -> Ontology:
        ontology = build(
            one.columns[0].table, one.columns, one.layout, reading.language
        )
        if synonyms:
            by_id = {
                key: node for node, keys in ontology.aliases.items() for key in keys
            }
            by_id.update(zip(ontology.parents, ontology.parents, strict=True))
            ontology.add_aliases(
                (by_id[key], name) for key, name in synonyms if key in by_id
            )
        return ontology

    return [
        Candidate(
            partial(read, one),
            {"columns": one.layout.as_option()}
            | ({"blanks": one.blanks} if one.blanks else {}),
            _doubt(one),
            is_flat=len(levels := one.layout.levels) == 1
            or any(c.variety == 1 for c in levels[:1]),
            rows=len(table),
        )
        for one in found
        if one.evidence == best
    ]


def _proposed(columns: list[Column], reading: Reading) -> list[_Found]:
    found: list[_Found] = []
    for propose in (propose_outline, propose_links, propose_codes, propose_paths):
        found += [_Found(*proposal, columns) for proposal in propose(columns)]
        if found and found[-1].evidence == Evidence.STATED:
            return found
    links = [one.layout.parent for one in found if one.evidence > Evidence.HEADINGS]
    levels: Proposals = []
    if groups := reading.blanks != "missing" and columns_to_fill(columns, ()):
        filled = propose_levels(columns_of(filled_down(columns[0].table, groups)))
        top = groups[0].place
        levels = [one for one in filled if top in [c.place for c in one[1].levels[:-1]]]
    for evidence, layout in levels or propose_levels(columns):
        if not (_are_ends(layout.levels) and set(links) & set(layout.levels)):
            # By way of its option, which therefore gives what is offered.
            given = _given(columns, replace(reading, columns=layout.as_option()))
            found += [one._replace(evidence=evidence) for one in given]
    if all(one.evidence == Evidence.NONE for one in found):
        named = [column for column in columns if column.variety > 0.5] or columns
        found.append(
            _Found(Evidence.NONE, Layout(levels=(Tier(named).label,)), columns)
        )
    return found


def _are_ends(levels: tuple[Column, ...]) -> bool:
    """Whether two levels are better read as the two ends of edges."""
    return len(levels) == 2 and (
        bool(with_role(list(levels), "parent")) or share_found(*levels) >= 0.5
    )


def _given(columns: list[Column], reading: Reading) -> list[_Found]:
    """The layout of --columns, under each way to read empty cells that is open."""
    table = columns[0].table
    layout = _given_layout(table, columns, reading)
    plain = _Found(Evidence.STATED, layout, columns)
    if reading.blanks == "missing" or not layout.levels or layout.parent:
        return [plain]
    groups = columns_to_fill(columns, layout.levels)
    if not groups and not reading.blanks:
        return [plain]
    table = filled_down(table, groups or list(layout.levels))
    columns = columns_of(table)
    filled = _Found(Evidence.STATED, _given_layout(table, columns, reading), columns)
    if reading.blanks or is_a_habit(groups):
        return [filled]
    return [filled._replace(blanks="above"), plain._replace(blanks="missing")]


def _given_layout(table: Table, columns: list[Column], reading: Reading) -> Layout:
    """Plain entries are levels, unless they are plainly the two ends of edges."""
    layout = parse_layout(table, columns, reading.columns)
    levels = list(layout.levels)
    if len(layout.uses) > len(levels) or len(levels) < 2:
        return layout
    if with_role(levels, "parent") and with_role(levels, "id", "child", "name"):
        for evidence, linked in propose_links(levels):
            if evidence == Evidence.STATED or (len(levels) == 2 and all(levels[0].raw)):
                return linked
    if (
        len(levels) == 2
        and share_found(*levels) >= 0.5
        and not are_numbered_apart(*levels)
    ):
        return Layout(parent=levels[0], child=levels[1])
    return layout


def _doubt(found: _Found) -> str:
    """Why a reading is not taken without asking, even if it has no rival."""
    evidence, layout, columns, blanks = found
    if blanks:
        return "an empty cell may repeat the group above it, or mean that there is none"
    if evidence == Evidence.STATED:
        return ""
    used = [layout.path, *layout.levels]
    if any(c.filled and all(map(_PHOTO.fullmatch, c.filled[:20])) for c in used if c):
        return "it seems to list photos, and not a hierarchy"
    link = layout.parent
    is_few = link and link.heading and not link.role and len(link.values) < 8
    if link and is_few and link.are_whole_numbers and evidence == Evidence.GROUPING:
        return f'the numbers in "{link.title}" may be parents, or may count something'
    is_explained = len(columns) <= 2 or all(c.role or c in layout.uses for c in columns)
    if evidence == Evidence.NONE and not (layout.levels and is_explained):
        return "no column is plainly a level, a parent, a path or a code"
    return ""
