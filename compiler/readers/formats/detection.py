"""Which format a text has, from its suffix and its first characters."""

import re

FORMATS = (
    *("csv", "tsv", "xlsx", "json", "yaml", "paths", "outline", "markdown", "list"),
    *("turtle", "rdfxml", "ntriples", "jsonld", "obo", "newick", "ncbi", "darknet"),
    *("wordnet", "nested", "xml"),
)
_SUFFIXES = {
    suffix: format
    for format, suffixes in {
        "csv": ".csv",
        "tsv": ".tsv .tab",
        "json": ".json .jsonl .ndjson",
        "yaml": ".yaml .yml",
        "markdown": ".md .markdown",
        "turtle": ".ttl .turtle .n3 .trig .owl .rdf .rdfs .skos",
        "ntriples": ".nt .nq",
        "jsonld": ".jsonld",
        "obo": ".obo",
        "newick": ".newick .nwk .nhx .tre .nex .nexus",
        "ncbi": ".dmp",
    }.items()
    for suffix in suffixes.split()
}
_COMMENTS = r"(?:\s*+#(?!NEXUS).*+)*+\s*+"
_OPENINGS = {
    "xml": r"(?s)\s*<(\?xml|!|[\w:.-]+(\s|/?>.*</\w))",
    "turtle": _COMMENTS
    + r"(@prefix|@base|(PREFIX|BASE)\s[^<]*<|(<\S*>|_:\S+)\s+<\S*>)",
    "obo": r"(?:\s*+!.*+)*+\s*+(format-version:|\[Term\])",
    "newick": r"\s*(#NEXUS|(\[[^\]]*\]\s*)*\((?=[^;]*+;\s*$))",
    "json": r'\s*(\{\s*["}]|\[\s*[\[{"\d\]])',
    "yaml": r"\s*(%YAML|---\s*\n)",
}


def detect_format(text: str, suffix: str) -> str:
    """One of `FORMATS`, or "text" if only the lines themselves can tell."""
    format = _SUFFIXES.get(suffix, "text")
    # These suffixes name a vocabulary, and leave the syntax open.
    if format in ("text", "turtle"):
        start = text[:100_000].rstrip()
        start += ");" if len(text) > 100_000 and text.rstrip().endswith(";") else ""
        openings = (
            name for name, pattern in _OPENINGS.items() if re.match(pattern, start)
        )
        format = next(openings, format)
        if format == "text" and suffix == ".tree" and start.lstrip().startswith("("):
            format = "newick"
    if format == "xml" and re.search("22-rdf-syntax-ns#|ontologyIRI=", text[:100_000]):
        return "rdfxml"
    if format == "json" and re.search(r'"@(context|id|graph)"\s*:', text[:100_000]):
        return "jsonld"
    return format
