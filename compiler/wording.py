"""Counts and users' names, as they go into text for people to read."""

from collections.abc import Iterable, Sequence
from pathlib import Path


def counted(count: int, noun: str) -> str:
    plural = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural}"


def first_line(error: BaseException) -> str:
    """What another library's error has to say, to go inside a sentence."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def printable(line: str) -> str:
    """A name or a path must not be able to steer the terminal."""
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def listed(items: Iterable[str], conjunction: str) -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def some(items: Sequence[str], most: int = 10) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def last_two_steps(path: Path) -> str:
    """Enough to find a file. A page gets passed on, so the rest stays private."""
    return "/".join(path.parts[1 if path.is_absolute() else 0 :][-2:])
