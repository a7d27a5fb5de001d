"""What publishers call their columns and keys."""

import re
from collections.abc import Sequence
from functools import lru_cache


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Within a role, the preferred words come first.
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
        "parentnameusageid parentid parent parents parentids pid broader hypernym "
        "hypernyms isa subclassof obj object"
    ),
    "children": _words(
        "children childids childrenids childs childnodes subcategory subcategories "
        "subclasses subtypes subgroups narrower hyponyms kids members items nodes"
    ),
    "name": _words(
        "canonicalname name scientificname sciname taxonname latinname binomial "
        "preflabel preferredlabel label displayname categoryname classname labelname "
        "title term taxon concept node text commonname primarycomname comname "
        "vernacularname englishname english"
    ),
    "alias": _words("alias aliases synonym synonyms altlabel altlabels altid slug"),
    "rank": _words("taxonrank rank"),
    "path": _words("path fullpath categorypath breadcrumb breadcrumbs lineage"),
    "index": _words("leafclassid classindex classidx labelindex leafindex"),
    "accepted": _words(
        "acceptednameusageid acceptedtaxonid acceptedid acceptedtaxonkey acceptedkey"
    ),
    "status": _words("taxonomicstatus status"),
    "obsolete": _words("isobsolete obsolete deprecated isdeprecated"),
    "relation": _words("relation relationship predicate pred rel edgetype"),
    "note": _words(
        "description definition note notes comment comments remarks url link count "
        "references modified created date author authority image images total "
        "price year"
    ),
}
TAXON_RANKS = _words(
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
    "coarse coarselabel coarseclass supergroup supercategory department segment "
    "section group maincategory category subgroup subcategory subsubcategory type "
    "subtype topic subtopic intent breed product item leaf fine finelabel fineclass"
)
SPELLINGS = {
    spelling: rank
    for rank, spellings in {
        "kingdom": "reich règne reino regno",
        "phylum": "stamm embranchement filo",
        "class": "klasse classe clase",
        "order": "ordnung ordre orden ordine ordo",
        "family": "familie famille familia famiglia",
        "genus": "gattung género genere genericname",
        "species": "espèce especie specie specificepithet epithet",
        "subspecies": "infraspecificepithet",
        "category": "kategorie catégorie categoría categoria",
        "group": "gruppe groupe grupo",
    }.items()
    for spelling in spellings.split()
}
IS_A = frozenset(_words("isa subclassof broader hypernym parent"))

_ROLE_OF = {word: role for role in reversed(ROLES) for word in ROLES[role]}
_LEVEL = re.compile(r"(?:[a-z]*(?:level|lvl|tier|rank|category|cat|depth)|l)(\d\d?)")
_CODE = re.compile(r"[-\w.:/#]*\d[-\w.:/#]*", re.ASCII)
_WORD = re.compile(r"[G-Zg-z][a-z]{3}|[a-z]{3}[g-z]")


@lru_cache(maxsize=4096)
def fold(heading: str) -> str:
    """A heading without its case, its separators and a prefix such as `dwc:`."""
    return re.sub(r"^\w{2,7}:(?=\w)|\((str|int)\)|[\W_]", "", heading.casefold())


@lru_cache(maxsize=4096)
def role_of(heading: str) -> str | None:
    word = fold(heading)
    if word in _ROLE_OF:
        return _ROLE_OF[word]
    if word.startswith("parent") or word.endswith(("parent", "parentid")):
        return "parent"
    return None


def with_role(header: Sequence[str], role: str) -> list[int]:
    """The places of the headings that have this role, the preferred one first."""
    words = ROLES[role]
    places = [place for place, name in enumerate(header) if role_of(name) == role]
    preference = {word: order for order, word in enumerate(words)}
    return sorted(places, key=lambda at: preference.get(fold(header[at]), len(words)))


@lru_cache(maxsize=4096)
def rank_of(heading: str) -> str | None:
    """The rank that a heading such as "Family (Scientific)" or "Tier 2" names."""
    word = fold(heading)
    stem = re.sub(r"^(taxon|ioc)|(sci(entific)?|latin)?(name)?$", "", word)
    if level := _LEVEL.fullmatch(stem):
        return f"level {int(level[1])}"
    stem = SPELLINGS.get(word) or SPELLINGS.get(stem, stem)
    return stem if stem in TAXON_RANKS or stem in OTHER_RANKS else None


def is_heading(cell: str) -> bool:
    return bool(role_of(cell) or rank_of(cell) or fold(cell) in ("target", "index"))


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
