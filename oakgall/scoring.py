"""The measures that training and `oakgall eval` report. All are percentages unless their name says otherwise."""

from collections.abc import Sequence

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein

from oakgall import geometry
from oakgall.geometry import Array
from oakgall.page import plain

Scores = dict[str, float]


def error_rates(pairs: Sequence[tuple[str, str]]) -> Scores:
    """Character and word error rates over (truth, reading) pairs, after both are brought to one convention."""
    texts = [(plain(truth), plain(reading)) for truth, reading in pairs if plain(truth)]
    words = [(truth.split(), reading.split()) for truth, reading in texts]
    return {"cer": _edit_rate(texts), "wer": _edit_rate(words), "lines": len(texts)}


def _edit_rate(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> float:
    return 100 * sum(Levenshtein.distance(*pair) for pair in pairs) / max(1, sum(len(truth) for truth, _ in pairs))


def baseline_f(pages: Sequence[tuple[Sequence[Array], Sequence[Array]]]) -> Scores:
    """Precision, recall and F over each page's (true, found) baselines, in the manner of the cBAD competition."""
    precision, recall = (100 * np.mean([_match_baselines(*page) for page in pages], axis=0)).tolist()
    return {"precision": precision, "recall": recall, "f": 2 * precision * recall / max(precision + recall, 1e-9)}


def _match_baselines(true: Sequence[Array], found: Sequence[Array]) -> tuple[float, float]:
    """Recall asks only that some line passes near. Precision pairs lines off, so splits and merges cost."""
    if not (len(true) and len(found)):
        return float(not len(found)), float(not len(true))
    true, found = (
        [geometry.resample(line, max(2, int(geometry.length_of(line) / 5))) for line in side] for side in (true, found)
    )
    probes = np.vstack([geometry.resample(line, 9) for line in true])
    spacing = np.array([np.median(_distances(probes, line).reshape(-1, 9), axis=1) for line in true])
    np.fill_diagonal(spacing, np.inf)
    tolerance = max(3.0, np.median(spacing.min(axis=0)) / 4) if len(true) > 1 else 10.0

    def nearness(points: Array, line: Array) -> Array:
        """1 within the tolerance, falling to 0 at three times that."""
        return np.asarray(np.clip(1.5 - _distances(points, line) / (2 * tolerance), 0, 1))

    lows, highs = np.array([line.min(axis=0) for line in found]), np.array([line.max(axis=0) for line in found])
    recalls, fits = [], []
    for row, line in enumerate(true):
        is_near = ((lows < line.max(axis=0) + 3 * tolerance) & (highs > line.min(axis=0) - 3 * tolerance)).all(axis=1)
        near = np.flatnonzero(is_near).tolist()
        recalls.append(nearness(line, np.vstack([found[column] for column in near])).mean() if near else 0)
        fits += [(float(nearness(found[column], line).mean()), row, column) for column in near]
    paired: dict[int, int] = {}
    matched = 0.0
    for fit, row, column in sorted(fits, reverse=True):
        if row not in paired and column not in paired.values():
            paired[row], matched = column, matched + fit
    return matched / len(found), float(np.mean(recalls))


def _distances(points: Array, others: Array) -> Array:
    """From each point to the nearest of the others."""
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1)
    return np.asarray(np.sqrt(squares.min(axis=1).clip(min=0)))


def ink_scores(true: Array, found: Array) -> Scores:
    """F-measure, PSNR in decibels and distance-reciprocal distortion of two boolean ink masks, as in DIBCO."""
    wrong = true != found
    rows, columns = np.mgrid[-2:3, -2:3]
    distance = np.hypot(rows, columns)
    kernel = np.divide(1, distance, out=np.zeros((5, 5)), where=distance > 0)
    ink_near, paper_near = (
        cv2.filter2D(side.astype(np.float64), -1, kernel / kernel.sum(), borderType=cv2.BORDER_CONSTANT)
        for side in (true, ~true)
    )
    height, width = true.shape[0] // 8, true.shape[1] // 8
    # A block is judged without its last row and column, as doxapy does, so that the figures can be compared.
    blocks = true[: 8 * height, : 8 * width].reshape(height, 8, width, 8)[:, :7, :, :7].sum(axis=(1, 3))
    return {
        "f": float(200 * (true & found).sum() / max(1, true.sum() + found.sum())),
        "psnr": float(-10 * np.log10(max(wrong.mean(), 1e-10))),
        "drd": float(np.where(found, paper_near, ink_near)[wrong].sum() / max(1, ((blocks > 0) & (blocks < 49)).sum())),
    }


def years_outside(year: float, first: int, last: int) -> float:
    return max(first - year, year - last, 0)


def retrieval_scores(embeddings: Array, writers: Sequence[str]) -> Scores:
    """Each unit vector looks for its writer among the others: top-1 and mean average precision.

    A zero vector stands for no answer, and counts as a miss.
    """
    names = np.array(writers)
    top, precisions = [], []
    for index, vector in enumerate(embeddings):
        others = np.delete(np.arange(len(names)), index)
        ranks = 1 + np.flatnonzero(names[others[np.argsort(-embeddings[others] @ vector)]] == names[index])
        if len(ranks):
            top.append(vector.any() and ranks[0] == 1)
            precisions.append(vector.any() * np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return {
        "top1": 100 * float(np.mean(top or [0])),
        "map": 100 * float(np.mean(precisions or [0])),
        "queries": len(top),
    }
