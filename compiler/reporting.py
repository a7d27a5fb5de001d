"""Tell the user what is odd in a source, in as few lines as will do."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

from .graph import reach
from .messages import logger
from .ontology import Finding, Ontology
from .wording import counted

WARNINGS_SHOWN = 3
# Each has a code of nomenclature of its own, so a name may be used once in each.
KINGDOMS = frozenset(
    {"animalia", "metazoa", "plantae", "viridiplantae", "fungi", "chromista"}
    | {"protozoa", "bacteria", "archaea", "viruses"}
)
# Where a second parent is the design, and no slip.
GRAPH_FORMATS = re.compile(r"WordNet|OBO|SKOS|subClassOf|RDF")

log = logger(__name__)


def report(ontology: Ontology, findings: Sequence[Finding]) -> None:
    normal: Counter[str] = Counter()
    odd = []
    for finding in findings:
        if _is_normal(ontology, finding):
            normal[finding.kind] += 1
        else:
            odd.append(finding)
    for finding in odd[:WARNINGS_SHOWN]:
        log.warning("%s", finding)
    counts = {
        "name": (normal["homonym"], "in several kingdoms"),
        "node": (normal["dropped-edge"], "with a second parent, which is dropped"),
        "more warning": (max(0, len(odd) - WARNINGS_SHOWN), ""),
    }
    parts = [
        f"{counted(n, noun)} {how}".strip() for noun, (n, how) in counts.items() if n
    ]
    if parts:
        level = logging.WARNING if len(odd) > WARNINGS_SHOWN else logging.INFO
        log.log(
            level, f"{ontology.source}: {'; '.join(parts)}. `hiergen show` lists them."
        )


def _is_normal(ontology: Ontology, finding: Finding) -> bool:
    if finding.kind == "dropped-edge":
        return bool(GRAPH_FORMATS.search(ontology.read_as))
    if finding.kind != "homonym":
        return False
    kingdoms = {_kingdom(ontology, node) for node in finding.nodes}
    return len(kingdoms - {None}) == len(finding.nodes)


def _kingdom(ontology: Ontology, node: str) -> str | None:
    for above in reach(ontology.parents, [node]):
        name = ontology.names.get(above, above).casefold()
        if ontology.ranks.get(above) == "kingdom" or name in KINGDOMS:
            return above
    return None
