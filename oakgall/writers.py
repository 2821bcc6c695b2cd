"""Comparing hands by their embeddings. No model is needed for it, so the gateway does it too."""

from collections.abc import Mapping, Sequence

import numpy as np

from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.logistic import chance_of
from oakgall.v1.page_pb2 import Writer, WriterMatch

# Log odds. Neighbouring passages are mostly by one hand, so it takes more than even odds to part them.
_LEAST_FOR_ONE_HAND = -1.5
_WRITERS_FOR_A_CROWD = 8


def same_hand_log_odds(these: Sequence[Writer], those: Sequence[Writer]) -> Array:
    """A row for each of `these` and a column for each of `those`, at even prior odds."""
    _check_models([*these, *those])
    return _log_odds(
        these[0], np.array([each.embedding for each in these]), np.array([each.embedding for each in those])
    )


def same_hand_chance(one: Writer, other: Writer) -> float:
    return float(chance_of(same_hand_log_odds([one], [other]))[0, 0])


def identify(writer: Writer, references: Mapping[str, Sequence[Writer]]) -> list[WriterMatch]:
    """Each name with its probability, best first. What the scores leave to 1 is the chance of none of these.

    The whole page has half of the vote. Its passages, if it has any, share the other half by their lengths.
    """
    samples = [each for own in references.values() for each in own]
    _check_models([writer, *samples])
    voters = np.array([writer.embedding, *(passage.embedding for passage in writer.passages)])
    pairs = _log_odds(writer, voters, np.array([each.embedding for each in samples]))
    sizes = np.array([len(own) for own in references.values()])
    log_odds = np.maximum.reduceat(pairs, sizes.cumsum() - sizes, axis=1)
    if len(references) >= _WRITERS_FOR_A_CROWD:
        # All hands in one unusual script look alike. At most one writer is the right one, so the rest show by how much.
        log_odds -= np.maximum(np.sort(log_odds, axis=1)[:, -1 - len(references) // 4, None], 0)
    odds = np.exp(log_odds)
    votes = odds / (odds.sum(axis=1, keepdims=True) + len(references))
    scores = np.average(votes, axis=0, weights=[1, *(passage.weight for passage in writer.passages)])
    matches = [WriterMatch(name=name, score=round(score, 4)) for name, score in zip(references, scores, strict=True)]
    return sorted(matches, key=lambda match: -match.score)


def add_matches(writer: Writer, references: Mapping[str, Sequence[Writer]]) -> None:
    writer.matches.extend(identify(writer, references))
    writer.none_of_these = round(max(0.0, 1 - sum(match.score for match in writer.matches)), 4)


def hands_among(pages: Sequence[Writer]) -> list[int]:
    """A number for each passage of the pages, the same for those in one hand. 1 has written the most."""
    passages = [passage for page in pages for passage in page.passages]
    if not passages:
        return []
    _check_models(pages)
    vectors, weights = (
        np.array([each.embedding for each in passages]),
        np.array([each.weight + 1e-9 for each in passages]),
    )
    # Each hand is the mean of its passages, so a long book costs passages times hands, and not passages squared.
    hands, means = np.zeros(len(passages), int), vectors[:0]
    sizes: list[float] = []
    for index in np.argsort(-weights, kind="stable").tolist():
        fits = _log_odds(pages[0], vectors[index], means)
        if not len(fits) or fits.max() < _LEAST_FOR_ONE_HAND:
            hands[index], means, sizes = len(sizes), np.vstack([means, vectors[index]]), [*sizes, 0.0]
        else:
            hands[index] = fits.argmax()
        sizes[hands[index]] += weights[index]
        means[hands[index]] += (vectors[index] - means[hands[index]]) * weights[index] / sizes[hands[index]]
    hands = _log_odds(pages[0], vectors, means / np.linalg.norm(means, axis=1, keepdims=True)).argmax(axis=1)
    return list((1 + np.argsort(np.argsort(-np.bincount(hands, weights), kind="stable"))[hands]).tolist())


def _log_odds(scale: Writer, these: Array, those: Array) -> Array:
    return np.asarray(scale.slope * (these @ those.T - scale.midpoint))


def _check_models(writers: Sequence[Writer]) -> None:
    if len(models := {each.model for each in writers}) > 1:
        raise BadInput(f"embeddings of different models cannot be compared: {', '.join(sorted(models))}")
