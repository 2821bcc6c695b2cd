"""Estimate a character n-gram model from text, with Kneser-Ney smoothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oakgall.geometry import Array
from oakgall_services.htr.ngrams import STEPS_A_NAT, WORD, NgramModel, code_points, hash_words, hashes_of

# Other text is spelt less like the pages than their own transcriptions are, and there is mostly more of it.
_WEIGHTS = np.array([1, 0.2], np.float32)
# What an n-gram gives up to shorter ones grows slowly with its count.
_DISCOUNT, _DISCOUNT_GROWTH = 0.9, 0.2
_LONGEST_ALWAYS_KEPT = 3


@dataclass(frozen=True)
class _Grams:
    """The distinct n-grams of one length."""

    keys: Array
    # A row for the transcriptions, and one for the other text.
    counts: Array
    # Where each stands among those one shorter: without its last letter, and without its first.
    context: Array
    ending: Array


def count_model(transcribed: Sequence[str], other: Sequence[str] = (), most_entries: int = 350_000) -> NgramModel:
    """The long n-grams that tell least are dropped until `most_entries` are left. The words are the lexicon."""
    texts = ["".join(f"\n{line}" for line in lines) for lines in (transcribed, other)]
    levels = _levels(*texts)
    chances, _ = _estimate(levels, [np.ones(len(level.keys), bool) for level in levels])
    kept = _most_telling(levels, chances, most_entries)
    chances, leftovers = _estimate(levels, kept)
    keys, order = np.unique(np.concatenate([level.keys for level in levels])[np.concatenate(kept)], return_index=True)
    rows = np.column_stack([np.concatenate(chances[1:]), np.concatenate(leftovers[1:])])[np.concatenate(kept)][order]
    costs = np.clip(np.rint(-np.log(rows) * STEPS_A_NAT), 0, 255).astype(np.uint8)
    return NgramModel(keys, costs, np.unique(hash_words(list({*WORD.findall("".join(texts))}))))


def _levels(transcribed: str, other: str) -> list[_Grams]:
    levels, shorter = [], np.zeros(len(transcribed) + len(other), np.intp)
    for hashes in hashes_of(code_points(transcribed + other))[1:]:
        keys, first, places = np.unique(hashes, return_index=True, return_inverse=True)
        counts = [np.bincount(part, minlength=len(keys)) for part in np.split(places, [len(transcribed)])]
        levels.append(_Grams(keys, np.array(counts, np.float32), shorter[first - 1], shorter[first]))
        shorter = places
    return levels


def _discounted(counts: Array) -> Array:
    return np.asarray(_WEIGHTS @ (counts - _DISCOUNT * counts.clip(max=30) ** _DISCOUNT_GROWTH))


def _estimate(levels: list[_Grams], kept: list[Array]) -> tuple[list[Array], list[Array]]:
    """By length from 0: the chance of each n-gram's last letter, and the share that it leaves to shorter contexts."""
    counts = [levels[-1].counts]
    for level, longer, is_kept in zip(levels[-2::-1], levels[:0:-1], kept[:0:-1], strict=True):
        # An n-gram counts once for each longer one that is kept, and takes over all the count of those that are not.
        passed_on = np.where(is_kept, counts[0] > 0, counts[0])
        counts.insert(0, np.array([np.bincount(longer.ending, row, len(level.keys)) for row in passed_on]))
    chances, leftovers = [np.array([1 / len(levels[0].keys)])], []
    for level, own_counts, is_kept in zip(levels, counts, kept, strict=True):
        totals = np.bincount(level.context, _WEIGHTS @ own_counts)[level.context]
        own = _discounted(own_counts) * is_kept / totals.clip(min=1e-9)
        leftovers.append(1 - np.bincount(level.context, own, len(chances[-1])))
        chances.append(own + leftovers[-1][level.context] * chances[-1][level.ending])
    return chances, [*leftovers, np.ones(len(levels[-1].keys))]


def _most_telling(levels: list[_Grams], chances: list[Array], most_entries: int) -> list[Array]:
    """An n-gram tells as much as it is frequent, and likelier than its ending makes it."""
    gains = []
    for level, own, shorter in zip(levels, chances[1:], chances, strict=False):
        ratio = (own / shorter[level.ending]).clip(min=1)
        gains.append(_discounted(level.counts) * (np.log(ratio) - 1 + 1 / ratio))
    # A context must be there to hold the cost of backing off from it.
    for index in range(len(levels) - 1, 0, -1):
        np.maximum.at(gains[index - 1], levels[index].context, gains[index])
    for gain in gains[:_LONGEST_ALWAYS_KEPT]:
        gain[:] = np.inf
    ranked = np.sort(np.concatenate(gains))[::-1]
    too_little = ranked[most_entries] if most_entries < len(ranked) else -1
    return [(gain > too_little) | np.isinf(gain) for gain in gains]
