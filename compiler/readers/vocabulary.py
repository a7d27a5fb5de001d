"""What publishers call their columns and keys. Headings break ties; data decides."""

import re
from collections.abc import Sequence
from functools import lru_cache


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Whole headings. Within a role, the preferred come first.
ROLES = {
    "id": _words(
        "id taxonid taxid uniqueid categoryid classid conceptid nodeid termid labelid "
        "identifier code key taxonkey usagekey uid uuid guid wnid synset mid uri iri "
        "sku tsn speciescode categorycode notation"
    ),
    "child": _words(
        "child childid childname childcode childnode hyponym narrower sub subject"
    ),
    "parent": _words(
        "parentnameusageid highernameusageid highertaxonid parentid parent parents "
        "parentids pid broader hypernym hypernyms isa subclassof obj object"
    ),
    "children": _words(
        "children childids childrenids childs childnodes subcategory subcategories "
        "subclasses subtypes subgroups narrower hyponyms kids members items nodes"
    ),
    "name": _words(
        "canonicalname name scientificname sciname taxonname latinname binomial "
        "preflabel preferredlabel label displayname categoryname classname labelname "
        "title term taxon concept node text commonname primarycomname comname "
        "vernacularname englishname english lbl value"
    ),
    "alias": _words("alias aliases synonym synonyms altlabel altlabels altid slug"),
    "description": _words("definition description desc"),
    "rank": _words("taxonrank rank"),
    "depth": _words("level depth indent lvl tier"),
    "path": _words("path fullpath categorypath breadcrumb breadcrumbs lineage"),
    "index": _words("leafclassid classindex classidx labelindex leafindex"),
    "accepted": _words(
        "acceptednameusageid acceptedtaxonid acceptedid acceptedtaxonkey acceptedkey"
    ),
    "status": _words("taxonomicstatus status"),
    "obsolete": _words("isobsolete obsolete deprecated isdeprecated retired"),
    "relation": _words("relation relationship predicate pred rel edgetype"),
    "note": _words(
        "note notes comment comments remarks url link count references modified "
        "created date authority image images total price year source version"
    ),
}
# The last word of a longer heading, such as "2022 NAICS Code".
_ENDINGS = {
    word: role
    for role, words in {
        "id": "id ids code codes key uri uuid identifier no nr number kode codigo",
        "name": (
            "name names title label term nom nome nombre naam titel bezeichnung libellé"
        ),
        "alias": "synonym synonyms aliases labels",
        "description": "description desc descr definition beschreibung",
        "depth": "level depth",
        "path": "path lineage",
        "note": (
            "note notes comment comments remark remarks url count date "
            "authority authorship year status citation examples includes excludes"
        ),
    }.items()
    for word in words.split()
}
_QUALIFIERS = frozenset(
    _words(
        "en eng english de ger german fr french es spanish it nl pt zh ar us gb str int"
        " latin scientific sci preferred"
    )
)
TAXON_RANKS = _words(
    "realm subrealm "
    "domain superkingdom kingdom subkingdom superphylum phylum division subphylum "
    "superclass class subclass infraclass superorder order suborder infraorder "
    "parvorder superfamily family subfamily tribe subtribe genus subgenus species "
    "subspecies variety"
)
# These also head the columns of catalogues, where they have no fixed order.
EVERYDAY_RANKS = frozenset(
    _words("domain division superclass class subclass family variety")
)
OTHER_RANKS = _words(
    "coarse supergroup supercategory department segment sector section chapter major "
    "minor group subgroup category subcategory subsubcategory subtype topic subtopic "
    "aisle genre intent breed product item leaf fine"
)
_SPELLINGS = {
    spelling: rank
    for rank, spellings in {
        "kingdom": "reich règne reino regno",
        "phylum": "stamm embranchement filo",
        "class": "klasse classe clase",
        "order": "ordnung ordre orden ordine ordo",
        "family": "familie famille familia famiglia",
        "genus": "gattung género genere genericname genera",
        "species": "espèce especie specie specificepithet epithet",
        "subspecies": "infraspecificepithet",
        "subcategory": "subcategoria subcategoría unterkategorie",
        "category": "kategorie catégorie categoría categoria",
        "group": "gruppe groupe grupo",
    }.items()
    for spelling in spellings.split()
}
IS_A = frozenset(_words("isa subclassof broader hypernym parent"))

