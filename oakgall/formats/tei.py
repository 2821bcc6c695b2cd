"""TEI P5: the text in the body, tied to zones of the facsimile."""

import re
from urllib.parse import quote

from oakgall import __version__
from oakgall.formats.markup import (
    Element,
    Ids,
    add,
    box_of,
    inside,
    new_root,
    outline_of,
    points_text,
    serialise,
    xml_text,
)
from oakgall.page import kind_of
from oakgall.v1.page_pb2 import Line, Page, Region

_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"


def write_tei(page: Page) -> bytes:
    root, ids = new_root("http://www.tei-c.org/ns/1.0", "TEI"), Ids(page)
    _add_header(add(root, "teiHeader"), page)
    surface = add(
        add(root, "facsimile"), "surface", **{_XML_ID: ids.fresh("page")}, ulx=0, uly=0, lrx=page.width, lry=page.height
    )
    add(surface, "graphic", url=quote(page.name or "image"), width=f"{page.width}px", height=f"{page.height}px")
    division = add(add(add(root, "text"), "body"), "div")
    add(division, "pb", facs=f"#{surface.get(_XML_ID)}")

    def add_zone(parent: Element, item: Region | Line, kind: str) -> Element:
        outline = outline_of(item, page)
        left, top, width, height = box_of(outline)
        box = {"ulx": left, "uly": top, "lrx": left + width, "lry": top + height}
        return add(
            parent,
            "zone",
            **{_XML_ID: ids.own(item.id)},
            type=re.sub(r"\s", "_", kind),
            points=points_text(outline),
            **box,
        )

    for region in page.regions:
        zone = add_zone(surface, region, region.type)
        is_margin = kind_of(region.type) == "margin"
        block = add(
            division, "note" if is_margin else "ab", place="margin" if is_margin else None, facs=f"#{zone.get(_XML_ID)}"
        )
        for line in region.lines:
            line_zone = add_zone(zone, line, "line")
            if len(line.baseline) > 1:
                add(line_zone, "path", type="baseline", points=points_text(inside(line.baseline, page)))
            add(block, "lb", facs=f"#{line_zone.get(_XML_ID)}").tail = xml_text(line.text) + "\n"
    return serialise(root)


def _add_header(header: Element, page: Page) -> None:
    description = add(header, "fileDesc")
    add(add(description, "titleStmt"), "title", page.name or "A page")
    add(add(description, "publicationStmt"), "p", "An automatic transcription.")
    manuscript = add(add(description, "sourceDesc"), "msDesc")
    add(add(manuscript, "msIdentifier"), "msName", page.name or "A page")
    if page.HasField("dating"):
        dating = page.dating
        years = {"notBefore": f"{dating.earliest:04}", "notAfter": f"{dating.latest:04}"}
        add(
            add(add(manuscript, "history"), "origin"),
            "origDate",
            f"about {dating.year}",
            evidence="conjecture",
            **years,
        )
    application = add(add(add(header, "encodingDesc"), "appInfo"), "application", ident="Oakgall", version=__version__)
    add(application, "label", "Oakgall")
    for step in page.provenance:
        add(application, "p", f"{step.stage}: {step.engine} {step.model}".strip())
