"""A collection's text on its way out: as pages, as a word index, and as ground truth."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import sqlalchemy as sa

from oakgall import geometry
from oakgall.formats.pagexml import write_page_xml
from oakgall.formats.spreadsheet import to_csv
from oakgall.page import lines_of, text_of
from oakgall.v1.page_pb2 import Page
from oakgall_gateway.collections import scans
from oakgall_gateway.collections.store import Leaf, leaves_numbered, numbers_in_order
from oakgall_gateway.collections.transcript import Transcript
from oakgall_gateway.rendering import stem_of
from oakgall_gateway.search.folding import HYPHENS, fold
from oakgall_gateway.state.blobs import Blobs
from oakgall_gateway.state.database import snapshot

_COLUMNS = ("word", "as_written", "page_name", "sheet", "line_id", "confidence", "page_id")


def transcripts(
    engine: sa.Engine, collection_id: str, *conditions: sa.ColumnElement[bool]
) -> Iterator[tuple[Leaf, Transcript]]:
    """In order, one at a time, so that a slow download holds neither memory nor a connection."""
    with engine.connect() as connection:
        numbers = numbers_in_order(connection, collection_id, *conditions)
    for number in numbers:
        with snapshot(engine) as connection:
            leaf = leaves_numbered(connection, [number]).get(number)
            transcript = leaf and Transcript.load(connection, number)
        if leaf and transcript:
            yield leaf, transcript


def word_index(pages: Iterable[tuple[Leaf, Transcript]]) -> Iterator[bytes]:
    """CSV, with a row for each time that a word stands in the collection."""
    # A database without a name is a temporary file, in which any number of rows can be sorted.
    with closing(sqlite3.connect("", check_same_thread=False)) as sorter:
        sorter.execute("CREATE TABLE words (word, as_written, page_name, sheet, line_id, confidence, page_id)")
        for leaf, transcript in pages:
            rows = (
                (folded, written, leaf.origin.name, leaf.origin.sheet, line_id, confidence, leaf.id)
                for written, line_id, confidence in _whole_words(transcript)
                for folded in fold(written).split()
            )
            sorter.executemany("INSERT INTO words VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        in_order = sorter.execute("SELECT * FROM words ORDER BY word, rowid")
        yield to_csv([_COLUMNS])
        yield from (to_csv(rows, goes_on=True) for rows in iter(lambda: in_order.fetchmany(5000), []))


def _whole_words(transcript: Transcript) -> Iterator[tuple[str, str, float]]:
    """A word that is hyphenated over a line's end is joined, and counts for the line on which it starts."""
    own = lines_of(transcript.page())
    words = [[(word.text, word.confidence) for word in line.words] or [(line.text, line.confidence)] for line in own]
    for line, on_line, following in zip(own, words, transcript.following(), strict=True):
        if (
            on_line
            and following is not None
            and words[following]
            and re.search(rf"\w[{re.escape(HYPHENS)}]$", on_line[-1][0])
        ):
            (head, sure), (tail, also_sure) = on_line[-1], words[following].pop(0)
            on_line[-1] = head[:-1] + tail, min(sure, also_sure)
        yield from ((text, line.id, confidence) for text, confidence in on_line)


def ground_truth(
    blobs: Blobs, pages: Iterable[tuple[Leaf, Transcript]], takes: Callable[[int, int], bool] = lambda *_: True
) -> Iterator[tuple[str, bytes]]:
    """The names and contents of images and PAGE files. `takes` chooses lines by their leaf's number and their own."""
    used: set[str] = set()
    for leaf, transcript in pages:
        truth = _truth_of(transcript, takes)
        if not truth.text:
            continue
        # Without dots, as training takes what follows one for a suffix.
        stem = stem_of(leaf.origin.name).replace(".", "_")
        stem += f"-{leaf.origin.sheet:04}" if leaf.origin.sheet_count > 1 else ""
        stem += f"-{leaf.id}" if stem.casefold() in used else ""
        used.add(stem.casefold())
        truth.name = stem + leaf.origin.suffix
        yield truth.name, scans.file_of(blobs, leaf)
        yield f"{stem}.xml", write_page_xml(truth)


def _truth_of(transcript: Transcript, takes: Callable[[int, int], bool]) -> Page:
    """No text of the recogniser's is in it. A labelled word on a line that was not corrected is a line of its own."""
    page = transcript.page()
    truth = Page(width=page.width, height=page.height, dpi=page.dpi, regions=page.regions)
    numbered = list(enumerate((region, line) for region in truth.regions for line in region.lines))
    for number, (region, line) in numbered:
        is_taken, track = takes(transcript.leaf, number), transcript.tracks[number]
        line.text = line.text if is_taken and number in transcript.corrected else ""
        for name in ("words", "confidence"):
            line.ClearField(name)
        for label in transcript.word_labels(number) if is_taken and number not in transcript.corrected else ():
            baseline, polygon = (
                geometry.to_points(points, page.width, page.height)
                for points in (track.points_at([label.start, label.end]), track.corners(label.start, label.end))
            )
            region.lines.add(id=f"word_{label.id}", text=label.text, baseline=baseline, polygon=polygon)
    truth.text = text_of(truth)
    return truth
