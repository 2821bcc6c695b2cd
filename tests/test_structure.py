"""Tables, register entries, typed regions and the page summary."""

import csv
import io

import numpy as np
import pytest

from oakgall import Reader
from oakgall.formats.catalogue import FORMATS
from oakgall.formats.reading import read_layout
from oakgall.formats.spreadsheet import to_csv
from oakgall.page import lines_of
from oakgall.scan import Scan
from oakgall.synth import SAMPLE_TEXT, Style, render_page
from oakgall.synth.pages import passage
from oakgall.synth.registers import render_register, render_table
from oakgall.synth.sheet import Sheet
from tests.support.pages import Letter, assert_valid, cer

READER = Reader(["htr"])


def read(render, seed, **style):
    random = np.random.default_rng(seed)
    pixels, truth = render(passage(SAMPLE_TEXT.split(), random), Style(**{"skew_degrees": 0.7, **style}), random)
    return READER.read_scan(Scan(pixels)), truth


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))


@pytest.mark.parametrize("seed", [1, 3, 4, 5])
def test_a_table_ruled_or_not_comes_out_as_its_grid(seed):
    result, truth = read(render_table, seed, size=(1200, 900))
    rows = rows_of(FORMATS["csv"].write([result]))
    cells = {(each.cell.row, each.cell.column): " ".join(line.text for line in each.lines) for each in truth.regions}
    assert (len(rows), len(rows[0])) == tuple(1 + np.max(list(cells), axis=0))
    assert cer(" | ".join(cells.values()), " | ".join(rows[row][column] for row, column in cells)) < 8
    assert (result.page.summary.kind, result.page.summary.records) == ("table", len(rows))


def test_a_tables_cells_survive_page_and_are_valid_in_alto():
    result, _ = read(render_table, 1, size=(1200, 900))
    root = assert_valid(written := FORMATS["page"].write([result]))
    assert_valid(FORMATS["alto"].write([result]))
    assert (
        len(root.findall(".//{*}TableRegion/{*}TextRegion/{*}Roles/{*}TableCellRole")) == len(result.page.regions) - 1
    )
    scan = result.images["original"]
    again = Reader(["layout"]).read_scan(scan, layout=read_layout(written, scan))
    assert FORMATS["csv"].write([again]) == FORMATS["csv"].write([result])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_registers_entries_become_records_and_rows(seed):
    result, truth = read(render_register, seed)
    marks = [[(each.continued, each.runs_on) for each in page.records] for page in (truth, result.page)]
    assert marks[0] == marks[1]
    header, *rows = rows_of(FORMATS["csv"].write([result]))
    assert header == ["number", "name", "body", "notes", "continued", "runs_on"]
    for column in range(4):
        true = " | ".join(record.fields[column].text for record in truth.records)
        assert cer(true, " | ".join(row[column] for row in rows)) < 25, header[column]
    assert_valid(FORMATS["page"].write([result]))


def test_a_margin_note_is_linked_to_its_block_and_comes_last():
    letter = Letter(words=130, margin_note=True, size=(1100, 400), x_height=12)
    page = READER.read_scan(Scan(letter.pixels)).page
    assert [(each.type, each.beside_id) for each in page.regions] == [("main", ""), ("margin", "r1")]
    assert not page.records
    assert rows_of(FORMATS["csv"].write([READER.read_scan(Scan(letter.pixels))]))[1][:3] == ["r1", "main", "r1l1"]


def test_pictures_and_stamps_are_regions_without_text():
    found, wanted = [], []
    for seed in range(8):
        result, truth = read(render_page, seed, furniture=True)
        for kinds, page in ((found, result.page), (wanted, truth)):
            kinds += [(seed, each.type) for each in page.regions if not each.lines]
    assert {kind for _, kind in wanted} == {"illustration", "stamp"}
    assert len(set(found) ^ set(wanted)) <= 1


def test_the_summary_counts_and_estimates_with_and_without_htr(letter, result):
    summary, unread = result.page.summary, Reader(["layout"]).read_scan(Scan(letter.pixels)).page.summary
    assert (summary.kind, summary.lines, summary.words) == ("text", len(lines_of(letter.truth)), 44)
    assert summary.transcription_minutes == pytest.approx(len(letter.text) / 60 + summary.lines / 12, abs=0.3)
    assert (unread.words, unread.transcription_minutes) == (0, pytest.approx(summary.transcription_minutes, rel=0.35))
    assert READER.read_scan(Scan(np.full((300, 300), 220, np.uint8))).page.summary.kind == "blank"


def test_what_a_font_cannot_draw_stays_off_the_page_and_out_of_its_truth():
    sheet = Sheet(Style(), np.random.default_rng(0))
    region = sheet.write("main", [[(sheet.hand, [word])] for word in ("\N{HEBREW LETTER ALEF}", "ink")], 50, 50)
    assert [line.text for line in region.lines] == ["ink"]


def test_a_cell_is_never_a_formula():
    cells = ["=1+1", "+33", "-x", "@SUM(A1)", "\t=A1", 'a;=1,"b"\nc', "é", 3]
    assert rows_of(to_csv([cells])) == [["'=1+1", "'+33", "'-x", "'@SUM(A1)", "'\t=A1", 'a;=1,"b"\nc', "é", "3"]]
