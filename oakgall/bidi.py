"""Right-to-left lines, between the order in which they are read and the order in which they stand on the page.

A line of Arabic or Hebrew is mirrored, except for its runs of digits and Latin letters. Doing that twice gives the
line back, so the same functions serve both ways.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

_BRACKETS = str.maketrans("()[]{}«»", ")(][}{»«")
_RIGHT_TO_LEFT, _LEFT_TO_RIGHT, _DIGITS = ("R", "AL"), ("L",), ("EN", "AN")
# The blocks that have right-to-left letters. Most lines have none, and need no counting.
_MAY_RUN_LEFT = re.compile("[\u0590-\u08ff\u200f\ufb1d-\U0001efff]")


def _count(text: str, classes: tuple[str, ...]) -> int:
    return sum(unicodedata.bidirectional(letter) in classes for letter in text)


def is_right_to_left(text: str) -> bool:
    return bool(_MAY_RUN_LEFT.search(text)) and _count(text, _RIGHT_TO_LEFT) > _count(text, _LEFT_TO_RIGHT)


def visual_order(words: Sequence[str]) -> list[int]:
    """The indexes of a right-to-left line's words, from the other end."""
    is_foreign = [bool(_count(word, _LEFT_TO_RIGHT) and not _count(word, _RIGHT_TO_LEFT)) for word in words]
    return _mirrored(is_foreign)


def mirror_word(word: str) -> str:
    """One word of a right-to-left line, from the other end. Give it decomposed, and compose the result."""
    keeps = [bool(_count(letter, _LEFT_TO_RIGHT + _DIGITS)) for letter in word]
    if _count(word, _LEFT_TO_RIGHT) and not _count(word, _RIGHT_TO_LEFT):
        return word
    # The point in 12.5 belongs to the number.
    keeps = [keep or (0 < at < len(word) - 1 and keeps[at - 1] and keeps[at + 1]) for at, keep in enumerate(keeps)]
    return "".join(word[at] if keeps[at] else word[at].translate(_BRACKETS) for at in _mirrored(keeps))


def mirror_line(text: str) -> str:
    """Any other line comes back as it is."""
    if not is_right_to_left(text):
        return text
    words = text.split(" ")
    return " ".join(mirror_word(words[index]) for index in visual_order(words))


def _mirrored(keeps_order: Sequence[bool]) -> list[int]:
    runs = groupby(reversed(range(len(keeps_order))), key=keeps_order.__getitem__)
    return [index for keeps, run in runs for index in (sorted(run) if keeps else run)]
