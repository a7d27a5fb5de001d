"""Everything that a user can decide about a compilation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Literal

from .declaring import CLASSES, PAPERS, READING, Group, Option
from .errors import HiergenError

HeadKind = Literal["gated", "flat", "sgca"]
HeadChoice = Literal["auto", "gated", "flat", "sgca"]
GateLoss = Literal["bce", "mse"]

LABEL_WIDTH = 128
_GATED_ONLY = ("tau", "delta", "gate_loss", "gate_loss_weight")
_SGCA_ONLY = ("blocks", "attention_heads")
_IDLE_OPTIONS = {
    "auto": _SGCA_ONLY,
    "gated": _SGCA_ONLY,
    "flat": (*_GATED_ONLY, *_SGCA_ONLY, "width"),
    "sgca": _GATED_ONLY,
}


@dataclass(frozen=True, kw_only=True)
class Reading(Group):
    """What cannot be inferred from a file."""

    format: Annotated[
        str | None, Option("How to read it, where that is not inferred.", READING)
    ] = None
    columns: Annotated[
        Sequence[str],
        Option("The columns that hold it, joined by commas.", READING, commas=True),
    ] = ()
    sheet: Annotated[
        str | None, Option("A sheet, a top key, or a file in an archive.", READING)
    ] = None
    blanks: Annotated[
        Literal["above", "missing"] | None,
        Option("Whether an empty level repeats the one above it.", READING),
    ] = None
    encoding: Annotated[
        str | None, Option("The code page of its text, such as cp1251.", READING)
    ] = None
    language: Annotated[
        str | None, Option("The language of the names, such as de.", READING)
    ] = None
    relations: Annotated[
        Sequence[str],
        Option("Others to follow besides is-a, such as part_of.", READING, commas=True),
    ] = ()
    names: Annotated[
        Path | str | None, Option("A file of names for the ids.", READING, path=True)
    ] = None

    def allow_only(self, names: Sequence[str], source: str) -> None:
        """`source` says what is being read, as in "for RDF"."""
        self.refuse({f.name for f in fields(Reading)}.difference(names), source)


@dataclass(frozen=True, kw_only=True)
class Selection(Group):
    """Which part of a hierarchy becomes the tree, and corrections to it."""

    classes: Annotated[
        Path | str | Sequence[str] | None,
        Option("A list or a folder of the classes, in order.", CLASSES, path=True),
    ] = None
    root: Annotated[
        str | None, Option("Keep only what is below this node.", CLASSES)
    ] = None
    parent: Annotated[
        Sequence[str], Option("CHILD=PARENT: move a node. Repeatable.", CLASSES)
    ] = ()
    exclude: Annotated[
        Sequence[str], Option("Leave out a node's branch. Repeatable.", CLASSES)
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.classes, Path | None):
            object.__setattr__(self, "classes", tuple(map(str, self.classes)))


@dataclass(frozen=True, kw_only=True)
class Shape(Group):
    """The kind of head and its size. None leaves a value to the kind of head."""

    head: Annotated[
        HeadChoice,
        Option(
            "The kind of head. auto is gated, unless training shows that flat is as"
            " good."
        ),
    ] = "auto"
    paper: Annotated[bool, Option("Follow the head's paper exactly.", PAPERS)] = False
    level_predictor: Annotated[
        bool, Option("Add a layer that predicts how deep to answer.", PAPERS)
    ] = False
    tau: Annotated[
        float,
        Option(
            "No gate for a concept with this share of the classes above.",
            PAPERS,
            above=0,
        ),
    ] = 0.9
    delta: Annotated[
        int | None, Option("No gate for a concept with fewer classes.", PAPERS, least=1)
    ] = None
    width: Annotated[
        int | None,
        Option("The most units for a concept, or those of a query.", PAPERS, least=1),
    ] = None
    blocks: Annotated[int, Option("The blocks of an sgca head.", PAPERS, least=1)] = 1
    attention_heads: Annotated[
        int, Option("The attention heads in each block.", PAPERS, least=1)
    ] = 4
    gate_loss: Annotated[GateLoss, Option("The loss on the gates.", PAPERS)] = "bce"
    gate_loss_weight: Annotated[
        float, Option("The weight of that loss.", PAPERS, least=0)
    ] = 5.0
    attributes: Annotated[
        Path | str | None,
        Option("A class x attribute matrix to predict as well.", PAPERS, path=True),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse(_IDLE_OPTIONS[self.head], f"with --head {self.head}")
        width = self.width or LABEL_WIDTH
        if self.head == "sgca" and width % self.attention_heads:
            raise HiergenError(
                f"--width ({width}) must be a multiple of "
                f"--attention-heads ({self.attention_heads})."
            )

    @property
    def kind(self) -> HeadKind:
        return "gated" if self.head == "auto" else self.head

    @property
    def may_be_flat(self) -> bool:
        """Whether nothing that was asked for needs the gates."""
        needs_gates = {*_GATED_ONLY, "width", "paper", "attributes"}
        return self.head == "auto" and needs_gates.isdisjoint(self.given())


@dataclass(frozen=True)
class Options:
    reading: Reading = field(default_factory=Reading)
    selection: Selection = field(default_factory=Selection)
    shape: Shape = field(default_factory=Shape)


@dataclass(frozen=True, kw_only=True)
class Compiling(Shape, Selection, Reading):
    """The same options, side by side."""

    @property
    def options(self) -> Options:
        return Options(self.part(Reading), self.part(Selection), self.part(Shape))
