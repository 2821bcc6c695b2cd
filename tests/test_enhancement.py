"""The steps of enhancement that are off by default."""

import cv2
import numpy as np
import pytest

from oakgall import Reader, geometry
from oakgall.scan import Scan
from oakgall.scoring import ink_scores
from tests.support.pages import Letter, baselines


def enhanced(pixels, **steps):
    options = {"enhancement": {"skew": False, "illumination": False, **steps}}
    result = Reader(["enhancement"], options, formats=["enhanced"]).read_scan(
        Scan(pixels.clip(0, 255).astype(np.uint8))
    )
    return result.images["enhanced"].pixels, result.page.enhancement


@pytest.fixture(scope="module")
def ink():
    return np.clip((224 - Letter(wear=0, slant=0.3, words=70).pixels[..., 1].astype(np.float32)) / 188, 0, 1)


def grain(shape, amount=4):
    return np.random.default_rng(0).normal(0, amount, shape)


def test_with_every_step_off_the_page_is_untouched(letter):
    pixels, report = enhanced(letter.pixels)
    assert (np.array_equal(pixels, letter.pixels), list(report.steps)) == (True, [])


def test_cropping_takes_the_bed_away_and_coordinates_map_back(letter):
    pixels, report = enhanced(cv2.copyMakeBorder(letter.pixels, 90, 40, 150, 60, cv2.BORDER_CONSTANT), crop=True)
    assert (list(report.steps), pixels.shape[:2]) == (["crop"], pytest.approx((640, 800), abs=16))
    x, y = geometry.transform(
        baselines(letter.truth)[0] + (150, 90), cv2.invertAffineTransform(np.reshape(report.to_original, (2, 3)))
    )[0].astype(int)
    left, top = baselines(letter.truth)[0][0].astype(int)
    assert np.array_equal(pixels[y - 20 : y, x : x + 200], letter.pixels[top - 20 : top, left : left + 200])
    assert list(enhanced(letter.pixels, crop=True)[1].steps) == []


def test_denoising_calms_the_paper_and_keeps_the_strokes(ink):
    pixels, _ = enhanced(210 - 170 * ink + grain(ink.shape, 6), denoise=True)
    assert (pixels[:40].std() < 3, pixels[ink > 0.8].mean() < 75) == (True, True)


@pytest.mark.parametrize("step", ["bleed_through", "restoration"])
def test_the_other_sides_writing_goes_and_the_pages_own_stays(ink, step):
    verso = cv2.GaussianBlur(np.roll(ink[:, ::-1], 22, axis=0), (0, 0), 1.8)
    page = 215 * (1 - 0.7 * ink) * (1 - 0.35 * verso) + grain(ink.shape, 2)
    pixels, report = enhanced(page, **{step: True})
    shows = (verso > 0.3) & (cv2.dilate(ink, np.ones((7, 7))) < 0.05)
    assert 215 - pixels[shows].mean() < 0.35 * (215 - page[shows].mean())
    assert (pixels[ink > 0.8].mean() < page[ink > 0.8].mean() + 20, list(report.steps)) == (True, [step])


def test_faded_strokes_get_darker_and_red_ones_stay_red(ink):
    page = (1 - ink[..., None] * (0.12, 0.35, 0.35)) * (225, 215, 195) + grain((*ink.shape, 1))
    before, after = page[ink > 0.8].mean(axis=0), enhanced(page, restoration=True)[0][ink > 0.8].mean(axis=0)
    assert after[1] < before[1] - 20
    assert after[0] / after[1] == pytest.approx(before[0] / before[1], rel=0.03)


@pytest.mark.parametrize("amount", [0, 3, 9])
def test_restoration_adds_no_stroke_to_blank_paper(amount):
    page = 200 + grain((1300, 1300), amount) + cv2.resize(grain((9, 9), 6), (1300, 1300), interpolation=cv2.INTER_CUBIC)
    pixels, _ = enhanced(page, restoration=True)
    before, after = ((cv2.blur(page, (25, 25)) - cv2.blur(each, (3, 3))).max() for each in (page, pixels.astype(float)))
    assert after < before + 3


def test_distortion_is_counted_as_doxapy_counts_it():
    true = np.zeros((32, 32), bool)
    true[7, 7] = true[18:20, 2:4] = True
    found = true.copy()
    found[26, 26] = True
    assert ink_scores(true, found)["drd"] == pytest.approx(1)
