"""Recall as the owner uses it. Every call returns at once; the work runs on its own threads."""

import atexit
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from turnfold.core.history import History
from turnfold.core.recall.asks import Ask, asked_text, searched_before
from turnfold.core.text.redaction import Patterns
from turnfold.schemas.errors import InvalidMessage, TurnfoldError, Unavailable
from turnfold.schemas.health import Service
from turnfold.schemas.history import Passage
from turnfold.schemas.keys import Key
from turnfold.schemas.windows import Recall
from turnfold.telemetry.tracebacks import trace
from turnfold.workers.interpreter import computing
from turnfold.workers.options import embedder_names
from turnfold.workers.recall.backlog import Backlog
from turnfold.workers.recall.connection import Connection, open_store
from turnfold.workers.recall.embedders import Embedder, embedder_named
from turnfold.workers.recall.index import Index, TraitCache
from turnfold.workers.recall.indexing import Indexer, Lane, Source
from turnfold.workers.recall.lookup import Lookup
from turnfold.workers.recall.model import Model
from turnfold.workers.recall.search import Search
from turnfold.workers.recall.store import Store
from turnfold.workers.recall.texts import Texts

T = TypeVar("T")

log = logging.getLogger(__name__)

_QUERIES_AT_ONCE = 4
_FILLING_SECONDS = 1.0
# A model needs the interpreter's lock this long to get going, and from then on runs without it.
_HEAD_START = 0.0005


