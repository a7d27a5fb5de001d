"""Set a head's temperature, prior and threshold from its logits on held-out rows."""

from .calibrating import CalibrationSettings, calibrate
from .threshold import Calibration

__all__ = ["Calibration", "CalibrationSettings", "calibrate"]
