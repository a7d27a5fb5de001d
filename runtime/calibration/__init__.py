"""From held-out rows to a head's prior, temperature, guard and threshold."""

from .calibrating import CalibrationSettings, calibrate
from .threshold import Calibration

__all__ = ["Calibration", "CalibrationSettings", "calibrate"]
