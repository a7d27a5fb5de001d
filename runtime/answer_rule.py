"""What sets a run's answers, as evaluations and exported files state it."""

from typing import Any

from .run import Run


def answer_rule(run: Run, accuracy: float | None = None) -> dict[str, Any]:
    """The threshold is None where the level predictor decides, and the accuracy is
    None unless the threshold was calibrated for it."""
    threshold, calibration = run.threshold(accuracy), run.calibration
    if threshold is None and run.blueprint.level_predictor:
        calibration = None
    elif threshold is None:
        threshold = run.head.threshold.item()
    return {
        "threshold": threshold,
        "accuracy": calibration and (accuracy or calibration.accuracy),
        "guaranteed": calibration is not None and calibration.guaranteed,
    }
