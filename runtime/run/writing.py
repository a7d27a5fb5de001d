"""Write predictions as lines, to a terminal or to a file that outlives an
interruption."""

import csv
import hashlib
import io
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ...compiler.errors import HiergenError
from ...compiler.files import refuse_inputs, refuse_to_overwrite, replacing
from ...compiler.messages import logger
from ..encoders.choosing import encoder_for
from ..encoders.protocol import UnreadableRows
from ..settings import Answering
from .format import to_files
from .predicting import Predictor
from .predictions import Prediction

log = logger(__name__)

Format = Literal["text", "json", "csv"]
SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
}
SECONDS_AT_RISK = 2.0


class Lines:
    """The text of each prediction in turn. That of a table's first has its header."""

    def __init__(
        self, predictor: Predictor, format: Format, is_new: bool = True
    ) -> None:
        self._predictor, self._format, self._is_new = predictor, format, is_new
        self._headings: list[str] = []

    def __call__(self, prediction: Prediction) -> str:
        if self._format != "csv":
            is_json = self._format == "json"
            return f"{json.dumps(prediction.to_json()) if is_json else prediction}\n"
        # Quotes also hold a cell together where a spreadsheet splits at semicolons.
        table = csv.writer(
            text := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC
        )
        if not self._headings:
            self._headings = list(self._predictor.answer.filled(prediction).to_cells())
            table.writerows([self._headings] * self._is_new)
        table.writerow(map(prediction.to_cells().get, self._headings))
        return text.getvalue()


@dataclass
class Progress:
    job: str
    bytes: int = 0
    """Of the file, up to here."""
    next: int = 0
    missed: list[int] = field(default_factory=list)
    """The rows before that which could not be read, and must still be named."""

    def is_left(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers >= self.next) | np.isin(numbers, self.missed)


def write_predictions(
    predictor: Predictor, path: Path, format: Format | None, force: bool
) -> None:
    """A second call with the same run, inputs and options goes on where one stopped."""
    format = format or SUFFIXES.get(path.suffix.lower())
    if format is None or path.is_dir():
        raise HiergenError(
            f"{path}: name the file .csv or .jsonl, or add --csv or --json."
        )
    options, note = predictor.options, path.with_name(f".{path.name}.unfinished")
    if isinstance(options.inputs, Iterator):
        predictor.options = options = replace(options, inputs=list(options.inputs))
    inputs = (
        options.inputs if isinstance(options.inputs, list | tuple) else [options.inputs]
    )
    files = (one for one in inputs if isinstance(one, Path) or len(inputs) == 1)
    if path.exists():
        refuse_inputs(path, [*files, *options.named_files(), *options.within])
    job = _digest(predictor, format)
    progress = None if force else _unfinished(path, note, job)
    if progress is None:
        refuse_to_overwrite(path, force)
        progress = Progress(job)
    elif progress.next:
        log.info(f"Going on with {path}, after {progress.next:,} answers")

    def keep(progress: Progress) -> None:
        with replacing(note) as scratch:
            scratch.write_text(json.dumps(asdict(progress)))

    keep(progress)
    lines, kept_at = Lines(predictor, format, not progress.bytes), time.monotonic()
    with path.open("ab") as file:
        file.truncate(progress.bytes)
        try:
            for number, prediction in predictor.numbered(replace(progress).is_left):
                written = file.write(
                    lines(prediction).encode(errors="backslashreplace")
                )
                missed = (
                    [*progress.missed, *range(progress.next, number)]
                    if number > progress.next
                    else progress.missed
                )
                # In one step, so that an interruption finds all of it or none.
                progress = Progress(
                    job,
                    progress.bytes + written,
                    max(progress.next, number + 1),
                    missed,
                )
                if time.monotonic() - kept_at > SECONDS_AT_RISK:
                    file.flush()
                    os.fsync(file.fileno())
                    keep(progress)
                    kept_at = time.monotonic()
        except UnreadableRows:
            note.unlink()
            raise
        except KeyboardInterrupt:
            file.flush()
            keep(progress)
            raise
    note.unlink()


def _unfinished(path: Path, note: Path, job: str) -> Progress | None:
    if not (path.exists() and note.exists()):
        return None
    with suppress(ValueError, TypeError):
        progress = Progress(**json.loads(note.read_bytes()))
        if progress.job == job and progress.bytes <= path.stat().st_size:
            return progress
    raise HiergenError(
        f"{path} is unfinished, and was begun with another run, other inputs or other "
        "options. Give the same ones to go on, or add --force to start again."
    )


def _digest(predictor: Predictor, format: Format) -> str:
    """Of all that decides the file's content."""
    options, run = predictor.options, predictor.run
    chosen = [
        getattr(options, one.name) for one in fields(Answering) if one.name != "compile"
    ]
    excluded = predictor.answer.excluded
    digest = hashlib.sha256(
        repr([format, chosen, excluded is None or excluded.tolist()]).encode()
    )
    for content in to_files(run).values():
        digest.update(content)
    for rows in predictor.parts():
        digest.update(encoder_for(rows, run.encoder).keys(rows).tobytes())
        for column in (rows.names, rows.bursts):
            digest.update(ascii(None if column is None else column.tolist()).encode())
    return digest.hexdigest()
