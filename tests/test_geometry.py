"""Geometry, reading order and scores, without any network."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oakgall import geometry, strips
from oakgall.scan import Scan
from oakgall.scoring import baseline_f, error_rates, ink_scores, retrieval_scores
from oakgall.v1.page_pb2 import Line
from oakgall_services.layout import maps
from oakgall_services.layout.maps import TYPES
from oakgall_services.layout.regions import arrange
from oakgall_services.layout.ridges import FoundLine, trace

seeded = settings(derandomize=True, deadline=None, max_examples=60)
points = st.lists(
    st.fixed_dictionaries({"x": st.integers(-(10**9), 10**9) | st.integers(-20, 120), "y": st.integers(-20, 120)}),
    max_size=5,
)
angles = st.floats(0, 360)


def found(left, right, row, kind="main"):
    return FoundLine(
        np.array([(left, row), (right, row)], float), 15, 5, np.array([1.0, 0]), np.eye(len(TYPES))[TYPES.index(kind)]
    )


def blocks_of(lines, right_to_left=False):
    return arrange(lines, TYPES, Scan(np.full((9, 9), 255, np.uint8)), right_to_left).blocks


def column(left, right, top, count, kind="main"):
    return [found(left, right, top + 24 * row, kind) for row in range(count)]


@seeded
@given(angles, st.floats(20, 900), st.floats(2, 60), st.floats(1, 30))
def test_a_band_has_the_extent_it_was_made_with_at_any_angle(angle, length, ascent, descent):
    baseline = geometry.transform(np.array([(0, 0), (length, 0)]), cv2.getRotationMatrix2D((5, 5), angle, 1))
    assert geometry.extent_of(baseline, geometry.band(baseline, ascent, descent)) == pytest.approx(
        (ascent, descent), abs=0.01
    )


@seeded
@given(st.lists(st.fixed_dictionaries({"baseline": points, "polygon": points}), max_size=4))
def test_any_geometry_is_cut_or_skipped(drawn):
    scan = Scan(np.random.default_rng(0).integers(0, 255, (100, 100), dtype=np.uint8))
    for placement in filter(None, strips.place_lines(scan, [Line(**each) for each in drawn])):
        assert strips.cut(scan, placement).shape == (strips.HEIGHT, placement.width)
        assert placement.width < 3 * strips.MAX_WIDTH


@seeded
@given(angles, st.randoms(use_true_random=False))
def test_the_reading_order_is_the_same_however_the_page_is_turned(angle, random):
    title, ending = found(100, 900, 150), found(100, 900, 500)
    wanted = [found(880, 910, 40, "numbering"), title, *column(100, 480, 200, 12), *column(520, 900, 200, 12), ending]
    wanted += column(10, 80, 230, 3, "margin")
    turned = [line.mapped(cv2.getRotationMatrix2D((500, 400), angle, 1)) for line in wanted]
    blocks = blocks_of(random.sample(turned, len(turned)))
    assert [id(line) for block in blocks for line in block.lines] == list(map(id, turned))
    assert [block.type for block in blocks] == ["numbering", *["main"] * 4, "margin"]


def test_the_numbers_of_a_list_are_read_with_their_items():
    wanted = [line for pair in zip(column(60, 90, 100, 6), column(120, 700, 100, 6), strict=True) for line in pair]
    assert [id(line) for block in blocks_of(wanted[::-1]) for line in block.lines] == list(map(id, wanted))


def test_a_letters_date_comes_before_its_greeting_and_pieces_of_a_line_stay_together():
    wanted = [
        found(600, 900, 100),
        found(100, 300, 170),
        *column(100, 900, 200, 3),
        found(100, 400, 274),
        found(430, 900, 270),
    ]
    assert [id(line) for block in blocks_of(wanted[::-1]) for line in block.lines] == list(map(id, wanted))


def test_a_greeting_that_looks_like_a_note_stays_in_the_text_and_a_note_between_columns_does_not():
    greeting, note = found(100, 260, 120, "margin"), found(495, 605, 236, "margin")
    blocks = blocks_of([note, *column(100, 480, 200, 8), *column(620, 1000, 200, 8), greeting])
    assert (blocks[0].type, blocks[-1].type) == ("main", "margin")
    assert blocks[0].lines[0] is greeting
    assert blocks[-1].lines[0] is note


def test_columns_can_run_from_the_right():
    left, right = column(100, 480, 200, 6), column(520, 900, 200, 6)
    assert [id(block.lines[0]) for block in blocks_of(left + right, right_to_left=True)] == [
        id(right[0]),
        id(left[0]),
    ]


def test_the_scores_on_cases_worked_by_hand():
    assert error_rates([("l’an mil", "l'an  mit"), ("", "noise")]) == {"cer": 12.5, "wer": 50, "lines": 1}
    true = [line.baseline for line in column(0, 400, 0, 2)]
    split = [true[0], np.array([(0, 24), (200, 24)]), np.array([(200, 24), (400, 24)])]
    assert baseline_f([(true, split)]) == pytest.approx({"precision": 200 / 3, "recall": 100, "f": 80})
    ink, specked = np.zeros((2, 10, 10), bool)
    ink[1, 1] = specked[1, 1] = specked[6, 6] = True
    assert ink_scores(ink, specked) == pytest.approx({"f": 200 / 3, "psnr": 20, "drd": 1})
    assert retrieval_scores(np.array([[1, 0], [1, 0.1], [0, 1], [0, 0]]), list("aabb"))["top1"] == 50


def test_ridges_that_touch_are_two_lines_and_a_faded_stretch_breaks_none():
    output = np.zeros((maps.FIRST_TYPE + len(TYPES), 60, 200), np.float32)
    output[: maps.ASCENT], output[maps.FORWARD_X], output[maps.FIRST_TYPE] = -9, 1, 9
    output[maps.BASELINE, 9:12, 10:190] = output[maps.BASELINE, 19:22, 10:190] = 3
    output[maps.BASELINE, 12:19, 100:104] = 0
    output[maps.BASELINE, 39:42, 10:190], output[maps.BASELINE, 39:42, 90:100] = 3, -1.5
    lines = sorted(trace(output, np.zeros(len(TYPES), bool)), key=lambda line: line.baseline[0, 1])
    ends = np.array([line.baseline[[0, -1]] for line in lines])
    assert ends == pytest.approx(np.array([[(18, row), (382, row)] for row in (21, 41, 81)]), abs=2)
