"""Fit a generated head to features, with nothing to tune."""

from .dispatch import fit
from .result import FitSettings, Fitted, held_out_logits

__all__ = ["FitSettings", "Fitted", "fit", "held_out_logits"]
