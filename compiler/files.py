"""Write a file so that a crash leaves the old one or the new one."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import HiergenError
from .folders import is_photo

# hiergen marks no larger file, so none is read in search of a mark.
MOST_OWN_BYTES = 1 << 28


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds."""
    # Through a link, the file that it points to is the one to replace.
    target = path.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise HiergenError(
            f"{path}: cannot write here: {error.strerror or error}."
        ) from error


def refuse_inputs(output: Path, inputs: Iterable[object]) -> None:
    """Stop if writing would destroy an input. Those that are no paths are ignored."""
    for path in (Path(one) for one in inputs if isinstance(one, str | os.PathLike)):
        with suppress(OSError, ValueError):
            # Of a folder, the photos in its own folders are inputs too.
            is_below = output.resolve().parent.parent.is_relative_to(path.resolve())
            if output.samefile(path) or (is_below and is_photo(output.name)):
                raise HiergenError(
                    f"{output} is one of the inputs, and would be lost. Write to "
                    "another path."
                )


def refuse_to_overwrite(
    path: Path, force: bool, signature: str = "", inputs: Iterable[object] = ()
) -> None:
    """Stop if `path` exists, unless hiergen wrote it and left a mark in it that the
    pattern `signature` finds. Not even `force` replaces one of the `inputs`."""
    if force:
        refuse_inputs(path, inputs)
    if force or not path.exists():
        return
    is_marked = signature and path.is_file() and path.stat().st_size < MOST_OWN_BYTES
    if not (is_marked and re.search(signature.encode(), path.read_bytes())):
        raise HiergenError(
            f"{path} already exists. Choose another path, or add --force to replace it."
        )


def write_if_changed(path: Path, content: bytes) -> bool:
    if path.is_file() and path.read_bytes() == content:
        return False
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return True
