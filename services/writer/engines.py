"""The writer engine."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from oakgall.engine import NetworkEngine, Options, Task
from oakgall.errors import BadInput
from oakgall.hands import hand_patches, running_lines
from oakgall.page import lines_of
from oakgall.scan import Scan
from oakgall.stage import Part
from oakgall.strips import place_lines
from oakgall.v1.page_pb2 import Line, Page, Writer
from oakgall.writers import hands_among
from oakgall_services.writer.embedding import PROJECTION, Projection, profile_of
from oakgall_services.writer.ribbon import ribbon_of
from oakgall_services.writer.strokes import as_input, describe

_COLUMNS, _POINTS, _PATCHES = 6000, 6000, 24
_MOST_LINES = 40
# In line heights: how much writing a passage has at least, unless its region has no more.
_PASSAGE_LENGTH = 45
_UNCALIBRATED = {"slope": 12.0, "midpoint": 0.4}


class WriterOptions(Options):
    passages: bool = False
    """Also describe each passage of a few lines, and say where the hand changes."""
    region: str = ""
    """The id of the region, or the ids of the lines with commas between, to describe in place of the running text."""


class WriterEngine(NetworkEngine[WriterOptions]):
    """A network counts the shapes of strokes in the bare ink. Pages in one hand get vectors that point alike."""

    options = WriterOptions
    built_in_models = Path(__file__).parent / "models"
    architecture = "oakgall_services.writer.network:build"

    def __init__(self, stage: str, model: str | None) -> None:
        super().__init__(stage, model)
        self.projection = Projection(**safetensors.numpy.load_file(self.model.folder / PROJECTION))

    def run(self, task: Task[WriterOptions]) -> Part:
        lines = _named_lines(task.page, task.options.region) if task.options.region else running_lines(task.page)
        if not (embedding := self._embed(task.scan, lines)):
            return Part(Page(warnings=["too little writing to describe the hand"] if task.page.regions else []))
        scale = self.model.config.settings.get("scale", _UNCALIBRATED)
        writer = Writer(embedding=embedding, model=self.model_version, **scale)
        for some, length in _passages(task.scan, task.page) if task.options.passages else ():
            if own := self._embed(task.scan, some):
                writer.passages.add(line_ids=[line.id for line in some], embedding=own, weight=length)
        total = sum(passage.weight for passage in writer.passages)
        for passage, hand in zip(writer.passages, hands_among([writer]), strict=True):
            passage.weight, passage.hand = round(passage.weight / total, 4), hand
        return Part(Page(writer=writer))

    def _embed(self, scan: Scan, lines: Sequence[Line]) -> list[float]:
        if "measures" in self.model.config.network:
            placements = [each for each in place_lines(scan, lines[:: 1 + len(lines) // _MOST_LINES]) if each]
            points = describe(ribbon_of(scan, placements, _COLUMNS), _POINTS) if placements else None
            inputs = None if points is None else as_input(points[None])
        else:
            inputs = hand_patches(scan, lines, _PATCHES)
        if inputs is None:
            return []
        return list(self.projection.embed(profile_of(self.network(inputs))).astype(float).round(5).tolist())


def _named_lines(page: Page, names: str) -> list[Line]:
    wanted = {name.strip() for name in names.split(",")}
    known = {region.id for region in page.regions} | {line.id for line in lines_of(page)}
    if missing := wanted - known:
        raise BadInput(f"writer.region: the page has no region or line {min(missing)[:80]!r}")
    return [line for region in page.regions for line in region.lines if {region.id, region.parent_id, line.id} & wanted]


def _passages(scan: Scan, page: Page) -> Iterator[tuple[list[Line], float]]:
    """Runs of lines of about equal length, which never leave their region, or the table that it is a cell of."""
    blocks: dict[str, list[Line]] = {}
    for number, region in enumerate(page.regions):
        blocks.setdefault(region.parent_id if region.HasField("cell") else f" {number}", []).extend(region.lines)
    for lines in filter(None, blocks.values()):
        lengths = np.array(
            [each.length / (each.ascent + each.descent) if each else 0 for each in place_lines(scan, lines)]
        )
        count = max(1, int(lengths.sum() / _PASSAGE_LENGTH))
        parts = ((lengths.cumsum() - lengths / 2) * count / (lengths.sum() + 1e-9)).astype(int)
        for part in np.unique(parts):
            yield [lines[index] for index in np.flatnonzero(parts == part)], float(lengths[parts == part].sum())
