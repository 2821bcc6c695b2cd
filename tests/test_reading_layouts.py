"""PAGE and ALTO as other tools write them, and what comes back."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from oakgall.errors import UnreadableFile
from oakgall.formats.alto import write_alto
from oakgall.formats.markup import xml_text
from oakgall.formats.pagexml import NAMESPACE, write_page_xml
from oakgall.formats.reading import read_layout
from oakgall.geometry import to_array
from oakgall.page import REGION_KINDS, kind_of, lines_of, plain
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Page
from tests.support.pages import assert_valid, shared

FOREIGN = [
    "transkribus-trp.page2013",
    "transkribus-processing-api.page2013",
    "escriptorium.alto4",
    "escriptorium-export.page2019",
    "ocrd-tesseract.page2019",
    "loghi.page2019",
    "abbyy-pixel.alto2",
    "abbyy-inch1200.alto2",
    "bitalpha-mm10.alto2",
    "docworks-finereader-mm10.alto3",
]
LINE = '<TextLine id="{}"><Coords points="10,10 90,10 90,30 10,30"/><Baseline points="10,25 90,25"/></TextLine>'


def blank(width=100, height=100, dpi=0):
    return Scan(np.broadcast_to(np.uint8(255), (height, width)), dpi)


def page_xml(body, size=100):
    return f'<PcGts xmlns="{NAMESPACE}"><Page imageWidth="{size}" imageHeight="{size}">{body}</Page></PcGts>'.encode()


def outline(page):
    return [(region.id, region.type, [(line.id, line.text) for line in region.lines]) for region in page.regions]


@pytest.mark.parametrize("write", [write_page_xml, write_alto])
@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_files_come_back_valid_and_unchanged(name, write):
    content = shared("foreign-xml", f"{name}.xml").read_bytes()
    stated = etree.fromstring(content).find(".//{*}Page")
    scan = blank(
        *(round(float(stated.get(f"image{side}") or stated.get(side.upper())) / 2) for side in ("Width", "Height"))
    )
    page = read_layout(content, scan)
    assert len(lines_of(page)) == len(stated.findall(".//{*}TextLine")) > 0
    assert {each.get("id") or each.get("ID") for each in stated.iter("{*}TextLine")} - {None} <= {
        line.id for line in lines_of(page)
    }
    assert max(to_array(line.polygon)[:, 0].max() for line in lines_of(page)) <= scan.width + 1
    again = read_layout(etree.tostring(assert_valid(write(page))), scan)
    assert [(each[0], each[2]) for each in outline(again)] == [(each[0], each[2]) for each in outline(page)]
    assert [region.type for region in again.regions if region.lines] == [
        region.type for region in page.regions if region.lines
    ]


def test_reading_order_types_and_tags_survive():
    order = '<RegionRefIndexed index="1" regionRef="a"/><RegionRefIndexed index="0" regionRef="t"/>'
    custom = "readingOrder {index:1;} structure {type:Entry:birth;}"
    body = (
        f'<ReadingOrder><OrderedGroup id="o">{order}</OrderedGroup></ReadingOrder>'
        f'<TextRegion id="a" type="heading" custom="{custom}">{LINE.format("x")}</TextRegion>'
        f'<TableRegion id="t"><TableCell id="c" row="2" col="3">{LINE.format("y")}</TableCell></TableRegion>'
    )
    page = read_layout(page_xml(body), blank())
    assert outline(page) == [("t", "TableRegion", []), ("c", "", [("y", "")]), ("a", "Entry:birth", [("x", "")])]
    root = assert_valid(write_page_xml(page))
    assert dict(root.find(".//{*}Page/{*}TextRegion").attrib) == {"id": "a", "type": "heading", "custom": custom}
    assert dict(root.find(".//{*}TableRegion/{*}TextRegion//{*}TableCellRole").attrib) == {
        "rowIndex": "2",
        "columnIndex": "3",
    }


def test_lines_follow_transkribuss_index_and_keep_their_type():
    lines = (
        LINE.format(name).replace(">", f' custom="readingOrder {{index:{index};}} structure {{type:Rubric;}}">', 1)
        for name, index in (("b", 10), ("a", 9))
    )
    page = read_layout(page_xml(f'<TextRegion id="r">{"".join(lines)}</TextRegion>'), blank())
    again = lines_of(read_layout(write_alto(page), blank()))
    assert [(line.id, line.markup.tags[0].label) for line in again] == [("a", "Rubric"), ("b", "Rubric")]


def test_another_size_is_scaled_with_a_warning_and_another_shape_refused():
    content = page_xml(f'<TextRegion id="r">{LINE.format("l")}</TextRegion>')
    page = read_layout(content, blank(200, 200))
    assert to_array(lines_of(page)[0].baseline).tolist() == [[20, 50], [180, 50]]
    assert "scaled" in page.warnings[0]
    with pytest.raises(UnreadableFile, match="another shape"):
        read_layout(content, blank(100, 150))


@pytest.mark.parametrize(("unit", "inch"), [("mm10", 254), ("inch1200", 1200)])
def test_alto_units_without_a_page_size_go_by_the_resolution(unit, inch):
    box = f'HPOS="{inch}" VPOS="0" WIDTH="{inch}" HEIGHT="{inch}"'
    words = '<String CONTENT="Re"/><String CONTENT=","/><SP/><String CONTENT="gis"/><HYP CONTENT="-"/>'
    page = f'<Page><TextBlock><TextLine {box} BASELINE="{inch}">{words}</TextLine></TextBlock></Page>'
    content = f"<alto><Description><MeasurementUnit>{unit}</MeasurementUnit></Description>{page}</alto>"
    (read,) = lines_of(read_layout(content.encode(), blank(900, 900, dpi=300)))
    assert (to_array(read.baseline).tolist(), read.text) == ([[300, 300], [600, 300]], "Re, gis-")
    with pytest.raises(UnreadableFile, match="resolution"):
        read_layout(content.encode(), blank())


def test_entities_are_refused_and_never_read(tmp_path, site):
    (secret := tmp_path / "secret").write_text("hidden")
    body = page_xml(
        '<TextRegion id="r"><TextLine id="l"><TextEquiv><Unicode>&x;</Unicode></TextEquiv></TextLine></TextRegion>'
    )
    for doctype in (
        f'[<!ENTITY x SYSTEM "{secret.as_uri()}">]',
        '[<!ENTITY x "text">]',
        f'SYSTEM "{site.url}/page.dtd"',
    ):
        with pytest.raises(UnreadableFile, match="entities"):
            read_layout(f"<!DOCTYPE PcGts {doctype}>".encode() + body, blank())
    assert not site.requests_to("/page.dtd")


def test_ids_that_xml_forbids_or_that_repeat_still_give_valid_files():
    page = read_layout(
        page_xml(f'<TextRegion id="order">{"".join(map(LINE.format, ["1 a", "l", "l", ""]))}</TextRegion>'), blank()
    )
    assert len({line.id for line in lines_of(page)}) == 4
    assert "twice" in page.warnings[0]
    for write in (write_page_xml, write_alto):
        assert re.search(
            rb'(id|ID)="order"', etree.tostring(assert_valid(write(page)).find(".//{*}TextLine").getparent())
        )


points = st.fixed_dictionaries({"x": st.integers(0, 99), "y": st.integers(0, 99)})
lines = st.fixed_dictionaries(
    {
        "text": st.text(),
        "baseline": st.lists(points, min_size=2, max_size=4),
        "polygon": st.lists(points, min_size=3, max_size=5),
    }
)
regions = st.fixed_dictionaries({"type": st.sampled_from(list(REGION_KINDS)), "lines": st.lists(lines, max_size=3)})


@pytest.mark.parametrize("write", [write_page_xml, write_alto])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(regions, max_size=4))
def test_what_is_written_is_read_back(write, drawn):
    page = Page(width=100, height=100, regions=drawn)
    for number, item in enumerate([*page.regions, *lines_of(page)]):
        item.id = f"id{number}"
    again = read_layout(write(page), blank())
    assert [(region.id, kind_of(region.type)) for region in again.regions] == [
        (region.id, region.type) for region in page.regions
    ]
    for before, after in zip(lines_of(page), lines_of(again), strict=True):
        assert (after.id, after.baseline, after.polygon) == (before.id, before.baseline, before.polygon)
        assert plain(after.text) == plain(xml_text(before.text))
