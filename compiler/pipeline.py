"""The compiler from end to end."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from .blueprint import Blueprint
from .cells import Source
from .ontology import Finding, Ontology
from .options import Options
from .plan import plan
from .render import render
from .reporting import report
from .selection import select_tree
from .signature import command_line
from .sources import read_source


def plan_source(
    source: Source,
    options: Options = Options(),
    labels: Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
) -> Blueprint:
    """The blueprint of a source's head. Training `labels` may choose its classes."""
    ontology = read_source(source, options.reading)
    return plan_ontology(ontology, options, labels, label_map)


def plan_ontology(
    ontology: Ontology,
    options: Options,
    labels: Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
    on_findings: Callable[[Ontology, list[Finding]], object] = report,
    unlabelled: bool = False,
) -> Blueprint:
    tree, findings = select_tree(
        ontology,
        options.selection,
        paper=options.shape.paper,
        labels=labels,
        label_map=label_map,
        unlabelled=unlabelled,
    )
    on_findings(ontology, findings)
    return plan(tree, options.shape)


def compile_source(
    source: Source, options: Options = Options(), output: Path | None = None
) -> str:
    """The source of a head. Nothing is written: `output` only goes in the header."""
    blueprint = plan_source(source, options)
    return render(blueprint, command_line(source, output, options))
