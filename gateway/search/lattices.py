"""A line's likely letters in the form that is searched: folded, and continued into the next line.

A lattice is an array of `CHOICE`, step by step. A cost is a negative log probability in sixteenths of a nat, counted
from the step's best choice. A place is in thousandths of the baseline, and those past `LINE_END` lie on the next line.
The steps are in logical order, so on a right-to-left line the places fall.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from oakgall.geometry import Array
from oakgall.v1.page_pb2 import Lattice
from oakgall_gateway.search.folding import HYPHENS, fold_letter

CHOICE = np.dtype([("letter", "<u2"), ("cost", "u1"), ("place", "<u2"), ("flags", "u1")])
BLANK, SPACE = 0, ord(" ")
NAT = 16
LINE_END = 1000
NEXT_LINE = LINE_END + 1

_OPENS_A_STEP, _IS_LABELLED = 1, 2
_CONTRACT_BLANK = "\N{EMPTY SET}"
# Scribes often break a word over two lines without a hyphen.
_CHANCE_OF_AN_UNMARKED_BREAK = 0.05
# Enough for the rest of a word, or for the last words of a phrase.
_STEPS_OF_THE_NEXT_LINE = 56


class Step(NamedTuple):
    place: int
    # By folded letter, with "" for the blank.
    chances: dict[str, float]
    hyphen_chance: float = 0.0
    is_labelled: bool = False

    @property
    def letter_chance(self) -> float:
        return sum(chance for letter, chance in self.chances.items() if letter.strip())


def code_of(letter: str) -> int:
    """Sixteen bits. Letters beyond them share the codes of the private use area."""
    code = ord(letter) if letter else BLANK
    return code if code <= 0xFFFF else 0xE000 + code % 0x1900


def read_steps(lattice: Lattice) -> list[Step]:
    choices = zip(lattice.letters, lattice.costs, strict=True)
    return [
        step
        for size, place in zip(lattice.sizes, lattice.starts, strict=True)
        for step in _folded(place, [(letter, math.exp(-cost / NAT)) for letter, cost in islice(choices, size)])
    ]


def spelled_steps(text: str, start: int, end: int, is_labelled: bool) -> list[Step]:
    """The steps of a word without alternatives, spread evenly over its place."""
    places = np.linspace(start, end, 2 * len(text) + 1).astype(int).tolist()
    steps = [Step(start, {" ": 1.0})]
    for letter, place, after in zip(text, places[:-1:2], places[1::2], strict=True):
        steps += [*_folded(place, [(letter, 1.0)]), Step(after, {"": 1.0})]
    return [step._replace(is_labelled=is_labelled) for step in (*steps, Step(end, {" ": 1.0}))]


def _folded(place: int, choices: Sequence[tuple[str, float]]) -> list[Step]:
    """One step, or more where a letter such as æ is spelled out."""
    spellings = ["" if letter == _CONTRACT_BLANK else fold_letter(letter) for letter, _ in choices]
    hyphen_chance = sum(chance for letter, chance in choices if letter in HYPHENS)
    steps = []
    for letters in list(zip_longest(*spellings, fillvalue="")) or [("",) * len(choices)]:
        chances: dict[str, float] = defaultdict(float)
        for letter, (_, chance) in zip(letters, choices, strict=True):
            chances[letter] += chance
        steps.append(Step(place, chances, hyphen_chance))
    return steps


def joined(own: Sequence[Step], following: Sequence[Step]) -> Array:
    """A line and the start of the next. It opens with a space, and a word may run on over the joint."""
    first, last = _written(own)
    next_first, next_last = _written(following)
    rest = following[next_first:next_last]
    hyphen_chance = max((step.hyphen_chance for step in own[max(0, last - 1) :]), default=0.0)
    joint = {" ": 1.0, "": min(1.0, hyphen_chance + _CHANCE_OF_AN_UNMARKED_BREAK)} if rest else {" ": 1.0}
    steps = [Step(0, {" ": 1.0}), *own[first:last], Step(_end_of(own, last), joint)]
    steps += [step._replace(place=NEXT_LINE + step.place) for step in rest[:_STEPS_OF_THE_NEXT_LINE]]
    if 0 < len(rest) <= _STEPS_OF_THE_NEXT_LINE:
        steps.append(Step(NEXT_LINE + _end_of(following, next_last), {" ": 1.0}))
    return np.array([choice for step in steps for choice in _choices(step)], CHOICE)


def _written(steps: Sequence[Step]) -> tuple[int, int]:
    """The range of steps from the first letter to the last."""
    lettered = [index for index, step in enumerate(steps) if step.letter_chance > 0.03]
    return (lettered[0], lettered[-1] + 1) if lettered else (0, 0)


def _end_of(steps: Sequence[Step], last: int) -> int:
    if last + 1 < len(steps):
        return steps[last + 1].place
    return 0 if steps and steps[0].place > steps[-1].place else LINE_END


def _choices(step: Step) -> Iterable[tuple[int, int, int, int]]:
    best = max(step.chances.values())
    for index, (letter, chance) in enumerate(step.chances.items()):
        flags = _OPENS_A_STEP * (not index) | _IS_LABELLED * step.is_labelled
        yield code_of(letter), min(255, round(NAT * math.log(best / chance))), step.place, flags


class Run:
    """Many lattices end to end, so that NumPy can work on all of them at once."""

    def __init__(self, lattices: Sequence[bytes]) -> None:
        choices = np.frombuffer(b"".join(lattices), CHOICE)
        self.letters, self.costs = (np.ascontiguousarray(choices[name]) for name in ("letter", "cost"))
        is_first = (choices["flags"] & _OPENS_A_STEP).view(bool)
        firsts = np.flatnonzero(is_first)
        self.step_of_choice = is_first.cumsum(dtype=np.int32) - 1
        self.is_labelled = choices["flags"][firsts] & _IS_LABELLED > 0
        self.places = choices["place"][firsts].astype(np.int32)
        sizes = np.array([len(each) // CHOICE.itemsize for each in lattices], dtype=int)
        self.first_steps = firsts.searchsorted(sizes.cumsum() - sizes)

    def __len__(self) -> int:
        return len(self.places)

    def costs_of(self, code: int, most: int) -> Array:
        """For each step. It is `most` where the recogniser did not think of this letter."""
        chosen = np.flatnonzero(self.letters == code)
        costs = np.full(len(self), most, np.int64)
        costs[self.step_of_choice[chosen]] = np.minimum(self.costs[chosen], min(most, 255))
        return costs

    def lines_at(self, steps: Array) -> Array:
        return np.asarray(self.first_steps.searchsorted(steps, side="right") - 1)
