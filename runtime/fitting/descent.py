"""The minibatch loop that every gradient recipe shares."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw
from tqdm import tqdm

from ...compiler.errors import HiergenError

WARM_UP = 0.1


def batches(rows: np.ndarray, size: int, seed: int) -> Iterator[np.ndarray]:
    """Endless shuffled epochs. Each batch is sorted, for the sake of a disk."""
    rng = np.random.default_rng(seed)
    while True:
        for batch in np.array_split(rng.permutation(rows), -(-len(rows) // size)):
            yield np.sort(batch)


def descend(
    parameters: Iterable[Tensor],
    loss: Callable[[np.ndarray], Tensor],
    rows: np.ndarray,
    *,
    steps: int,
    batch_size: int,
    rate: float,
    decay: float = 0.0,
    seed: int = 0,
) -> None:
    """Minimise `loss(batch of rows)` with AdamW, whose rate rises, then falls to 0.

    Parameters that the loss does not use stay as they are.
    """
    every = list(parameters)
    # Building a torch.optim.AdamW imports torch._dynamo, which takes 1.3 s: as long as
    # a small fit. The function behind it does not.
    state = [
        (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in every
    ]
    drawn = islice(batches(rows, batch_size, seed), steps)
    progress = tqdm(drawn, "Descending", steps, leave=False, disable=None, delay=2)
    for step, batch in enumerate(progress):
        with torch.enable_grad():
            gradients = torch.autograd.grad(loss(batch), every, allow_unused=True)
        used = [
            (*entry, gradient.contiguous())
            for entry, gradient in zip(state, gradients, strict=True)
            if gradient is not None
        ]
        values, means, squares, counts, slopes = map(list, zip(*used, strict=True))
        done = (step + 0.5) / steps
        with torch.no_grad():
            adamw(
                values,
                slopes,
                means,
                squares,
                [],
                counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP)),
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
    if not all(parameter.isfinite().all() for parameter in every):
        raise HiergenError(
            "Fitting gave weights that are not finite. Look for extreme values in the "
            "features."
        )
