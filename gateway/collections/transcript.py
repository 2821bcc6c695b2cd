"""A page as it now reads: the services' reading, which is kept as it came, with the labels laid over it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from rapidfuzz.distance import Levenshtein

from oakgall import geometry
from oakgall.bidi import is_right_to_left
from oakgall.geometry import Array
from oakgall.page import fill_in_text, kind_of, lines_of
from oakgall.recognition import summed_up
from oakgall.records import summary_of
from oakgall.v1.page_pb2 import Line, Page, Word
from oakgall_gateway.collections import index
from oakgall_gateway.collections.store import reading_of
from oakgall_gateway.search import lattices
from oakgall_gateway.search.folding import fold
from oakgall_gateway.search.lattices import LINE_END, Step
from oakgall_gateway.search.tracks import Spot, Track, line_key
from oakgall_gateway.search.trigrams import postings_of
from oakgall_gateway.state.tables import labels, leaves, lines

LabelRow = sa.Row[Any]

# The kinds of label that change what a line says, and so its version.
EDITS = ("word", "line")
# A page of two doubtful lines is not worth as much as one of forty.
_LINES_OF_DOUBT = 3


class _Placed(NamedTuple):
    text: str
    spot: Spot
    # The recogniser's, unless it is from a label.
    word: Word | None = None


@dataclass(frozen=True)
class Entries:
    """What search needs of a page."""

    texts: list[str]
    following: list[int | None]
    lattices: list[bytes]
    postings: Array


def spot_of(label: LabelRow) -> Spot:
    return Spot(line_key(label.leaf, label.line), label.start, label.end)


def doubt_in(read: Word | Line) -> float:
    """It grows with the number of letters that are likely to be wrong."""
    return (1 - read.confidence) * len(read.text)


def tracks_of(connection: sa.Connection, leaf: int) -> list[Track]:
    stored = connection.scalars(sa.select(lines.c.track).where(lines.c.leaf == leaf).order_by(lines.c.key))
    return list(map(Track.from_bytes, stored))


def labels_on(connection: sa.Connection, leaf: int) -> Sequence[LabelRow]:
    return connection.execute(sa.select(labels).where(labels.c.leaf == leaf).order_by(labels.c.number)).all()


def versions_in(history: Sequence[LabelRow]) -> Counter[int]:
    """By line's key. Each edit counts, and so does its withdrawal."""
    edits = (each for each in history if each.kind in EDITS)
    return Counter(spot_of(each).key for each in edits for _ in range(2 if each.withdrawn_at else 1))


