"""Reading the Page message: its lines, its text and what its region types mean."""

import re
import unicodedata
from typing import NamedTuple

from oakgall.v1.page_pb2 import Line, Page

HANDWRITTEN, PRINTED = "handwritten", "printed"
FITS, DIFFERS, MISSING = "fits", "differs", "missing"
# In PAGE, the `comments` of a line that has a word which does not fit. Training leaves such lines out.
MISFIT_COMMENT = "does not fit the transcript"
ENTRY, TABLE_ROW = "entry", "table_row"
ENTRY_FIELDS = ("number", "name", "body", "notes")


class RegionKind(NamedTuple):
    segmonto: str
    page_element: str
    page_type: str
    synonyms: tuple[str, ...] = ()


REGION_KINDS = {
    "main": RegionKind("MainZone", "TextRegion", "paragraph", ("text", "TitlePageZone")),
    "margin": RegionKind("MarginTextZone", "TextRegion", "marginalia", ("marginal",)),
    "heading": RegionKind("RunningTitleZone", "TextRegion", "heading", ("header",)),
    "numbering": RegionKind(
        "NumberingZone", "TextRegion", "page-number", ("QuireMarksZone", "signature-mark", "catch-word")
    ),
    "drop_capital": RegionKind("DropCapitalZone", "TextRegion", "drop-capital"),
    "illustration": RegionKind("GraphicZone", "GraphicRegion", "decoration", ("ImageRegion", "GraphicRegion")),
    "stamp": RegionKind("StampZone", "GraphicRegion", "stamp", ("SealZone",)),
    "table": RegionKind("TableZone", "TextRegion", "other", ("TableRegion", "col")),
}
_KIND_BY_NAME = {
    name.lower(): kind
    for kind, names in REGION_KINDS.items()
    for name in (kind, names.segmonto, names.page_type, *names.synonyms)
    if name != "other"
}


def kind_of(region_type: str) -> str | None:
    """Our name for a PAGE type or SegmOnto label, ignoring subtypes and numbers; None for one that we do not know."""
    return _KIND_BY_NAME.get(re.sub(r"[:#].*|_\d+$", "", region_type).lower())


def lines_of(page: Page) -> list[Line]:
    return [line for region in page.regions for line in region.lines]


def text_of(page: Page) -> str:
    """The running text, then the margins."""
    regions = sorted(page.regions, key=lambda region: kind_of(region.type) == "margin")
    return "\n".join(line.text for region in regions for line in region.lines if line.text)


def fill_in_text(page: Page) -> None:
    """Set the text of the page and of its records from the lines."""
    page.text = text_of(page)
    texts = {region.id: " ".join(line.text for line in region.lines if line.text) for region in page.regions}
    for field in (field for record in page.records for field in record.fields):
        field.text = "\n".join(filter(None, map(texts.get, field.region_ids)))


def plain(text: str) -> str:
    """A transcription in one convention: NFC, single spaces, one apostrophe, one hyphen, no editorial marks."""
    text = unicodedata.normalize("NFC", text).translate(str.maketrans("\u2019\u02bc¬", "''-", "^<>⟦⟧"))
    return " ".join(text.split())
