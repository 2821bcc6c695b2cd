"""The recogniser's output in the compact form that the contract carries."""

import numpy as np

from oakgall.geometry import Array
from oakgall.strips import OVERHANG, Placement
from oakgall.v1.page_pb2 import Lattice
from oakgall_services.htr.alphabet import COLUMNS_A_FRAME, Alphabet
from oakgall_services.htr.beam import choices_of


def lattice_of(log_chances: Array, alphabet: Alphabet, placement: Placement) -> Lattice:
    symbols, scores, step_of_frame = choices_of(log_chances)
    is_likely = np.isfinite(scores)
    columns = COLUMNS_A_FRAME * step_of_frame.searchsorted(np.arange(len(symbols)))
    letters = "\N{EMPTY SET}" + alphabet.letters
    return Lattice(
        letters="".join(letters[symbol] for symbol in symbols[is_likely]),
        costs=np.rint(-16 * scores[is_likely]).astype(int).tolist(),
        sizes=is_likely.sum(axis=1).tolist(),
        starts=np.clip(1000 * (columns - OVERHANG) // (placement.width - 2 * OVERHANG), 0, 1000).tolist(),
    )
