"""What the XML writers share: text and ids that XML allows, and outlines that every element can have."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np
from lxml import etree

from oakgall import geometry
from oakgall.geometry import Array
from oakgall.page import REGION_KINDS, lines_of
from oakgall.v1.page_pb2 import Line, Markup, Page, Point, Region, Word

Element = etree._Element

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_NOT_IN_AN_ID = re.compile("[^A-Za-z0-9._\\-\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u0131]")
_STRUCTURE_TYPE = re.compile(r"structure\s*\{[^}]*?\btype:\s*([^;}]*)")
_SPAN = re.compile(r"\s*\b[\w-]+\s*\{[^{}]*\boffset:[^{}]*\}")


def xml_text(text: str) -> str:
    """XML 1.0 has no way to write most control characters, so they become U+FFFD."""
    return _NOT_IN_XML.sub("\ufffd", text)


def add(parent: Element, tag: str, text: str | None = None, /, **attributes: object) -> Element:
    """A child in its parent's namespace. Attributes that are None or empty are left out."""
    stated = {name: xml_text(str(value)) for name, value in attributes.items() if value is not None and value != ""}
    child = etree.SubElement(parent, parent.tag[: parent.tag.find("}") + 1] + tag, stated)
    if text is not None:
        child.text = xml_text(text)
    return child


def new_root(namespace: str, tag: str, schema: str = "") -> Element:
    root = etree.Element(f"{{{namespace}}}{tag}", nsmap={None: namespace})  # type: ignore[dict-item]
    if schema:
        root.set("{http://www.w3.org/2001/XMLSchema-instance}schemaLocation", f"{namespace} {schema}")
    return root


def serialise(root: Element) -> bytes:
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Ids:
    """Unique XML ids. The page's own come out unchanged wherever XML allows them."""

    def __init__(self, page: Page, prefix: str = "") -> None:
        self._prefix = prefix
        self._reserved = {prefix + region.id for region in page.regions} | {prefix + line.id for line in lines_of(page)}
        self._given: set[str] = set()

    def own(self, wanted: str) -> str:
        """For a region or line of the page."""
        name = self._prefix + wanted
        if name == _legal(name) and name not in self._given:
            self._given.add(name)
            return name
        return self.fresh(wanted)

    def fresh(self, wanted: str) -> str:
        """For anything else."""
        name = stem = _legal(self._prefix + wanted)
        number = 1
        while name in self._reserved or name in self._given:
            number += 1
            name = f"{stem}_{number}"
        self._given.add(name)
        return name


def _legal(name: str) -> str:
    name = _NOT_IN_AN_ID.sub("_", name)
    return name if name[:1].isalpha() or name[:1] == "_" else f"_{name}"


def label_of(region: Region) -> str:
    """The SegmOnto label for one of our types, and the caller's own name for any other."""
    ours = region.type in REGION_KINDS and not region.HasField("markup")
    return REGION_KINDS[region.type].segmonto if ours else region.type


def structure_type(markup: Markup) -> str:
    """The type in PAGE's `custom`, where Transkribus and eScriptorium keep their own."""
    match = _STRUCTURE_TYPE.search(markup.attributes.get("custom", ""))
    return match[1].strip() if match else ""


def stated_cell(markup: Markup) -> tuple[str, str]:
    """The row and the column as the file gives them, by PAGE's names or by Transkribus's."""
    stated = markup.attributes
    return stated.get("rowIndex", stated.get("row", "")), stated.get("columnIndex", stated.get("col", ""))


def without_spans(custom: str) -> str:
    """Without the entries that point into the text by offset. They mean nothing once the text has changed."""
    return _SPAN.sub("", custom).strip()


def children_of(page: Page) -> dict[str, list[Region]]:
    """Regions by the id of their parent. Those whose parent does not come before them are at the top, under ""."""
    children: dict[str, list[Region]] = {"": []}
    for region in page.regions:
        children.get(region.parent_id, children[""]).append(region)
        children.setdefault(region.id, [])
    return children


def inside(points: Iterable[Point], page: Page) -> Array:
    return np.minimum(np.maximum(geometry.to_array(points), 0), (page.width - 1, page.height - 1)).astype(int)


def outline_of(item: Region | Line | Word, page: Page) -> Array:
    """Its polygon inside the image. Without one, a rectangle around what it holds."""
    if len(item.polygon) > 2:
        return inside(item.polygon, page)
    parts = [inside(item.polygon, page)]
    if isinstance(item, Region):
        parts += [outline_of(line, page) for line in item.lines]
    elif isinstance(item, Line):
        parts += [inside(item.baseline, page), *(outline_of(word, page) for word in item.words)]
    points = np.vstack(parts)
    return geometry.bounding_rectangle(points if len(points) else np.zeros((1, 2))).astype(int)


def box_of(outline: Array) -> tuple[int, int, int, int]:
    """Left, top, width and height."""
    (left, top), (right, bottom) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    return left, top, right - left, bottom - top


def points_text(points: Array, between: str = ",") -> str:
    return " ".join(f"{x}{between}{y}" for x, y in points.tolist())


def findings_of(page: Page) -> dict[str, str]:
    """The date and the warnings, for formats that have no element of their own for them."""
    dating = page.dating
    years = (
        {"year": dating.year, "earliest": dating.earliest, "latest": dating.latest} if page.HasField("dating") else {}
    )
    warnings = {f"warning_{number}": warning for number, warning in enumerate(page.warnings, 1)}
    return {**{name: str(year) for name, year in years.items()}, **warnings}
