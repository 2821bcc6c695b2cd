"""A character n-gram model, made to be looked up for many hypotheses at once.

An n-gram is known only by a 32-bit hash of its NFD code points, so a model does not depend on a recogniser's alphabet.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from oakgall.errors import BadInput
from oakgall.geometry import Array

ORDER = 7
SUFFIX = ".lm.safetensors"
# Costs are negative log probabilities, stored in one byte each.
STEPS_A_NAT = 16
_UNSEEN_COST = 14.0
SEED = np.uint32(0x811C9DC5)

# Shorter words say nothing, since nearly any two letters are a word somewhere.
_LETTER = re.compile(r"[^\W\d_]|[\u0300-\u036f\u1dc0-\u1dff]")
WORD, _LONGEST_WORD = re.compile(f"(?:{_LETTER.pattern}){{3,}}"), 24


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), dtype="<u4")


def extended(hashes: Array, letters: Array) -> Array:
    mixed = (hashes ^ letters) * np.uint32(0x9E3779B1)
    return np.asarray(mixed ^ (mixed >> np.uint32(15)))


def word_letters(text: str) -> Array:
    """Code points as the lexicon sees them: in lower case, and 0 for all that ends a word."""
    return code_points(
        text.translate({ord(each): each.lower()[0] if _LETTER.match(each) else "\0" for each in set(text)})
    )


def hash_words(words: Sequence[str]) -> Array:
    """Of each word's letters, without the punctuation around them."""
    letters = word_letters("".join(word[:_LONGEST_WORD].ljust(_LONGEST_WORD) for word in words))
    hashes = np.full(len(words), SEED)
    for column in letters.reshape(-1, _LONGEST_WORD).T:
        hashes = np.where(column, extended(hashes, column), hashes)
    return hashes


def hashes_of(letters: Array) -> Array:
    """Row k holds, for each position, the hash of the k letters that end there."""
    hashes = np.full((ORDER + 1, len(letters)), SEED)
    for length in range(1, ORDER + 1):
        hashes[length] = extended(np.roll(hashes[length - 1], 1), letters)
    return hashes


@dataclass(frozen=True)
class Contexts:
    """By hypothesis and length from 0: the hash of its last letters, and the cost of backing off from them."""

    hashes: Array
    backoffs: Array

    def __getitem__(self, rows: Array) -> "Contexts":
        return Contexts(self.hashes.take(rows, axis=0), self.backoffs.take(rows, axis=0))


class NgramModel:
    def __init__(self, keys: Array, costs: Array, words: Array | None = None) -> None:
        """`keys` is sorted. `costs` has two columns: of an n-gram's last letter, and of backing off from it.

        `words` is the lexicon, as sorted hashes.
        """
        self.keys, self.costs = keys, costs
        self.words = words if words is not None and len(words) else np.zeros(1, np.uint32)
        # Hashes are spread evenly, so a key's leading bits say nearly where it stands.
        self._shift = 32 - len(keys).bit_length()
        sizes = np.bincount(keys >> self._shift, minlength=2 ** len(keys).bit_length())
        self._buckets = (sizes.cumsum() - sizes).astype(np.int32)

    @classmethod
    def load(cls, path: Path) -> "NgramModel":
        try:
            return cls(**safetensors.numpy.load_file(path))
        except (safetensors.SafetensorError, TypeError) as error:
            raise BadInput(f"{path} is not a language model: {error}") from None

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({"keys": self.keys, "costs": self.costs, "words": self.words})

    def knows(self, words: Array) -> Array:
        """Whether each hash is of a word in the lexicon."""
        return np.asarray(self.words.take(self.words.searchsorted(words), mode="clip") == words)

    def has_letters(self, letters: str) -> Array:
        return np.asarray(self._look_up(extended(np.full(1, SEED), code_points(letters)))[0] != _UNSEEN_COST)

    def line_starts(self, count: int) -> Contexts:
        empty = Contexts(np.full((count, ORDER), SEED), np.zeros((count, ORDER), np.float32))
        started = self.step(empty, np.repeat(code_points("\n"), count))[1]
        started.hashes[:, 2:], started.backoffs[:, 2:] = 0, 0
        return started

    def step(self, contexts: Contexts, letters: Array) -> tuple[Array, Contexts]:
        """The cost of each hypothesis's next letter, and its contexts after that letter."""
        hashes = extended(contexts.hashes, letters[:, None])
        costs, backoffs = self._look_up(hashes)
        following = Contexts(np.empty_like(hashes), np.empty_like(backoffs))
        following.hashes[:, 0], following.hashes[:, 1:] = SEED, hashes[:, :-1]
        following.backoffs[:, 0], following.backoffs[:, 1:] = 0, backoffs[:, :-1]
        return _with_backoff(costs, contexts.backoffs), following

    def mean_cost(self, text: str, most: float = np.inf) -> float:
        """No letter counts for more than `most`."""
        costs, backoffs = self._look_up(hashes_of(code_points("\n" + text))[1:].T)
        return float(_with_backoff(costs[1:], np.pad(backoffs[:-1, :-1], ((0, 0), (1, 0)))).clip(max=most).mean())

    def _look_up(self, hashes: Array) -> tuple[Array, Array]:
        places = self._buckets.take(hashes >> self._shift)
        # Few buckets hold more than one key, and only those with more than two need a search.
        places += self.keys.take(places, mode="clip") < hashes
        further = np.flatnonzero(self.keys.take(places, mode="clip") < hashes)
        places.put(further, self.keys.searchsorted(hashes.take(further)))
        is_known = self.keys.take(places, mode="clip") == hashes
        found = self.costs.take(places, axis=0, mode="clip") * np.float32(1 / STEPS_A_NAT)
        return np.where(is_known, found[..., 0], np.float32(_UNSEEN_COST)), found[..., 1] * is_known


_LONGER = np.triu(np.ones((ORDER, ORDER), np.float32), 1)


def _with_backoff(costs: Array, backoffs: Array) -> Array:
    # Using an n-gram means backing off from every longer context. The longest known one is always the cheapest.
    return np.asarray((_LONGER @ backoffs.T + costs.T).min(axis=0))


def load_models(folder: Path) -> dict[str, NgramModel]:
    return {path.name.removesuffix(SUFFIX): NgramModel.load(path) for path in sorted(folder.glob(f"*{SUFFIX}"))}
