"""Write a file so that a crash leaves the old one or the new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import HiergenError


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


def refuse_to_overwrite(path: Path, force: bool, signature: bytes = b"") -> None:
    """Stop if `path` exists, unless hiergen's `signature` is near its start."""
    if force or not path.exists():
        return
    if signature and path.is_file():
        with path.open("rb") as existing:
            if signature in existing.read(4096):
                return
    raise HiergenError(
        f"{path} already exists. Choose another path, or add --force to replace it."
    )
