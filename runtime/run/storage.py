"""Replace the files of a folder all at once.

New files are written to a scratch folder, whose renaming to JOURNAL commits them. They
then move out one by one, and until they all have, a reader prefers the journal's copy.
So a crash leaves the old files or the new ones, and other files are never touched.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ...compiler.errors import HiergenError

MANIFEST = "run.json"
SCRATCH = ".saving"
JOURNAL = ".saved"
LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other processes and threads from writing a run there.

    A killed process loses its lock. If nothing was written, nothing is left.
    """
    from filelock import FileLock, Timeout

    if folder.exists() and not folder.is_dir():
        raise HiergenError(f"{folder} is a file. Give a folder for the run.")
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder.resolve() / LOCK, timeout=0, is_singleton=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise HiergenError(
            f"{folder} is in use: another job is writing a run there. Wait for it, or "
            "choose another folder."
        ) from error
    except OSError as error:
        raise HiergenError(f"{folder}: cannot write here: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            if lock.lock_counter == 1:
                (folder / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for path in made:
                path.rmdir()


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    scratch = folder / SCRATCH
    try:
        finish_writing(folder)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        for name, content in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            with (scratch / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        scratch.rename(folder / JOURNAL)
        finish_writing(folder)
    except OSError as error:
        raise HiergenError(
            f"{folder}: cannot save the run: {error.strerror or error}."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def finish_writing(folder: Path) -> None:
    journal = folder / JOURNAL
    if journal.is_dir():
        # Deepest first, so that each folder is empty by its turn.
        for path in sorted(journal.rglob("*"), reverse=True):
            if path.is_dir():
                path.rmdir()
            else:
                target = folder / path.relative_to(journal)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)
        journal.rmdir()


def current(folder: Path, name: str) -> Path:
    """Where the latest committed copy of a file is."""
    pending = folder / JOURNAL / name
    return pending if pending.exists() else folder / name


def read_current(folder: Path, name: str) -> bytes:
    """Even while a writer moves the file out of the journal."""
    with suppress(FileNotFoundError):
        return (folder / JOURNAL / name).read_bytes()
    return (folder / name).read_bytes()