class Transcript:
    def __init__(self, leaf: int, reading: Page, tracks: Sequence[Track], history: Sequence[LabelRow] = ()) -> None:
        self.leaf, self.reading, self.tracks, self.lines = leaf, reading, tracks, lines_of(reading)
        self.versions = versions_in(history)
        # By line's number: its latest correction if it has one, and the labels that came after that.
        self.standing: dict[int, list[LabelRow]] = defaultdict(list)
        for label in history:
            if not label.withdrawn_at and label.kind != "rejected":
                self.standing[label.line] = [*([] if label.kind == "line" else self.standing[label.line]), label]
        self.corrected = {number for number, own in self.standing.items() if own[0].kind == "line"}

    @classmethod
    def load(cls, connection: sa.Connection, leaf: int) -> "Transcript":
        return cls(leaf, reading_of(connection, leaf), tracks_of(connection, leaf), labels_on(connection, leaf))

    def page(self) -> Page:
        """Labelled words have the confidence 1. The lattices are left out."""
        page = Page()
        page.CopyFrom(self.reading)
        for number, line in enumerate(lines_of(page)):
            line.ClearField("lattice")
            if self.standing.get(number):
                words = [each.word or self._word(number, each) for each in self._words(number)]
                del line.words[:]
                line.words.extend(words)
                summed_up(line)
        return summed_up_page(page)

    def text_at(self, spot: Spot) -> str:
        return " ".join(each.text for each in self._words(spot.line) if each.spot.meets(spot))

    def word_labels(self, number: int) -> list[LabelRow]:
        """Those of this line that no later one has replaced."""
        kept: list[LabelRow] = []
        for label in self.standing.get(number, ()):
            if label.kind == "word":
                kept = [*(each for each in kept if not spot_of(each).meets(spot_of(label))), label]
        return kept

    def gains(self) -> dict[int, float]:
        """For each line that is still to be corrected, what that is expected to teach."""
        open_lines = (
            (number, line) for number, line in enumerate(lines_of(self.page())) if number not in self.corrected
        )
        return {number: sum(map(doubt_in, line.words or [line])) for number, line in open_lines}

    def entries(self) -> Entries:
        steps, following = [self._steps(number) for number in range(len(self.lines))], self.following()
        own = [
            lattices.joined(each, [] if after is None else steps[after]).tobytes()
            for each, after in zip(steps, following, strict=True)
        ]
        return Entries([line.text for line in lines_of(self.page())], following, own, postings_of(own))

    def store(self, connection: sa.Connection, collection_id: str, entries: Entries, is_new: bool = False) -> None:
        connection.execute(lines.delete().where(lines.c.leaf == self.leaf))
        columns = zip(self.lines, self.tracks, entries.texts, entries.following, entries.lattices, strict=True)
        rows = [
            {"key": line_key(self.leaf, number), "leaf": self.leaf, "id": line.id, "track": track.to_bytes()}
            | {"text": text, "following": following, "lattice": lattice}
            for number, (line, track, text, following, lattice) in enumerate(columns)
        ]
        if rows:
            connection.execute(lines.insert(), rows)
        index.put(connection, collection_id, self.leaf, len(rows), entries.postings, is_new)
        gains = self.gains()
        counts = {"corrected_lines": len(self.corrected), "gain": sum(gains.values()) / (len(gains) + _LINES_OF_DOUBT)}
        connection.execute(leaves.update().where(leaves.c.number == self.leaf).values(counts))

    def following(self) -> list[int | None]:
        """Text goes on within a region, and from one block of running text to the next."""
        following: list[int | None] = [None] * len(self.lines)
        flows: dict[int, list[int]] = defaultdict(list)
        numbers = iter(range(len(self.lines)))
        for place, region in enumerate(self.reading.regions):
            is_running = kind_of(region.type) in ("main", None) and not region.HasField("cell")
            flows[-1 if is_running else place] += [next(numbers) for _ in region.lines]
        for before, after in (pair for flow in flows.values() for pair in pairwise(flow)):
            following[before] = None if self._runs_left(before) or self._runs_left(after) else after
        return following

    def _runs_left(self, number: int) -> bool:
        own = self.standing.get(number, [])
        return is_right_to_left(own[0].text if number in self.corrected else self.lines[number].text)

    def _as_it_stands(self, number: int, words: Sequence[_Placed]) -> list[_Placed]:
        """From logical order to that of the places, or back. They differ in a script such as Arabic."""
        return (
            [_Placed(text[::-1], spot, word) for text, spot, word in reversed(words)]
            if self._runs_left(number)
            else list(words)
        )

    def _placed(self, label: LabelRow) -> _Placed:
        return _Placed(label.text[::-1] if self._runs_left(label.line) else label.text, spot_of(label))

    def _steps(self, number: int) -> list[Step]:
        if number in self.corrected or not self.lines[number].lattice.sizes:
            steps = [step for each in self._as_it_stands(number, self._words(number)) for step in _spelled(each)]
        else:
            steps = lattices.read_steps(self.lines[number].lattice)
            # A confirmed hit needs no place in the lattice: its label finds it.
            for label in self.word_labels(number):
                before = [step for step in steps if step.place < label.start]
                after = [step for step in steps if step.place > label.end]
                steps = [*before, *_spelled(self._placed(label)), *after]
        return steps[::-1] if self._runs_left(number) else steps

    def _words(self, number: int) -> list[_Placed]:
        line, track, key = self.lines[number], self.tracks[number], line_key(self.leaf, number)
        if line.words and all(len(word.polygon) == 4 for word in line.words):
            spots = (Spot(key, *track.span_of(geometry.to_array(word.polygon))) for word in line.words)
            words = self._as_it_stands(
                number, [_Placed(w.text, spot, w) for w, spot in zip(line.words, spots, strict=True)]
            )
        else:
            # From an engine that does not place its words.
            spread = self._as_it_stands(number, _aligned(line.text[:: -1 if self._runs_left(number) else 1], [], key))
            words = self._as_it_stands(
                number, [w._replace(word=self._word(number, w, line.confidence)) for w in spread]
            )
        for label in self.standing.get(number, ()):
            if label.kind == "line":
                words = _aligned(self._placed(label).text, words, key)
            elif label.kind == "word":
                words = _replaced(words, self._placed(label))
            elif number not in self.corrected and not label.text.endswith("*"):
                words = _confirmed(words, self._placed(label))
        return self._as_it_stands(number, words)

    def _word(self, number: int, placed: _Placed, confidence: float = 1) -> Word:
        corners = self.tracks[number].corners(placed.spot.start, placed.spot.end)
        polygon = geometry.to_points(corners, self.reading.width, self.reading.height)
        return Word(text=placed.text, confidence=confidence, polygon=polygon)


