"""What `hiergen check` does: report on a source, and test its head."""

import tempfile
from dataclasses import dataclass, replace

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis.configuration import set_hypothesis_home_dir

from ..compiler.blueprint import Blueprint
from ..compiler.cells import Source
from ..compiler.ontology import Finding
from ..compiler.options import Options
from ..compiler.overview import count_parameters, describe
from ..compiler.render import render
from ..compiler.wording import counted, printable
from ..runtime.compute.torch_state import own_torch_state
from ..runtime.heads import import_source
from .assertion import Mismatch, Trial, assert_matches_reference
from .strategies import trials

FEWEST_TRIALS, MOST_TRIALS = 3, 25
NODES_IN_ALL_TRIALS = 100_000
"""The reference takes time in proportion to the nodes, so large trees get fewer."""
MOST_NUMBERS = 5_000_000
NARROW_WIDTH = 4


@dataclass(frozen=True)
class Report:
    source: str
    classes: int
    findings: list[Finding]
    trials: int
    narrowed: bool
    """Whether the head was tested with narrower layers, to fit in memory."""
    mismatch: str | None
    strict: bool = False

    def passes(self, strict: bool = False) -> bool:
        return self.mismatch is None and not ((strict or self.strict) and self.findings)

    def __bool__(self) -> bool:
        return self.passes()

    def __str__(self) -> str:
        head = "the head, with narrower layers," if self.narrowed else "the head"
        verdict = f"matches the reference on {self.trials} random batches"
        if self.mismatch is not None:
            verdict = f"differs from the reference: {self.mismatch}"
        summary = (
            f"{self.source}: {counted(self.classes, 'class')}, "
            f"{counted(len(self.findings), 'warning')}; {head} {verdict}."
        )
        lines = [f"{finding} [{finding.kind}]" for finding in self.findings]
        return "\n".join(map(printable, [*lines, summary]))


@own_torch_state()
def check_source(
    source: Source, options: Options = Options(), strict: bool = False
) -> Report:
    """Raises `HiergenError` for a source that does not compile, such as a cycle."""
    overview = describe(source, options)
    blueprint = _affordable(overview.blueprint)
    head = import_source(render(blueprint)).Head
    count = NODES_IN_ALL_TRIALS // len(blueprint.tree)
    tried: list[Trial] = []

    @settings(
        max_examples=min(max(count, FEWEST_TRIALS), MOST_TRIALS),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
        verbosity=Verbosity.quiet,
    )
    @given(trial=trials(blueprint))
    def compare(trial: Trial) -> None:
        tried.append(trial)
        assert_matches_reference(blueprint, trial, head)

    mismatch = None
    # Hypothesis would otherwise leave a folder of its own in the user's repository.
    with tempfile.TemporaryDirectory() as home:
        set_hypothesis_home_dir(home)
        try:
            compare()
        except Mismatch as error:
            mismatch = f"{error}, in {tried[-1]}"
        finally:
            set_hypothesis_home_dir(None)
    return Report(
        source=overview.ontology.source,
        classes=blueprint.tree.class_count,
        findings=overview.findings,
        trials=len(tried),
        narrowed=blueprint is not overview.blueprint,
        mismatch=mismatch,
        strict=strict,
    )


def _affordable(blueprint: Blueprint) -> Blueprint:
    """The papers' widths take gigabytes in float64 on a large tree. A head with the
    same layers, only narrower, has the same wiring."""
    # Each row of a batch holds a dozen vectors for every label of an sgca head.
    activations = 12 * len(blueprint.tree) * blueprint.label_width
    if count_parameters(blueprint, 1) + activations <= MOST_NUMBERS:
        return blueprint
    return replace(
        blueprint,
        widths=tuple(min(width, NARROW_WIDTH) for width in blueprint.widths),
        label_width=NARROW_WIDTH * blueprint.attention_heads,
    )
