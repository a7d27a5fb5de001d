"""Join data, encoder, fitting and calibration, for `train` and `adopt`."""
