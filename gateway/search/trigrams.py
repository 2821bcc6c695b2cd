"""The runs of three letters that a line may hold. They pick the lines that are worth matching exactly."""

from collections.abc import Sequence

import numpy as np

from oakgall.geometry import Array
from oakgall_gateway.search.lattices import BLANK, NAT, NEXT_LINE, SPACE, Run, code_of

POSTING = np.dtype([("gram", "<i4"), ("entry", "<u4")])
# An entry is a line's number, and below it eight bits of cost.
COST_BITS = 8

_MOST_COST = 4 * NAT
_REACH = 14
_NO_BLANK = 6 * NAT
_LETTERS_AFTER_A_BREAK = 8


def _hashed(first: Array, second: Array, third: Array) -> Array:
    packed = first.astype(np.uint64) << 32 | second.astype(np.uint64) << 16 | third.astype(np.uint64)
    return np.asarray(packed * np.uint64(0x9E3779B97F4A7C15) >> 33, np.int32)


def grams_of(text: str) -> list[int]:
    """Of folded text, with the spaces that bound it. A space and one letter, as in `a*`, count as a gram too."""
    codes = np.array([*map(code_of, text), *[BLANK] * (len(text) == 2)])
    return sorted(set(_hashed(codes[:-2], codes[1:-1], codes[2:]).tolist()))


def postings_of(lattices: Sequence[bytes]) -> Array:
    """Each gram of each line with its lowest cost, sorted by gram."""
    if not lattices:
        return np.empty(0, POSTING)
    run = Run(lattices)
    letters, costs, firsts, lasts = _letters_in(run)
    lines = run.lines_at(firsts)
    skipped = np.concatenate([[0], run.costs_of(BLANK, _NO_BLANK).cumsum()])
    left = np.repeat(np.arange(len(letters)), _REACH)
    right = np.minimum(left + np.tile(np.arange(1, _REACH + 1), len(letters)), len(letters) - 1)
    onward = costs[right] + np.maximum(0, skipped[firsts[right]] - skipped[lasts[left] + 1])
    follows = (right > left) & (lasts[right] > firsts[left]) & (lines[left] == lines[right])
    follows &= costs[left] + onward <= _MOST_COST
    left, right, onward = left[follows], right[follows], onward[follows]
    # Each pair is continued by every pair that starts at its second letter.
    starts = left.searchsorted(right)
    counts = left.searchsorted(right, side="right") - starts
    one = np.repeat(np.arange(len(left)), counts)
    two = np.arange(len(one)) + np.repeat(starts - (counts.cumsum() - counts), counts)
    initials = np.flatnonzero(letters[left] == SPACE)
    thirds = np.concatenate([letters[right[two]], np.full(len(initials), BLANK)])
    total = np.concatenate([onward[one] + onward[two], onward[initials]])
    one = np.concatenate([one, initials])
    total += costs[left[one]]
    found = np.empty(len(one), POSTING)
    found["gram"] = _hashed(letters[left[one]], letters[right[one]], thirds)
    found["entry"] = lines[left[one]] << COST_BITS | total
    found = found[total <= _MOST_COST]
    keys = found["gram"].astype(np.int64) << 32 | found["entry"]
    order = keys.argsort()
    return np.asarray(found[order[np.diff(keys[order] >> COST_BITS, prepend=-1) > 0]])


def _letters_in(run: Run) -> tuple[Array, Array, Array, Array]:
    """Each likely letter with its cost, its first step and its last, in the order of the line."""
    # Of the next line, only what may complete a broken word.
    own = np.where(run.places < NEXT_LINE, np.arange(len(run)), 0)
    is_near = np.arange(len(run)) - np.maximum.accumulate(own) <= 2 * _LETTERS_AFTER_A_BREAK
    chosen = np.flatnonzero((run.letters != BLANK) & (run.costs <= _MOST_COST) & is_near[run.step_of_choice])
    chosen = chosen[run.letters[chosen].argsort(kind="stable")]
    letters, steps = run.letters[chosen], run.step_of_choice[chosen]
    goes_on = (np.diff(steps, prepend=-2) == 1) & (letters == np.roll(letters, 1)) & ~np.isin(steps, run.first_steps)
    heads = np.flatnonzero(~goes_on)
    order = steps[heads].argsort(kind="stable")
    costs, lasts = np.minimum.reduceat(run.costs[chosen], heads), np.maximum.reduceat(steps, heads)
    return letters[heads][order], costs[order].astype(int), steps[heads][order], lasts[order]


def evidence_of(entries_by_gram: Sequence[Array], line_count: int) -> Array:
    """For each line, how much of a word it seems to hold. Rare grams count for more."""
    evidence = np.zeros(line_count, np.float32)
    worth = 1 - np.arange(2**COST_BITS, dtype=np.float32) / (1.5 * _MOST_COST)
    for entries in entries_by_gram:
        rarity = np.float32(np.log(2 + line_count / (1 + len(entries))))
        evidence[entries >> COST_BITS] += rarity * worth[entries & (2**COST_BITS - 1)]
    return evidence
