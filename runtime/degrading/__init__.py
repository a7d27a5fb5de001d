"""Build the second paper's data: distorted photos with model-labelled levels."""

from .build import Degraded, degrade

__all__ = ["Degraded", "degrade"]
