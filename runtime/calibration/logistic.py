"""Logistic regression on a few columns."""

import numpy as np

STEPS = 25


def fit_logistic(
    columns: np.ndarray, positive: np.ndarray, negative: np.ndarray, bias: float
) -> np.ndarray:
    """Slopes, none below zero, and then a bias. Each row counts as so many `positive`
    and `negative` ones. With few rows the slopes stay near 0, and the bias near `bias`.
    """
    spread = np.append(columns.std(0) + 1e-6, 1) if len(columns) else 1.0
    centre = np.append(columns.mean(0), 0) if len(columns) else 0.0
    inputs = (np.column_stack((columns, np.ones(len(columns)))) - centre) / spread
    start = np.append(np.zeros(columns.shape[1]), bias)
    free, precision = np.ones(len(start), bool), 0.25
    while True:
        weights = start.copy()
        for _ in range(STEPS):
            chance = 1 / (1 + np.exp(-(inputs @ weights).clip(-30, 30)))
            slope = inputs.T @ (negative * chance - positive * (1 - chance))
            slope += precision * (weights - start)
            bend = (
                inputs.T * np.abs(positive + negative) * chance * (1 - chance)
            ) @ inputs
            bend += precision * np.eye(len(start))
            step = np.linalg.solve(bend[free][:, free], slope[free])
            weights[free] -= step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-5:
                break
        if (weights[:-1] >= 0).all():
            break
        free[:-1] &= weights[:-1] > 0
    weights = weights / spread
    weights[-1] -= np.sum(weights * centre)
    return weights
