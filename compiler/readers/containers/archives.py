"""The files in a zip archive."""

import io
import re
import zipfile
import zlib

from ...errors import HiergenError
from .. import limits

_PACKAGING = re.compile(r"(?i)(^|/)(\.|__MACOSX|readme|licen[cs]e|rights|citations?\b)")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def is_archive(data: bytes) -> bool:
    """A workbook is a zip file too, and one that is cut short is taken for that."""
    if not data.startswith(b"PK") or not zipfile.is_zipfile(io.BytesIO(data)):
        return False
    try:
        return _WORKBOOK_PARTS.isdisjoint(zipfile.ZipFile(io.BytesIO(data)).namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def unpack(data: bytes, source: str) -> dict[str, bytes]:
    """Each file by its name, but for what only comes with the data."""
    archive, limit = zipfile.ZipFile(io.BytesIO(data)), limits.unpacked_bytes(len(data))
    files = [
        file
        for file in archive.infolist()
        if not file.is_dir() and not _PACKAGING.search(file.filename)
    ]
    if sum(file.file_size for file in files) > limit:
        raise limits.too_large(source, limit, "unpack it first")
    try:
        return {file.filename: archive.read(file) for file in files}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, EOFError) as error:
        raise HiergenError(
            f"{source}: the archive is damaged or has a password ({error}). Unpack it, "
            "or get a fresh copy."
        ) from error
