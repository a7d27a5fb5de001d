"""Hand each kind of source to its reader."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import HiergenError
from ..ontology import Finding, Ontology
from ..options import Reading
from .documents import load_json, load_yaml
from .folders import read_folders
from .formats import FORMATS, detect_format
from .generated import is_generated, read_generated
from .homonyms import find_homonyms
from .lists import add_names
from .newick import read_newick
from .obo import read_obo
from .plain import read_plain
from .rdf import read_rdf
from .structured import read_document
from .table import Table
from .tabular import read_sheets, read_tabular
from .text import decode, read_bytes, suffix_of, tidy
from .triples import NAMES as RDF_FORMATS
from .wordnet import is_wordnet_folder, read_wordnet
from .workbooks import is_workbook, sheet_grids

_INFERRED = Reading()
# What each format reads, besides --format and --names.
_OPTIONS = {
    **dict.fromkeys(("text", "csv", "tsv"), ("columns", "relations")),
    **dict.fromkeys(("xlsx", "json", "yaml"), ("columns", "relations", "sheet")),
    **dict.fromkeys(RDF_FORMATS, ("language", "relations")),
    "obo": ("relations",),
}


def read(source: Path, reading: Reading = _INFERRED) -> Ontology:
    """Read a file, a folder tree, or the source named `wordnet`."""
    if reading.format is not None and reading.format.lower() not in FORMATS:
        raise HiergenError(
            f'{source}: there is no format "{reading.format}". '
            f"Give --format one of: {', '.join(FORMATS)}."
        )
    with _collector_paused():
        is_bundled = str(source) == "wordnet" and not source.exists()
        if is_bundled or is_wordnet_folder(source):
            allowed = ("format",) if reading.format == "wordnet" else ()
            reading.allow_only(allowed, "for WordNet")
            return read_wordnet() if is_bundled else read_wordnet(source)
        if source.is_dir():
            reading.allow_only(("names",), f"for the folder {source}")
        found = read_folders(source) if source.is_dir() else _read_file(source, reading)
        ontology = read_tabular(found, reading) if isinstance(found, Table) else found
        del found
        if not ontology.parents:
            raise HiergenError(f"{source}: it names no classes. Add some.")
        if reading.names is not None:
            add_names(ontology, Path(reading.names))
        # Those of a generated head and of WordNet are not the user's to correct.
        if ontology.tree is None and "WordNet" not in ontology.read_as:
            ontology.findings += find_homonyms(ontology)
    if not any(ontology.parents.values()) and reading.format != "list":
        _note_flat(ontology, source)
    return ontology


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Readers make millions of tuples and no cycles. Scanning them doubles the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _note_flat(ontology: Ontology, source: Path) -> None:
    if not source.is_dir():
        message = (
            f"it was read as {ontology.read_as}, with no class under another node. If "
            "it has a hierarchy, say how to read it with --format or --columns."
        )
        ontology.findings.append(Finding("other", message, ontology.source))


def _read_file(path: Path, reading: Reading) -> Ontology | Table:
    source, data = str(path), read_bytes(path)
    format = reading.format and reading.format.lower()
    if is_workbook(data) or format == "xlsx":
        _refuse_idle_options(reading, "xlsx", source)
        return read_sheets(sheet_grids(data, source, reading.sheet), reading)
    text = decode(data, source)
    del data
    if is_generated(text):
        reading.allow_only((), f"for the generated head {source}")
        return read_generated(text, source)
    if not format and suffix_of(path) == ".py":
        raise HiergenError(
            f"{source}: hiergen did not generate this file, and never runs code. "
            "Save the hierarchy as JSON or CSV."
        )
    text = tidy(text)
    if format == "nested":
        format = "json" if detect_format(text, suffix_of(path)) == "json" else "yaml"
    format = format or detect_format(text, suffix_of(path))
    _refuse_idle_options(reading, format, source)
    if format in RDF_FORMATS:
        return read_rdf(text, source, format, reading)
    if format == "json":
        return read_document(load_json(text, source), text, source, "JSON", reading)
    if format == "yaml":
        return read_document(load_yaml(text, source), text, source, "YAML", reading)
    if format == "obo":
        return read_obo(text, source, reading)
    if format == "newick":
        return read_newick(text, source)
    return read_plain(text, source, reading, format)


def _refuse_idle_options(reading: Reading, format: str, source: str) -> None:
    allowed = ("format", "names", *_OPTIONS.get(format, ()))
    reading.allow_only(allowed, f"for {source}, which is read as {format}")
