"""One conversation's part of the index: a point for each piece of a turn, and a stamp. No text."""

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import sha256
from math import log
from operator import itemgetter
from typing import Any, NamedTuple

from cachetools import LRUCache

from turnfold.core.recall.ranking import PIECE_BITS, Scores, Spot, Traits
from turnfold.schemas.keys import Key
from turnfold.workers.recall.store import Hit, Point, Store, Vector, Where

# Qdrant reads a keyword's points far faster than it tests a range, so turns are shelved by number.
SHELF = 1_024
SHELVES = 16
"""How far back vectors are searched, which keeps the cost flat. Terms are searched all the way."""
_CORPUS_SHELVES = 2

_TRAITS = 50_000
"""About 15 MB."""

_SPOT_BITS = 48
_SPOT = (1 << _SPOT_BITS) - 1


class Stamp(NamedTuple):
    """How far the index has got, and what it was made from."""

    basis: str = ""
    """A digest of the epoch, the privacy patterns and the last indexed turn."""
    indexed: int = 0
    rewound: int = 0
    """How many turns had been taken back."""
    embedded: Mapping[str, int] = {}
    """For each model's space, the last turn that has its vectors."""


def first_in_reach(before: int) -> int:
    return max(1, (before // SHELF - SHELVES) * SHELF)


class TraitCache:
    """The traits of the busiest conversations, since reading them is most of a search's cost."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: LRUCache[Key, dict[Spot, Traits]] = LRUCache(
            _TRAITS, lambda known: len(known) + 4
        )

    def get(self, key: Key) -> Mapping[Spot, Traits]:
        with self._lock:
            return self._known.get(key, {})

    def add(self, key: Key, traits: Mapping[Spot, Traits]) -> None:
        with self._lock:
            known = self._known.pop(key, {})
            known.update(traits)
            if len(known) + 4 <= _TRAITS:
                self._known[key] = known

    def drop(self, key: Key) -> None:
        with self._lock:
            self._known.pop(key, None)


class Index:
    def __init__(self, store: Store, key: Key, cache: TraitCache) -> None:
        self._key, self._cache = key, cache
        digest = sha256(key.record()).digest()
        self._store = store
        self._scope = digest[:16].hex()
        # The stamp's id. A piece's adds its spot.
        self._base = int.from_bytes(digest[16:26]) << _SPOT_BITS

    def stamp(self) -> Stamp:
        fields: Any = self._store.payloads([self._base], "stamp").get(self._base, ())
        return Stamp(*fields)

    def set_stamp(self, stamp: Stamp) -> None:
        self._store.upsert([Point(self._base, {}, {"scope": self._scope, "stamp": list(stamp)})])

    def add(self, pieces: Sequence[tuple[Spot, Mapping[int, float], Traits]]) -> None:
        points = []
        for spot, terms, traits in pieces:
            turn = spot >> PIECE_BITS
            # Qdrant breaks ties as it likes. This makes the newest of many equal matches win.
            nudge = 1 + log(turn) / 200
            payload = {
                "scope": self._scope,
                "shelf": self._shelf(turn // SHELF),
                "turn": turn,
                "traits": list(traits),
            }
            nudged = {term: weight * nudge for term, weight in terms.items()}
            points.append(Point(self._base + spot, nudged, payload))
        self._store.upsert(points)
        self._cache.add(self._key, {spot: traits for spot, _, traits in pieces})

    def set_vectors(self, space: str, vectors: Mapping[Spot, Vector]) -> None:
        self._store.set_vectors(space, {self._base + spot: each for spot, each in vectors.items()})

    def delete(self, turns: range | None = None) -> None:
        """Some turns, or else everything with the stamp."""
        self._cache.drop(self._key)
        self._store.delete(Where("scope", [self._scope], turns))

    def traits(self, spots: Collection[Spot]) -> dict[Spot, Traits]:
        """Of those that exist."""
        cached = self._cache.get(self._key)
        known = {spot: cached[spot] for spot in spots if spot in cached}
        if missing := [self._base + spot for spot in spots if spot not in known]:
            payloads = self._store.payloads(missing, "traits")
            found = {id & _SPOT: Traits._make(fields) for id, fields in payloads.items()}
            self._cache.add(self._key, found)
            known |= found
        return known

    def matching(self, terms: Mapping[int, float], before: int, limit: int) -> Scores:
        """IDF comes from the latest turns searched, so neither later turns nor other
        conversations change a score."""
        if not terms or before <= 1:
            return {}
        last = (before - 1) // SHELF
        shelves = list(map(self._shelf, range(max(0, last - _CORPUS_SHELVES + 1), last + 1)))
        where = Where("scope", [self._scope], range(1, before))
        corpus = Where("shelf", shelves, range(1, before))
        return _scores(self._store.matching(terms, where, corpus, limit))

    def holding(self, term: int, before: int, limit: int) -> list[Spot]:
        """The best pieces that hold one term. No IDF changes their order, so none is worked out."""
        where = Where("scope", [self._scope], range(1, before))
        return list(_scores(self._store.matching({term: 1}, where, None, limit)))

    def nearest(self, space: str, vector: Vector, before: int, limit: int) -> Scores:
        last = before // SHELF
        hits: list[Hit] = []
        if full := list(map(self._shelf, range(first_in_reach(before) // SHELF, last))):
            hits = self._store.nearest(space, vector, Where("shelf", full), limit, -1)
        least = hits[-1][1] if len(hits) == limit else -1
        partly = Where("shelf", [self._shelf(last)], range(1, before))
        hits += self._store.nearest(space, vector, partly, limit, least)
        return _scores(sorted(hits, key=itemgetter(1, 0), reverse=True)[:limit])

    def _shelf(self, number: int) -> str:
        return f"{self._scope}/{number}"


def _scores(hits: Iterable[Hit]) -> Scores:
    return {id & _SPOT: score for id, score in hits}
