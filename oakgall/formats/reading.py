"""Read PAGE (2013, 2019) and ALTO (2 to 4) as other tools write them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from lxml import etree

from oakgall import geometry
from oakgall.errors import UnreadableFile
from oakgall.formats.markup import stated_cell, structure_type, without_spans
from oakgall.geometry import Array
from oakgall.intake import limits
from oakgall.page import lines_of, text_of
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Line, Markup, Page, Point, Region, Tag

Element = etree._Element

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_ORDER_INDEX = re.compile(r"readingOrder\s*\{\s*index:\s*(\d{1,9})")
_ALTO_BLOCKS = ("TextBlock", "Illustration", "GraphicalElement", "ComposedBlock")
_ALTO_BOX = ("HPOS", "VPOS", "WIDTH", "HEIGHT")
_NOT_MARKUP = {"id", "ID", "BASELINE", "TAGREFS", *_ALTO_BOX}
_UNITS_PER_INCH = {"mm10": 254, "inch1200": 1200}
_FARTHEST = 1e9
_SHAPE_TOLERANCE = 0.15


def read_layout(content: bytes, scan: Scan, index: int = 0, page_count: int = 1) -> Page:
    """The file's regions, lines and text, fitted to the scan.

    The scan is page `index` of a file of `page_count` pages. The layout must describe as many, or else have
    exactly one page of a single scan's shape.
    """
    root, pages = (_parse if page_count == 1 else _parse_book)(content)
    kind, warnings = _reader_for(root), []
    if len(pages) != page_count:
        mismatch = f"the layout describes {len(pages)} page(s), but the image file has {page_count}"
        fitting = [place for place, each in enumerate(pages) if _has_shape(kind.stated_size(each), scan)]
        if page_count > 1 or len(fitting) != 1:
            raise UnreadableFile(mismatch)
        index, warnings = (
            fitting[0],
            [f"{mismatch}; only its page {fitting[0] + 1} has the image's shape, and was used"],
        )
    reader = kind(root, pages[index])
    reader.page.warnings.extend(warnings)
    reader.fit(scan)
    return reader.read()


def transcriptions_in(content: bytes) -> list[str]:
    """The text of each line, for which no image is needed."""
    root, pages = _parse(content)
    return [line.text for page in pages for line in lines_of(_reader_for(root)(root, page).read())]


def _reader_for(root: Element) -> type["_Reader"]:
    if _name(root) not in ("PcGts", "alto"):
        raise UnreadableFile(f"the layout is neither PAGE nor ALTO: its root element is <{_name(root)}>")
    return _AltoReader if _name(root) == "alto" else _PageReader


def _has_shape(size: Array, scan: Scan) -> bool:
    return bool((size > 0).all() and abs(np.log(size[0] * scan.height / (size[1] * scan.width))) <= _SHAPE_TOLERANCE)


def _parse(content: bytes) -> tuple[Element, list[Element]]:
    limits.check_bytes(len(content))
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content.lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise UnreadableFile(f"the layout is not well-formed XML: {error.msg}") from None
    declared: Any = root.getroottree().docinfo.internalDTD
    if (declared is not None and declared.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise UnreadableFile("the layout uses XML entities, which are not read; save it with plain characters")
    return root, root.findall(".//{*}Page")


# One file for all the pages of a book is parsed once, and not for each of them.
_parse_book = lru_cache(maxsize=2)(_parse)


def _name(element: Element) -> str:
    return etree.QName(element).localname


def _numbers(text: str | None) -> list[float]:
    return [min(max(float(number), -_FARTHEST), _FARTHEST) for number in _NUMBER.findall(text or "")]


def _number(element: Element, attribute: str) -> float:
    return next(iter(_numbers(element.get(attribute, "").replace(",", "."))), 0.0)


def _pairs(text: str | None) -> Array:
    numbers = _numbers(text)
    return np.array(numbers[: len(numbers) // 2 * 2]).reshape(-1, 2)


class _Reader:
    """What the two formats share: a page of nested regions that hold TextLine elements."""

    size_attributes: ClassVar[tuple[str, str]]

    def __init__(self, root: Element, element: Element) -> None:
        self.root, self.element = root, element
        self.page = Page()
        self.scale = np.ones(2)
        self.unit = (root.findtext("{*}Description/{*}MeasurementUnit") or "pixel").strip().lower()
        self._stated_ids = {each.get("id") or each.get("ID") for each in element.iter()}
        self._used_ids: set[str] = set()
        self._places: dict[str, int] = {}

    @classmethod
    def stated_size(cls, page: Element) -> Array:
        return np.array([_number(page, name) for name in cls.size_attributes])

    def fit(self, scan: Scan) -> None:
        stated, width, height, dpi = self.stated_size(self.element), scan.width, scan.height, scan.dpi
        self.page.width, self.page.height = width, height
        if (stated > 0).all():
            self.scale = (width, height) / stated
            sizes = f"the layout is for {stated[0]:g} x {stated[1]:g} ({self.unit}), the image is {width} x {height}"
            if not _has_shape(stated, scan):
                raise UnreadableFile(f"{sizes}, another shape: it belongs to another image, or one of them was turned")
            if self.unit == "pixel" and (self.scale != 1).any():
                self.page.warnings.append(f"{sizes}; its coordinates were scaled")
        elif self.unit in _UNITS_PER_INCH:
            if not dpi:
                raise UnreadableFile(
                    f"the layout is in {self.unit} and has no page size, and the image has no resolution"
                )
            self.scale = np.full(2, dpi / _UNITS_PER_INCH[self.unit])

    def read(self) -> Page:
        for name in self.reading_order():
            self._places.setdefault(name, len(self._places))
        self._read_children(self.element, "")
        self.page.text = text_of(self.page)
        return self.page

    def _read_children(self, holder: Element, parent_id: str) -> None:
        loose = self._in_order(holder, lines=True) if holder is self.element else []
        if loose:
            self.page.regions.add(id=self._unique("", "r"), type="main", lines=[self._line(each) for each in loose])
        for element in self._in_order(holder, lines=False):
            markup = self.markup(element)
            region = Region(
                id=self._id(element, "r"),
                type=self.region_type(markup),
                polygon=self._points(self.outline(element)),
                lines=[self._line(each) for each in self._in_order(element, lines=True)],
                parent_id=parent_id,
                markup=markup,
            )
            row, column = stated_cell(markup)
            if re.fullmatch(r"\d{1,9},\d{1,9}", f"{row},{column}"):
                region.cell.row, region.cell.column = int(row), int(column)
            self.page.regions.append(region)
            if not region.lines and (element.findtext("{*}TextEquiv/{*}Unicode") or "").strip():
                self.page.warnings.append(f"region {region.id} has text but no lines; its text was not kept")
            self._read_children(element, region.id)

    def _in_order(self, holder: Element, lines: bool) -> list[Element]:
        """Its lines or its regions: by the page's reading order, then by Transkribus's index, then as they stand."""

        def place(element: Element) -> int:
            return min(
                self._places.get(each.get("id") or each.get("ID") or "", len(self._places)) for each in element.iter()
            )

        found = [each for each in self._children(holder) if self.is_region(each) != lines]
        indexes = {each: int(match[1]) for each in found if (match := _ORDER_INDEX.search(each.get("custom", "")))}
        return sorted(found, key=lambda each: (place(each), indexes[each] if len(indexes) == len(found) else 0))

    def _children(self, holder: Element) -> Iterator[Element]:
        """Regions and lines directly below, looking through wrappers such as PrintSpace."""
        for child in holder:
            if self.is_region(child) or _name(child) == "TextLine":
                yield child
            else:
                yield from self._children(child)

    def _line(self, element: Element) -> Line:
        stated, markup = self.text(element), self.markup(element)
        text = " ".join(unicodedata.normalize("NFC", stated).split())
        if text != stated.rstrip() and "custom" in markup.attributes:
            markup.attributes["custom"] = without_spans(markup.attributes["custom"])
        return Line(
            id=self._id(element, "l"),
            baseline=self._points(self.baseline(element)),
            polygon=self._points(self.outline(element)),
            text=text,
            markup=markup,
        )

    def _points(self, array: Array) -> list[Point]:
        scaled = np.rint(np.clip(array * self.scale, -_FARTHEST, _FARTHEST)).astype(int)
        return [Point(x=x, y=y) for x, y in scaled.tolist()]

    def _id(self, element: Element, prefix: str) -> str:
        stated = element.get("id") or element.get("ID") or ""
        unique = self._unique(stated, prefix)
        if stated and unique != stated:
            self.page.warnings.append(f"the layout uses the id {stated} twice; the later one is now {unique}")
        return unique

    def _unique(self, wanted: str, prefix: str) -> str:
        name, number = wanted, len(self._used_ids)
        while not name or name in self._used_ids or (name != wanted and name in self._stated_ids):
            number += 1
            name = f"{wanted}_{number}" if wanted else f"{prefix}{number}"
        self._used_ids.add(name)
        return name

    def markup(self, element: Element) -> Markup:
        attributes = {str(key): str(value) for key, value in element.attrib.items() if key not in _NOT_MARKUP}
        return Markup(element=_name(element), attributes=attributes)

    def is_region(self, element: Element) -> bool:
        raise NotImplementedError

    def region_type(self, markup: Markup) -> str:
        raise NotImplementedError

    def reading_order(self) -> list[str]:
        raise NotImplementedError

    def outline(self, element: Element) -> Array:
        raise NotImplementedError

    def baseline(self, line: Element) -> Array:
        raise NotImplementedError

    def text(self, line: Element) -> str:
        raise NotImplementedError


class _PageReader(_Reader):
    size_attributes = ("imageWidth", "imageHeight")

    def is_region(self, element: Element) -> bool:
        # TableCell is Transkribus's own extension.
        return _name(element).endswith("Region") or _name(element) == "TableCell"

    def region_type(self, markup: Markup) -> str:
        unnamed = "" if markup.element in ("TextRegion", "TableCell") else markup.element
        return structure_type(markup) or markup.attributes.get("type", "") or unnamed

    def reading_order(self) -> list[str]:
        def walk(group: Element) -> Iterator[str]:
            for member in sorted(group, key=lambda each: _number(each, "index")):
                yield member.get("regionRef", "")
                yield from walk(member)

        return [name for order in self.element.findall("{*}ReadingOrder") for name in walk(order) if name]

    def markup(self, element: Element) -> Markup:
        markup = super().markup(element)
        cell = element.find("{*}Roles/{*}TableCellRole")
        if cell is not None:
            markup.attributes.update(super().markup(cell).attributes)
        return markup

    def outline(self, element: Element) -> Array:
        return self._shape(element.find("{*}Coords"))

    def baseline(self, line: Element) -> Array:
        return self._shape(line.find("{*}Baseline"))

    def _shape(self, element: Element | None) -> Array:
        if element is None:
            return _pairs("")
        return _pairs(element.get("points") or " ".join(f"{each.get('x')},{each.get('y')}" for each in element))

    def text(self, line: Element) -> str:
        def own(element: Element) -> str:
            readings = sorted(element.findall("{*}TextEquiv"), key=lambda each: _number(each, "index"))
            return (readings[0].findtext("{*}Unicode") or "") if readings else ""

        return own(line) or " ".join(map(own, line.findall("{*}Word")))


class _AltoReader(_Reader):
    size_attributes = ("WIDTH", "HEIGHT")

    def __init__(self, root: Element, element: Element) -> None:
        super().__init__(root, element)
        tags = root.findall("{*}Tags/*")
        self._tags = {tag.get("ID"): Tag(id=tag.get("ID"), label=tag.get("LABEL"), element=_name(tag)) for tag in tags}

    def is_region(self, element: Element) -> bool:
        return _name(element) in _ALTO_BLOCKS

    def region_type(self, markup: Markup) -> str:
        unnamed = markup.element if markup.element in ("Illustration", "GraphicalElement") else ""
        return next((tag.label for tag in markup.tags), "") or markup.attributes.get("TYPE", "") or unnamed

    def reading_order(self) -> list[str]:
        references = self.root.iterfind("{*}ReadingOrder//{*}ElementRef")
        return [name for reference in references for name in reference.get("REF", "").split()]

    def markup(self, element: Element) -> Markup:
        markup = super().markup(element)
        markup.tags.extend(self._tags[name] for name in element.get("TAGREFS", "").split() if name in self._tags)
        return markup

    def outline(self, element: Element) -> Array:
        polygon = element.find("{*}Shape/{*}Polygon")
        points = _pairs("" if polygon is None else polygon.get("POINTS"))
        left, top, width, height = (_number(element, name) for name in _ALTO_BOX)
        return (
            points
            if len(points) > 2 or not (width or height)
            else geometry.rectangle(left, top, left + width, top + height)
        )

    def baseline(self, line: Element) -> Array:
        numbers = _numbers(line.get("BASELINE"))
        if len(numbers) != 1:
            return _pairs(line.get("BASELINE"))
        # Before ALTO 4.2 a baseline is one height. Some tools write a number there that is not on the line.
        left, top, width, height = (_number(line, name) for name in _ALTO_BOX)
        on_line = top + height / 3 <= numbers[0] <= top + height + 1
        return np.array([(left, numbers[0]), (left + width, numbers[0])]) if on_line else _pairs("")

    def text(self, line: Element) -> str:
        # Some tools write no SP at all. In the others' files, Strings without one between them are one word.
        spaced = "String" if line.find("{*}SP") is None else "SP"
        return "".join(" " * (_name(each) == spaced) + each.get("CONTENT", "") for each in line)
