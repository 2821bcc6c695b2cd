"""Placing an existing transcription on a page."""

import json

import pytest

from oakgall import Reader, geometry
from oakgall.errors import BadInput
from oakgall.formats.pagexml import write_page_xml
from oakgall.page import lines_of
from oakgall.training.corpus import find_samples
from oakgall.training.lines import load_lines
from tests.support.pages import assert_valid, book
from tests.support.processes import cli

READER = Reader(["htr"])


def aligned(letter, transcript):
    return next(READER.read(letter.jpeg, transcript=transcript)).page


def misfits(page):
    return [(word.text, word.fit) for line in lines_of(page) for word in line.words if word.fit != "fits"]


def test_an_edition_with_its_own_line_breaks_lands_on_the_pages_lines(letter, result):
    page = aligned(letter, letter.text.replace("\n", " ").replace(". ", ".\r\n\r\n").upper())
    assert (page.text, misfits(page), list(page.alignment.unplaced)) == (letter.text.upper(), [], [])
    for placed, read in zip(lines_of(page), lines_of(result.page), strict=True):
        for one, other in zip(placed.words, read.words, strict=True):
            assert geometry.to_array(one.polygon) == pytest.approx(geometry.to_array(other.polygon), abs=16)


def test_what_does_not_fit_is_flagged(letter):
    foreword = "Editor's foreword, which stands on no page of this manuscript."
    page = aligned(letter, f"{foreword} {letter.text.replace('mortar', 'bucket').replace(' rain ', ' ')}")
    assert misfits(page) == [("bucket.", "differs"), ("rain", "missing")]
    assert list(page.alignment.unplaced) == [foreword]


def test_the_transcripts_order_need_not_be_the_pages(letter):
    lines = letter.text.split("\n")
    assert aligned(letter, " ".join(lines[2:] + lines[:2])).text == letter.text


def test_another_pages_text_is_not_forced_on(letter):
    page = aligned(letter, "Longtemps je me suis couché de bonne heure, et parfois à peine ma bougie éteinte")
    assert sum(fit == "missing" for _, fit in misfits(page)) > 40


def test_training_skips_the_lines_that_do_not_fit(letter, tmp_path, configure):
    configure(cache_dir=tmp_path / "cache")
    (tmp_path / "a.jpg").write_bytes(letter.jpeg)
    (tmp_path / "a.xml").write_bytes(write_page_xml(aligned(letter, letter.text.replace("mortar", "bucket"))))
    assert_valid((tmp_path / "a.xml").read_bytes())
    wanted = ["" if "mortar" in line else line for line in letter.text.split("\n")]
    assert [line.text for line in load_lines(find_samples([tmp_path]))] == wanted


def test_the_command_takes_a_text_file_with_form_feeds_between_pages(letter, tmp_path):
    (tmp_path / "a.tif").write_bytes(book([letter.image] * 2))
    (tmp_path / "a.txt").write_text(f"{letter.text.upper()}\f{letter.text.lower()}\n", encoding="utf-8-sig")
    cli("run", tmp_path / "a.tif", "-o", tmp_path / "out", "--stages", "layout", "--text-from", tmp_path)
    pages = json.loads((tmp_path / "out" / "a.json").read_text())["pages"]
    assert [page["text"] for page in pages] == [letter.text.upper(), letter.text.lower()]
    with pytest.raises(BadInput, match="form feed"):
        list(READER.read(tmp_path / "a.tif", transcript=letter.text))
