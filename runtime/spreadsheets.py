"""Keep users' text from becoming a formula in a CSV file."""

import re
from typing import TypeVar

Cell = TypeVar("Cell", bound=str | float | None)

# What a spreadsheet would take for the start of a formula, or strip before one.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# Control characters, but for tabs and line feeds, and those that turn text round.
STEERING = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def as_cell(value: Cell) -> Cell | str:
    """Text that can neither become a formula, nor steer a terminal that shows it."""
    if not isinstance(value, str):
        return value
    mark = "'" if value.lstrip(" ").startswith(FORMULA_STARTS) else ""
    return mark + STEERING.sub(lambda match: ascii(match[0])[1:-1], value)


def from_cell(text: str) -> str:
    is_marked = text[:1] == "'" and text[1:].lstrip(" ").startswith(FORMULA_STARTS)
    return text[is_marked:]
