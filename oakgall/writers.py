"""Comparing hands by their embeddings. No model is needed for it, so the gateway does it too."""

from collections.abc import Mapping, Sequence

import numpy as np

from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.v1.page_pb2 import Writer, WriterMatch


def same_hand_log_odds(these: Sequence[Writer], those: Sequence[Writer]) -> Array:
    """A row for each of `these` and a column for each of `those`, at even prior odds."""
    if len(models := {each.model for each in (*these, *those)}) > 1:
        raise BadInput(f"embeddings of different models cannot be compared: {', '.join(sorted(models))}")
    products = np.array([each.embedding for each in these]) @ np.array([each.embedding for each in those]).T
    return np.asarray(these[0].slope * (products - these[0].midpoint))


def same_hand_chance(one: Writer, other: Writer) -> float:
    return float((1 + np.tanh(same_hand_log_odds([one], [other])[0, 0] / 2)) / 2)


def identify(writer: Writer, references: Mapping[str, Sequence[Writer]]) -> list[WriterMatch]:
    """Each name with its probability, best first. What the scores leave to 1 is the chance of none of these."""
    odds = np.exp([same_hand_log_odds([writer], samples).max() for samples in references.values()])
    scores = odds / (odds.sum() + len(odds))
    matches = [WriterMatch(name=name, score=round(score, 4)) for name, score in zip(references, scores, strict=True)]
    return sorted(matches, key=lambda match: -match.score)
