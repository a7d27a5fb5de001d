"""Replace the files of a folder all at once.

New files are written to a scratch folder, whose renaming to JOURNAL commits them. They
then move out one by one, and until they all have, a reader prefers the journal's copy.
So a crash leaves the old files or the new ones, and other files are never touched.
"""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from ...compiler.errors import HiergenError

SCRATCH = ".saving"
JOURNAL = ".saved"


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    scratch = folder / SCRATCH
    try:
        finish_writing(folder)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        for name, content in files.items():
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
        for file in sorted(journal.iterdir()):
            file.replace(folder / file.name)
        journal.rmdir()


def current(folder: Path, name: str) -> Path:
    """Where the latest committed copy of a file is."""
    pending = folder / JOURNAL / name
    return pending if pending.exists() else folder / name