def summed_up_page(page: Page) -> Page:
    """The page, with everything that follows from its lines' text."""
    fill_in_text(page)
    if page.HasField("summary"):
        page.summary.CopyFrom(summary_of(page))
    return page


def index_again(connection: sa.Connection, collection_id: str, leaf: int) -> None:
    transcript = Transcript.load(connection, leaf)
    transcript.store(connection, collection_id, transcript.entries())


def _spelled(word: _Placed) -> list[Step]:
    return lattices.spelled_steps(word.text, word.spot.start, word.spot.end, is_labelled=word.word is None)


def _aligned(text: str, read: Sequence[_Placed], key: int) -> list[_Placed]:
    """The words of a correction, placed by the letters that it shares with the reading."""
    places = [place for each in read for place in np.linspace(each.spot.start, each.spot.end, len(each.text) + 1)]
    anchors = {0: 0.0, len(text): float(LINE_END)}
    for block in Levenshtein.editops(" ".join(each.text for each in read), text).as_matching_blocks():
        if block.size > 1:
            anchors |= {block.b + offset: places[block.a + offset] for offset in range(block.size + 1)}
    known = sorted(anchors)
    at = np.interp(np.arange(len(text) + 1), known, np.maximum.accumulate([anchors[each] for each in known]))
    return [
        _Placed(word[0], Spot(key, int(at[word.start()]), int(at[word.end()]))) for word in re.finditer("[^ ]+", text)
    ]


def _replaced(words: Sequence[_Placed], new: _Placed) -> list[_Placed]:
    start, length = new.spot.start, new.spot.end - new.spot.start
    parts = [
        _Placed(text, Spot(key, start + first * length // LINE_END, start + last * length // LINE_END))
        for text, (key, first, last), _ in _aligned(new.text, [], new.spot.key)
    ]
    return sorted([*(each for each in words if not each.spot.meets(new.spot)), *parts], key=lambda each: each.spot)


def _confirmed(words: list[_Placed], hit: _Placed) -> list[_Placed]:
    """A query has no reliable case or accents. So it replaces only whole words that were read as something else."""
    met = [each for each in words if each.spot.meets(hit.spot)]
    if hit.spot.end > LINE_END or not met:
        return words
    read, whole = " ".join(each.text for each in met), Spot(hit.spot.key, met[0].spot.start, met[-1].spot.end)
    if fold(read) == fold(hit.text):
        return _replaced(words, _Placed(read, whole))
    if any(" " in fold(each.text) for each in met) or hit.spot.end - hit.spot.start < 0.7 * (whole.end - whole.start):
        return words
    before, *_, after = re.split(r"\w+", read) if re.search(r"\w", read) else ("", "")
    return _replaced(words, _Placed(before + hit.text + after, whole))
