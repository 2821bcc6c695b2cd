"""Put the words of an existing transcription on the lines of a page that HTR has read."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from oakgall import geometry
from oakgall.bidi import is_right_to_left
from oakgall.errors import BadInput, TooLarge
from oakgall.page import DIFFERS, FITS, MISSING, fill_in_text, lines_of
from oakgall.recognition import summed_up
from oakgall.records import summary_of
from oakgall.v1.page_pb2 import Line, Page, Word

MOST_CHARACTERS = 100_000
# A shorter line would fit anywhere, so it is looked for only between its neighbours.
_LONG_LINE = 14
_LEAST_LINE_SCORE, _LEAST_WORD_LIKENESS, _SURE_READING = 58, 0.5, 0.9
_TAKEN = "\0"


@dataclass
class _Span:
    start: int
    end: int


def align(page: Page, transcript: str) -> None:
    """Lines get the transcript's words in place of those that were read, each marked with how it fits."""
    if not any(step.stage == "htr" for step in page.provenance):
        raise BadInput("a transcript is placed by what the htr stage reads, so that stage must run")
    text = " ".join(unicodedata.normalize("NFC", transcript).split())
    if len(text) > MOST_CHARACTERS:
        raise TooLarge(f"a page's transcript is over the limit of {MOST_CHARACTERS:,} characters")
    lines = [line for line in lines_of(page) if line.words]
    spans = _locate([_folded(line.text) for line in lines], _folded(text))
    ordered = sorted(filter(None, spans), key=lambda span: span.start)
    _to_whole_words(
        ordered, text, {id(span) for span, line in zip(spans, lines, strict=True) if line.text.endswith("-")}
    )
    for line, span in zip(lines, spans, strict=True):
        own = text[span.start : span.end].strip() if span else ""
        is_broken = span and own and text[span.end - 1 : span.end + 1].isalnum() and span.end < len(text)
        _place_words(line, own + "-" * bool(is_broken and line.text.endswith("-")), page)
    edges = [0, *(edge for span in ordered for edge in (span.start, span.end)), len(text)]
    page.alignment.unplaced[:] = filter(
        None, (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    )
    page.alignment.SetInParent()
    fill_in_text(page)
    page.summary.CopyFrom(summary_of(page))


def _folded(text: str) -> str:
    """Without case and accents, and of the same length."""
    return text.translate({ord(letter): unicodedata.normalize("NFD", letter)[0].lower()[0] for letter in set(text)})


def _locate(readings: list[str], text: str) -> list[_Span | None]:
    """Lines claim their passages, the surest first, so that the order of the transcript need not be the page's."""
    spans: list[_Span | None] = [None] * len(readings)

    def between_neighbours(index: int) -> tuple[int, int]:
        before = next((span.end for span in reversed(spans[:index]) if span), 0)
        taken = text.find(_TAKEN, before)
        return before, taken if taken >= 0 else len(text)

    def claim(index: int, start: int, end: int, least: float) -> bool:
        nonlocal text
        reading = readings[index]
        found = fuzz.partial_ratio_alignment(reading, text[start:end].ljust(len(reading), _TAKEN), score_cutoff=least)
        free = found and max(
            re.finditer(f"[^{_TAKEN}]*", text[start + found.dest_start : min(end, start + found.dest_end)]),
            key=lambda run: len(run[0]),
        )
        if not (found and free and free[0].strip()):
            return False
        span = spans[index] = _Span(*(start + found.dest_start + edge for edge in free.span()))
        text = text[: span.start] + _TAKEN * (span.end - span.start) + text[span.end :]
        return True

    long = [index for index, reading in enumerate(readings) if len(reading) >= _LONG_LINE]
    for least in (85, 70, _LEAST_LINE_SCORE):
        for index in long:
            if not spans[index]:
                claim(index, 0, len(text), least + 15 * (len(readings[index]) < 2 * _LONG_LINE and least < 85))
    for index in range(len(readings)):
        if not spans[index]:
            claim(index, *between_neighbours(index), 50) or claim(index, 0, len(text), 85)
    return spans


def _to_whole_words(spans: list[_Span], text: str, hyphenated: set[int]) -> None:
    """A word that two lines share stays broken. Any other goes to the line that has most of it."""
    for before, after in zip([None, *spans], [*spans, None], strict=True):
        end, start = before.end if before else 0, after.start if after else len(text)
        word_start, word_end = text.rfind(" ", 0, end) + 1, (text + " ").find(" ", start)
        if before and after and " " not in text[end:start]:
            cut = (end + start) // 2
            if min(cut - word_start, word_end - cut) < (2 if id(before) in hyphenated else 3):
                cut = word_start if cut - word_start < word_end - cut else word_end
            before.end = after.start = min(max(cut, before.start), after.end)
            continue
        if before and text[end - 1] != " ":
            before.end = (text + " ").find(" ", end)
        if after and text[start] != " ":
            after.start = text.rfind(" ", 0, start) + 1


def _place_words(line: Line, own: str, page: Page) -> None:
    read = list(line.words)
    reading = " ".join(word.text for word in read)
    owners = np.repeat(np.arange(len(read)), [len(word.text) + 1 for word in read])
    # For each position in the transcript's passage, the position in the reading.
    places = np.zeros(len(own) + 1, int)
    for step in Levenshtein.opcodes(_folded(own), _folded(reading)):
        if step.tag != "insert":
            places[step.src_start : step.src_end] = step.dest_start + np.arange(step.src_end - step.src_start) * (
                step.tag != "delete"
            )
    tops, bottoms = _letter_edges(read)
    words, is_used = list[tuple[int, Word]](), np.zeros(len(read), bool)
    for match in re.finditer(r"\S+", own):
        start, end = places[match.start()], min(places[match.end() - 1] + 1, len(reading))
        seen, sources = reading[start:end].strip(), np.unique(owners[start:end])
        likeness = Levenshtein.normalized_similarity(_folded(match[0]), _folded(seen))
        letters = [re.sub(r"\W", "", _folded(each)) for each in (match[0], seen)]
        is_contradicted = letters[0] != letters[1] and all(read[each].confidence > _SURE_READING for each in sources)
        corners = np.array([tops[start], tops[end], bottoms[end], bottoms[start]])
        word = Word(
            text=match[0],
            confidence=round(likeness, 3),
            polygon=geometry.to_points(corners, page.width, page.height),
            production=read[owners[start]].production,
            fit=DIFFERS if likeness < _LEAST_WORD_LIKENESS or is_contradicted else FITS,
        )
        words.append((start, word))
        is_used[sources] = True
    for index in np.flatnonzero(~is_used).tolist():
        read[index].fit = MISSING
        words.append((int(owners.searchsorted(index)), read[index]))
    placed = Line(words=[word for _, word in sorted(words, key=lambda each: each[0])])
    del line.words[:]
    line.MergeFrom(placed)
    summed_up(line)


def _letter_edges(words: list[Word]) -> tuple[geometry.Array, geometry.Array]:
    """The top and the bottom of the boundary before each letter, taking a word's letters to be equally wide."""
    tops, bottoms = [], []
    for word in words:
        corners = geometry.to_array(word.polygon)
        if len(corners) != 4:
            raise BadInput("a transcript can be placed only by an htr engine that gives word boxes")
        corners = corners[[1, 0, 3, 2]] if is_right_to_left(word.text) else corners
        tops.append(np.linspace(corners[0], corners[1], len(word.text) + 1))
        bottoms.append(np.linspace(corners[3], corners[2], len(word.text) + 1))
    return np.vstack(tops), np.vstack(bottoms)
