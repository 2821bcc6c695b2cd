"""New lines from the words and syllables of a few. They teach a hand's letters, and give no text to learn by heart."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from oakgall.geometry import Array
from oakgall.training.lines import TrainingLine
from oakgall_services.htr.alphabet import COLUMNS_A_FRAME, Alphabet
from oakgall_services.htr.decoding import letter_frames

# Shorter runs of right letters may be chance.
_SHORTEST_RUN = 3
_CUTS_WITHIN_WORDS = 0.25
_LEAST_WIDTH = 350


@dataclass(frozen=True)
class Cut:
    column: int
    # The text before the cut ends here. A space at this index belongs to neither side.
    index: int
    is_space: bool


def cuts_in(line: TrainingLine, path: Array, alphabet: Alphabet) -> list[Cut]:
    """Where the line can be parted: between letters that the CTC path has right."""
    frames, symbols, cuts = letter_frames(path), alphabet.encode(line.text), []
    # Letters outside the alphabet would shift the indices.
    if len(symbols) != len(line.text):
        return []
    for run in Levenshtein.editops(path[frames].tolist(), symbols).as_matching_blocks():
        for step in range(1, run.size if run.size >= _SHORTEST_RUN else 0):
            index, (before, own) = run.b + step, COLUMNS_A_FRAME * (frames[run.a + step - 1 : run.a + step + 1] + 0.5)
            if line.text[index] == " ":
                cuts.append(Cut(int(own), index, True))
            elif line.text[index - 1] != " " and not unicodedata.combining(line.text[index]):
                cuts.append(Cut(int(before + own) // 2, index, False))
    return [cut for cut in cuts if cut.column < line.strip.shape[1]]


def spliced(
    lines: Sequence[TrainingLine], cuts: Sequence[Sequence[Cut]], random: np.random.Generator
) -> Iterator[TrainingLine]:
    """Without end. A piece from within a word follows only one that ends within a word."""
    while True:
        pieces: dict[bool, list[tuple[Array, str]]] = {False: [], True: []}
        for line, own in zip(lines, cuts, strict=True):
            chosen = [cut for cut in own if cut.is_space or random.random() < _CUTS_WITHIN_WORDS]
            for start, end in pairwise([Cut(0, -1, True), *chosen, Cut(line.strip.shape[1], len(line.text), True)]):
                text = line.text[start.index + start.is_space : end.index] + " " * end.is_space
                pieces[start.is_space].append((line.tall_strip[:, start.column : end.column], text))
        for line in lines:
            images, text = list[Array](), " "
            while not text.endswith(" ") or sum(image.shape[1] for image in images) < _LEAST_WIDTH:
                pool = pieces[text.endswith(" ")]
                image, letters = pool[random.integers(len(pool))]
                images, text = [*images, image], text + letters
            yield replace(line, tall_strip=np.hstack(images), text=text.strip())
