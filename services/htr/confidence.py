"""From the network's sureness of a word to the chance that the word is right."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oakgall import logistic
from oakgall.geometry import Array

SIGNS = 8
_FLOOR = 0.01
_LEAST_WORDS_TO_FIT = 400


def signs_of(measures: Array, is_known: Array) -> Array:
    """A row for each word of a line. A hand that is hard all along the line makes each word less certain.

    `measures` has each word's evidence, length and stray chances.
    """
    evidence, lengths, strays = measures.T
    doubt = np.log(_FLOOR - evidence)
    around = np.log(_FLOOR - evidence.sum() / lengths.sum())
    ones = np.ones(len(evidence))
    # A stored model may have weights for only the first signs, so new ones go last.
    signs = [ones, doubt, evidence.clip(min=-8), around * ones, np.log(lengths), is_known, lengths < 3]
    return np.column_stack([*signs, np.log(_FLOOR + strays)])


def chances(settings: Mapping[str, Any], signs: Array) -> Array:
    if weights := settings.get("confidence"):
        return logistic.chance_of(signs[:, : len(weights)] @ weights)
    evidence = _FLOOR - np.exp(signs[:, 1])
    return np.asarray(np.interp(evidence, *curve) if (curve := settings.get("calibration")) else np.exp(evidence))


def fit(signs: Sequence[Array], is_right: Sequence[bool]) -> list[float] | None:
    """With few words there are no weights, since the starting model's weights are the better guess."""
    if len(is_right) < _LEAST_WORDS_TO_FIT:
        return None
    return list(logistic.fit(np.vstack(signs), np.array(is_right)).round(4).tolist())
