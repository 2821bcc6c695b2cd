"""Logistic regression, for turning scores into probabilities."""

import numpy as np

from oakgall.geometry import Array


def chance_of(log_odds: Array) -> Array:
    return np.asarray(0.5 + np.tanh(log_odds / 2) / 2)


def fit(rows: Array, is_true: Array, weights: Array | None = None, caution: float = 1.0) -> Array:
    """The factors that make log odds of a row. `caution` pulls them toward 0."""
    factors, counts = np.zeros(rows.shape[1]), np.ones(len(rows)) if weights is None else weights
    for _ in range(20):
        guess = chance_of(rows @ factors)
        curvature = rows.T * (counts * guess * (1 - guess)) @ rows + caution * np.eye(len(factors))
        factors += np.linalg.solve(curvature, rows.T @ (counts * (is_true - guess)) - caution * factors)
    return factors
