"""A prediction, and the three ways to write one out."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...compiler.wording import printable
from ..heads import Status

# What a spreadsheet would take for the start of a formula, or strip before one.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# Control characters, but for tabs and line feeds, and those that turn text round.
STEERING = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Node(NamedTuple):
    id: str
    name: str
    rank: str
    probability: float

    def to_json(self) -> dict[str, Any]:
        probability = round(self.probability, 6)
        return {"id": self.id, "name": self.name, "probability": probability}


@dataclass(frozen=True, slots=True)
class Prediction:
    input: str
    chain: tuple[Node, ...]
    """From below the root to the class."""
    answer: Node
    """The deepest member of the chain that is certain enough, or the root."""
    status: Status
    familiarity: float
    """From 0 to 1: the share of held-out rows that were less like their class."""
    top: tuple[Node, ...] = ()
    attributes: dict[str, float] | None = None

    @property
    def class_id(self) -> str:
        return self.chain[-1].id

    def to_json(self) -> dict[str, Any]:
        record = self._summary() | self._trust()
        record["chain"] = [node.to_json() for node in self.chain]
        if self.top:
            record["top"] = [node.to_json() for node in self.top]
        if self.attributes is not None:
            record["attributes"] = self.attributes
        return record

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
        return {str(as_cell(column)): as_cell(value) for column, value in cells.items()}

    def __str__(self) -> str:
        answer = self.answer
        verdict = f"{answer.name} ({answer.rank + ', ' if answer.rank else ''}"
        verdict += f"{_percent(answer.probability)})"
        lines = [f"{self.input}: {verdict if answer in self.chain else self.status}"]
        lines.append("  " + self._short_chain())
        lines += (f"  {n}. {_shown(node)}" for n, node in enumerate(self.top, start=1))
        if self.attributes is not None:
            held = (name for name, chance in self.attributes.items() if chance > 0.5)
            lines.append("  attributes: " + ", ".join(held))
        return "\n".join(map(printable, lines))

    def _summary(self) -> dict[str, Any]:
        return {
            "input": self.input,
            "class": self.class_id,
            "class_name": self.chain[-1].name,
            "class_probability": round(self.chain[-1].probability, 6),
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


def as_cell(value: str | float | None) -> str | float | None:
    """Text that can neither become a formula, nor steer a terminal that shows it."""
    if not isinstance(value, str):
        return value
    mark = "'" if value.lstrip(" ").startswith(FORMULA_STARTS) else ""
    return mark + STEERING.sub(lambda match: ascii(match[0])[1:-1], value)
