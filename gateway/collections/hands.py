"""Who wrote a collection's pages.

A sample is a page, and has no embedding of its own. So when the writer model changes, reading the collection again
renews the gallery too. Until then, pages that different models described are not compared.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from oakgall import writers
from oakgall.errors import MissingPrerequisite
from oakgall.geometry import Array
from oakgall.logistic import chance_of
from oakgall.v1.page_pb2 import Writer
from oakgall_gateway.collections import shapes
from oakgall_gateway.collections.store import IN_ORDER, Leaf, leaf_named, leaves_numbered
from oakgall_gateway.errors import Conflict, NotFound
from oakgall_gateway.state.tables import leaves, writer_samples

# Memory grows with the square of this, and not with that of the collection.
_PAGES_GROUPED_AT_ONCE = 1000


def on_page(leaf: Leaf) -> shapes.OnPage:
    return shapes.OnPage(page_id=leaf.id, page_name=leaf.origin.name)


class Hands:
    def __init__(self, connection: sa.Connection, collection_id: str) -> None:
        self._connection, self._collection_id = connection, collection_id

    def described(self, *conditions: sa.ColumnElement[bool]) -> dict[int, Writer]:
        """By leaf's number, in order."""
        own = (leaves.c.collection_id == self._collection_id, leaves.c.hand.is_not(None), *conditions)
        rows = self._connection.execute(sa.select(leaves.c.number, leaves.c.hand).where(*own).order_by(*IN_ORDER))
        return {number: Writer.FromString(hand) for number, hand in rows}

    def enrol(self, name: str, page_ids: Sequence[str]) -> None:
        names = self._names()
        for page_id in dict.fromkeys(page_ids):
            leaf, _ = self._hand_of(page_id)
            if leaf not in names:
                new = writer_samples.insert().values(leaf=leaf, collection_id=self._collection_id, name=name)
                self._connection.execute(new)
            elif names[leaf] != name:
                raise Conflict(f"the page {page_id} is a sample of {names[leaf]!r}; remove that sample first")

    def remove(self, page_id: str) -> None:
        leaf = leaf_named(self._connection, self._collection_id, page_id)
        if not self._connection.execute(writer_samples.delete().where(writer_samples.c.leaf == leaf.number)).rowcount:
            raise NotFound("that page is no sample")

    def gallery(self) -> shapes.Gallery:
        names, samples = self._names(), defaultdict(list)
        for number, leaf in sorted(leaves_numbered(self._connection, names).items()):
            samples[names[number]].append(on_page(leaf))
        return shapes.Gallery(
            writers=[shapes.KnownWriter(name=name, samples=samples[name]) for name in sorted(samples)]
        )

    def identify(self, page_id: str) -> shapes.Identification:
        hand, left_out = self.with_matches(page_id)
        matches = [shapes.NameMatch(name=each.name, score=each.score) for each in hand.matches]
        return shapes.Identification(
            matches=matches, none_of_these=hand.none_of_these if matches else 1, left_out=left_out
        )

    def with_matches(self, page_id: str) -> tuple[Writer, int]:
        """And the number of samples that were left out. A page that is itself a sample is judged by the others."""
        (leaf, hand), names = self._hand_of(page_id), self._names()
        is_sample = leaves.c.number.in_(sa.select(writer_samples.c.leaf))
        samples, left_out = _by_model(self.described(is_sample, leaves.c.number != leaf), hand.model)
        references = defaultdict(list)
        for number, sample in samples.items():
            references[names[number]].append(sample)
        if references:
            writers.add_matches(hand, references)
        return hand, left_out

    def alike(self, page_id: str, limit: int) -> shapes.AlikePages:
        leaf, hand = self._hand_of(page_id)
        others, left_out = _by_model(self.described(leaves.c.number != leaf), hand.model)
        odds = writers.same_hand_log_odds([hand], list(others.values()))[0] if others else np.zeros(0)
        best = sorted(zip(odds.tolist(), chance_of(odds).tolist(), others, strict=True), reverse=True)[:limit]
        named = leaves_numbered(self._connection, (number for *_, number in best))
        pages = [shapes.AlikePage(**dict(on_page(named[n])), score=round(chance, 4)) for _, chance, n in best]
        return shapes.AlikePages(pages=pages, left_out=left_out)

    def groups(self, least_chance: float) -> shapes.HandGroups:
        hands, left_out = by_commonest_model(self.described())
        numbers, names, named = list(hands), self._names(), leaves_numbered(self._connection, hands)
        found = [
            shapes.HandGroup(
                writers=sorted({names[numbers[each]] for each in group if numbers[each] in names}),
                pages=[on_page(named[numbers[each]]) for each in sorted(group)],
            )
            for group in grouped(list(hands.values()), float(np.log(least_chance / (1 - least_chance))))
        ]
        return shapes.HandGroups(groups=sorted(found, key=lambda each: -len(each.pages)), left_out=left_out)

    def _names(self) -> dict[int, str]:
        own = sa.select(writer_samples).where(writer_samples.c.collection_id == self._collection_id)
        return {row.leaf: row.name for row in self._connection.execute(own)}

    def _hand_of(self, page_id: str) -> tuple[int, Writer]:
        leaf = leaf_named(self._connection, self._collection_id, page_id).number
        if not (found := self.described(leaves.c.number == leaf)):
            raise MissingPrerequisite(
                f"the page {page_id} has too little writing, or was read without the writer stage"
            )
        return leaf, found[leaf]


def _by_model(hands: dict[int, Writer], model: str) -> tuple[dict[int, Writer], int]:
    """Those that this model described, and the number of the others."""
    own = {number: hand for number, hand in hands.items() if hand.model == model}
    return own, len(hands) - len(own)


def by_commonest_model(hands: dict[int, Writer]) -> tuple[dict[int, Writer], int]:
    counts = Counter(hand.model for hand in hands.values())
    return _by_model(hands, max(counts, key=counts.__getitem__, default=""))


def grouped(hands: Sequence[Writer], least_log_odds: float) -> list[list[int]]:
    """Average linkage. Of many pages a sample is grouped, and the others join its groups where they can."""
    groups: list[list[int]] = []
    remaining = list(range(len(hands)))
    while remaining:
        sample = np.array(remaining)[:: -(-len(remaining) // _PAGES_GROUPED_AT_ONCE)]
        seeds = [hands[each] for each in sample]
        linked = _linked(writers.same_hand_log_odds(seeds, seeds), least_log_odds)
        found, means = [sample[each].tolist() for each in linked], np.zeros((len(sample), len(linked)))
        for column, members in enumerate(linked):
            means[members, column] = 1 / len(members)
        others, remaining = np.setdiff1d(remaining, sample).tolist(), []
        for start in range(0, len(others), _PAGES_GROUPED_AT_ONCE):
            some = others[start : start + _PAGES_GROUPED_AT_ONCE]
            for page, odds in zip(
                some, writers.same_hand_log_odds([hands[n] for n in some], seeds) @ means, strict=True
            ):
                (found[odds.argmax()] if odds.max() >= least_log_odds else remaining).append(page)
        groups += found
    return groups


def _linked(odds: Array, least: float) -> list[list[int]]:
    members = {each: [each] for each in range(len(odds))}
    np.fill_diagonal(odds, -np.inf)
    while True:
        one, other = divmod(int(odds.argmax()), len(odds))
        if odds[one, other] < least:
            return list(members.values())
        sizes = np.array([len(members[one]), len(members[other])])
        odds[one] = odds[:, one] = np.average(odds[[one, other]], axis=0, weights=sizes)
        odds[other] = odds[:, other] = -np.inf
        members[one] += members.pop(other)
