"""The cheapest way to read a query in each lattice, with a price for every letter that the recogniser never offered."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall_gateway.search.folding import fold
from oakgall_gateway.search.lattices import BLANK, LINE_END, NAT, NEXT_LINE, SPACE, Run, code_of

MOST_LETTERS = 100

# A path's value is its cost, and below that the step at which it began, which so rides through every minimum.
_STEP_BITS = 26
_WALL = 1000 * NAT
_NEVER = 1 << 60
# Labelled text is matched as it stands. This much allows for a word that is broken over two lines without a hyphen.
_MOST_COST_IF_LABELLED = 3 * NAT


@dataclass(frozen=True)
class Prices:
    """In sixteenths of a nat."""

    other_letter: int = 7 * NAT
    extra_letter: int = 7 * NAT
    missing_letter: int = 8 * NAT
    missing_space: int = 7 * NAT
    extra_space: int = 3 * NAT + 1
    # For a letter that old spellings use in place of the one asked for; None if they get no discount.
    kindred_letter: int | None = None


_NEAR = Prices(other_letter=4 * NAT, extra_letter=3 * NAT, missing_letter=3 * NAT, kindred_letter=NAT)
_KINDRED = ("ijy", "uvw", "ckq", "szcx", "dt", "bp", "fv", "mn", "ae", "ou")


@dataclass(frozen=True)
class Query:
    # Folded.
    text: str
    is_prefix: bool
    takes_near_spellings: bool = False

    @classmethod
    def parse(cls, typed: str, takes_near_spellings: bool = False) -> "Query":
        """A star at the end makes a prefix. No other sign means anything."""
        text = fold(typed)
        if not text:
            raise BadInput("the query has no letters or digits")
        if len(text) > MOST_LETTERS:
            raise BadInput(f"a query may have {MOST_LETTERS} letters")
        return cls(text, typed.rstrip().endswith("*"), takes_near_spellings)

    @property
    def pattern(self) -> str:
        """With the spaces that bound it."""
        return f" {self.text}" if self.is_prefix else f" {self.text} "

    @property
    def most_cost(self) -> float:
        """In nats. Past it, next to no hit is right."""
        return min(2 + 2 * len(self.text), 8 if self.takes_near_spellings and len(self.text) < 9 else 30)

    def chance_at(self, cost: float) -> float:
        """How often a hit of that cost, in nats, was right on held-back pages."""
        doubt = math.sqrt(cost + 1) - 1 if cost > 0 else cost / 2
        return 1 / (1 + math.exp(0.8 + 3.9 * doubt - 0.7 * min(len(self.text), 10)))


class Match(NamedTuple):
    # In nats.
    cost: float
    line: int
    start: int
    end: int
    is_labelled: bool


def matches_in(run: Run, query: Query) -> list[Match]:
    """Cheapest first. They may overlap."""
    values = _values_at_ends(run, query.pattern, _NEAR if query.takes_near_spellings else Prices())
    is_lowest = (values < np.roll(values, 1)) & (values <= np.roll(values, -1))
    lasts = np.flatnonzero(is_lowest & (values >> _STEP_BITS <= NAT * query.most_cost))
    lasts = lasts[values[lasts].argsort(kind="stable")]
    costs, firsts, lines = values[lasts] >> _STEP_BITS, values[lasts] & (2**_STEP_BITS - 1), run.lines_at(lasts)
    is_labelled = run.is_labelled[firsts] & run.is_labelled[np.maximum(firsts, lasts - 1)]
    starts, ends = run.places[firsts], run.places[lasts + 1]
    if query.is_prefix:
        is_break = run.costs_of(SPACE, 1) == 0
        is_break[run.first_steps - 1] = True
        breaks = np.flatnonzero(is_break)
        ends = run.places[breaks[breaks.searchsorted(lasts)]]
    # CTC marks a letter near its middle.
    half_letters = (np.minimum(run.places[lasts], LINE_END) - starts) // (2 * len(query.text))
    starts = np.clip(starts - ~is_labelled * half_letters, 0, LINE_END)
    starts, ends = np.minimum(starts, ends), np.maximum(starts, ends)
    kept = (ends > starts) & (~is_labelled | (costs <= _MOST_COST_IF_LABELLED) | query.takes_near_spellings)
    return list(map(Match, *(each[kept].tolist() for each in (costs / NAT, lines, starts, ends, is_labelled))))


def _values_at_ends(run: Run, pattern: str, prices: Prices) -> Array:
    """For each step, the best path that has read the whole pattern by then, but for its closing space."""

    @cache
    def costs_of(letter: str) -> tuple[Array, Array]:
        """For each step, and summed up to it."""
        if letter:
            costs = run.costs_of(code_of(letter), prices.missing_space if letter == " " else prices.other_letter)
            for other in "".join(each for each in _KINDRED if prices.kindred_letter and letter in each):
                np.minimum(costs, run.costs_of(code_of(other), _WALL) + (prices.kindred_letter or 0), out=costs)
        else:
            spaces = run.costs_of(SPACE, prices.extra_letter) + prices.extra_space
            costs = np.minimum(run.costs_of(BLANK, prices.extra_letter), spaces)
        costs[run.first_steps] = _WALL
        costs <<= _STEP_BITS
        return costs, costs.cumsum()

    def held(letter: str, arriving: Array) -> Array:
        """The best path at each step that took up this letter after some earlier step, and has kept to it."""
        sums, paths = costs_of(letter)[1], np.empty(len(run), np.int64)
        paths[0] = _NEVER
        np.subtract(arriving[:-1], sums[:-1], out=paths[1:])
        np.minimum.accumulate(paths, out=paths)
        paths += sums
        return paths

    on_letter = run.costs_of(SPACE, prices.missing_space) << _STEP_BITS
    after_letter = held("", on_letter)
    best = np.minimum(on_letter, after_letter) + np.arange(1, len(run) + 1)
    # A word belongs to the line on which it starts, so it starts neither on the next nor at the joint before that.
    for ahead in (1, 2):
        best[:-ahead][run.places[ahead:] >= NEXT_LINE] = _NEVER
    for before, letter in zip(pattern, pattern[1:].removesuffix(" "), strict=False):
        # CTC needs a blank between two like letters. The recogniser is often unsure of that one.
        on_letter = held(letter, np.minimum(after_letter, best + (NAT << _STEP_BITS)) if letter == before else best)
        after_letter = held("", on_letter)
        best = np.minimum(np.minimum(on_letter, after_letter), best + (prices.missing_letter << _STEP_BITS))
    if pattern.endswith(" "):
        return np.asarray(best[:-1] + costs_of(" ")[0][1:])
    best[run.first_steps - 1] = _NEVER
    return np.asarray(best[:-1])
