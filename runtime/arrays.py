"""Read an .npz of features. Nothing is unpickled, and large arrays stay on disk."""

import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..compiler.errors import HiergenError

CHECK_VALUES = 1 << 23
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
                return np.memmap(file, dtype, "r", offset, shape, order)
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


def as_array(values: Any) -> np.ndarray:
    """An array from a list, a column of a data frame, or a tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    try:
        return np.asanyarray(values)
    except ValueError as error:
        raise HiergenError("Every row of the data must be of one length.") from error


def checked_features(features: np.ndarray, source: str) -> np.ndarray:
    """Features as floats, once their shape and every value have been checked."""
    if features.dtype.kind not in "fiub":
        raise HiergenError(f"{source}: features must be numbers, not {features.dtype}.")
    if features.ndim not in (2, 3) or 0 in features.shape[1:]:
        raise HiergenError(
            f"{source}: the features have shape {list(features.shape)}. "
            "They must be [rows, width], or [rows, tokens, width]."
        )
    if len(features) == 0:
        raise HiergenError(f"{source}: there are no rows of features.")
    if features.dtype.kind != "f" or not features.dtype.isnative:
        features = features.astype(np.float32)
    step = max(1, CHECK_VALUES // features[0].size)
    bad: list[int] = []
    for start in range(0, len(features), step):
        # Heads compute in fp32, where a large float64 is infinite.
        with np.errstate(over="ignore"):
            chunk = features[start : start + step].astype(np.float32, copy=False)
        finite = np.isfinite(chunk).reshape(len(chunk), -1).all(axis=1)
        bad += (start + np.flatnonzero(~finite)).tolist()
    if bad:
        raise HiergenError(
            f"{source}: {len(bad):,} of {len(features):,} rows of features hold NaN or "
            f"infinity, first row {bad[0]} (counting from 0). Remove or recompute them."
        )
    return features


def as_text(values: np.ndarray) -> list[str]:
    """Each value as a person would write it: 7.0 is "7", and NaN is empty."""
    return [_text(value) for value in values.tolist()]


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    is_missing = not isinstance(value, str) and str(value) in ("nan", "None", "<NA>")
    return "" if is_missing else str(value).strip()
