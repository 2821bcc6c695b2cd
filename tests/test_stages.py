"""What the shipped engines do, on synthetic pages."""

import cv2
import numpy as np
import pytest
from PIL import Image

from oakgall import Reader, analyze, geometry
from oakgall.errors import BadInput
from oakgall.page import lines_of
from oakgall.plan import plan
from oakgall.scan import Scan
from oakgall.scoring import baseline_f, ink_scores
from oakgall.v1.page_pb2 import Page
from tests.support.pages import Letter, baselines, cer, encoded

BLANKS = {
    "grainy": np.random.default_rng(0).normal(205, 14, (900, 700)).clip(0, 255).astype(np.uint8),
    "black": np.zeros((900, 700), np.uint8),
    "one pixel": np.full((1, 1), 255, np.uint8),
    "a thread": np.full((2, 9000), 255, np.uint8),
}


def test_a_letter_gets_all_three_answers(letter, result):
    page = result.page
    assert baseline_f([(baselines(letter.truth), baselines(page))])["f"] > 97
    assert cer(letter.text, page.text) < 3
    assert page.dating.earliest <= page.dating.year <= page.dating.latest
    assert np.linalg.norm(page.writer.embedding) == pytest.approx(1, abs=1e-3)
    assert min(word.confidence for line in lines_of(page) for word in line.words) > 0


def test_word_boxes_part_the_ink_at_the_spaces(result):
    ink = result.images["binarized"].pixels == 0
    covered = np.zeros(ink.shape, np.uint8)
    for line in lines_of(result.page):
        boxes = [geometry.to_array(word.polygon).astype(np.int32) for word in line.words]
        assert all(before[:, 0].max() <= after[:, 0].min() + 1 for before, after in zip(boxes, boxes[1:], strict=False))  # noqa: RUF007
        for box in boxes:
            cv2.fillPoly(covered, [box], 1)
    assert covered[ink].mean() > 0.93


def test_grain_as_coarse_as_strokes_gives_no_lines_and_hides_none(letter):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, (640, 800)), (0, 0), 1.2)
    for paper, count in ((190, 0), (0.85 * letter.pixels.mean(axis=2), len(lines_of(letter.truth)))):
        (page,) = analyze(encoded(Image.fromarray((paper + 18 * grain / grain.std()).clip(0, 255).astype(np.uint8))))
        assert (len(lines_of(page)), bool(page.regions)) == (count, bool(count))


@pytest.mark.parametrize("name", BLANKS)
def test_a_page_without_writing_has_no_lines_date_or_hand(name):
    (page,) = analyze(encoded(Image.fromarray(BLANKS[name])))
    assert (len(page.regions), page.HasField("dating"), page.HasField("writer"), len(page.provenance)) == (
        0,
        False,
        False,
        6,
    )
    assert page.enhancement.skew_degrees == 0


def test_columns_are_read_in_turn(reader):
    folio = Letter(words=120, columns=2, size=(1100, 700), x_height=12)
    assert cer(folio.text, next(reader.read(folio.jpeg)).page.text) < 4


def test_odd_lines_are_repaired_or_named_and_the_rest_is_read(reader, letter):
    layout = Page.FromString(letter.truth.SerializeToString())
    lines = lines_of(layout)
    del lines[0].baseline[:], lines[1].polygon[:], lines[2].polygon[:], lines[2].baseline[1:]
    for point in (*lines[3].baseline, *lines[3].polygon):
        point.y += 10**6
    page = reader.read_scan(Scan(letter.pixels), layout=layout).page
    errors = [cer(true.text, read.text) for true, read in zip(lines, lines_of(page), strict=True)]
    assert (errors[2:4], max(errors[:2] + errors[4:]) < 8) == ([100, 100], True)
    assert [warning.split()[1] for warning in page.warnings] == ["r1l3", "r1l4"]


@pytest.mark.parametrize("degrees", [-7, 0, 2.5])
def test_enhancement_levels_the_lines_and_says_how_to_go_back(degrees):
    letter = Letter(skew_degrees=degrees)
    result = next(Reader(["enhancement"], formats=["enhanced"]).read(letter.jpeg))
    assert result.page.enhancement.skew_degrees == pytest.approx(degrees, abs=0.25)
    to_enhanced = cv2.invertAffineTransform(np.array(result.page.enhancement.to_original).reshape(2, 3))
    start, end = geometry.transform(baselines(letter.truth)[0], to_enhanced).round().astype(int)
    above, below = (
        result.images["enhanced"].grey().pixels[start[1] + offset, start[0] : end[0]].mean() for offset in (-7, 12)
    )
    assert (abs(start[1] - end[1]) <= 3, above < below - 25) == (True, True)


def test_enhancement_lifts_a_shadow_and_keeps_red_ink(letter):
    shaded = letter.pixels * np.linspace(0.55, 1, 800)[None, :, None]
    shaded[600:606, 400:500] *= (0.9, 0.2, 0.2)
    pixels = (
        Reader(["enhancement"], formats=["enhanced"]).read_scan(Scan(shaded.astype(np.uint8))).images["enhanced"].pixels
    )
    assert pixels[560:590, 40:80].mean() == pytest.approx(pixels[560:590, 720:760].mean(), abs=12)
    assert pixels[603, 450, 0] > 3 * int(pixels[603, 450, 1])


@pytest.mark.parametrize("engine", ["unet", "otsu", "sauvola", "isauvola"])
def test_each_binarizer_finds_the_ink_of_a_page_of_several_tiles(engine):
    grey = np.tile(np.asarray(Letter(wear=0, x_height=22).image.convert("L")), (2, 2))
    binarizer = Reader(["binarization"], {"binarization": {"engine": engine}}, formats=["binarized"])
    for scan in (grey, 255 - grey):
        assert ink_scores(grey < 160, binarizer.read_scan(Scan(scan)).images["binarized"].pixels == 0)["f"] > 85


@pytest.mark.parametrize("image", ["enhanced", "binarized"])
def test_stages_can_read_another_image_and_keep_the_uploads_coordinates(image):
    letter = Letter(skew_degrees=4)
    (page,) = analyze(letter.jpeg, ["htr"], {"layout": {"image": image}, "htr": {"image": image}})
    assert baseline_f([(baselines(letter.truth), baselines(page))])["f"] > 95
    assert (cer(letter.text, page.text) < 8, len(page.provenance)) == (True, 3)


def test_one_hand_is_nearer_to_itself_than_to_another():
    reader = Reader(["writer"])
    pages = (Letter(), Letter(first_word=50, seed=1, wear=0.5), Letter(slant=0.4))
    first, same, other = (np.array(next(reader.read(each.jpeg)).page.writer.embedding) for each in pages)
    assert first @ same > first @ other + 0.1


def test_the_plan_orders_adds_and_skips_stages():
    def names(*arguments, **options):
        return [step.stage.name for step in plan(*arguments, **options)]

    assert names(["writer", "htr"]) == ["layout", "htr", "writer"]
    assert names(["layout", "htr"], has_layout=True) == ["htr"]
    assert names(["dating"], images=["binarized"]) == ["binarization", "layout", "dating"]
    assert names(["enhancement"], {"enhancement": {"image": "binarized"}}) == ["binarization", "enhancement"]
    with pytest.raises(BadInput, match="made later"):
        plan(["binarization"], {"binarization": {"image": "binarized"}})
