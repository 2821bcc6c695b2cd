"""Letters that look alike vote on each other's reading."""

import numpy as np
import pytest

from oakgall_services.htr.likeness import after_voting

SHAPES = np.random.default_rng(0).normal(size=(5, 64)).astype(np.float32)
DOUBT = np.log([0.1, 0.001, 0.549, 0.35, 1e-6], dtype=np.float32)


def page(line_count):
    """Lines of the symbols 1, 2 and 3 between blanks, each surely read and with a look of its own."""
    symbols = np.tile([0, 1, 0, 2, 0, 3], 20)
    line = np.log(np.eye(5, dtype=np.float32)[symbols] + 1e-6)
    return [line.copy() for _ in range(line_count)], [SHAPES[symbols] for _ in range(line_count)]


@pytest.mark.parametrize("line_count", [3, 400])
def test_a_doubtful_letter_is_read_like_those_that_it_resembles(line_count):
    lines, looks = page(line_count)
    lines[-1][5] = DOUBT
    voted = after_voting(lines, looks)
    assert voted[-1][5].argmax() == 3
    assert np.exp(voted[-1][5]).sum() == pytest.approx(1, abs=1e-4)
    assert voted[-1][5, 0] == DOUBT[0]
    assert np.array_equal(voted[:-1], lines[:-1])
    assert np.array_equal(lines[-1][5], DOUBT)


def test_a_letter_like_no_other_keeps_its_reading():
    lines, looks = page(3)
    lines[0][5], looks[0][5] = DOUBT, SHAPES[4]
    assert np.exp(after_voting(lines, looks)[0][5]) == pytest.approx(np.exp(DOUBT), abs=0.01)


def test_a_stored_graph_without_looks_reads_as_it_is():
    lines, looks = page(3)
    lines[0][5] = DOUBT
    assert np.array_equal(after_voting(lines, [each[:, :0] for each in looks]), lines)
