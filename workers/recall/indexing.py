"""Brings one conversation's index up to its transcript: terms first, and vectors later."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from turnfold.core.history import History
from turnfold.core.recall.pieces import embedded
from turnfold.core.recall.ranking import TURN, Spot, Traits, traits
from turnfold.core.recall.speakers import address_terms
from turnfold.core.text.redaction import Patterns
from turnfold.core.text.terms import is_exact, terms, weights
from turnfold.schemas.keys import Key
from turnfold.telemetry.work import embedding
from turnfold.workers.recall.connection import Connection
from turnfold.workers.recall.index import Index, Stamp, TraitCache, first_in_reach
from turnfold.workers.recall.model import Model
from turnfold.workers.recall.texts import Texts

_TURNS_TO_A_STEP = 64
# Edge holds the interpreter's lock while it writes.
_PIECES_TO_A_WRITE = 128
_CALL_TERMS = 16
_PARALLEL_CALLS = 8


class Source(NamedTuple):
    history: History
    patterns: Patterns
    model: Model | None
    """The one that the conversation recalls with."""


@dataclass(eq=False)
class Lane:
    """A conversation with work under way. The index alone remembers the others."""

    key: Key
    source: Source | None = None
    urgent: int = 0
    forgets: int = 0
    erased: int = 0
    """How many of those forgets have been carried out."""
    erasing: list[Future[None]] = field(default_factory=list)
    waiting: list[Future[None]] = field(default_factory=list)
    stamp: Stamp = field(default_factory=Stamp)
    """As last read or written."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held for a write to the index, and never while the model runs."""

    def embedded(self, model: Model) -> int:
        """The last turn that needs nothing more of this model."""
        stamp = self.stamp
        return max(stamp.embedded.get(model.space, 0), first_in_reach(stamp.indexed) - 1)


@dataclass(frozen=True, slots=True)
class Indexer:
    connection: Connection
    texts: Texts
    traits: TraitCache

    def add_terms(self, lane: Lane, needed: int | None = None) -> int:
        """One step, after erasing whatever is forgotten or stale. Returns the turns left.

        A search names the last turn that it needs, and leaves any later ones to the backlog.
        """
        with lane.lock, self.connection.use() as store:
            index = Index(store, lane.key, self.traits)
            # In this order, a source is never older than the last forget that is carried out.
            forgets, source = lane.forgets, lane.source
            if forgets > lane.erased:
                index.delete()
                lane.erased = forgets
            if source is None:
                return 0
            history = source.history
            stamp = _checked(index, source)
            end = history.turns if needed is None else min(needed, history.turns)
            if (last := min(end, stamp.indexed + _TURNS_TO_A_STEP)) > stamp.indexed:
                pieces = self._pieces(source, stamp.indexed + 1, last)
                while batch := list(islice(pieces, _PIECES_TO_A_WRITE)):
                    index.add(batch)
                stamp = stamp._replace(basis=_basis(source, last), indexed=last)
                index.set_stamp(stamp)
            lane.stamp = stamp
            return end - last

    def add_vectors(self, lane: Lane, model: Model) -> None:
        """One step, for turns that have their terms. Other models' vectors stay beside these."""
        source, before, first = lane.source, lane.stamp, lane.embedded(model) + 1
        if source is None:
            return
        texts: dict[Spot, str] = {}
        last = min(before.indexed, source.history.turns, first + model.batch - 1)
        for turn in source.history.numbers(first, last):
            pieces = self.texts.pieces(source.history, turn, source.patterns)
            texts |= {turn * TURN + n: pieces[n].text for n in embedded(len(pieces))}
            if len(texts) >= model.batch:
                last = turn
                break
        with embedding(lane.key, first, last, model.name):
            vectors = dict(zip(texts, model.embed(list(texts.values())), strict=True))

        with lane.lock, self.connection.use(model.space, model.size) as store:
            index = Index(store, lane.key, self.traits)
            stamp = lane.stamp = index.stamp()
            # Meanwhile the turns may have been forgotten, taken back or lost.
            if not _still_holds(lane, source) or stamp.indexed < last:
                return
            if vectors:
                index.set_vectors(model.space, vectors)
            if lane.embedded(model) + 1 == first:
                lane.stamp = stamp._replace(embedded={**stamp.embedded, model.space: last})
                index.set_stamp(lane.stamp)

    def _pieces(
        self, source: Source, first: int, last: int
    ) -> Iterator[tuple[Spot, dict[int, float], Traits]]:
        history, patterns, _ = source
        for turn in history.numbers(first, last):
            passage = history.passage(turn)
            called = self._call_terms(source, turn) if passage.role == "tool" else []
            for number, (text, _) in enumerate(self.texts.pieces(history, turn, patterns)):
                found = terms(text) + (called or address_terms(text))
                yield turn * TURN + number, weights(found), traits(passage, text)

    def _call_terms(self, source: Source, result: int) -> list[str]:
        """A file's text seldom holds its path, so a result is also found by what its call names."""
        history, patterns, _ = source
        for turn in reversed(list(history.numbers(max(1, result - _PARALLEL_CALLS), result - 1))):
            if history.passage(turn).role == "assistant":
                call = "".join(text for text, _ in self.texts.pieces(history, turn, patterns)[:1])
                return list(dict.fromkeys(filter(is_exact, terms(call))))[-_CALL_TERMS:]
        return []


def _checked(index: Index, source: Source) -> Stamp:
    """The stamp, once nothing is left in the index that the transcript doesn't bear out."""
    history, stamp = source.history, index.stamp()
    rewound = sum(last - first + 1 for first, last in history.rewound)
    if (
        not 0 < stamp.indexed <= history.turns
        or stamp.rewound > rewound
        or stamp.basis != _basis(source, stamp.indexed)
    ):
        index.delete()
        return Stamp(rewound=rewound)
    if stamp.rewound < rewound:
        for first, last in history.rewound:
            index.delete(range(first, last + 1))
        stamp = stamp._replace(rewound=rewound)
        index.set_stamp(stamp)
    return stamp


def _basis(source: Source, turn: int) -> str:
    history, patterns, _ = source
    last = history.passage(turn)
    rules = [(pattern.pattern, pattern.flags) for pattern in patterns]
    made_from = (history.epoch, rules, last.at, last.speaker, len(last.text), last.text[:1_000])
    return sha256(ascii(made_from).encode()).hexdigest()[:16]


def _still_holds(lane: Lane, source: Source) -> bool:
    now = lane.source
    return now is not None and (now.history.epoch, now.history.rewound, now.patterns) == (
        source.history.epoch,
        source.history.rewound,
        source.patterns,
    )
