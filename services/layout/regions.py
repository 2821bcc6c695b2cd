"""Group found lines into typed regions, in reading order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from oakgall.geometry import Array
from oakgall.scan import Scan
from oakgall_services.layout import maps
from oakgall_services.layout.entries import Entry, find_entries
from oakgall_services.layout.frame import Block, Frame, frames_of
from oakgall_services.layout.ridges import FoundLine, usual_size
from oakgall_services.layout.tables import find_table

_ASIDES = ("margin", "heading", "numbering", "drop_capital")
_SURE_OF_TYPE, _MAY_BE_NUMBER, _ASIDE_PRIOR = 0.55, 0.08, 4
_LINES_OF_TEXT, _LINES_BELOW = 8, 4
# Against the chief block of text.
_CLOSER, _NARROWER, _SMALLER = 0.7, 0.7, 0.85
# In line heights.
_LONGEST_NUMBER = 4


@dataclass
class Arrangement:
    blocks: list[Block] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    # For each margin note, the block that it stands beside.
    beside: dict[Block, Block] = field(default_factory=dict)


def arrange(lines: Sequence[FoundLine], types: Sequence[str], scan: Scan, right_to_left: bool) -> Arrangement:
    """Headings and numbers above the text, then the text column by column, then the rest, with margin notes last."""
    if not lines:
        return Arrangement()
    frame, *turned = frames_of(lines, right_to_left)
    # Writing that runs across the page's direction is a note, whatever it looks like.
    notes = [other.block("margin", part) for other in turned for part in other.clusters(np.arange(len(other.lines)))]
    cells, rest = find_table(frame, types, scan)
    if not cells and (register := find_entries(frame, types, notes)):
        entries, rest = register
        beside = {note: entry.body[0] for entry in entries if entry.body for note in (*entry.name, *entry.notes)}
        inner = [block for entry in entries for field in entry.fields for block in field]
        above, below = _split_at_top(frame, _blocks(frame, types, rest), inner)
        return Arrangement([*above, *inner, *below], entries, beside)
    above, below = _split_at_top(frame, _blocks(frame, types, rest), cells)
    blocks = [*above, *([Block("table", []), *cells] if cells else []), *below, *notes]
    running = [block for block in blocks if block.type not in _ASIDES and block.lines]
    margins = [block for block in blocks if block.type == "margin" and running]
    boxes = np.array([frame.box_of(block) for block in running] if margins else [])
    return Arrangement(blocks, [], {note: running[_nearest(frame.box_of(note), boxes)] for note in margins})


def _split_at_top(frame: Frame, blocks: list[Block], inner: list[Block]) -> tuple[list[Block], list[Block]]:
    top = min((frame.box_of(block)[0, 1] for block in inner), default=-np.inf)
    above = [block for block in blocks if block.type != "margin" and frame.box_of(block)[0, 1] < top]
    return above, [block for block in blocks if block not in above]


def _nearest(box: Array, boxes: Array) -> int:
    """Standing level with a block counts for more than standing close to it."""
    gaps = np.maximum(np.maximum(boxes[:, 0] - box[1], box[0] - boxes[:, 1]), 0)
    return int((gaps @ (1, 3)).argmin())


def _blocks(frame: Frame, types: Sequence[str], members: Array) -> list[Block]:
    is_aside = np.isin(types, _ASIDES)
    # The network has seen so much running text that it calls a doubtful line that.
    votes_of = frame.votes * np.where(is_aside, _ASIDE_PRIOR, 1)
    asides: list[tuple[str, Array]] = []
    running: list[int] = []
    for cluster in frame.clusters(members):
        votes = votes_of[cluster].sum(axis=0)
        if votes[~is_aside].sum() < votes[is_aside].max(initial=0):
            asides.append((types[int((votes * is_aside).argmax())], cluster))
            continue
        # A page number or a gloss may stand close enough to the text to be clustered with it.
        own = frame.chances[cluster] * is_aside
        kinds = np.where(own.max(axis=1) > _SURE_OF_TYPE, own.argmax(axis=1), -1)
        running += cluster[kinds < 0].tolist()
        asides += [
            (types[kind], part)
            for kind in np.unique(kinds[kinds >= 0])
            for part in frame.clusters(cluster[kinds == kind])
        ]
    text, glosses = _without_glosses(frame, np.array(running, dtype=int))
    asides += [("margin", part) for part in frame.clusters(glosses)]
    is_text = [kind == "margin" and _stands_in_text(frame, part, text) for kind, part in asides]
    text = np.concatenate([text, *(part for _, part in compress(asides, is_text))])
    asides = [aside for aside, taken in zip(asides, is_text, strict=True) if not taken]
    body = [each for paragraph in _paragraphs(frame, text) for each in _by_own_type(frame, types, paragraph)]
    top = min((frame.depth[part].min() for _, part in body), default=np.inf)
    bottom = max((frame.depth[part].max() for _, part in body), default=-np.inf)
    for index, (_, (line, *others)) in enumerate(asides):
        is_alone = (
            not others and frame.length[line] < _LONGEST_NUMBER * frame.size and not top < frame.depth[line] < bottom
        )
        if is_alone and frame.chances[line, types.index("numbering")] > _MAY_BE_NUMBER:
            asides[index] = ("numbering", np.array([line]))
    asides.sort(
        key=lambda aside: (aside[0] == "margin", frame.depth[aside[1]].min() // frame.size, frame.left[aside[1]].min())
    )
    is_first = [kind != "margin" and frame.depth[part].min() < top for kind, part in asides]
    first, last = (
        [aside for aside, early in zip(asides, is_first, strict=True) if early == side] for side in (True, False)
    )
    return [frame.block(kind, part) for kind, part in (*first, *body, *last)]


def _stands_in_text(frame: Frame, note: Array, text: Array) -> bool:
    """A salutation or a date stands apart as a note does, but is of the text's size, and the text goes on below it."""
    middle, depth = frame.middle[note].mean(), frame.depth[note].max()
    is_below = (frame.left[text] < middle) & (middle < frame.right[text]) & (frame.depth[text] > depth)
    return bool(
        is_below.sum() >= _LINES_BELOW and usual_size([frame.lines[each] for each in note]) > _SMALLER * frame.size
    )


