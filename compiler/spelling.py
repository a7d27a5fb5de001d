"""The forms in which two spellings of one name are equal."""

import re
import string
import unicodedata

_SEPARATORS = string.whitespace + "_-‐–—.,:;/\\>|'’()"
_SEPARATOR = f"[{re.escape(_SEPARATORS)}]"
_WITHOUT_SEPARATORS = str.maketrans("", "", _SEPARATORS)
_ASCII_SEPARATORS = _SEPARATORS.encode("ascii", "ignore")
_BETWEEN_DIGITS = re.compile(rf"(?<=\d){_SEPARATOR}+(?=\d)")
_LEADING_NUMBER = re.compile(rf"\s*([0-9]+){_SEPARATOR}+(?=.*[^\W\d_])")
# A dash on one side of a word is a sign, as in "CD16- NK", and between two a hyphen.
_MINUS = re.compile(r"(?<=[^\W_])[-‐–](?![^\s_/])|(?<![^\s/])[-‐–](?=[^\W_])")
_STEP = re.compile(r"\s*[/>\\;|]\s*")


def fold(text: str) -> str:
    """Without case and separators, though "1.5" is not "15", nor "-a" "a"."""
    text = _BETWEEN_DIGITS.sub("\0", unicodedata.normalize("NFKC", text).casefold())
    text = _MINUS.sub("−", text)
    return text.translate(_WITHOUT_SEPARATORS) or text


def fold_unnumbered(text: str) -> str:
    number = _LEADING_NUMBER.match(text)
    return fold(text[number.end() :] if number else text)


def skeleton(text: str) -> bytes:
    """Equal wherever either fold is equal, and several times as quick to find."""
    folded = unicodedata.normalize("NFKC", text).casefold().encode("ascii", "ignore")
    return folded.translate(None, _ASCII_SEPARATORS).lstrip(b"0123456789")


def own_number(text: str) -> str | None:
    """A leading number that may be part of the name, unlike "007" or "7."."""
    number = _LEADING_NUMBER.match(text)
    if not number or number[1].startswith("0") or number[0].rstrip().endswith("."):
        return None
    return number[1]


def steps_of(path: str) -> list[str]:
    return [step for step in _STEP.split(path) if step] or [path]


def splits(path: str) -> list[tuple[str, str]]:
    """Each way to cut a path in two, the longest tail first."""
    cuts = ((path[: cut.start()], path[cut.end() :]) for cut in _STEP.finditer(path))
    return [(head, tail) for head, tail in cuts if head and tail]
