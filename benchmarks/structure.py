"""How well layout finds region types, table columns and register entries.

python -m benchmarks.structure types PAGES...
python -m benchmarks.structure columns PAGES...
python -m benchmarks.structure registers TEXT FONTS PRINT_FONTS
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer

from oakgall import geometry
from oakgall.library import Reader
from oakgall.page import kind_of
from oakgall.scan import Scan
from oakgall.strips import place_lines
from oakgall.synth import Style
from oakgall.synth.pages import passage
from oakgall.synth.registers import render_register, render_table
from oakgall.training.corpus import find_samples
from oakgall.v1.page_pb2 import Page, Region

app = typer.Typer(add_completion=False)


def _pairs(scan: Scan, truth: Page, found: Page) -> Iterator[tuple[Region, Region]]:
    """For each found line that lies on a true one, the true region and the found one."""
    owners = [(region, line) for region in truth.regions for line in region.lines]
    placed = zip(owners, place_lines(scan, [line for _, line in owners]), strict=True)
    true = [(region, place) for (region, _), place in placed if place]
    tracks = np.array([geometry.resample(place.baseline, 100) for _, place in true])
    for region in found.regions if true else ():
        for line in region.lines:
            points = geometry.resample(geometry.to_array(line.baseline), 5)
            apart = np.median(np.linalg.norm(tracks[:, :, None] - points, axis=3).min(axis=1), axis=1)
            owner, place = true[apart.argmin()]
            if apart.min() < 0.5 * (place.ascent + place.descent):
                yield owner, region


def _read(folders: list[Path], model: str) -> Iterator[list[tuple[Region, Region]]]:
    reader = Reader(["layout"], models={"layout": model})
    for sample in find_samples(folders):
        scan, truth = sample.load()
        yield list(_pairs(scan, truth, reader.read_scan(scan).page))


@app.command()
def types(folders: list[Path], model: str = "default") -> None:
    pairs = Counter((kind_of(true.type), found.type) for page in _read(folders, model) for true, found in page)
    sizes = {
        kind: sum(count for (true, _), count in pairs.items() if true == kind)
        for kind in ("main", "margin", "numbering")
    }
    recalls = {kind: round(100 * pairs[kind, kind] / size, 1) for kind, size in sizes.items()}
    print(json.dumps({"recalls": recalls, "mean": round(sum(recalls.values()) / 3, 1), "lines": sizes}))


@app.command()
def columns(folders: list[Path], model: str = "default") -> None:
    """True and found columns are paired off one to one, the largest overlaps first."""
    right = total = 0
    for page in _read(folders, model):
        cells = [(true.type, found) for true, found in page if re.fullmatch(r"Col_\d+", true.type)]
        paired: dict[str, int] = {}
        for (name, column), count in Counter(
            (name, found.cell.column) for name, found in cells if found.HasField("cell")
        ).most_common():
            if name not in paired and column not in paired.values():
                paired[name], right = column, right + count
        total += len(cells)
    print(json.dumps({"in_true_column": round(100 * right / total, 1), "lines": total}))


@app.command()
def registers(
    text: Path, fonts: Path, print_fonts: Path, pages: int = 40, seed: int = 100, model: str = "default"
) -> None:
    reader, random = Reader(["layout"], models={"layout": model}), np.random.default_rng(seed)
    words, scores = passage(text.read_text(encoding="utf-8").split(), random), dict[str, list[bool]]()

    def owners(page: Page) -> dict[str, tuple[int, str]]:
        return {
            name: (index, field.name)
            for index, record in enumerate(page.records)
            for field in record.fields
            for name in field.region_ids
        }

    for render in [render_register, render_table] * pages:
        pixels, truth = render(
            words, Style.drawn(sorted(fonts.iterdir()), sorted(print_fonts.iterdir()), random), random
        )
        found = reader.read_scan(scan := Scan(pixels)).page
        pairs = list(_pairs(scan, truth, found))
        if render is render_table:
            scores.setdefault("lines_in_true_cell", []).extend(
                own.HasField("cell") and true.cell == own.cell for true, own in pairs
            )
            continue
        scores.setdefault("spreads_with_entries_counted_right", []).append(len(found.records) == len(truth.records))
        true_owners, found_owners = owners(truth), owners(found)
        # An entry is known by its body, so that one missed entry does not count against all that follow it.
        bodies = {
            true_owners[true.id][0]: found_owners.get(own.id, (-1, ""))[0]
            for true, own in pairs
            if true_owners[true.id][1] == "body"
        }
        for name, (entry, field) in true_owners.items():
            if field == "notes":
                homes = Counter(found_owners.get(own.id) for true, own in pairs if true.id == name)
                is_tied = bool(homes) and homes.most_common(1)[0][0] == (bodies.get(entry), "notes")
                scores.setdefault("notes_tied_right", []).append(is_tied)
        marks = [[(each.continued, each.runs_on) for each in page.records] for page in (truth, found)]
        scores.setdefault("spreads_with_all_run_on_marks_right", []).append(marks[0] == marks[1])
    print(json.dumps({name: [round(100 * float(np.mean(each)), 1), len(each)] for name, each in scores.items()}))


if __name__ == "__main__":
    app()
