import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from hiergen.compiler.errors import HiergenError
from hiergen.runtime.run.storage import current, write_together

NAMES = ("a", "b", "c")


class Crash(BaseException):
    pass


def contents(folder):
    return {current(folder, name).read_bytes() for name in NAMES}


def test_a_crash_at_any_step_leaves_the_old_files_or_the_new(tmp_path):
    seen = set()
    for survived in itertools.count():
        folder = tmp_path / str(survived)
        write_together(folder, dict.fromkeys(NAMES, b"old"))
        (folder / "notes").write_text("mine")
        steps = itertools.count()

        def mortal(action, steps=steps, survived=survived):
            def step(*arguments, **keywords):
                if next(steps) >= survived:
                    raise Crash
                return action(*arguments, **keywords)

            return step

        with pytest.MonkeyPatch.context() as patch:
            for owner, name in [
                *((Path, name) for name in ("rename", "replace", "rmdir")),
                (os, "fsync"),
                (shutil, "rmtree"),
            ]:
                patch.setattr(owner, name, mortal(getattr(owner, name)))
            try:
                write_together(folder, dict.fromkeys(NAMES, b"new"))
                break
            except Crash:
                pass
        (whole,) = contents(folder)
        seen.add(whole)
        write_together(folder, dict.fromkeys(NAMES, b"next"))
        assert contents(folder) == {b"next"}
        assert {path.name for path in folder.iterdir()} == {*NAMES, "notes"}
    assert seen == {b"old", b"new"}


def test_a_full_disk_keeps_the_old_files(tmp_path, monkeypatch):
    write_together(tmp_path, dict.fromkeys(NAMES, b"old"))

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(HiergenError, match="No space left"):
        write_together(tmp_path, dict.fromkeys(NAMES, b"new"))
    assert contents(tmp_path) == {b"old"}
    assert len(list(tmp_path.iterdir())) == len(NAMES)
