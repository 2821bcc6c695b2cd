"""The chain: one page through the planned stages, wherever they run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from oakgall.errors import BadInput
from oakgall.page import fill_in_text, lines_of
from oakgall.plan import ORIGINAL, Step
from oakgall.records import summary_of, table_rows
from oakgall.scan import Scan
from oakgall.stage import StageRunner
from oakgall.v1.page_pb2 import Page, Writer
from oakgall.writers import add_matches


@dataclass
class Result:
    page: Page
    # By name: "original", and those that the plan keeps.
    images: dict[str, Scan]
    # Further keys for the page's JSON. They are not in the Page, whose numbers could not hold every caller's id.
    beside: dict[str, Any] = field(default_factory=dict)


def run_chain(
    steps: Sequence[Step], runners: Mapping[str, StageRunner], scan: Scan, name: str = "", layout: Page | None = None
) -> Result:
    page = Page()
    if layout is not None:
        page.CopyFrom(layout)
        if not lines_of(layout):
            page.warnings.append("the supplied layout has no lines, so nothing was read")
    page.name, page.width, page.height, page.dpi = _valid(name), scan.width, scan.height, scan.dpi
    result = Result(page, {ORIGINAL: scan})
    for step in steps:
        if layout is not None and not layout.regions and step.stage.needs:
            continue
        image = _in_page_coordinates(result, step.reads)
        needs_colour = step.stage.reads_colour and (step.keeps_image or not step.stage.colours_only_its_image)
        image = image if needs_colour else image.grey()
        part = runners[step.stage.name].run(image, page, step.choice, step.keeps_image)
        if part.page.regions:
            del page.regions[:]
        page.MergeFrom(part.page)
        if step.reads != ORIGINAL:
            page.provenance[-1].options["image"] = f'"{step.reads}"'
        if step.stage.makes_image and part.image:
            result.images[step.stage.makes_image] = Scan(part.image.pixels, scan.dpi)
    page.records.extend(table_rows(page))
    fill_in_text(page)
    if layout is not None or any("regions" in step.stage.adds for step in steps):
        page.summary.CopyFrom(summary_of(page))
    return result


def compare_with(page: Page, transcript: str | None, references: Mapping[str, Sequence[Writer]]) -> None:
    """Set a finished page against what the caller knows: its text, and samples of those who may have written it."""
    if transcript is not None:
        from oakgall.alignment import align

        align(page, transcript)
    if references and page.HasField("writer"):
        add_matches(page.writer, references)


def page_of_transcript(transcript: str | None, index: int, page_count: int) -> str | None:
    if transcript is None or page_count == 1:
        return transcript
    pages = transcript.split("\f")
    if len(pages) < page_count or "".join(pages[page_count:]).strip():
        raise BadInput(
            f"the file has {page_count} pages, but the transcript has {len(pages)}; put a form feed between pages"
        )
    return pages[index]


def failed_page(name: str, cause: str) -> Page:
    """Keeps the place of a page that could not be read, in a file of several."""
    return Page(name=_valid(name), warnings=[_valid(f"this page was not read: {cause}")])


def _valid(text: str) -> str:
    # File names need not be valid Unicode; a page's text must.
    return text.encode(errors="replace").decode()


def _in_page_coordinates(result: Result, name: str) -> Scan:
    """The enhanced image is turned back before a stage reads it, so that no stage has to map coordinates."""
    image, page = result.images[name], result.page
    to_original = np.array(page.enhancement.to_original).reshape(-1, 3)
    if name != "enhanced" or not len(to_original) or np.array_equal(to_original, np.eye(2, 3)):
        return image
    size = (page.width, page.height)
    return Scan(cv2.warpAffine(image.pixels, to_original, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))
