"""hOCR 1.2, as XHTML."""

import math
from urllib.parse import quote

from lxml import etree

from oakgall import __version__, geometry
from oakgall.formats.markup import Element, Ids, add, box_of, inside, new_root, outline_of, xml_text
from oakgall.page import kind_of
from oakgall.v1.page_pb2 import Line, Page, Region, Word

_CLASSES = "ocr_page ocr_carea ocr_photo ocr_par ocr_line ocrx_word ocrp_poly ocrp_wconf"


def write_hocr(page: Page) -> bytes:
    root, ids = new_root("http://www.w3.org/1999/xhtml", "html"), Ids(page)
    head = add(root, "head")
    add(head, "meta", charset="utf-8")
    add(head, "title", page.name or "page")
    add(head, "meta", name="ocr-system", content=f"Oakgall {__version__}")
    add(head, "meta", name="ocr-capabilities", content=_CLASSES)
    # A title's properties have no escapes, so the characters that would end one are percent-encoded.
    image = "".join(quote(letter) if letter in '";\\' else letter for letter in page.name)
    sheet = _add(
        add(root, "body"), "div", "ocr_page", ids.fresh("page"), f'image "{image}"; bbox 0 0 {page.width} {page.height}'
    )
    for region in page.regions:
        is_picture = not region.lines and kind_of(region.type) in ("illustration", "stamp")
        area = _add(sheet, "div", "ocr_photo" if is_picture else "ocr_carea", ids.own(region.id), _bbox(region, page))
        paragraph = (
            _add(area, "p", "ocr_par", ids.fresh(f"{region.id}p"), _bbox(region, page)) if region.lines else area
        )
        for line in region.lines:
            element = _add(paragraph, "span", "ocr_line", ids.own(line.id), _line_properties(line, page))
            element.text = "" if line.words else xml_text(line.text)
            for number, word in enumerate(line.words, 1):
                title = f"{_bbox(word, page)}; x_wconf {round(100 * word.confidence)}"
                span = _add(element, "span", "ocrx_word", ids.fresh(f"{line.id}w{number}"), title)
                span.text, span.tail = xml_text(word.text), " " if number < len(line.words) else ""
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, doctype="<!DOCTYPE html>")


def _add(parent: Element, tag: str, kind: str, name: str, title: str) -> Element:
    # Empty text, not none: an HTML parser takes <div/> for a start tag.
    element = add(parent, tag, "", **{"class": kind}, id=name, title=title)
    element.tail = "\n"
    return element


def _bbox(item: Region | Line | Word, page: Page) -> str:
    left, top, width, height = box_of(outline_of(item, page))
    return f"bbox {left} {top} {left + width} {top + height}"


def _line_properties(line: Line, page: Page) -> str:
    outline = outline_of(line, page)
    properties = [_bbox(line, page), f"poly {' '.join(map(str, outline.ravel().tolist()))}"]
    if len(line.baseline) > 1:
        baseline = inside(line.baseline, page)
        forward_x, forward_y = geometry.direction_of(baseline).tolist()
        left, top, _, height = box_of(outline)
        if forward_x > 0.7:
            slope = forward_y / forward_x
            properties.append(
                f"baseline {slope:.4f} {baseline[0, 1] + slope * (left - baseline[0, 0]) - top - height:.0f}"
            )
        else:
            properties.append(f"textangle {math.degrees(math.atan2(-forward_y, forward_x)) % 360:.0f}")
    return "; ".join(properties)
