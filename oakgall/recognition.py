"""The base class of HTR engines. It does the page's bookkeeping, so that an engine only reads lines."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from oakgall.engine import Engine, OwnOptions, Task
from oakgall.page import lines_of, text_of
from oakgall.scan import Scan
from oakgall.stage import Part
from oakgall.strips import Placement, place_lines
from oakgall.v1.page_pb2 import Line, Page


@dataclass(frozen=True)
class PlacedLine:
    scan: Scan
    placement: Placement


@dataclass
class Readings:
    # One for each line that was given, with its text and confidence, and its words if the engine has them.
    lines: list[Line]
    # What the engine chose by itself, for the page's `extras`.
    notes: dict[str, str] = field(default_factory=dict)


def summed_up(line: Line) -> Line:
    """The line, with its text and confidence set from its words."""
    line.text = " ".join(word.text for word in line.words)
    line.confidence = round(sum(word.confidence for word in line.words) / max(1, len(line.words)), 3)
    return line


class LineRecogniser(Engine[OwnOptions]):
    """A subclass serves both pages and `RecognizeLines`."""

    @abstractmethod
    def read(self, lines: Sequence[PlacedLine], options: OwnOptions) -> Readings: ...

    def run(self, task: Task[OwnOptions]) -> Part:
        page = Page(regions=task.page.regions)
        lines = lines_of(page)
        placed = []
        for line, placement in zip(lines, place_lines(task.scan, lines), strict=True):
            for name in ("text", "confidence", "words", "lattice"):
                line.ClearField(name)
            if placement:
                placed.append((line, PlacedLine(task.scan, placement)))
            else:
                page.warnings.append(f"line {line.id} was not read: it has no length, or lies outside the image")
        readings = self.read([each for _, each in placed], task.options)
        for (line, _), reading in zip(placed, readings.lines, strict=True):
            line.MergeFrom(reading)
        if readings.notes:
            page.extras["htr"].update(readings.notes)
        page.text = text_of(page)
        return Part(page)
