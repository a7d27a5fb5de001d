"""What a head's guard must make of one row, worked out node by node."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor


def guarded(
    weights: Mapping[str, Tensor],
    features: Tensor,
    chain: Sequence[int],
    sums: Sequence[float],
) -> tuple[list[float], float]:
    """The probabilities of the chain's nodes, and the row's familiarity."""
    guard = {key.removeprefix("guard."): value for key, value in weights.items()}
    centred = (features - guard["centre"]) * guard["scale"]
    unit = centred / centred.norm().clamp(min=1e-12)
    own = float(unit @ guard["prototypes"][chain[-1]])
    nearest = max([own, *(float(unit @ one) for one in guard["coarse_prototypes"])])
    for vector, (least, most) in zip(
        (features, centred), guard["lengths"], strict=True
    ):
        if not least <= vector.norm() <= most:
            own = nearest = -100.0
    probabilities, named = [], 1.0
    for node, total in zip(chain, sums, strict=True):
        kind, similarity = (0, own) if node == chain[-1] else (1, nearest)
        odds = math.log((total + 1e-4) / (1 - total + 1e-4))
        trained = guard["slopes"][kind] @ features.new_tensor([similarity, odds, 1])
        if len(guard["named_bias"]):
            row = guard["named_rows"][1 + node]
            named *= float(
                (
                    features @ guard["named_weight"][row] + guard["named_bias"][row]
                ).sigmoid()
            )
        probabilities.append(total * float(trained.sigmoid()) * named)
    probabilities[-1] = min(probabilities)
    steps = list(pairwise(guard["quantiles"].tolist()))
    passed = (min(max((nearest - low) / (high - low), 0), 1) for low, high in steps)
    return probabilities, sum(passed) / len(steps)


def random_guard(nodes: int, classes: int, width: int, kind: int) -> dict[str, Tensor]:
    """The state of a guard. Kind 0 is unfitted, and kind 2 has seen coarse labels."""
    coarse = 3 * (kind == 2)
    state = {
        "centre": torch.randn(width) / 4,
        "scale": torch.rand(width) + 0.5,
        "lengths": torch.tensor([[0.3, 2.0], [0.4, 1.8]]) * width**0.5,
        "prototypes": torch.randn(classes, width),
        "coarse_prototypes": torch.randn(coarse, width),
        "quantiles": torch.randn(6).sort().values - 0.5,
        "slopes": torch.rand(2, 3) * torch.tensor([2.0, 0.5, 4.0]),
        "least_threshold": torch.tensor([0.7]),
        "named_weight": torch.randn(coarse, width) / width,
        "named_bias": torch.randn(coarse) + 3,
        "named_rows": torch.randint(3, (1 + nodes,)),
    }
    return state if kind else {}
