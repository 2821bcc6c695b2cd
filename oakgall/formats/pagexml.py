"""PAGE 2019, and PAGE 2013 for clients that expect it."""

import re
from typing import Literal

from lxml import etree

from oakgall import __version__
from oakgall.bidi import is_right_to_left
from oakgall.formats.markup import (
    Element,
    Ids,
    add,
    children_of,
    findings_of,
    inside,
    label_of,
    new_root,
    now,
    outline_of,
    points_text,
    serialise,
    stated_cell,
    without_spans,
)
from oakgall.page import FITS, HANDWRITTEN, MISFIT_COMMENT, PRINTED, REGION_KINDS, kind_of
from oakgall.v1.page_pb2 import Alternative, Line, Markup, Page, Region, Word

NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"

_TYPES = {
    "TextRegion": "paragraph heading caption header footer page-number drop-capital credit floating signature-mark "
    "catch-word marginalia footnote footnote-continued endnote TOC-entry list-label other",
    "GraphicRegion": "logo letterhead decoration frame handwritten-annotation stamp signature barcode paper-grow "
    "punch-hole other",
    "ChartRegion": "bar line pie scatter surface other",
}
_OTHER_REGIONS = "Image LineDrawing Table Map Separator Maths Chem Music Advert Noise Unknown Custom"
_ELEMENTS = {name: name for name in (*_TYPES, *(f"{kind}Region" for kind in _OTHER_REGIONS.split()))}
_ELEMENTS |= {"Illustration": "ImageRegion", "GraphicalElement": "SeparatorRegion"}
_PRODUCTIONS = {HANDWRITTEN: "handwritten-cursive", PRINTED: "printed"}
_DIRECTIONS = ("left-to-right", "right-to-left", "top-to-bottom", "bottom-to-top")


def write_page_xml(page: Page, edition: Literal[2013, 2019] = 2019) -> bytes:
    namespace = NAMESPACE.replace("2019", str(edition))
    root = new_root(namespace, "PcGts", f"{namespace}/pagecontent.xsd")
    _add_metadata(root, page)
    size = {"imageWidth": page.width, "imageHeight": page.height}
    resolution = {"imageXResolution": page.dpi, "imageYResolution": page.dpi, "imageResolutionUnit": "PPI"}
    element = add(root, "Page", imageFilename=page.name or "image", **size, **(resolution if page.dpi else {}))
    ids, children = Ids(page), children_of(page)
    order = add(add(element, "ReadingOrder"), "OrderedGroup", id=ids.fresh("order")) if page.regions else element
    if findings := findings_of(page):
        attributes = add(element, "UserDefined")
        for name, value in findings.items():
            add(attributes, "UserAttribute", name=name, value=value)

    def add_region(parent: Element, region: Region) -> None:
        holder = _add_region(parent, region, page, ids)
        add(order, "RegionRefIndexed", index=len(order), regionRef=holder.get("id"))
        for child in children.pop(region.id, []) if region.id else []:
            add_region(holder, child)
        for line in region.lines:
            _add_line(holder, line, page, ids)
        if any(line.text for line in region.lines):
            add(add(holder, "TextEquiv"), "Unicode", "\n".join(line.text for line in region.lines))

    for region in children[""]:
        add_region(element, region)
    if edition == 2013:
        _keep_to_2013(root, page)
    return serialise(root)


def _keep_to_2013(root: Element, page: Page) -> None:
    etree.strip_elements(root, "{*}MetadataItem", "{*}UserDefined", "{*}Roles")
    etree.strip_attributes(
        root, "imageXResolution", "imageYResolution", "imageResolutionUnit", "readingDirection", "production"
    )
    for word in root.iter("{*}Word"):
        del word[2:]
        word[1].attrib.pop("index", "")
    add(root[0], "Comments", "\n".join(f"{step.stage}: {step.engine} {step.model}" for step in page.provenance))


