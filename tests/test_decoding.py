import numpy as np
import pytest

from oakgall_services.htr.alphabet import Alphabet, extend, training_text
from oakgall_services.htr.decoding import Decoder, log_chances_of
from oakgall_services.htr.ngrams import NgramModel, code_points

LETTERS = extend("", ["e\u0301"])
ENGLISH, FRENCH = (
    NgramModel.count([text] * 20) for text in ("the hand that holds the pen", "la main qui tient la plume")
)
DECODER = Decoder({"alphabet": LETTERS}, {"english": ENGLISH, "french": FRENCH})


def frames(*choices):
    """Two frames for each letter and then a blank. A tuple offers two letters, the first a little likelier."""
    logits = np.zeros((3 * len(choices), len(LETTERS) + 1), np.float32)
    logits[2::3, 0] = 20
    for index, choice in enumerate(choices):
        for rank, symbol in enumerate(Alphabet(LETTERS).encode("".join(choice))):
            logits[3 * index : 3 * index + 2, symbol] = 20 - 0.3 * rank
    return log_chances_of(logits)


def texts(lines):
    return [" ".join(word.text for word in words) for words in lines]


def test_the_language_model_settles_doubts_and_leaves_what_is_clear():
    lines = [frames(*"the ", ("b", "h"), *"and"), frames(*"the band 1771 zzz"), frames(" ")]
    assert texts(DECODER.greedy(lines)) == ["the band", "the band 1771 zzz", ""]
    words, language = DECODER.decode(lines)
    assert (texts(words), language) == (["the hand", "the band 1771 zzz", ""], "english")
    assert DECODER.confidence(words[0][0]) > DECODER.confidence(words[0][1])


def test_the_language_follows_the_page_and_text_is_nfc():
    words, language = DECODER.decode([frames(*"la main tient e\u0301")])
    assert (texts(words), language) == (["la main tient é"], "french")


@pytest.mark.parametrize("history", ["", "the h", "pen pen", "xq"])
def test_the_next_letters_probabilities_add_up_to_one(history):
    letters = np.unique(code_points("the hand that holds the pen\n"))
    contexts = ENGLISH.line_starts(len(letters))
    for letter in code_points(history):
        _, contexts = ENGLISH.step(contexts, np.full(len(letters), letter))
    assert np.exp(-ENGLISH.step(contexts, letters)[0]).sum() == pytest.approx(1, abs=0.08)


def test_editorial_marks_are_not_taught():
    assert training_text("M^e  l’an ..... ⟦x⟧ é") == "Me l'an x e\u0301"
    assert training_text("le XXX jour") == ""
