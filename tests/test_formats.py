"""Output, loaded by what really reads it."""

import io
import json
import re
import subprocess

import lxml.html
import numpy as np
import pytest
from lxml import etree
from PIL import Image

from oakgall.chain import Result
from oakgall.formats.catalogue import FORMATS
from oakgall.geometry import to_array
from oakgall.page import lines_of
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Page
from tests.support.pages import assert_valid
from tests.support.processes import program

AWKWARD = ["<b>&amp;\"'", "ꝑ⁊q\uf1ac", "dn̄s", "bell\x07", "𝔄"]


@pytest.fixture(scope="module")
def awkward(result):
    """Text that could pass for markup, and geometry that lies outside the image."""
    page = Page.FromString(result.page.SerializeToString())
    page.name, line = 'a"; <&\x01.jpg', lines_of(page)[0]
    for word, text in zip(line.words, AWKWARD, strict=False):
        word.text = text
    line.text = " ".join(word.text for word in line.words)
    line.polygon[0].x, line.baseline[-1].x = -50, 5000
    page.regions.add(id="empty", type="stamp")
    page.regions.add(id="bare", type="main").lines.add(id="nothing")
    return Result(page, result.images)


def written(name, result):
    return FORMATS[name].write([result])


def pdftotext(content, *flags):
    return subprocess.run(
        [program("pdftotext"), *flags, "-", "-"], input=content, capture_output=True, check=True
    ).stdout.decode()


@pytest.mark.parametrize("name", ["page", "alto"])
def test_page_and_alto_are_valid_and_inside_the_image(awkward, name):
    root = assert_valid(written(name, awkward))
    numbers = [
        int(each) for text in root.xpath("//@points | //@POINTS | //@BASELINE") for each in re.split("[ ,]", text)
    ]
    assert (min(numbers), max(numbers)) == (0, 799)
    assert root.xpath("//*[local-name()='Word']//*[local-name()='Unicode']/text() | //@CONTENT")[:3] == AWKWARD[:3]
    assert len(root.xpath("//@WC | //*[local-name()='Word']/*/@conf")) >= len(awkward.page.text.split()) - 5
    assert len(root.xpath("//*[local-name()='Processing' or local-name()='MetadataItem']")) == 6


@pytest.mark.parametrize("name", FORMATS)
def test_a_blank_page_can_be_written(name):
    scan = Scan(np.full((1, 1), 255, np.uint8))
    content = written(name, Result(Page(width=1, height=1), dict.fromkeys(("original", "enhanced", "binarized"), scan)))
    assert content
    if name in ("page", "alto"):
        assert_valid(content)


def test_json_has_every_key_even_without_an_answer(result):
    full, empty = (json.loads(written("json", each))["pages"][0] for each in (result, Result(Page(), {})))
    assert (
        full.keys()
        == empty.keys()
        >= {"width", "height", "text", "regions", "dating", "writer", "warnings", "provenance"}
    )
    assert (empty["dating"], empty["writer"], empty["regions"], full["writer"]["matches"]) == (None, None, [], [])


def test_hocr_is_the_same_to_html_and_xml_parsers(awkward):
    content = written("hocr", awkward)
    for root in (lxml.html.fromstring(content), etree.fromstring(content)):
        assert [each.text for each in root.xpath("//*[@class='ocrx_word']")][:3] == AWKWARD[:3]
        assert len(root.xpath("//*[@class='ocr_page']/*")) == len(awkward.page.regions)
        assert (
            " ".join("".join(root.xpath("//*[@class='ocr_line']")[1].itertext()).split())
            == lines_of(awkward.page)[1].text
        )
    assert root.xpath("//*[@class='ocr_page']/@title")[0].count(";") == 1


def test_tei_ties_each_line_to_a_zone(awkward):
    root = etree.fromstring(written("tei", awkward))
    breaks = root.findall(".//{*}lb")
    assert [each.get("facs") for each in breaks] == [f"#{line.id}" for line in lines_of(awkward.page)]
    assert {each[1:] for each in root.xpath("//@facs")} <= set(root.xpath("//@xml:id"))
    assert breaks[0].tail.split()[:3] == AWKWARD[:3]


def test_pdftotext_finds_every_word_where_it_is_written(result, awkward):
    assert pdftotext(written("pdf", result), "-raw").split() == result.page.text.split()
    assert {*AWKWARD[:3], AWKWARD[4]} <= set(pdftotext(written("pdf", awkward)).split())
    found = lxml.html.fromstring(pdftotext(written("pdf", result), "-bbox").encode()).xpath("//word")[3]
    word = lines_of(result.page)[0].words[3]
    box = np.array([float(found.get(side)) for side in ("xmin", "ymin", "xmax", "ymax")]) * 300 / 72
    assert found.text == word.text
    assert box == pytest.approx([*to_array(word.polygon).min(axis=0), *to_array(word.polygon).max(axis=0)], abs=6)


def test_the_pdfs_text_is_invisible(result):
    from oakgall.intake import read_one_page

    drawn = read_one_page(written("pdf", result)).pixels.astype(int)
    assert np.percentile(np.abs(drawn - result.images["original"].pixels), 99.9) < 25


def test_iiif_prezi3_loads_the_annotations(awkward):
    from iiif_prezi3 import AnnotationPage

    loaded = AnnotationPage(**json.loads(written("annotations", awkward)))
    assert [each.body.value for each in loaded.items] == [line.text for line in lines_of(awkward.page) if line.text]


def test_the_binarized_image_has_one_bit_and_the_scans_resolution(result):
    scan = Scan(result.images["binarized"].pixels, dpi=400)
    image = Image.open(io.BytesIO(written("binarized", Result(result.page, {"binarized": scan}))))
    assert (image.mode, image.size, round(image.info["dpi"][0])) == ("1", (800, 640), 400)
