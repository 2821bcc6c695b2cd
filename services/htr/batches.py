"""Batches of distorted lines for the recogniser, with stains and half-printed lines among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from oakgall import strips
from oakgall.page import HANDWRITTEN, PRINTED
from oakgall.training.corpus import FOREIGN, sampling_weights
from oakgall.training.lines import TrainingLine, blemish, warp, wear
from oakgall.training.recipe import Batch
from oakgall_services.htr.alphabet import COLUMNS_A_FRAME, Alphabet

# Few distinct shapes, so that the convolution library can keep its kernels.
WIDTH_STEP = 64
UNKNOWN = -1
_COLUMNS_A_BATCH = 14_000
_LINES_SORTED_TOGETHER = 2000
_BLEMISH_SHARE, _JOINED_SHARE = 0.02, 0.4
_WIDEST_TO_JOIN = 600
_MARKS = {HANDWRITTEN: (0, 0), PRINTED: (1, 0), FOREIGN: (UNKNOWN, 1), "": (UNKNOWN, 0)}


@dataclass(frozen=True)
class _Drawn:
    """Lines to set end to end, each with its width. No line stands for a blemish."""

    pieces: list[tuple[TrainingLine | None, int]]

    @property
    def width(self) -> int:
        return sum(width for _, width in self.pieces)


def batches(
    lines: Sequence[TrainingLine], splices: Iterator[TrainingLine], alphabet: Alphabet, random: np.random.Generator
) -> Iterator[Batch]:
    """Images, the symbols of all texts, frames and symbols in each line, and each frame's marks.

    As long as there are splices, they are half of the lines.
    """
    weights = sampling_weights([line.sample for line in lines])
    count = min(_LINES_SORTED_TOGETHER, 4 * len(lines))
    # With few lines, more steps gain more than larger ones.
    columns = min(_COLUMNS_A_BATCH, max(_COLUMNS_A_BATCH // 4, 20 * len(lines)))
    while True:
        chosen = list(islice(splices, count // 2))
        chosen += [lines[index] for index in random.choice(len(weights), count - len(chosen), p=weights)]
        drawn, groups = sorted(_draw(chosen, random), key=lambda each: -each.width), []
        while drawn:
            size = min(64, max(2, columns // (-(-drawn[0].width // WIDTH_STEP) * WIDTH_STEP)))
            groups.append(drawn[:size])
            drawn = drawn[size:]
        for index in random.permutation(len(groups)):
            yield _batch(groups[index], alphabet, random)


def _draw(lines: list[TrainingLine], random: np.random.Generator) -> list[_Drawn]:
    widths = np.exp(random.normal(0, 0.13, len(lines))) * [line.strip.shape[1] for line in lines]
    drawn = [_Drawn([(line, int(width))]) for line, width in zip(lines, widths, strict=True)]
    printed, written = (
        [
            each
            for each, line in zip(drawn, lines, strict=True)
            if line.sample.production == kind and each.width < _WIDEST_TO_JOIN
        ]
        for kind in (PRINTED, HANDWRITTEN)
    )
    # Forms change between print and handwriting within a line, and no corpus says where.
    for host, guest in zip(printed[: int(_JOINED_SHARE * len(printed))], written, strict=False):
        host.pieces.insert(random.integers(2), guest.pieces.pop())
    blemishes = [_Drawn([(None, int(width))]) for width in random.integers(40, 500, int(_BLEMISH_SHARE * len(lines)))]
    return [each for each in drawn if each.pieces] + blemishes


def _batch(drawn: list[_Drawn], alphabet: Alphabet, random: np.random.Generator) -> Batch:
    images = [
        np.hstack(
            [warp(line.tall_strip, width, random) if line else blemish(width, random) for line, width in each.pieces]
        )
        for each in drawn
    ]
    batch = strips.to_batch([wear(image, random) for image in images], WIDTH_STEP)
    marks = np.full((len(drawn), batch.shape[3] // COLUMNS_A_FRAME, 2), UNKNOWN, np.float32)
    for own, each in zip(marks, drawn, strict=True):
        start = 0
        for line, width in each.pieces:
            if line:
                own[start // COLUMNS_A_FRAME : (start + width) // COLUMNS_A_FRAME] = _MARKS[line.sample.production]
            start += width
    texts = [alphabet.encode(" ".join(line.text for line, _ in each.pieces if line)) for each in drawn]
    symbols = np.array([symbol for text in texts for symbol in text], dtype=np.int64)
    frames = np.array([-(-each.width // COLUMNS_A_FRAME) for each in drawn])
    return batch, symbols, frames, np.array([len(text) for text in texts]), marks
