"""Every way in which a user's text enters generated source. None makes it code."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence

# Fixed ranges, since `str.isprintable` changes with Python's version of Unicode.
INVISIBLE = re.compile(
    "[\x7f-\xa0\xad\u061c\u200b-\u200f\u2028-\u202f\u2060-\u206f"
    "\ud800-\udfff\ufeff\ufffe\uffff]"
)


def as_ascii(text: str) -> str:
    """Drop accents, and whatever else ASCII lacks."""
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def as_identifier(name: str) -> str:
    words = re.findall("[a-z0-9]+", as_ascii(name.split(",")[0]).lower())
    identifier = "_".join(words)[:24].rstrip("_")
    return identifier if identifier[:1].isalpha() else f"concept{identifier}"


def as_comment(name: str) -> str:
    # Without "#" and ":", a name cannot pose as a directive to a linter or formatter.
    return " ".join(re.findall(r"[\w.,'()&/*-]+", as_ascii(name)))[:48] or "a concept"


def escape_invisible(text: str) -> str:
    return INVISIBLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def as_json_lines(rows: Iterable[Sequence[object]]) -> tuple[str, ...]:
    """JSON escapes each quote inside a string, so three never meet."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    return tuple(escape_invisible(encode(row)) for row in rows)
