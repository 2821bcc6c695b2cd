"""CTC beam search over all the lines of a page at once, so that Python loops over frames and nothing else."""

from collections.abc import Iterable, Sequence

import numpy as np

from oakgall.geometry import Array
from oakgall_services.htr.alphabet import BLANK, Alphabet
from oakgall_services.htr.ngrams import SEED, NgramModel, code_points, extended, word_letters

_BEAM, _SYMBOLS_A_FRAME = 16, 5
# In nats: how far behind the best a symbol in a frame, or a whole hypothesis, may be.
_SYMBOL_MARGIN, _BEAM_MARGIN = 5.5, 6.5
_LINES_AT_ONCE = 160
# What a letter of ordinary text costs in a language model. It is paid back, or the search would favour short readings.
_USUAL_COST = 2.6
_KNOWN_WORD = 1.5
_DIGIT_COSTS = (2.3, 5.0)


def cost_limits(alphabet: Alphabet, models: Iterable[NgramModel]) -> Array:
    """For each symbol, the least and the most that a language model may charge for it."""
    letters = "\0" + alphabet.letters
    limits = np.tile(np.array([0, np.inf], np.float32), (len(letters), 1))
    # A letter that no model has seen came with fine-tuning, and only the network knows where it belongs.
    limits[~np.any([model.has_letters(letters) for model in models], axis=0)] = _USUAL_COST
    # One number is as likely as another, whatever years the model's texts were written in.
    limits[[letter.isdecimal() for letter in letters]] = _DIGIT_COSTS
    return limits


def search(lines: Sequence[Array], alphabet: Alphabet, limits: Array, model: NgramModel, weight: float) -> list[Array]:
    """The best symbol for each frame of each line's log probabilities. `weight` is that of the language model."""
    paths = []
    for start in range(0, len(lines), _LINES_AT_ONCE):
        choices = [choices_of(line) for line in lines[start : start + _LINES_AT_ONCE]]
        steps = max(len(symbols) for symbols, _, _ in choices)
        symbols = np.full((steps, len(choices), _SYMBOLS_A_FRAME), BLANK)
        scores = np.full(symbols.shape, -np.inf, dtype=np.float32)
        # A line that has ended reads blanks.
        scores[..., 0] = 0
        for index, (own_symbols, own_scores, _) in enumerate(choices):
            symbols[: len(own_symbols), index], scores[: len(own_scores), index] = own_symbols, own_scores
        best = _best_paths(symbols, scores, "\0" + alphabet.letters, limits, model, weight)
        paths += [best[step_of_frame, index] for index, (_, _, step_of_frame) in enumerate(choices)]
    return paths


def choices_of(log_chances: Array) -> tuple[Array, Array, Array]:
    """The likely symbols of each step, their scores, and each frame's step. A run of certain frames is one step."""
    top = log_chances.argmax(axis=1)
    least = log_chances[np.arange(len(top)), top, None] - _SYMBOL_MARGIN
    places = np.flatnonzero(log_chances > least)
    frame, symbol = np.divmod(places, log_chances.shape[1])
    order = np.lexsort((-log_chances.take(places), frame))
    rank = np.arange(len(frame)) - frame.searchsorted(frame)
    is_kept = rank < _SYMBOLS_A_FRAME
    chosen, slots = order[is_kept], (frame[is_kept], rank[is_kept])
    symbols = np.full((len(top), _SYMBOLS_A_FRAME), BLANK)
    scores = np.full(symbols.shape, -np.inf, np.float32)
    symbols[slots], scores[slots] = symbol[chosen], log_chances.take(places[chosen])
    is_certain = scores[:, 1] == -np.inf
    is_step = np.concatenate([[True], ~(is_certain[1:] & is_certain[:-1] & (top[1:] == top[:-1]))])
    return symbols[is_step], scores[is_step], is_step.cumsum() - 1


def _best_paths(symbols: Array, scores: Array, alphabet: str, limits: Array, model: NgramModel, weight: float) -> Array:
    letters, in_words = code_points(alphabet), word_letters(alphabet)
    line_count, (least, most) = symbols.shape[1], limits.T.copy()
    # The hypotheses of all lines stand in one list, sorted by line and then by score.
    line, score = np.arange(line_count), np.zeros(line_count, np.float32)
    last, contexts = np.full(line_count, BLANK), model.line_starts(line_count)
    word, trail = np.full(line_count, SEED), []
    for step_symbols, step_scores in zip(symbols, scores, strict=True):
        offered = step_scores.take(line, axis=0)
        parent, choice = np.nonzero(offered > -np.inf)
        line, score = line[parent], score[parent] + offered[parent, choice]
        symbol, contexts = step_symbols[line, choice], contexts[parent]
        writes = np.flatnonzero((symbol != BLANK) & (symbol != last[parent]))
        written, word = symbol[writes], word[parent]
        cost, following = model.step(contexts[writes], letters[written])
        cost = np.minimum(np.maximum(cost, least[written]), most[written])
        so_far, letter = word[writes], in_words[written]
        ends = np.flatnonzero(letter == 0)
        cost[ends] -= _KNOWN_WORD * model.knows(so_far[ends])
        score[writes] += weight * (_USUAL_COST - cost)
        word[writes] = np.where(letter, extended(so_far, letter), SEED)
        contexts.hashes[writes], contexts.backoffs[writes] = following.hashes, following.backoffs
        # The longest context is still undefined near a line's start, so a shorter one joins it.
        ending = (contexts.hashes[:, -1] + contexts.hashes[:, 2] + word).astype(np.int64) << 1 | (symbol == BLANK)
        kept, score = _survivors(line, ending, score)
        line, last, contexts, word = line[kept], symbol[kept], contexts[kept], word[kept]
        trail.append((parent[kept], last))
    ending_cost = model.step(contexts, np.repeat(code_points("\n"), len(line)))[0]
    ranked = np.lexsort((weight * (ending_cost - _KNOWN_WORD * model.knows(word)) - score, line))
    place, paths = ranked[line.searchsorted(np.arange(line_count))], []
    for parents, chosen in reversed(trail):
        paths.append(chosen[place])
        place = parents[place]
    return np.array(paths[::-1])


def _survivors(line: Array, ending: Array, score: Array) -> tuple[Array, Array]:
    """Hypotheses with the same ending have the same future, so the best of them takes their summed probability."""
    # One sort by line, ending and falling score. Scores lie well within 100 nats of 0.
    key = line << 54 | ending << 21 | ((100 - score.clip(-100, 100)) * 10_000).astype(np.int64)
    order = key.argsort()
    key = key[order] >> 21
    firsts = np.flatnonzero(np.concatenate([[True], key[1:] != key[:-1]]))
    kept, score = order[firsts], np.log(np.add.reduceat(np.exp(score[order], dtype=float), firsts))
    # Sorting by score moves no hypothesis out of its line.
    line = line[kept]
    order = np.argsort(line * 1e5 - score)
    kept, score, sizes = kept[order], score[order], np.bincount(line)
    leader = np.repeat(sizes.cumsum() - sizes, sizes)
    stays = (np.arange(len(kept)) - leader < _BEAM) & (score > score[leader] - _BEAM_MARGIN)
    return kept[stays], (score - score[leader])[stays].astype(np.float32)
