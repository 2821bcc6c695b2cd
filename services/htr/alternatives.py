"""Other readings of one word."""

from collections import defaultdict
from heapq import nlargest

import numpy as np

from oakgall.geometry import Array
from oakgall_services.htr.alphabet import BLANK, SPACE, Alphabet
from oakgall_services.htr.beam import choices_of
from oakgall_services.htr.ngrams import NgramModel

_BEAM = 24
_LANGUAGE_WEIGHT = 0.4


def readings_of(log_chances: Array, alphabet: Alphabet, model: NgramModel | None) -> dict[str, float]:
    """The likely readings of a word's frames, each with its share of their probability."""
    beam: dict[tuple[str, int], float] = {("", BLANK): 1.0}
    symbols, scores, _ = choices_of(log_chances)
    for offered, chances in zip(symbols.tolist(), np.exp(scores).tolist(), strict=True):
        following: dict[tuple[str, int], float] = defaultdict(float)
        for symbol, chance in zip(offered, chances, strict=True):
            for (text, last), so_far in beam.items() if chance else ():
                writes = symbol not in (BLANK, SPACE, last)
                following[text + alphabet.decode([symbol] * writes), symbol] += so_far * chance
        beam = dict(nlargest(_BEAM, following.items(), key=lambda item: item[1]))
    shares: dict[str, float] = defaultdict(float)
    for (text, _), chance in beam.items():
        shares[text] += chance
    shares.pop("", None)
    for text in shares if model else ():
        assert model
        shares[text] *= float(np.exp(-_LANGUAGE_WEIGHT * (len(text) + 2) * model.mean_cost(f" {text} ")))
    total = sum(shares.values()) or 1
    return {text: share / total for text, share in shares.items()}