class Recaller:
    """A call's `embedder` chooses among the models given here. Any other name gets the first."""

    def __init__(
        self, connect: Callable[[], Store], own: Embedder | None, others: Sequence[Embedder] = ()
    ) -> None:
        self._connection = Connection(connect)
        self._embedding = ThreadPoolExecutor(_QUERIES_AT_ONCE, "turnfold-embed")
        self._models: dict[str | None, Model] = {
            embedder.name: Model(embedder, self._embedding, lambda: self._backlog.wake())
            for embedder in filter(None, [own, *others])
        }
        self._own = self._models[own.name] if own else None
        self._texts = Texts()
        self._indexer = Indexer(self._connection, self._texts, TraitCache())
        self._backlog: Backlog = Backlog(self._indexer, self._own, list(self._models.values()))
        self._queries = ThreadPoolExecutor(_QUERIES_AT_ONCE, "turnfold-recall")
        self._filling = ThreadPoolExecutor(1, "turnfold-fill")
        self._closed = False
        atexit.register(self.close)

    @classmethod
    def open(
        cls,
        folder: Path,
        embedder: str | Embedder | None,
        qdrant_url: str | None = None,
        qdrant_api_key: str | None = None,
    ) -> "Recaller":
        """Neither the index nor a model is loaded until there is work for it."""
        connect = partial(open_store, Path(folder), qdrant_url, qdrant_api_key)
        if not isinstance(embedder, str):
            return cls(connect, embedder)
        own, *others = (embedder_named(name) if name else None for name in embedder_names(embedder))
        return cls(connect, own, list(filter(None, others)))

    def update(
        self,
        history: History,
        urgent: int = 0,
        patterns: Patterns = (),
        embedder: str | None = None,
    ) -> None:
        """Index the new turns. Those up to `urgent` are folded, or about to be."""
        self._backlog.update(self._source(history, patterns, embedder), urgent)

    def expect(self, ask: Ask, embedder: str | None = None) -> None:
        """Start the model on a recall that is about to be asked for."""
        if (model := self._models.get(embedder, self._own)) and model.ready:
            with suppress(RuntimeError):  # The process is ending, which must not fail a write.
                self._embedding.submit(lambda: model.embed([asked_text(ask)]))
                time.sleep(_HEAD_START)

    def recall(self, history: History, ask: Ask, embedder: str | None = None) -> Future[Recall]:
        """Never fails: what went wrong is in `degraded`."""
        source = self._source(history, ask.patterns, embedder)
        return self._query(source, ask.shown_from - 1, partial(self._recall, source, ask))

    def search(
        self,
        history: History,
        text: str,
        limit: int,
        patterns: Patterns = (),
        embedder: str | None = None,
    ) -> Future[list[Passage]]:
        """The best matches among all live turns. Fails with `Unavailable` if the index is down."""
        source = self._source(history, patterns, embedder)

        def search(lane: Lane) -> list[Passage]:
            if not (history.turns and text.strip()):
                return []
            end, at = history.turns + 1, history.passage(history.turns).at
            ask = Ask(end, text, at, "user", end, 0, patterns=patterns)
            return self._search(lane, source, ask, lambda found: found.best(limit))[0]

        return self._query(source, 0, search)

    def fill(
        self, history: History, to: str, patterns: Patterns = (), embedder: str | None = None
    ) -> Future[int]:
        """Embed for a moment with the model to move to, and give the number of turns left.

        Nothing here remembers the move, so it stops when its caller does and resumes anywhere.
        """
        if (model := self._models.get(to)) is None:
            raise InvalidMessage("text: the workers were not started with this embedding model")
        self._backlog.start(model)
        lane = self._backlog.update(self._source(history, patterns, embedder))
        return self._filling.submit(self._fill, lane, model, time.monotonic() + _FILLING_SECONDS)

    def idle(self, key: Key) -> Future[None]:
        """Done when the model has loaded and the conversation is indexed, or that can't go on.

        Fails with `Unavailable` if what can't go on is a forget.
        """
        return self._backlog.idle(key)

    def forget(self, key: Key) -> Future[None]:
        """Done once the index is rid of it, every model's vectors too, however long that takes."""
        erased = self._backlog.forget(key)
        self._texts.clear()
        for model in self._models.values():
            model.clear()
        return erased

    def check(self, index: str, text: str) -> Future[list[Service]]:
        """Read from the index, and embed the text with each model."""

        def read() -> None:
            with self._connection.use() as store:
                store.payloads([0], "stamp")

        def check() -> list[Service]:
            found = [_tried(Service(role="index", name=index), read)]
            for model in self._models.values():
                self._backlog.start(model)
                service = Service(role="embedder", name=model.name, state="loading")
                embed = partial(model.embed, [f"{text} {time.time()}"])
                found.append(service if model.loading else _tried(service, embed))
            return found

        return self._queries.submit(check)

    def release(self, key: Key) -> None:
        """Drop the conversation's backlog. Its next update takes it up again."""
        self._backlog.release(key)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closed = True
        for model in self._models.values():
            model.close()
        self._backlog.close()
        self._queries.shutdown()
        self._embedding.shutdown()
        self._filling.shutdown()
        self._connection.close()

    def _source(self, history: History, patterns: Patterns, embedder: str | None) -> Source:
        return Source(history, patterns, self._models.get(embedder, self._own))

    def _fill(self, lane: Lane, model: Model, until: float) -> int:
        self._catch_up(lane)
        while lane.source and lane.embedded(model) < lane.stamp.indexed and not model.loading:
            self._backlog.give_way()
            self._indexer.add_vectors(lane, model)
            if self._closed or time.monotonic() > until:
                break
        return lane.stamp.indexed - lane.embedded(model)

    def _query(self, source: Source, urgent: int, run: Callable[[Lane], T]) -> Future[T]:
        self._backlog.begin_query()
        result = self._queries.submit(run, self._backlog.update(source, urgent))
        result.add_done_callback(lambda _: self._backlog.end_query())
        return result

    def _recall(self, source: Source, ask: Ask, lane: Lane) -> Recall:
        history = source.history
        if ask.tokens <= 0 or min(ask.shown_from, history.turns + 1) <= 1:
            return Recall(ask.turn)
        try:
            quotes, lacking = self._search(lane, source, ask, Search.recall)
        except TurnfoldError as error:
            return Recall(ask.turn, degraded=(f"recall: {error}",))
        except Exception as error:
            log.error("%s: recall failed with %s", history.key, trace(error))
            return Recall(ask.turn, degraded=(f"recall: failed with {type(error).__name__}",))
        return Recall(ask.turn, tuple(quotes), (f"embedding: {lacking}",) if lacking else ())

    def _search(
        self, lane: Lane, source: Source, ask: Ask, run: Callable[[Search], list[Passage]]
    ) -> tuple[list[Passage], str]:
        """The quotes, and what the search by meaning lacked."""
        history, model = source.history, source.model
        if (newest := lane.source) and newest.history.epoch != history.epoch:
            return [], ""
        space, size = (model.space, model.size) if model else ("", 0)
        with self._connection.use(space, size) as store:

            def caught_up() -> Index:
                self._catch_up(lane, searched_before(history, ask) - 1)
                return Index(store, history.key, self._indexer.traits)

            lookup = Lookup(lane, model, space, ask.shown_from, caught_up)
            return run(Search(history, ask, lookup, self._texts)), lookup.lacking

    def _catch_up(self, lane: Lane, needed: int | None = None) -> None:
        """Terms are cheap, so a query adds any that are missing rather than wait its turn."""
        left = self._indexer.add_terms(lane, needed)
        while left:
            if self._closed:
                raise Unavailable("turnfold has been closed")
            with computing():
                left = self._indexer.add_terms(lane, needed)


def _tried(service: Service, use: Callable[[], object]) -> Service:
    try:
        use()
    except Unavailable as error:
        return service.model_copy(update={"state": "down", "reason": str(error)})
    return service.model_copy(update={"state": "up"})