def _add_metadata(root: Element, page: Page) -> None:
    metadata = add(root, "Metadata")
    add(metadata, "Creator", f"Oakgall {__version__}")
    add(metadata, "Created", now())
    add(metadata, "LastChange", now())
    for step in page.provenance:
        item = add(metadata, "MetadataItem", type="processingStep", name=step.stage, value=step.engine or "unknown")
        labels = add(item, "Labels")
        for name, value in {"model": step.model, **dict(sorted(step.options.items()))}.items():
            if value:
                add(labels, "Label", type=name, value=value)


def _add_region(parent: Element, region: Region, page: Page, ids: Ids) -> Element:
    stated = region.markup.attributes
    kind = REGION_KINDS.get(kind_of(region.type) or "")
    is_from_page = region.markup.element.endswith("Region") or region.markup.element == "TableCell"
    tag = _ELEMENTS.get(region.markup.element, kind.page_element if kind and not is_from_page else "TextRegion")
    tag = "TextRegion" if region.lines else "TableRegion" if region.type == "table" and not is_from_page else tag
    page_type = stated.get("type") if is_from_page else kind and kind.page_type
    is_allowed = page_type in _TYPES.get(tag, "").split()
    # A type that the schema does not allow moves into `custom`, where readers look next.
    is_said = is_from_page and (is_allowed or not page_type or "structure" in stated.get("custom", ""))
    custom = f"{stated.get('custom', '')} {'' if is_said else _structure(label_of(region))}".strip()
    holder = add(parent, tag, id=ids.own(region.id), type=page_type if is_allowed else None, custom=custom)
    _copy_attributes(holder, region.markup, has_direction=tag == "TextRegion")
    add(holder, "Coords", points=points_text(outline_of(region, page)))
    row, column = stated_cell(region.markup)
    if region.HasField("cell"):
        row, column = str(region.cell.row), str(region.cell.column)
    if row.isdecimal() and column.isdecimal():
        spans = {name: int(stated[name]) for name in ("rowSpan", "colSpan") if stated.get(name, "").isdecimal()}
        add(add(holder, "Roles"), "TableCellRole", rowIndex=int(row), columnIndex=int(column), **spans)
    return holder


def _add_line(holder: Element, line: Line, page: Page, ids: Ids) -> None:
    custom = line.markup.attributes.get("custom") or _structure(next((tag.label for tag in line.markup.tags), ""))
    was_read = any(step.stage == "htr" for step in page.provenance)
    element = add(holder, "TextLine", id=ids.own(line.id), custom=without_spans(custom) if was_read else custom)
    if is_right_to_left(line.text):
        element.set("readingDirection", "right-to-left")
    _copy_attributes(element, line.markup, has_direction=True)
    if any(word.fit not in ("", FITS) for word in line.words):
        element.set("comments", f"{element.get('comments', '')} {MISFIT_COMMENT}".strip())
    add(element, "Coords", points=points_text(outline_of(line, page)))
    if len(line.baseline) > 1:
        add(element, "Baseline", points=points_text(inside(line.baseline, page)))
    for number, word in enumerate(line.words, 1):
        word_element = add(
            element,
            "Word",
            id=ids.fresh(f"{line.id}w{number}"),
            production=_PRODUCTIONS.get(word.production),
            comments=None if word.fit == FITS else word.fit,
        )
        add(word_element, "Coords", points=points_text(outline_of(word, page)))
        _add_text(word_element, word)
    if line.text:
        _add_text(element, line)


def _add_text(element: Element, item: Line | Word) -> None:
    readings: list[Line | Word | Alternative] = [item, *item.alternatives] if isinstance(item, Word) else [item]
    for index, reading in enumerate(readings):
        ranked = {"index": index} if len(readings) > 1 else {}
        add(add(element, "TextEquiv", **ranked, conf=round(reading.confidence, 3) or None), "Unicode", reading.text)


def _copy_attributes(element: Element, markup: Markup, has_direction: bool) -> None:
    if comments := markup.attributes.get("comments", "").removesuffix(MISFIT_COMMENT).strip():
        element.set("comments", comments)
    if has_direction and markup.attributes.get("readingDirection") in _DIRECTIONS:
        element.set("readingDirection", markup.attributes["readingDirection"])


def _structure(label: str) -> str:
    return f"structure {{type:{re.sub('[;{}]', '_', label)};}}" if label else ""
