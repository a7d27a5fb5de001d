"""The folder of a run that is being trained: whether to start, go on or stop."""

from pathlib import Path

from ...compiler.errors import HiergenError
from ...compiler.messages import logger
from ..fitting.finetuning.checkpoint import (
    CHECKPOINT,
    how_to_resume,
    remove_scratch_files,
)
from ..run.format import MANIFEST, check_destination
from ..run.run import Run, load
from ..run.storage import current
from ..settings import Training

log = logger(__name__)


def check_output(folder: Path | None, settings: Training, force: bool) -> None:
    resume = settings.resume
    if folder is None:
        if resume:
            raise HiergenError("--resume needs the run's folder. Give it as --output.")
        return
    unfinished = (folder / CHECKPOINT).exists()
    if unfinished and not (resume or force):
        raise HiergenError(
            f"{folder} holds an unfinished run. Add --resume to go on with it, or "
            "--force to start again."
        )
    if unfinished and resume and not settings.finetune:
        raise HiergenError(f"{folder} was being fine-tuned. Add --finetune to go on.")
    remove_scratch_files(folder)
    resumable = resume and (unfinished or current(folder, MANIFEST).exists())
    check_destination(folder, force or resumable)


def finished_run(folder: Path, digest: str) -> Run | None:
    """A scheduler may start a job again that was killed just after it had saved."""
    if (folder / CHECKPOINT).exists() or not current(folder, MANIFEST).exists():
        return None
    run = load(folder)
    if run.record.get("job") != digest:
        check_destination(folder, force=False)
    log.info(f"{folder} is already finished")
    return run


def save_run(run: Run, folder: Path, force: bool) -> None:
    try:
        run.save(folder, force)
    except HiergenError as error:
        if not (folder / CHECKPOINT).exists():
            raise
        raise HiergenError(
            f"{error}{how_to_resume(folder, 'Make room, then')}"
        ) from error
    (folder / CHECKPOINT).unlink(missing_ok=True)
