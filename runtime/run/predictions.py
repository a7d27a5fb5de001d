"""A prediction, and the three ways to write one out."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ...compiler.wording import counted, printable
from ..data.cutouts import BOX_HEADINGS, Box
from ..heads import Status
from ..spreadsheets import as_cell


class Node(NamedTuple):
    id: str
    name: str
    rank: str
    probability: float

    def to_json(self) -> dict[str, Any]:
        probability = round(self.probability, 6)
        return {"id": self.id, "name": self.name, "probability": probability}


class Burst(NamedTuple):
    inputs: tuple[str, ...]
    clearest: str | None
    """The one that weighed most."""


@dataclass(frozen=True, slots=True)
class Prediction:
    input: str
    chain: tuple[Node, ...]
    """From below the root to the class. It is empty for a photo with no box."""
    answer: Node
    """The deepest member of the chain that is certain enough, or the root."""
    status: Status | Literal["no box"]
    familiarity: float
    """From 0 to 1: the share of held-out rows that were less like their class."""
    top: tuple[Node, ...] = ()
    attributes: dict[str, float] | None = None
    box: Box | None = None
    burst: Burst | None = None
    """For the answer of a group."""

    @property
    def class_id(self) -> str:
        return self.chain[-1].id if self.chain else ""

    def to_json(self) -> dict[str, Any]:
        record = self._summary() | self._trust()
        record["chain"] = [node.to_json() for node in self.chain]
        if self.top:
            record["top"] = [node.to_json() for node in self.top]
        if self.attributes is not None:
            record["attributes"] = self.attributes
        if self._has_box_cells:
            record["box"] = self.box
        return record | (self.burst._asdict() if self.burst else {})

    def to_cells(self) -> dict[str, str | float | None]:
        """A row for a CSV file, in which no text can become a formula."""
        cells = self._summary()
        cells["chain"] = " > ".join(node.name for node in self.chain)
        for number, node in enumerate(self.top, start=1):
            cells[f"top{number}"] = node.id
            cells[f"top{number}_probability"] = round(node.probability, 6)
        for name, probability in (self.attributes or {}).items():
            cells[f"attribute_{name}"] = probability
        # Last, so that the columns before them stay where spreadsheets expect them.
        cells |= self._trust()
        if self._has_box_cells:
            cells |= zip(BOX_HEADINGS, self.box or [None] * 4, strict=True)
        if self.burst:
            cells |= {"rows": len(self.burst.inputs), "clearest": self.burst.clearest}
        return {str(as_cell(column)): as_cell(value) for column, value in cells.items()}

    def __str__(self) -> str:
        answer = self.answer
        verdict = f"{answer.name} ({answer.rank + ', ' if answer.rank else ''}"
        verdict += f"{_percent(answer.probability)})"
        title = self.input + (
            f" at {', '.join(f'{n:g}' for n in self.box)}" if self.box else ""
        )
        title += f" ({counted(len(self.burst.inputs), 'row')})" if self.burst else ""
        lines = [f"{title}: {verdict if answer in self.chain else self.status}"]
        lines += ["  " + self._short_chain()] if self.chain else []
        lines += (f"  {n}. {_shown(node)}" for n, node in enumerate(self.top, start=1))
        if self.attributes is not None:
            held = (name for name, chance in self.attributes.items() if chance > 0.5)
            lines.append("  attributes: " + ", ".join(held))
        return "\n".join(map(printable, lines))

    @property
    def _has_box_cells(self) -> bool:
        return self.burst is None and (self.box is not None or self.status == "no box")

    def _summary(self) -> dict[str, Any]:
        top = self.chain[-1] if self.chain else None
        return {
            "input": self.input,
            "class": top and top.id,
            "class_name": top and top.name,
            "class_probability": top and round(top.probability, 6),
            "answer": self.answer.id,
            "answer_name": self.answer.name,
            "answer_rank": self.answer.rank or None,
            "answer_probability": round(self.answer.probability, 6),
        }

    def _trust(self) -> dict[str, Any]:
        return {"status": self.status, "familiarity": round(self.familiarity, 6)}

    def _short_chain(self, above: int = 3) -> str:
        """WordNet's chains run to 18 nodes, most of which say little."""
        depth = self.chain.index(self.answer) if self.answer in self.chain else 0
        skipped = depth - above if len(self.chain) > 8 and depth > above + 1 else 0
        return " > ".join(
            ["..."] * bool(skipped) + [*map(_shown, self.chain[skipped:])]
        )


def _shown(node: Node) -> str:
    return f"{node.name} {_percent(node.probability)}"


def _percent(probability: float) -> str:
    return f"{probability:.1%}" if 0.99 < probability < 0.9995 else f"{probability:.0%}"
