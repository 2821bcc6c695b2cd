"""The computations behind a collection, on lattices that are written by hand."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oakgall.errors import BadInput
from oakgall.v1.page_pb2 import Lattice, Writer
from oakgall_gateway.collections import hands
from oakgall_gateway.search.folding import fold
from oakgall_gateway.search.lattices import LINE_END, Run, joined, read_steps
from oakgall_gateway.search.likeness import Learner
from oakgall_gateway.search.matching import Query, matches_in
from oakgall_gateway.search.tracks import Spot, Track, line_under
from oakgall_gateway.search.trigrams import grams_of, postings_of


def steps_of(written):
    """`[ab]` is a step in which a is ten times as likely as b."""
    steps = [each for step in re.findall(r"\[.*?\]|.", written) for each in (step.strip("[]"), "∅")]
    lattice = Lattice(
        letters="".join(steps),
        costs=[round(16 * rank * math.log(10)) for step in steps for rank in range(len(step))],
        sizes=map(len, steps),
        starts=[1000 * index // len(steps) for index in range(len(steps))],
    )
    return read_steps(lattice)


def lattice(line, following=""):
    return joined(steps_of(line), steps_of(following)).tobytes()


def best(typed, line, following="", near=False):
    return next(iter(matches_in(Run([lattice(line, following)]), Query.parse(typed, near))), None)


def test_folding_drops_case_accents_and_punctuation():
    assert fold("L’ÉVÊQUE,  Cœur; ſtraße M^me qͥ") == "l eveque coeur strasse mme q"
    with pytest.raises(BadInput, match="no letters"):
        Query.parse("%*'")


@pytest.mark.parametrize(
    ("typed", "line", "following"),
    [
        ("Maison", "la MAISON, dit", ""),
        ("eveque", "l'e\u0301ve\u0302que", ""),
        ("coeur", "mon cœur", ""),
        ("maison", "la mai-", "son est"),
        ("maison", "la mai¬ ", " son"),
        ("la maison est", "voici la maison", "est grande"),
        ("mais*", "la maison", ""),
        ("la m*", "la maison", ""),
    ],
)
def test_what_is_written_is_found_at_no_cost(typed, line, following):
    assert best(typed, line, following).cost == 0


def test_an_alternative_costs_its_odds_and_less_than_a_letter_that_was_never_offered():
    assert best("maison", "la [rm]aison").cost == pytest.approx(math.log(10), abs=0.1)
    assert best("maison", "la raison").cost > 2 * math.log(10)
    assert best("maison", "le jardin") is None
    assert best("mais", "la maison").cost > 5


def test_a_break_without_a_hyphen_costs_a_little_and_a_word_belongs_to_its_first_line():
    found = best("maison", "la mai", "son est")
    assert 0 < found.cost < 4
    assert found.start < LINE_END < found.end
    assert best("grande", "voici la maison", "grande et belle") is None


def test_a_prefix_covers_its_whole_word():
    assert best("mai*", "la maison est").end == best("maison", "la maison est").end


def test_near_spellings_are_cheap_only_on_request():
    for name in ("Jehan", "Iean", "Jeann"):
        assert best("Jean", f"sieur {name} dit", near=True).cost <= 3 < best("Jean", f"sieur {name} dit").cost


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text("abcl", min_size=1, max_size=5), max_size=5), min_size=1, max_size=4), st.data())
def test_every_written_word_has_its_grams_and_exactly_its_lines_match(lines, data):
    lattices = [lattice(" ".join(words)) for words in lines]
    word = data.draw(st.sampled_from([word for words in lines for word in words] or ["a"]))
    holding = sorted(number for number, words in enumerate(lines) for each in words if each == word)
    assert sorted(each.line for each in matches_in(Run(lattices), Query.parse(word)) if not each.cost) == holding
    postings = set(postings_of(lattices).tolist())
    assert all((gram, number << 8) in postings for gram in grams_of(f" {word} ") for number in holding)


def test_the_method_follows_the_number_of_labels_and_rejections_teach():
    random = np.random.default_rng(0)
    stem, ending, other_ending = random.normal(0, 20, (3, 6, 32))

    def written(*parts):
        return (np.vstack(parts) + random.normal(0, 12, (12, 32))).astype(np.int8).tobytes(), Spot(0, 0, LINE_END)

    right, wrong = ([written(stem, each) for _ in range(12)] for each in (ending, other_ending))
    learners = [Learner(right[:1]), Learner(right[:6], wrong[:1]), Learner(right[:6], wrong[:6])]
    assert [each.method for each in learners] == ["nearest_neighbour", "nearest_centroid", "classifier"]
    gaps = [each.likeness(right[6:]).mean() - each.likeness(wrong[6:]).mean() for each in learners]
    assert 0 < gaps[0] < gaps[1] < gaps[2]


def test_a_box_finds_its_line_whichever_way_the_writing_runs():
    tracks = [Track(np.array([(x, 900.0), (x, 100.0)]), 30, 10) for x in (100, 160)]
    assert line_under(tracks[1].corners(250, 500), tracks) == (1, 250, 500)
    assert line_under(tracks[1].corners(250, 500) + 300, tracks) is None


@pytest.mark.parametrize("at_once", [1000, 4])
def test_hands_are_grouped_whether_or_not_all_fit_at_once(monkeypatch, at_once):
    monkeypatch.setattr(hands, "_PAGES_GROUPED_AT_ONCE", at_once)
    random = np.random.default_rng(0)
    vectors = np.eye(16)[np.arange(24) % 6] + random.normal(0, 0.05, (24, 16))
    writers = [Writer(embedding=each / np.linalg.norm(each), slope=12, midpoint=0.4) for each in vectors]
    assert sorted(map(sorted, hands.grouped(writers, 0))) == [list(range(first, 24, 6)) for first in range(6)]
