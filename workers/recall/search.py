"""One search of one conversation, from a turn's text to the quotes that it gets."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from turnfold.core.history import History
from turnfold.core.recall.asks import Ask, asked_text, searched_before
from turnfold.core.recall.gate import LOOP_SHARE, Intent, allowance, bears_on, intent
from turnfold.core.recall.ranking import (
    MEANING,
    MEANT,
    NAMED,
    PIECE_BITS,
    TERMS,
    TURN,
    Scores,
    Spot,
    Traits,
    fuse,
    rank,
    spread,
    standardised,
)
from turnfold.core.recall.revisits import named_in
from turnfold.core.recall.speakers import (
    address_term,
    capitalised,
    known_names,
    person,
    sides,
    without_names,
)
from turnfold.core.text.dates import DAY, named_period
from turnfold.core.text.terms import query_weights, term_hash, terms
from turnfold.schemas.history import Passage
from turnfold.workers.recall.lookup import Lookup
from turnfold.workers.recall.texts import Texts

_NAMED_TURNS = 24
_FEW_HITS = 24
_MOST_HITS = 400
_TOKENS_TO_A_HIT = 5
_JUDGED = 8
_COMMON = 100
"""A term that this many pieces hold names no one thing."""
# People tell of a day a little before it, and for some days after.
_DAYS_BEFORE, _DAYS_AFTER = 1, 4


@dataclass(frozen=True, slots=True)
class _Query:
    text: str
    terms: list[str]
    favoured: dict[int, float]
    """A factor for the turns of the speaker whom it is about."""
    period: range
    intent: Intent


class _Matches(NamedTuple):
    scores: Scores
    before: int
    depth: int


@dataclass(frozen=True, slots=True)
class Search:
    history: History
    ask: Ask
    lookup: Lookup
    texts: Texts

    def recall(self) -> list[Passage]:
        """The gate decides how much of the room to use."""
        ask, query = self.ask, self._query()
        if ask.revisits:
            return self._revisit(query)
        if not (query.terms or query.intent is Intent.RECOLLECTION):
            return []
        self.lookup.start(query.text)
        folded = min(ask.shown_from, self._before)
        if ask.in_loop:
            hits, _ = self._hits(self._matches(query, folded, _FEW_HITS))
            return self._quotes(*self._ranked(query, hits, folded), int(ask.tokens * LOOP_SHARE))
        room = allowance(query.intent, ask.tokens)
        if query.intent < Intent.QUESTION:
            related = self._related(query, folded)
            known = self.lookup.index.traits(related)
            order = rank(related, related, known, query.favoured, query.period, folded)
            return self._quotes(order, known, room)
        # Terms are matched while the model runs, even if the gate may leave these unused.
        depth = min(max(room // _TOKENS_TO_A_HIT, _FEW_HITS), _MOST_HITS)
        deep = self._matches(query, self._before, depth)
        if query.intent is not Intent.RECOLLECTION and not self._related(query, folded):
            return []
        hits, _ = self._hits(deep)
        return self._quotes(*self._ranked(query, hits, self._before), room)

    def best(self, limit: int) -> list[Passage]:
        """The best matches themselves, with no gate and no neighbours."""
        query = self._query()
        self.lookup.start(query.text)
        hits, _ = self._hits(self._matches(query, self._before, max(2 * limit, _FEW_HITS)))
        known = self.lookup.index.traits(hits)
        order = rank(hits, hits, known, query.favoured, query.period, self._before)
        return list(map(self._quote, order[:limit]))

    def _related(self, query: _Query, before: int) -> Scores:
        """Those of the best hits that bear on the query. Terms count only where BM25 found it."""
        by_terms = self._matches(query, before, _FEW_HITS)
        # The likeliest are read while the model runs.
        likely = islice(self._live(by_terms.scores, before), _JUDGED)
        read = {spot: self._terms(spot) for spot in likely}
        hits, cosines = self._hits(by_terms)
        asked, related = set(query.terms), {}
        for spot in islice(hits, _JUDGED):
            found = (read.get(spot) or self._terms(spot)) if spot in by_terms.scores else set()
            if bears_on(query.intent, asked, found, cosines.get(spot, 0)):
                related[spot] = hits[spot]
        return related

    def _revisit(self, query: _Query) -> list[Passage]:
        """The best pieces that hold a path or an id which no turn in the request does."""
        ask, index, lacking = self.ask, self.lookup.index, set[Spot]()
        for term in named_in(query.text):
            spots = index.holding(term_hash(term), ask.turn, _COMMON)
            if len(spots) < _COMMON and max(spots, default=0) < ask.shown_from * TURN:
                lacking.update(spots)
        if not lacking:
            return []
        hits = index.matching(query_weights(query.terms), ask.shown_from, _COMMON)
        order = [spot for spot in self._live(hits, ask.shown_from) if spot in lacking]
        quotes = self._quotes(order, index.traits(order), int(ask.tokens * LOOP_SHARE / 2))
        # A call that is made again brings its own, fresher result.
        call = query.text.rpartition("\n")[2]
        return [] if any(quote.text.endswith(call) for quote in quotes) else quotes

    @property
    def _before(self) -> int:
        return searched_before(self.history, self.ask)

    def _query(self) -> _Query:
        ask, history, before = self.ask, self.history, self._before
        text = asked_text(ask)
        if ask.in_loop:
            return _Query(text, terms(text), {}, range(0), Intent.REQUEST)
        latest = list(
            map(history.passage, history.numbers(max(1, before - _NAMED_TURNS), before - 1))
        )
        names, speakers = known_names(latest), sides(latest)
        unknown = [word for word in capitalised(text) if word.casefold() not in names]
        if unknown and speakers and intent(text) is not Intent.STATEMENT:
            names |= self._greeted(unknown[:3], *speakers.values())
        searched, about = without_names(text, names)
        favoured = dict.fromkeys(about, NAMED) if len(about) == 1 else {}
        if not about and (role := person(text)) in speakers:
            favoured = {speakers[role]: MEANT}
        days = named_period(text, ask.at, latest[-1].at if latest else ask.at)
        period = self._turns_between(*days) if days else range(0)
        wanted = intent(text, names_a_speaker=bool(about), names_a_day=bool(period))
        if not (found := terms(searched)):
            searched, found = text, terms(text)
        return _Query(searched, found, favoured, period, wanted)

    def _greeted(self, words: Iterable[str], one: int, another: int) -> dict[str, int]:
        """A name that only one side greets is the other's, whatever `name` their turns carry."""
        names = {}
        for word in words:
            hits = self.lookup.index.holding(term_hash(address_term(word)), self._before, 10)
            said = Counter(each.speaker for each in self.lookup.index.traits(hits).values())
            for speaker, other in (one, another), (another, one):
                if said[other] >= max(2, 4 * said[speaker]):
                    names[word.casefold()] = speaker
        return names

    def _turns_between(self, start: float, end: float) -> range:
        numbers = range(1, self._before)
        first, last = (
            bisect_left(numbers, at, key=lambda turn: self.history.passage(turn).at)
            for at in (start - _DAYS_BEFORE * DAY, end + _DAYS_AFTER * DAY)
        )
        return numbers[first:last]

    def _matches(self, query: _Query, before: int, depth: int) -> _Matches:
        found = self.lookup.index.matching(query_weights(query.terms), before, depth)
        return _Matches(found, before, depth)

    def _hits(self, by_terms: _Matches) -> tuple[Scores, Scores]:
        """The fused hits, best first, and the cosines of those that were found by meaning."""
        matches, before, depth = by_terms
        cosines = self.lookup.nearest(before, depth)
        floor = min(matches.values()) if len(matches) == depth else 0
        hits = fuse(
            (TERMS, standardised(matches, floor)),
            (MEANING, standardised(cosines, min(cosines.values(), default=0))),
        )
        return self._live(hits, before), cosines

    def _ranked(
        self, query: _Query, hits: Scores, before: int
    ) -> tuple[list[Spot], dict[Spot, Traits]]:
        sample = query.period[:: len(query.period) // _MOST_HITS + 1]
        scores = self._live(spread(hits, sample), before)
        known = self.lookup.index.traits(scores)
        return rank(hits, scores, known, query.favoured, query.period, before), known

    def _live(self, scores: Scores, before: int) -> Scores:
        live, end = self.history.live, before * TURN
        scores = {spot: score for spot, score in scores.items() if TURN <= spot < end}
        if self.history.rewound:
            return {spot: score for spot, score in scores.items() if live(spot >> PIECE_BITS)}
        return scores

    def _quotes(self, order: list[Spot], known: dict[Spot, Traits], room: int) -> list[Passage]:
        """Turns that are shown cost nothing, but come along in case they are displaced."""
        quotes = []
        shown, rooms = self.ask.shown_from * TURN, [room, room]
        for spot in order:
            if (tokens := known[spot].tokens) <= rooms[spot >= shown]:
                rooms[spot >= shown] -= tokens
                quotes.append(self._quote(spot))
            elif spot < shown and rooms[0] < room // 20:
                break
        return quotes

    def _quote(self, spot: Spot) -> Passage:
        turn, piece = divmod(spot, TURN)
        return self.texts.quotes(self.history, turn, self.ask.patterns)[piece]

    def _terms(self, spot: Spot) -> set[str]:
        return set(terms(self._quote(spot).text))
