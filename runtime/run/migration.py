"""Bring the files of an earlier format up to the next."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..calibration.threshold import Steps


def from_format_1(
    manifest: dict[str, Any], state: dict[str, Tensor]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Such a run answers as it did: with no guard, and with any node at any
    probability.

    It kept a score for each held-out row, and the k-th of n gave k / (n + 1). That
    counted the root as a right answer, so it is no guarantee in today's sense.
    """
    limits = {"least_probability": torch.tensor(-1.0), "least_depth": torch.tensor(0)}
    if (old := manifest["calibration"]) is not None:
        scores = np.sort(np.array(old["scores"], np.float32))
        steps = Steps.of(scores, np.arange(1, len(scores) + 1) / (len(scores) + 1))
        new = old | {"rows": len(scores), "estimated": steps, "certified": Steps()}
        manifest = manifest | {"calibration": new}
    return manifest, state | limits
