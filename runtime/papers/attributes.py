"""Set the attribute layer from the class x attribute matrix."""

import torch
from torch.nn import functional

from ..calibration.held_out import HeldOut
from ..heads import Head

SLOPES = (1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0)
FIRST_SLOPE = 4.0


@torch.no_grad()
def set_attribute_layer(head: Head, slope: float = FIRST_SLOPE) -> None:
    """Assert an attribute where the classes that have it hold most of the probability.

    Attributes follow from the class, so given true probabilities no rule errs less.
    """
    (layer,) = head.layers("attribute")
    layer.bias.zero_()
    layer.weight.zero_()
    layer.weight[:, : head.out_features] = slope * (2 * head.class_attributes.T - 1)


@torch.no_grad()
def fit_attribute_layer(head: Head, held_out: HeldOut) -> float:
    """For a calibrated head. Held-out rows choose the slope, which is returned."""
    rows = held_out.select(held_out.targets < head.out_features)
    slope, matrix = FIRST_SLOPE, head.class_attributes.float()
    if len(rows):
        probabilities = head.probabilities(rows.logits.to(matrix.device))
        votes, truth = probabilities @ (2 * matrix - 1), matrix[rows.targets]
        loss = functional.binary_cross_entropy_with_logits
        slope = min(SLOPES, key=lambda slope: loss(slope * votes, truth).item())
    set_attribute_layer(head, slope)
    return slope
