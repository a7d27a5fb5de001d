"""Read an .npz of features. Nothing is unpickled, and large arrays stay on disk."""

import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from ...compiler.errors import HiergenError

# A zip member's header, up to the lengths of the two fields that end it.
MEMBER_HEADER = struct.Struct("<26xHH")


def array_names(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except (OSError, zipfile.BadZipFile) as error:
        raise _damaged(path, error) from error


def read_array(path: Path, name: str) -> np.ndarray:
    """One array, as a read-only memory map unless it is compressed."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as member:
            first_version = npy.read_magic(member) == (1, 0)
            read = (
                npy.read_array_header_1_0
                if first_version
                else npy.read_array_header_2_0
            )
            shape, fortran_order, dtype = read(member)
            if dtype.hasobject:
                raise HiergenError(
                    f'{path}: "{name}" holds Python objects, and loading those could '
                    f"run code. Save it as numbers, or as np.array({name}, dtype=str)."
                )
            entry = archive.getinfo(f"{name}.npy")
            if entry.compress_type != zipfile.ZIP_STORED or not shape or 0 in shape:
                member.seek(0)
                return npy.read_array(member, allow_pickle=False)
            with path.open("rb") as file:
                file.seek(entry.header_offset)
                skipped = sum(MEMBER_HEADER.unpack(file.read(MEMBER_HEADER.size)))
                offset = file.tell() + skipped + member.tell()
                order = "F" if fortran_order else "C"
                mapped = np.memmap(file, dtype, "r", offset, shape, order)
            # zipfile compares the checksum once the whole member has been read.
            while member.read(1 << 20):
                pass
            return mapped
    except MemoryError as error:
        raise HiergenError(
            f'{path}: "{name}" does not fit in memory. Save it with np.savez, without '
            "compression, and it is streamed from disk."
        ) from error
    except (
        OSError,
        EOFError,
        KeyError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> HiergenError:
    return HiergenError(
        f"{path}: cannot read this as an .npz: {error}. "
        "Write it with np.savez(path, features=..., labels=...)."
    )
