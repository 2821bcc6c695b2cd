"""Lines made from pieces of others."""

from itertools import islice

import numpy as np
import pytest

from oakgall.training.lines import TrainingLine
from oakgall_services.htr.alphabet import Alphabet, extend
from oakgall_services.htr.splices import cuts_in, spliced

TEXTS = ["the quick brown fox", "jumps over lazy dogs"]
ALPHABET = Alphabet(extend("", TEXTS))


def line_of(text):
    """Each letter is twelve columns in the shade of its code."""
    return TrainingLine(None, np.tile(np.frombuffer(text.encode(), np.uint8).repeat(12), (60, 1)), text)


def path_of(text):
    return np.array([(0, symbol, 0) for symbol in ALPHABET.encode(text)]).ravel()


@pytest.mark.parametrize("overlooked", ["", "ku"])
def test_a_spliced_line_is_new_and_shows_what_its_text_says(overlooked):
    lines = [line_of(text) for text in TEXTS]
    paths = [path_of(text) for text in TEXTS]
    for path in paths:
        path[np.isin(path, ALPHABET.encode(overlooked))] = 0
    cuts = [cuts_in(line, path, ALPHABET) for line, path in zip(lines, paths, strict=True)]
    made = list(islice(spliced(lines, cuts, np.random.default_rng(0)), 30))
    assert len({line.text for line in made} - {*TEXTS}) > 20
    for line in made:
        inked = line.strip[0][line.strip[0] != ord(" ")]
        assert inked[::12].tobytes().decode() == line.text.replace(" ", "")


def test_a_line_that_the_model_cannot_read_is_not_cut():
    assert cuts_in(line_of(TEXTS[0]), path_of("zzz zzzzz zzzzz zzz"), ALPHABET) == []
