"""Code lists, in which a code's parent is its longest prefix that is a code too."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby, pairwise

from .columns import Column, counts_rows
from .layout import Evidence, Layout, Proposals

# Where each step is lettered anew, as in g0/c00, the text is a path of names.
_CODE = re.compile(
    r"(?=.*\d|[^a-z]*$)(?!.*[a-z]{4})(?!.*(?:/[A-Za-z]|[.:][a-z])\w*\d)"
    r"\w(?:[-–.\w/:]| (?=\d)){0,59}",
    re.ASCII,
)
_RANGE = re.compile(r"([A-Z]?\d[\dA-Z.]*)[-–]([A-Z]?\d[\dA-Z.]*)")
_FILLER = re.compile(r"(?:[-.]|(?<=[-.])XX|(?<!x)xx?)+$")
_NO_MARKS = str.maketrans("", "", "-–./: _")
_SAMPLE = 8000
"""The first so many codes, once sorted, have their prefixes among them."""
_SURE, _LIKELY = 0.9, 0.6
"""The share of codes that have a parent, among those that should."""


def propose_codes(columns: list[Column]) -> Proposals:
    shares = {
        column: _Prefixes(heapq.nsmallest(_SAMPLE, column.cells)).share_placed()
        for column in columns
        if column.role not in ("parent", "note", "index", "depth", "accepted")
        and sum(map(is_code, column.filled)) >= 0.8 * len(column.sample)
        and column.variety > 0.5
        and _may_nest(column)
    }
    best = max(shares, key=lambda one: (shares[one], one.role == "id"), default=None)
    if best is None or shares[best] < _LIKELY:
        return []
    # Among a few small numbers, one may start with another by chance.
    is_in_order = best.filled == sorted(best.filled) != sorted(best.filled, key=len)
    is_small = best.are_whole_numbers and len(best.values) < 30 and not is_in_order
    evidence = Evidence.GROUPING if is_small else Evidence.STRUCTURE
    return [(evidence if shares[best] >= _SURE else Evidence.NONE, Layout(code=best))]


def _may_nest(column: Column) -> bool:
    """A quick look, since most columns of codes are only ids."""
    codes = column.values
    if len(set(map(len, codes))) > 1 or len(codes) < 1000:
        return not counts_rows(column.sample[:1000])
    return any(re.search(r"(000|[xX-])(-\d)?$", code) for code in column.raw[:50])


def is_code(cell: str) -> bool:
    return _CODE.fullmatch(cell) is not None


def code_parents(cells: list[str]) -> dict[str, str]:
    """The parent of each code that has one."""
    prefixes = _Prefixes(cells)
    return prefixes.parents | _under_sections(prefixes)


class _Prefixes:
    def __init__(self, cells: list[str]) -> None:
        self.codes = [code for code in dict.fromkeys(cells) if code]
        self.ranges = _ranges(self.codes)
        plain = [c for c in self.codes if c not in self.ranges and is_code(c)]
        self.stems = _stems(plain)
        self.are_counters = _are_counters(self.stems.values())
        code_of = {_bare(stem): code for code, stem in reversed(self.stems.items())}
        if self.are_counters:
            code_of = {stem: code for code, stem in reversed(self.stems.items())}
        self.parents: dict[str, str] = {}
        for code, stem in self.stems.items():
            above = (code_of.get(prefix, code) for prefix in self._prefixes(stem))
            if parent := next((one for one in above if one != code), None):
                self.parents[code] = parent
        for code in self.codes if self.ranges else ():
            self._place_in_range(code)

    def _prefixes(self, stem: str) -> list[str]:
        """The longest first. Where numbers count on past 9, 1.1 is not above 1.10."""
        if not self.are_counters:
            bare = _bare(stem)
            return [bare[:end] for end in range(len(bare), 0, -1)]
        ends = range(len(stem) - 1, 0, -1)
        return [stem[:end] for end in ends if not stem[end - 1 : end + 1].isdecimal()]

    def _place_in_range(self, code: str) -> None:
        """Under the narrowest range that holds it, such as 31-33, if that is nearer."""
        first, last = self.ranges.get(code) or (self.stems.get(code, ""),) * 2
        parent = self.stems.get(self.parents.get(code, ""), "")
        for other, (low, high) in self.ranges.items():
            is_inside = low <= first[: len(low)] and last[: len(high)] <= high
            is_nearer = len(parent) < len(low) <= len(first)
            if other != code and is_inside and is_nearer:
                self.parents[code] = other
                return

    def share_placed(self) -> float:
        """Among codes that are longer than the top ones, and should have a parent."""
        lengths = {code: len(_bare(stem)) for code, stem in self.stems.items()}
        tops = Counter(
            lengths.get(p) for p in set(self.parents.values()) - {*self.parents}
        )
        top = next((length for length, _ in tops.most_common() if length), 0)
        lower = [code for code, length in lengths.items() if length > top]
        # In q0, q1 and q2, the first is no parent.
        is_padding = all(
            len(p) - len(self.stems.get(p, "")) == 1 for p in self.parents.values()
        )
        if (
            len(set(self.parents.values())) < 1 + is_padding
            or len(self.parents) < 2
            or 4 * len(lower) < len(lengths)
        ):
            return 0
        heads = {stem.rstrip("0123456789.") for stem in self.stems.values()}
        if self.are_counters or len(heads) > 1:
            return sum(code in self.parents for code in lower) / len(lower)
        # Many numbers start with some small one, so a parent must be of the next level.
        # Deep in a list, a level may be left out.
        above = {b: a - (b > 5) for a, b in pairwise(sorted(set(lengths.values())))}
        parents = ((code, self.parents.get(code, "")) for code in lower)
        return sum(
            parent in self.ranges
            or lengths.get(parent, -9) >= above.get(lengths[code], 0)
            for code, parent in parents
        ) / len(lower)


def _bare(stem: str) -> str:
    """A00.1 is also written A001."""
    return stem.translate(_NO_MARKS)


def _ranges(codes: list[str]) -> dict[str, tuple[str, str]]:
    """The narrowest first. If two overlap, their dashes are only separators."""
    found = (match for match in map(_RANGE.fullmatch, codes) if match)
    ranges = {
        m[0]: (m[1], m[2]) for m in found if len(m[1]) == len(m[2]) and m[1] <= m[2]
    }
    spans = sorted(
        sorted(ranges.values(), key=lambda r: r[1], reverse=True), key=lambda r: r[0]
    )
    dashed = sum("-" in code for code in codes)
    if not dashed / 2 <= len(spans) <= 5000 or any(
        a[0] < b[0] <= a[1] < b[1] for a, b in pairwise(spans)
    ):
        return {}
    order = {span: place for place, span in enumerate(spans)}
    return dict(sorted(ranges.items(), key=lambda pair: -order[pair[1]]))


def _stems(codes: list[str]) -> dict[str, str]:
    """Each code without a check digit, and without what pads it to the others'
    width."""
    stems = {code: _FILLER.sub("", code) or code for code in codes}
    if len({len(code) for code in codes}) != 1 or any(a != b for a, b in stems.items()):
        return stems
    if all(re.fullmatch(r"\d{6,}-\d", code) for code in codes):
        stems = {code: code[:-2] for code in codes}
    padded = {code: _bare(stem) for code, stem in stems.items()}
    known, width = set(padded.values()), len(padded[codes[0]])
    if _is_counter(
        [int(n[0]) for one in known if (n := re.search(r"\d+$", one))]
        if len({one.rstrip("0123456789") for one in known}) == 1
        else []
    ):
        return stems
    cuts = []
    # A long code's first level has two digits, so 10000000 is not above 11000000.
    for cut in range(1 + (width > 5), width):
        heads = {one[:cut].ljust(width, "0") for one in known if one[cut:].strip("0")}
        if len(heads & known) >= 0.8 * len(heads) > 0:
            cuts.append(cut)
    return {
        code: one[: next((cut for cut in cuts if not one[cut:].strip("0")), width)]
        for code, one in padded.items()
    }


def _are_counters(stems: Iterable[str]) -> bool:
    """Whether a number of two digits is the tenth of its kind, and no level lower."""
    numbers = defaultdict(list)
    for stem in stems:
        head = stem.rstrip("0123456789")
        numbers[head] += [stem[len(head) :]] * (head != stem)
    mixed = [group for group in numbers.values() if len(set(map(len, group))) > 1]
    votes = sum(
        _is_counter(list(map(int, group))) and not any(n[:1] == "0" != n for n in group)
        for group in mixed
    )
    return 2 * votes >= len(mixed) > 0


def _is_counter(numbers: list[int]) -> bool:
    is_dense = bool(numbers) and 2 * len(numbers) > max(numbers) - min(numbers)
    return is_dense and any(number and not number % 10 for number in numbers)


def _under_sections(prefixes: _Prefixes) -> dict[str, str]:
    """Sections are lettered or spelled out, and stand above their numbered
    divisions."""
    inner = set(prefixes.parents.values())
    tops = [code for code in prefixes.codes if code not in prefixes.parents]
    runs = [
        (k, list(run))
        for k, run in groupby(tops, lambda c: c not in inner and not _has_number(c))
    ]
    parents = {}
    if not runs[0][0]:
        return parents
    for (are_sections, sections), (_, divisions) in pairwise(runs):
        if are_sections:
            parents.update(dict.fromkeys(divisions, sections[-1]))
    return parents


def _has_number(code: str) -> bool:
    return is_code(code) and any(map(str.isdecimal, code))
