"""The compiler from end to end."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from .blueprint import Blueprint
from .files import refuse_to_overwrite, replacing
from .ontology import Finding, Ontology
from .options import Options
from .plan import check_shape, plan
from .readers import read
from .render import render
from .selection import select_tree
from .signature import SIGNATURE, command_line

FINDINGS_SHOWN = 3

log = logging.getLogger(__name__)


def plan_source(
    source: Path | str,
    options: Options = Options(),
    labels: Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
) -> Blueprint:
    """The blueprint of a source's head. Training `labels` may choose its classes."""
    check_shape(options.shape)
    ontology = read(Path(source), options.reading)
    return plan_ontology(ontology, options, labels, label_map)


def plan_ontology(
    ontology: Ontology,
    options: Options,
    labels: Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
) -> Blueprint:
    tree, findings = select_tree(
        ontology,
        options.selection,
        paper=options.shape.paper,
        labels=labels,
        label_map=label_map,
    )
    report(findings)
    return plan(tree, options.shape)


def compile_source(
    source: Path | str, options: Options = Options(), output: Path | None = None
) -> str:
    """The source of a head. Nothing is written: `output` only goes in the header."""
    blueprint = plan_source(source, options)
    return render(blueprint, command_line(Path(source), output, options))


def compile_file(
    source: Path | str,
    output: Path | str,
    options: Options = Options(),
    force: bool = False,
) -> bool:
    """Write a head, and say whether the file changed."""
    output = Path(output)
    refuse_to_overwrite(output, force or is_head(output))
    head = compile_source(source, options, output).encode()
    if output.is_file() and output.read_bytes() == head:
        return False
    with replacing(output) as scratch:
        scratch.write_bytes(head)
    return True


def is_head(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(SIGNATURE.encode())


def report(findings: Sequence[Finding]) -> None:
    for finding in findings[:FINDINGS_SHOWN]:
        log.warning("%s", finding)
    if len(findings) > FINDINGS_SHOWN:
        hidden = len(findings) - FINDINGS_SHOWN
        log.warning("%s more like these. `hiergen show` lists all.", f"{hidden:,}")