_ROLE_OF = {word: role for role in reversed(ROLES) for word in ROLES[role]}
_NUMBERED_LEVEL = re.compile(
    r"(?:[a-z]*(?:level|lvl|lev|tier|rank|category|cat|depth|ebene|niveau|nivel)|l)(\d\d?)"
)
_CODE = re.compile(r"[-\w.:/#]*\d[-\w.:/#]*|https?://\S+", re.ASCII)
_WORD = re.compile(r"[G-Zg-z][a-z]{3}|[a-z]{3}[g-z]")
_PREFIX = re.compile(r"^\w{2,7}:(?=\w)")


@lru_cache(maxsize=4096)
def fold(heading: str) -> str:
    """A heading without its case, its separators and a prefix such as `dwc:`."""
    return re.sub(r"\((str|int)\)|[\W_]", "", _PREFIX.sub("", heading.casefold()))


@lru_cache(maxsize=4096)
def words_of(heading: str) -> tuple[str, ...]:
    """Those that say what a column holds, and not in which language."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _PREFIX.sub("", heading[:200]))
    words = re.findall(r"[^\W\d_]+|\d+", spaced.casefold())
    return tuple(word for word in words if word not in _QUALIFIERS)


@lru_cache(maxsize=4096)
def role_of(heading: str) -> str | None:
    if role := _ROLE_OF.get(fold(heading)):
        return role
    words = [word for word in words_of(heading) if not word.isdecimal()]
    if fold(heading).startswith("parent") or {"parent", "broader"} & {*words}:
        return "parent"
    if not words or (_NUMBERED_LEVEL.fullmatch(fold(heading)) and len(words) == 1):
        return None
    return _ENDINGS.get(words[-1]) or ("id" if words[-1].endswith("code") else None)


def preference(heading: str) -> int:
    """Among the headings of one role, the lowest is the best."""
    words = ROLES.get(role_of(heading) or "", ())
    return words.index(fold(heading)) if fold(heading) in words else len(words)


def with_role(header: Sequence[str], role: str) -> list[int]:
    """The places of the headings that have this role, the preferred one first."""
    places = [place for place, name in enumerate(header) if role_of(name) == role]
    return sorted(places, key=lambda place: preference(header[place]))


@lru_cache(maxsize=4096)
def stem_of(heading: str) -> str:
    """What "Segment", "Segment Code" and "Segment Title (fr)" have in common."""
    kinds = ("id", "name", "description")
    return "".join(w for w in words_of(heading) if _ENDINGS.get(w) not in kinds)


@lru_cache(maxsize=4096)
def rank_of(heading: str) -> str | None:
    """The rank that a heading such as "Family (Scientific)" or "Tier 2" names."""
    stem = re.sub("^taxon|name$", "", stem_of(heading))
    if level := _NUMBERED_LEVEL.fullmatch(stem):
        return f"level {int(level[1])}"
    stem = _SPELLINGS.get(fold(heading)) or _SPELLINGS.get(stem, stem)
    return stem if stem in TAXON_RANKS or stem in OTHER_RANKS else None


def suggests_level(heading: str) -> bool:
    """As do "Minor group" and "parent_category"."""
    words = {*words_of(heading)}
    known = words.intersection((*OTHER_RANKS, "class", "parent", "grandparent"))
    return bool(rank_of(heading) or (known and role_of(heading) != "note"))


def is_heading(cell: str) -> bool:
    """Whether a cell is a heading more often than it is a name."""
    word = fold(cell)
    is_rank = rank_of(cell) and not word.isdecimal()
    return bool(word in _ROLE_OF or is_rank or word in ("target", "index"))


def look_like_ids(values: Sequence[str]) -> bool:
    """Whether these are codes, such as 17, n01440764, /m/0bl9f or a UUID."""
    sample = [value for value in values[:500] if value]
    codes = sum(
        len(value) < 300
        and bool(_CODE.fullmatch(value))
        and ("://" in value or not _WORD.search(value))
        for value in sample
    )
    return bool(sample) and codes >= 0.8 * len(sample)
