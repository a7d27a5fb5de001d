"""From a path to bytes, and from bytes to text."""

import gzip
import io
import math
import re
import unicodedata
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from ...errors import HiergenError
from ...messages import logger
from .. import limits

log = logger(__name__)

# A few accented letters fit many code pages equally well, so only one is allowed.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_MOST_CHAOS = 0.2


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzip."""
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            raise HiergenError(
                f"{path}: the file is over the limit of {limits.FILE_BYTES >> 30} GiB. "
                "Keep only the rows and columns that you need."
            )
        data = path.read_bytes()
    except FileNotFoundError:
        raise HiergenError(f"{path}: there is no such file. Check the path.") from None
    except OSError as error:
        raise HiergenError(f"{path}: cannot read it: {error.strerror}.") from error
    return _gunzip(data, str(path)) if data.startswith(b"\x1f\x8b") else data


def _gunzip(data: bytes, source: str) -> bytes:
    limit = limits.unpacked_bytes(len(data))
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as packed:
            while chunk := packed.read(1 << 20):
                unpacked.write(chunk)
                if unpacked.tell() > limit:
                    raise limits.too_large(source, limit, "unpack it first")
    except (OSError, EOFError, zlib.error) as error:
        raise HiergenError(
            f"{source}: the gzip file is damaged or cut short. Get a fresh copy."
        ) from error
    return unpacked.getvalue()


def encoding_of(data: bytes, source: str) -> str:
    """Unicode, or else Western European Windows."""
    # Names are not prose, so valid Unicode wins however odd it looks.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda one: one.encoding == "cp1252", default=None)
    is_western = match is not None and match.encoding == "cp1252" and not data.isascii()
    if (
        match is None
        or "\0" in str(match)
        or (is_western and match.chaos > _MOST_CHAOS)
    ):
        raise HiergenError(
            f"{source}: this is not text in Unicode or in Western European Windows "
            "encoding. Save it as UTF-8 or as xlsx, or give a hierarchy --encoding."
        )
    if is_western:
        log.info(
            "%s was read as Windows-1252. If a name looks wrong, save it as UTF-8.",
            source,
        )
    return (
        match.encoding
        if is_western or match.encoding.startswith(("utf_16", "utf_32"))
        else "utf-8-sig"
    )


def decode(data: bytes, source: str, encoding: str | None = None) -> str:
    """The text, with every line ending as a newline."""
    try:
        text = data.decode(encoding or encoding_of(data, source)).lstrip("\ufeff")
    except (LookupError, ValueError) as error:
        raise HiergenError(f"{source}: --encoding does not fit: {error}.") from None
    if not text or text.isspace():
        raise HiergenError(f"{source}: the file is empty. Check that it was saved.")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return re.sub(r"(?m)^```\w* *$", "", text) if text.startswith("```") else text


def tidy(text: str) -> str:
    """Names that look the same become the same, whichever system typed them."""
    if text.isascii():
        return text
    for invisible, plain in (("\xa0", " "), ("\u200b", ""), ("\ufeff", "")):
        text = text.replace(invisible, plain)
    return unicodedata.normalize("NFC", text)


def read_text(path: Path) -> str:
    return decode(read_bytes(path), str(path))


def suffix_of(path: Path | str) -> str:
    """The suffix that tells the format, in lower case and without a final `.gz`."""
    return Path(str(path).lower().removesuffix(".gz")).suffix
