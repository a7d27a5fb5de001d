"""Epochs of training and validation, with a checkpoint after each."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ....compiler.errors import HiergenError
from ....compiler.messages import logger
from ...calibration.held_out import balancing_weights
from ...calibration.stacking import stack
from ...compute import distributed
from ...compute.device import is_out_of_memory
from ...examples import Examples
from .batches import load_pixels
from .checkpoint import Checkpoint, how_to_resume, write_checkpoint
from .learner import Learner

log = logger(__name__)

# Reading a loss makes the host wait for the GPU, so it looks only every few steps. The
# processes then also agree on whether a long epoch is due to be saved along the way.
SAVE_SECONDS = 300.0
STEPS_BETWEEN_LOOKS = 20


@dataclass
class Loop:
    learner: Learner
    training: Examples
    validation: Examples
    state: Checkpoint
    """Only the first process keeps its history and its best weights."""
    folder: Path | None
    seed: int
    _saved_at: float = field(default_factory=time.monotonic)

    def run(self) -> None:
        progress, schedule = self.state.progress, self.learner.schedule
        first_epoch = len(progress.history)
        for epoch in range(first_epoch, schedule.epochs + 1):
            started = time.monotonic() - progress.seconds
            try:
                if epoch > 0:
                    self._train(epoch, started)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                remedy = f"Set --batch-size below {schedule.batch_size}, and"
                raise HiergenError(
                    f"The GPU ran out of memory.{how_to_resume(self.folder, remedy)}"
                ) from error
            logits = self._validation_logits()
            distributed.on_first(self._finish_epoch, epoch, logits, started)
            progress.rows_done, progress.loss_sum, progress.seconds = 0, 0.0, 0.0

    def _train(self, epoch: int, started: float) -> None:
        learner, progress, count = self.learner, self.state.progress, len(self.training)
        seed = (self.seed % 2**64, epoch)
        order = np.random.default_rng(seed).permutation(count)[progress.rows_done :]
        # Batches of even size, since a last one of a few rows would be a noisy step.
        batches = np.array_split(
            order, math.ceil(len(order) / learner.schedule.batch_size)
        )
        steps = [learner.pieces(self.training, batch) for batch in batches]
        pixels = self._pixels(
            self.training, [rows for step in steps for rows, _ in step], seed
        )
        unread: list[tuple[torch.Tensor, int]] = []
        with tqdm(
            desc=f"Epoch {epoch}/{learner.schedule.epochs}",
            initial=progress.rows_done,
            total=count,
            unit=" photos",
            leave=False,
            disable=None if distributed.is_first() else True,
        ) as bar:
            for step, (batch, pieces) in enumerate(zip(batches, steps, strict=True), 1):
                loss = learner.backward(self.training, pieces, pixels, epoch - 1)
                # Here the weights are known to be good, if they gave a finite loss.
                if step % STEPS_BETWEEN_LOOKS == 0:
                    self._read_losses([*unread, (loss, 0)], epoch)
                    unread.clear()
                    progress.seconds = time.monotonic() - started
                    distributed.on_first(self._save_if_due)
                middle = (progress.rows_done + len(batch) / 2) / count
                learner.schedule.set_rates(learner.optimiser, epoch - 1 + middle)
                learner.optimiser.step()
                progress.rows_done += len(batch)
                unread.append((loss, len(batch)))
                bar.update(len(batch))
        self._read_losses(unread, epoch)

    def _read_losses(self, steps: list[tuple[torch.Tensor, int]], epoch: int) -> None:
        """Add each step's loss to the epoch's, once for each of its rows."""
        losses = torch.stack([loss for loss, _ in steps]).tolist()
        for loss, (_, rows) in zip(losses, steps, strict=True):
            if not math.isfinite(loss):
                raise self._diverged(epoch)
            self.state.progress.loss_sum += loss * rows

    def _pixels(
        self,
        data: Examples,
        batches: list[np.ndarray],
        seed: tuple[int, int] | None = None,
    ) -> Iterator[torch.Tensor]:
        preprocessing = self.learner.network.backbone.spec.preprocessing
        return load_pixels(data, batches, preprocessing, self.learner.device, seed)

    def _validation_logits(self) -> torch.Tensor:
        """[rows, classes], which only the first process gets filled in."""
        rows = np.arange(len(self.validation))
        batches = [
            rows for rows, share in self.learner.pieces(self.validation, rows) if share
        ]
        own = (
            self.learner.logits(pixels).cpu()
            for pixels in self._pixels(self.validation, batches)
        )
        logits = torch.zeros(len(rows), self.learner.network.head.out_features)
        for batch, values in distributed.to_first(zip(batches, own, strict=True)):
            logits[batch] = values
        return logits

    def _finish_epoch(self, epoch: int, logits: torch.Tensor, started: float) -> None:
        if not logits.isfinite().all():
            raise self._diverged(epoch)
        progress, optimiser = self.state.progress, self.learner.optimiser
        loss, top1 = self._score(logits.to(self.learner.device))
        progress.history.append(
            {
                "epoch": epoch,
                "rows": progress.rows_done,
                "train_loss": progress.loss_sum / progress.rows_done if epoch else None,
                "val_loss": loss,
                "val_top1": top1,
                "backbone_rate": optimiser.param_groups[0]["lr"] if epoch else None,
                "seconds": round(time.monotonic() - started, 2),
            }
        )
        progress.rows_done, progress.loss_sum, progress.seconds = 0, 0.0, 0.0
        if progress.best_epoch == epoch:
            self.state.best = self.learner.weights()
        self._save()
        stage = f"Epoch {epoch}/{self.learner.schedule.epochs}" if epoch else "Frozen"
        log.info(f"{stage}: validation loss {loss:.4f}, top-1 {top1:.1%}")

    @torch.no_grad()
    def _score(self, logits: torch.Tensor) -> tuple[float, float]:
        """The class-balanced loss, and how often the top class agrees with the label.

        The loss is taken at the best temperature. Calibration will set that, so growing
        overconfidence must not count against a later epoch.
        """
        head = self.learner.network.head
        targets = torch.from_numpy(self.validation.targets).to(logits.device)
        weights = balancing_weights(targets)
        (scale,) = stack(head, logits[None], targets, weights, start=np.ones(1))
        right = (head.lineages[logits.argmax(1)] == targets[:, None]).any(1)
        return float(head.loss(logits * scale, targets, weights)), float(
            right.float().mean()
        )

    def _save_if_due(self) -> None:
        if time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._save()

    def _save(self) -> None:
        if self.folder is not None:
            self.state.model = self.learner.weights()
            self.state.optimiser = self.learner.optimiser_state()
            write_checkpoint(self.folder, self.state)
        self._saved_at = time.monotonic()

    def _diverged(self, epoch: int) -> HiergenError:
        rate = self.learner.schedule.backbone_rate
        return HiergenError(
            f"The loss stopped being finite in epoch {epoch}."
            + how_to_resume(self.folder, f"Set --learning-rate below {rate:.2g}, and")
        )
