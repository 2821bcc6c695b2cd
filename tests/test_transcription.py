"""What the recogniser says beside the text."""

import json
import shutil

import cv2
import numpy as np
import pytest

from oakgall import Reader, geometry
from oakgall.formats.catalogue import FORMATS
from oakgall.formats.pagexml import write_page_xml
from oakgall.page import lines_of
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Page
from tests.support.pages import Letter, assert_valid, cer, shared
from tests.test_models import shipped


def words_of(page):
    return [word for line in lines_of(page) for word in line.words]


@pytest.fixture(scope="module")
def blurred():
    letter = Letter(wear=1, unsteadiness=1)
    return Scan(cv2.GaussianBlur(letter.pixels, (0, 0), 2.6)), letter.truth


def read(scan, layout, **options):
    return Reader(["htr"], {"htr": options}).read_scan(scan, layout=layout)


def test_alternatives_are_other_readings_and_reach_page_and_alto(blurred):
    result = read(*blurred, alternatives=3)
    doubtful = [word for word in words_of(result.page) if word.alternatives]
    assert doubtful
    for word in doubtful:
        chances = [each.confidence for each in word.alternatives]
        assert (chances, word.confidence + sum(chances) < 1.01) == (sorted(chances, reverse=True)[:3], True)
        assert word.text not in [each.text for each in word.alternatives]
    count = sum(len(word.alternatives) for word in doubtful)
    assert len(assert_valid(FORMATS["alto"].write([result])).findall(".//{*}ALTERNATIVE")) == count
    assert len(assert_valid(FORMATS["page"].write([result])).findall(".//{*}Word/{*}TextEquiv")) == count + len(
        words_of(result.page)
    )
    assert_valid(write_page_xml(result.page, 2013))


def test_uncertain_words_can_be_printed_as_an_ellipsis(blurred):
    plain = words_of(read(*blurred).page)
    least = float(np.median([word.confidence for word in plain]))
    wanted = [word.text if word.confidence >= least else "…" for word in plain]
    assert read(*blurred, ellipsis_below=least).page.text.split() == wanted != [word.text for word in plain]


def test_a_stain_on_a_supplied_line_yields_no_text(letter):
    stains = cv2.resize(np.random.default_rng(0).normal(0, 1, (40, 50)), (800, 640), interpolation=cv2.INTER_CUBIC)
    assert read(Scan((215 - 110 * stains.clip(0, 1)).astype(np.uint8)), letter.truth).page.text == ""


def test_print_and_handwriting_are_told_apart(result, reader):
    written = next(reader.read(sorted(shared("pages", "cursive").glob("*.jpg"))[0])).page
    for page, production in ((result.page, "printed"), (written, "handwritten")):
        assert np.mean([word.production == production for word in words_of(page)]) > 0.9


def test_an_unknown_script_gets_a_warning_and_no_date():
    page = next(Reader(["htr", "dating"]).read(shared("hands", "arabic", "001_1.jpg"))).page
    assert [("script" in warning) for warning in page.warnings] == [True, True]
    assert (max((word.confidence for word in words_of(page)), default=0) <= 0.1, page.HasField("dating")) == (
        True,
        False,
    )


def test_a_right_to_left_model_gives_logical_order_whichever_way_the_baselines_run(letter, tmp_path):
    """The shipped network with Hebrew names for its letters stands in for one that was taught Hebrew."""
    hebrew = str.maketrans({chr(97 + at): chr(0x5D0 + at) for at in range(26)})
    folder = shutil.copytree(shipped("htr").folder, tmp_path / "hebrew", ignore=shutil.ignore_patterns("*.lm.*"))
    config = json.loads((folder / "model.json").read_text())
    config["settings"] |= {"alphabet": config["settings"]["alphabet"].translate(hebrew), "right_to_left": True}
    (folder / "model.json").write_text(json.dumps(config))
    leftward = Page.FromString(letter.truth.SerializeToString())
    for line in lines_of(leftward):
        line.baseline.reverse()
    wanted = "\n".join(line[::-1] for line in letter.text.translate(hebrew).split("\n"))
    for layout in (letter.truth, leftward, None):
        page = Reader(["htr"], models={"htr": folder}).read_scan(Scan(letter.pixels), layout=layout).page
        line = lines_of(page)[0]
        assert (cer(wanted, page.text) < 5, line.words[0].polygon[0].x > line.words[-1].polygon[0].x) == (True, True)
    assert line.baseline[0].x > line.baseline[-1].x


@pytest.mark.parametrize("factor", [0.55, 1.8])
def test_outlines_of_the_wrong_height_read_as_well_and_keep_the_words_in_place(letter, factor):
    layout = Page()
    layout.CopyFrom(letter.truth)
    for line in lines_of(layout):
        baseline = geometry.to_array(line.baseline)
        ascent, descent = geometry.extent_of(baseline, geometry.to_array(line.polygon))
        del line.polygon[:]
        line.polygon.extend(geometry.to_points(geometry.band(baseline, factor * ascent, factor * descent), 9999, 9999))
    usual, odd = (read(Scan(letter.pixels), each).page for each in (letter.truth, layout))
    assert cer(letter.text, odd.text) < cer(letter.text, usual.text) + 2
    starts = [[line.words[-1].polygon[0].x for line in lines_of(page)] for page in (usual, odd)]
    assert starts[1] == pytest.approx(starts[0], abs=10)
