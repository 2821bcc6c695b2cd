"""The base class of HTR engines. It does the page's bookkeeping, so that an engine only reads lines."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from oakgall import geometry
from oakgall.bidi import is_right_to_left
from oakgall.engine import Engine, OwnOptions, Task
from oakgall.page import lines_of, text_of
from oakgall.scan import Scan
from oakgall.stage import Part
from oakgall.strips import Placement, place_lines
from oakgall.v1.page_pb2 import Line, Page, Point


@dataclass(frozen=True)
class PlacedLine:
    scan: Scan
    placement: Placement

    def boxes(self, spans: Sequence[tuple[int, int]]) -> list[list[Point]]:
        """The four corners on the page of each span of the strip's columns."""
        points, up = self.placement.track
        columns = np.array(spans, dtype=int).reshape(-1, 2).clip(max=len(points) - 1)[:, [0, 1, 1, 0]]
        heights = np.repeat([self.placement.ascent, -self.placement.descent], 2)[:, None]
        corners = geometry.to_points(
            (points[columns] + up[columns] * heights).reshape(-1, 2), self.scan.width, self.scan.height
        )
        return [corners[at : at + 4] for at in range(0, len(corners), 4)]


@dataclass
class Readings:
    # One for each line that was given, with its text and confidence, and its words if the engine has them.
    lines: list[Line]
    # What the engine chose by itself, for the page's `extras`.
    notes: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def summed_up(line: Line) -> Line:
    """The line, with its text and confidence set from its words."""
    line.text = " ".join(word.text for word in line.words)
    line.confidence = round(sum(word.confidence for word in line.words) / max(1, len(line.words)), 3)
    return line


class LineRecogniser(Engine[OwnOptions]):
    """A subclass serves both pages and `RecognizeLines`."""

    # Whether the model is for a script such as Arabic or Hebrew.
    right_to_left = False

    @abstractmethod
    def read(self, lines: Sequence[PlacedLine], options: OwnOptions) -> Readings: ...

    def run(self, task: Task[OwnOptions]) -> Part:
        page = Page(regions=task.page.regions)
        lines = lines_of(page)
        placed = []
        # The layout stage knows which way is up. In other tools' files, a baseline that runs leftward may mean either.
        is_supplied = not any(step.stage == "layout" for step in task.page.provenance)
        for line, placement in zip(
            lines, place_lines(task.scan, lines, self.right_to_left and is_supplied), strict=True
        ):
            for name in ("text", "confidence", "words", "lattice"):
                line.ClearField(name)
            if placement:
                placed.append((line, PlacedLine(task.scan, placement)))
            else:
                page.warnings.append(f"line {line.id} was not read: it has no length, or lies outside the image")
        readings = self.read([each for _, each in placed], task.options)
        for (line, _), reading in zip(placed, readings.lines, strict=True):
            line.MergeFrom(reading)
            if not is_supplied and is_right_to_left(line.text):
                line.baseline.reverse()
        page.warnings.extend(readings.warnings)
        if readings.notes:
            page.extras["htr"].update(readings.notes)
        page.text = text_of(page)
        return Part(page)
