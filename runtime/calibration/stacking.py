"""Find the weights under which a sum of logits best predicts held-out labels.

With one set of logits, its weight is the inverse of a temperature.
"""

import numpy as np
import torch
from torch import Tensor

from ..compute.blocks import slices
from ..heads import Head, class_loss

NEWTON_STEPS = 30


def effective_rows(weights: Tensor | np.ndarray) -> float:
    """How many rows of equal weight would tell as much."""
    return max(float(weights.sum() ** 2) / max(float((weights**2).sum()), 1e-300), 1)


def stack(
    head: Head,
    members: Tensor,
    targets: Tensor,
    weights: Tensor,
    *,
    start: np.ndarray,
    offset: Tensor | float = 0.0,
    pull: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Non-negative weights for `members`, [members, rows, classes], by Newton's method.

    `offset` is added to the rows. `pull` is the precision of a Gaussian prior at
    `start`, so it counts for less as the rows grow in number.
    """
    if not weights.any():
        return start
    weights = weights / weights.sum()
    rows = effective_rows(weights)
    ridge = pull / rows
    # Without a little doubt in the labels, a perfect score asks for infinite logits.
    doubt = 0.5 / (rows + 1)

    def measure(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        loss, slope, curvature = _expand(
            head, members, targets, weights, point, offset, doubt
        )
        away = point - start
        return (
            loss + float((ridge * away) @ away) / 2,
            slope + ridge * away,
            curvature + (ridge + 1e-9) * np.eye(len(point)),
        )

    point = start
    loss, slope, curvature = measure(point)
    step = _bounded_step(point, slope, curvature)
    for _ in range(NEWTON_STEPS):
        if -(slope @ step) < 1e-4 * loss + 1e-9:
            break
        trial = measure(point + step)
        if trial[0] < loss:
            point = point + step
            loss, slope, curvature = trial
            step = _bounded_step(point, slope, curvature)
        else:
            step = step / 2
    return point


def _expand(
    head: Head,
    members: Tensor,
    targets: Tensor,
    weights: Tensor,
    point: np.ndarray,
    offset: Tensor | float,
    doubt: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The loss, its gradient, and its Gauss-Newton curvature."""
    count, rows, classes = members.shape
    loss, slope, curvature = 0.0, np.zeros(count), np.zeros((count, count))
    scales = torch.tensor(point).to(members)
    offsets = torch.as_tensor(offset).to(members).expand(rows, classes)
    is_coarse = bool((targets >= classes).any())
    for part in slices(rows, count * classes):
        block, weight = members[:, part], weights[part]
        with torch.enable_grad():
            logits = (
                torch.tensordot(scales, block, 1) + offsets[part]
            ).requires_grad_()
            labelled = (head.loss if is_coarse else class_loss)(
                logits, targets[part], weight
            )
            logs = logits.log_softmax(1)
            uniform = -weight @ logs.mean(1)
            total = (1 - doubt) * weight.sum() * labelled + doubt * uniform
            (gradient,) = torch.autograd.grad(total, logits)
        probabilities = logits.detach().softmax(1)
        centred = block - torch.einsum("mrc,rc->mr", block, probabilities)[..., None]
        spread = (centred * probabilities.mul_(weight[:, None]).sqrt_()).flatten(1)
        loss += total.item()
        slope += (centred.flatten(1) @ gradient.flatten()).cpu().numpy()
        curvature += (spread @ spread.T).cpu().numpy()
    return loss, slope, curvature


def _bounded_step(
    point: np.ndarray, slope: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """Minimise the quadratic model, one coordinate at a time, staying above zero.

    This takes milliseconds, and importing scipy's solver a third of a second.
    """
    step = np.zeros_like(point)
    for _ in range(1 if len(point) == 1 else 200):
        for k in range(len(point)):
            move = -(slope[k] + curvature[k] @ step) / curvature[k, k]
            step[k] = max(step[k] + move, -point[k])
    return step