def _paragraphs(frame: Frame, members: Array) -> list[Array]:
    return [paragraph for column in frame.columns(members) for paragraph in frame.paragraphs(column)]


def _without_glosses(frame: Frame, running: Array) -> tuple[Array, Array]:
    """A gloss is set closer than the text, or narrow and beside it. The network sees too little to know that."""
    paragraphs = _paragraphs(frame, running)
    if not paragraphs:
        return running, running
    spans = np.array(
        [(np.percentile(frame.left[each], 25), np.percentile(frame.right[each], 75)) for each in paragraphs]
    )
    widths, counts = np.ptp(spans, axis=1), np.array([len(each) for each in paragraphs])
    pitches = np.array([np.median(np.diff(frame.depth[each])) if len(each) > 3 else np.nan for each in paragraphs])
    chief = int((widths * counts * np.nan_to_num(pitches)).argmax())
    if counts[chief] < _LINES_OF_TEXT:
        return running, running[:0]
    is_close = (pitches < _CLOSER * pitches[chief]) & (pitches > 0.3 * pitches[chief])
    text_spans = spans[(widths > _NARROWER * widths[chief]) & ~is_close & (counts >= _LINES_OF_TEXT / 2)]
    is_apart = (frame.core_right[running, None] < text_spans[:, 0]) | (
        frame.core_left[running, None] > text_spans[:, 1]
    )
    is_beside = is_apart.all(axis=1) & (frame.length[running] < _NARROWER * widths[chief])
    glosses = np.unique(
        np.concatenate([running[is_beside], *(each for each, close in zip(paragraphs, is_close, strict=True) if close)])
    )
    return np.setdiff1d(running, glosses), glosses


def _by_own_type(frame: Frame, types: Sequence[str], paragraph: Array) -> list[tuple[str, Array]]:
    """Running text is main, unless the model was taught types of the user's own."""
    is_own = ~np.isin(types, (*maps.TYPES, *maps.AREAS))
    kinds = frame.chances[paragraph].argmax(axis=1)
    kinds = np.where(is_own[kinds], kinds, types.index("main"))
    starts = np.flatnonzero(np.diff(kinds, prepend=-1))
    return [(types[kinds[start]], part) for start, part in zip(starts, np.split(paragraph, starts[1:]), strict=True)]
