"""Let the letters that look alike on a page vote on each other's reading.

A hand forms a letter in the same way each time, and the network misreads only some of those times. So a doubtful letter
is compared with the letters of the other lines, and takes part of its reading from those that it resembles.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from oakgall.geometry import Array
from oakgall_services.htr.alphabet import BLANK
from oakgall_services.htr.decoding import letter_frames

# Log probabilities: a frame is doubtful if nothing in it is this sure, and a blank is not this likely.
_SURE, _SURELY_BLANK = -0.03, -0.05
# Likeness is a cosine. A letter this much alike has as many votes as the doubtful one itself; more gains steeply.
_EQUAL_VOTE, _STEEPNESS = 0.5, 22
_VOTERS_SHARE = 0.65
# The weights of a letter's meaning and of its strokes in the likeness.
_HALVES = np.sqrt(np.array([[0.57], [0.43]], np.float32))
# Each letter is compared with each other one of its group, so groups keep the time linear.
_LETTERS_A_GROUP, _FEWEST_LETTERS, _FRAMES_AT_ONCE = 3000, 100, 256


def after_voting(lines: Sequence[Array], looks: Sequence[Array]) -> list[Array]:
    """Each line's log probabilities, given each frame's looks. A graph that puts out no looks changes nothing."""
    letters = [letter_frames(line.argmax(axis=1)) for line in lines]
    counts = np.cumsum([0, *map(len, letters)])
    if counts[-1] < _FEWEST_LETTERS or not looks[0].size:
        return list(lines)
    starts = counts.searchsorted(np.linspace(0, counts[-1], -(-counts[-1] // _LETTERS_A_GROUP), endpoint=False))
    groups = [slice(*ends) for ends in pairwise(np.unique([*starts, len(lines)]))]
    return [line for group in groups for line in _vote(lines[group], looks[group], letters[group])]


def _vote(lines: Sequence[Array], looks: Sequence[Array], letters: Sequence[Array]) -> list[Array]:
    log_chances, lengths = np.vstack(lines), [len(line) for line in lines]
    line_of, starts = np.repeat(np.arange(len(lines)), lengths), np.cumsum([0, *lengths])
    voters = np.concatenate([frames + start for frames, start in zip(letters, starts, strict=False)])
    if not len(voters):
        return list(lines)
    read_as = log_chances[voters].argmax(axis=1)
    voters = voters[read_as.argsort()]
    symbols, firsts = np.unique(np.sort(read_as), return_index=True)
    doubtful = np.flatnonzero((log_chances.max(axis=1) < _SURE) & (log_chances[:, BLANK] < _SURELY_BLANK))
    theirs, own = _directions(np.vstack(looks), voters, doubtful)
    for start in range(0, len(doubtful), _FRAMES_AT_ONCE):
        frames = doubtful[start : start + _FRAMES_AT_ONCE]
        weights = _STEEPNESS * own[start : start + _FRAMES_AT_ONCE] @ theirs.T
        np.exp(weights, out=weights)
        # A letter would mostly hear itself.
        near = np.flatnonzero((line_of[frames[0]] <= line_of[voters]) & (line_of[voters] <= line_of[frames[-1]]))
        weights[:, near] *= line_of[frames, None] != line_of[voters[near]]
        chances = np.exp(log_chances[frames])
        chances[:, BLANK] = 0
        votes, inked = chances.copy(), chances.sum(axis=1, keepdims=True)
        votes[:, symbols] += np.add.reduceat(weights, firsts, axis=1) * math.exp(-_STEEPNESS * _EQUAL_VOTE)
        # The votes say which letter it is. Whether there is one stays as the network saw it.
        mixed = (1 - _VOTERS_SHARE) * chances + _VOTERS_SHARE * inked * votes / votes.sum(axis=1, keepdims=True)
        log_chances[frames, BLANK + 1 :] = np.log(mixed[:, BLANK + 1 :] + 1e-20)
    return np.split(log_chances, starts[1:-1])


def _directions(looks: Array, voters: Array, doubtful: Array) -> list[Array]:
    """Unit vectors, without what all the page's letters have in common."""
    chosen = looks[np.concatenate([voters, doubtful])]
    halves = (chosen - chosen[: len(voters)].mean(axis=0)).reshape(len(chosen), 2, -1)
    halves *= _HALVES / (np.linalg.norm(halves, axis=2, keepdims=True) + 1e-6)
    return np.split(halves.reshape(len(chosen), -1), [len(voters)])
