import json

import numpy as np
import pytest

from oakgall.bidi import mirror_line
from oakgall_services.htr.alphabet import Alphabet, extend, training_text
from oakgall_services.htr.alternatives import readings_of
from oakgall_services.htr.counting import count_model
from oakgall_services.htr.decoding import Decoder, log_chances_of
from oakgall_services.htr.engines import CtcEngine
from oakgall_services.htr.ngrams import NgramModel, code_points
from oakgall_services.htr.scribal import scribal_lines

LETTERS = extend("", ["e\u0301"])
ENGLISH, FRENCH = (count_model([text] * 20) for text in ("the hand that holds the pen", "la main qui tient la plume"))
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
    the, hand = DECODER.confidences(words, language)[0]
    assert the > hand


def test_a_letter_that_was_nearly_written_lowers_its_words_confidence():
    plain = frames(*"the hand")
    doubtful = plain.copy()
    doubtful[-1, [0, *Alphabet(LETTERS).encode(",")]] = np.log([0.7, 0.3])
    weights = json.loads((CtcEngine.built_in_models / "default/model.json").read_text())["settings"]["confidence"]

    def confidences(weights):
        decoder = Decoder({"alphabet": LETTERS, "confidence": weights}, {"english": ENGLISH})
        return decoder.confidences(decoder.greedy([plain, doubtful]), "english")

    (the, hand), (same, nearly_with_comma) = confidences(weights)
    assert (same, nearly_with_comma < hand - 0.05) == (pytest.approx(the), True)
    # A stored model without a weight for this keeps its confidences.
    assert np.array(confidences(weights[:7])) == pytest.approx(np.array(confidences([*weights[:7], 0])))


def test_the_language_follows_the_page():
    words, language = DECODER.decode([frames(*"la main tient e\u0301")])
    assert (texts(words), language) == (["la main tient e\u0301"], "french")


def test_misread_letters_do_not_hand_the_page_to_the_vaguest_language():
    vague = count_model(["".join(np.random.default_rng(0).choice([*"abcdefghijklmnopqrstuvwxyz "], 300))])
    decoder = Decoder({"alphabet": LETTERS}, {"english": ENGLISH, "vague": vague})
    assert decoder.likeliest_language([frames(*"the hand zqx holds wvk pen jyb")]) == "english"


@pytest.mark.parametrize("history", ["", "the h", "pen pen", "xq"])
@pytest.mark.parametrize("entries", [100, 1000])
def test_the_next_letters_probabilities_add_up_to_one(history, entries):
    model = count_model(["the hand that holds the pen"] * 20, ["the hen had ten pens", "a pale land"], entries)
    letters = np.unique(code_points("the hand that holds the pen\n"))
    contexts = model.line_starts(len(letters))
    for letter in code_points(history):
        _, contexts = model.step(contexts, np.full(len(letters), letter))
    assert np.exp(-model.step(contexts, letters)[0]).sum() == pytest.approx(1, abs=0.08)
    assert len(model.keys) <= entries


def test_transcriptions_outweigh_twice_as_much_other_text():
    model = count_model(["the olde hand"] * 20, ["the old hand"] * 40)
    assert model.mean_cost("the olde hand") < model.mean_cost("the old hand")


def test_an_edition_teaches_the_abbreviations_and_spellings_of_manuscripts():
    edition = "[12] Verba justorum et vitae perpetuae, quod est donum. " * 300
    lines = [training_text(line) for line in scribal_lines(edition)]
    assert {"Uerba", "iustorum", "iustoꝵ", "et", "⁊", "uite", "ꝑpetue", "qđ", "donu\u0303"} <= {
        *" ".join(lines).split()
    }
    assert not set("vVj[]12,") & set("".join(lines))
    assert max(map(len, lines)) <= 70


def test_editorial_marks_are_not_taught():
    assert training_text("M^e  l’an ..... ⟦x⟧ é") == "Me l'an x e\u0301"
    assert training_text("le XXX jour") == ""


def test_a_word_in_the_lexicon_wins_a_close_call():
    line = frames(*"to Lord", ("a", "e"), *"t")
    model = count_model(["xyz"] * 9)
    listed = NgramModel(model.keys, model.costs, count_model(["LORDET"]).words)
    assert [texts(Decoder({"alphabet": LETTERS}, {"own": each}).decode([line])[0]) for each in (model, listed)] == [
        ["to Lordat"],
        ["to Lordet"],
    ]


def test_the_language_model_does_not_pull_a_year_to_those_it_knows():
    decoder = Decoder({"alphabet": LETTERS}, {"own": count_model(["in 1914"] * 50)})
    line = frames(*"in 1", "7", *"14")
    line[12:14, Alphabet(LETTERS).encode("9")[0]] = -2
    assert texts(decoder.decode([line])[0]) == ["in 1714"]


def test_a_letter_that_fine_tuning_added_is_not_ruled_out():
    alphabet = Alphabet(LETTERS + "ƿ")
    line = np.full((4, len(alphabet)), -20, np.float32)
    line[range(4), alphabet.encode("hƿnd")], line[1, alphabet.encode("a")] = 0, -4
    decoder = Decoder({"alphabet": alphabet.letters}, {"english": count_model(["hand", "hind", "nd"])})
    assert texts(decoder.decode([line])[0]) == ["hƿnd"]


def test_a_words_readings_share_its_probability():
    readings = readings_of(frames(("b", "h"), *"an", ("d", "k")), Alphabet(LETTERS), None)
    assert (max(readings, key=readings.get), sum(readings.values())) == ("band", pytest.approx(1))
    assert {"hand", "bank", "hank"} <= readings.keys()


@pytest.mark.parametrize(
    ("logical", "from_the_left"),
    [
        ("אב גד", "דג בא"),
        ("אב 12.5 (גד)", "(דג) 12.5 בא"),
        ("سنة 1342م في New York مدينة", "ةنيدم New York يف م1342 ةنس"),
        ("plain 12", "plain 12"),
    ],
)
def test_right_to_left_text_is_learnt_as_it_stands_and_comes_back_in_logical_order(logical, from_the_left):
    assert (training_text(logical), mirror_line(from_the_left)) == (from_the_left, logical)
