"""Use the one good reading of a source, or ask which of several is meant."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..errors import HiergenError
from ..ontology import Ontology
from ..wording import counted, printable

MOST_OFFERED = 4


@dataclass(frozen=True)
class Candidate:
    build: Callable[[], Ontology]
    options: dict[str, str] = field(default_factory=dict)
    """Those that lead to this reading and no other."""
    doubt: str = ""
    """Why it is not taken without asking, if it has no rival."""
    is_flat: bool = False
    rows: int = 0


def among_parts(parts: Mapping[str, Callable[[], list[Candidate]]]) -> list[Candidate]:
    """The readings of sheets, keys or files. Some may hold only notes and lists."""
    found, errors = [], []
    for name, read in parts.items():
        try:
            candidates = read()
        except HiergenError as error:
            errors.append(error)
            continue
        for one in candidates:
            options = one.options if candidates[1:] or one.doubt else {}
            found.append(
                replace(one, options={"sheet": name} | options)
                if len(parts) > 1
                else one
            )
    nested = [one for one in found if not one.is_flat]
    if errors and not nested:
        raise errors[0]
    largest = max(one.rows for one in nested or found)
    return [one for one in nested or found if 10 * one.rows >= largest]


def choose(candidates: Sequence[Candidate], source: str) -> Ontology:
    if len(candidates) == 1 and not candidates[0].doubt:
        return candidates[0].build()
    readings: list[tuple[Candidate, Ontology]] = []
    errors = []
    for candidate in candidates[: 2 * MOST_OFFERED]:
        try:
            reading = candidate, candidate.build()
        except HiergenError as error:
            errors.append(error)
            continue
        if not any(_are_same(reading, other) for other in readings):
            readings.append(reading)
    if not readings:
        raise errors[0]
    doubt = next((one.doubt for one, _ in readings if one.doubt), "")
    if len(readings) == 1 and not doubt and not errors:
        return readings[0][1]
    offered = readings[:MOST_OFFERED]
    lines = [f"{source}: {doubt or 'it can be read in more than one way'}. Choose:"]
    for candidate, ontology in offered:
        flags = " ".join(
            f"--{name} {_quoted(value)}" for name, value in candidate.options.items()
        )
        lines += [f"  {flags}", f"      {printable(_sample(ontology))}"]
    lines += [f"Another reading fails: {error}" for error in errors[:1]]
    raise HiergenError("\n".join(lines))


def _quoted(value: str) -> str:
    return "'" + value.replace("'", "'\\''") + "'"


def _are_same(
    first: tuple[Candidate, Ontology], second: tuple[Candidate, Ontology]
) -> bool:
    """Two columns of one table may spell one tree in different words."""
    if first[1].parents == second[1].parents:
        return True
    is_one_table = first[0].options.get("sheet") == second[0].options.get("sheet")
    return is_one_table and _siblings(first[1]) == _siblings(second[1])


def _siblings(ontology: Ontology) -> Counter[tuple[int, ...]]:
    """For each parent, the lines of its classes."""
    groups: dict[str, list[int]] = defaultdict(list)
    leaves = set(ontology.leaves())
    for node, parents in ontology.parents.items():
        for parent in parents or ("",):
            groups[parent].append(ontology.lines.get(node, 0) if node in leaves else 0)
    return Counter(tuple(sorted(lines)) for lines in groups.values())


def _sample(ontology: Ontology) -> str:
    leaves = ontology.leaves()
    chains = [[node] for node in leaves[:20] or list(ontology.parents)[:1]]
    for chain in chains:
        while len(chain) < 12 and ontology.parents[chain[0]]:
            chain.insert(0, ontology.parents[chain[0]][0])
    longest = max(chains, key=len, default=[])
    names = " > ".join(ontology.names.get(node, node)[:40] for node in longest)
    return f'gives {counted(len(leaves), "class")}, such as "{names}"'
