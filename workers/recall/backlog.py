"""One thread that indexes in small steps, taking conversations in turn.

A waiting query goes first, then terms, then vectors for turns about to be folded, then the rest.
"""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from weakref import WeakValueDictionary

from turnfold.core.history import History
from turnfold.core.records import Missing
from turnfold.schemas.errors import Unavailable
from turnfold.schemas.keys import Key
from turnfold.telemetry import instruments
from turnfold.workers.interpreter import computing
from turnfold.workers.recall.indexing import Indexer, Lane, Source
from turnfold.workers.recall.model import Model

log = logging.getLogger(__name__)

# How long a step gives way to queries. Under constant queries the backlog still moves.
_COURTESY = 0.05
# And how long after one, while its result is published and read under the same interpreter lock.
_DELIVERY = 0.008
# Vectors get one step in this many even while terms wait, so that a flood can't starve them.
_STEPS_TO_A_SHARE = 8

Queue = OrderedDict[Key, Lane]


class Backlog:
    def __init__(self, indexer: Indexer, own: Model | None, models: Sequence[Model]) -> None:
        self._indexer, self._own = indexer, own
        self._changed = threading.Condition()
        self._lanes: WeakValueDictionary[Key, Lane] = WeakValueDictionary()
        self._terms = Queue()
        # By model, so that one which is down holds up no other, and with the urgent ones first.
        self._vectors = {(model, urgent): Queue() for urgent in (True, False) for model in models}
        self._awaited: dict[Key, Lane] = {}
        self._queries = 0
        self._quiet_until = 0.0
        self._passed_over = 0
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="turnfold-index", daemon=True)
        instruments.backlog.watch(self.waiting)

    def update(self, source: Source, urgent: int = 0) -> Lane:
        history = source.history
        with self._changed:
            lane = self._queue(history.key)
            known = lane.source and lane.source.history
            if not known or _age(history) >= _age(known):
                lane.source = source
            lane.urgent = max(lane.urgent, urgent)
            self.start(source.model)
            return lane

    def start(self, model: Model | None) -> None:
        with self._changed:
            if model and not self._closed:
                model.start()

    def forget(self, key: Key) -> Future[None]:
        erased: Future[None] = Future()
        with self._changed:
            lane = self._queue(key)
            lane.source, lane.urgent = None, 0
            lane.forgets += 1
            lane.erasing.append(erased)
        return erased

    def release(self, key: Key) -> None:
        with self._changed:
            if lane := self._lanes.get(key):
                self._queue(key)
                lane.source = None

    def idle(self, key: Key) -> Future[None]:
        done: Future[None] = Future()
        with self._changed:
            if self._closed:
                done.set_result(None)
            else:
                self._awaited[key] = lane = self._queue(key)
                lane.waiting.append(done)
        return done

    def waiting(self) -> int:
        """Turns that have no vectors yet."""
        with self._changed:
            return sum(
                max(0, source.history.turns - lane.embedded(source.model))
                for lane in self._lanes.values()
                if (source := lane.source) and source.model
            )

    def begin_query(self) -> None:
        with self._changed:
            self._queries += 1

    def end_query(self) -> None:
        with self._changed:
            self._queries -= 1
            self._quiet_until = time.monotonic() + _DELIVERY
            self._changed.notify()

    def give_way(self) -> None:
        """For work outside the backlog, which must not slow what live turns need."""
        live = (each for (model, urgent), each in self._vectors.items() if urgent and model.ready)
        if self._queries or self._terms or any(live):
            time.sleep(_COURTESY)

    def wake(self) -> None:
        with self._changed:
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join()

    def _queue(self, key: Key) -> Lane:
        if self._thread.ident is None and not self._closed:
            self._thread.start()
            self.start(self._own)
        lane = self._lanes.get(key) or self._lanes.setdefault(key, Lane(key))
        for queue in self._vectors.values():
            queue.pop(key, None)
        self._terms[key] = lane
        self._changed.notify()
        return lane

    def _run(self) -> None:
        while self._take_turn():
            pass

    def _take_turn(self) -> bool:
        """False once closed. Waiters are told outside the lock: their callbacks take others."""
        with self._changed:
            self._changed.wait_for(lambda: not self._queries or self._closed, _COURTESY)
            quiet = self._quiet_until - time.monotonic()
            self._changed.wait_for(lambda: self._awaited or self._closed, quiet)
            closed, done, (queue, model) = self._closed, self._settled(), self._next_queue()
            lane = queue.popitem(last=False)[1] if queue and not closed else None
            if not (closed or done or lane):
                self._changed.wait(self._pause())
        for waiter, unerased in done:
            if unerased:
                waiter.set_exception(Unavailable(unerased))
            else:
                waiter.set_result(None)
        if lane is not None:
            self._step(lane, model)
            for waiter in self._erased(lane):
                waiter.set_result(None)
        return not closed

    def _erased(self, lane: Lane) -> list[Future[None]]:
        with self._changed:
            if lane.forgets > lane.erased:
                return []
            done, lane.erasing = lane.erasing, []
            return done

    def _step(self, lane: Lane, model: Model | None) -> None:
        """Vectors with a model, and terms without."""
        indexer, forgets = self._indexer, lane.forgets
        try:
            if model:
                indexer.add_vectors(lane, model)
            else:
                with computing():
                    indexer.add_terms(lane)
        except Exception as error:
            overtaken = lane.forgets > forgets or lane.source is None
            # What failed is then the transcript. The conversation's next turn brings it back.
            if not (overtaken or (isinstance(error, Unavailable) and self._outage(model))):
                # A forget erases the turns a moment before this thread is told of it.
                level = logging.DEBUG if isinstance(error, Missing) else logging.WARNING
                log.log(level, "%s: indexing stopped with %s", lane.key, type(error).__name__)
                return
        with self._changed:
            if lane.key not in self._terms and (queue := self._queue_for(lane)) is not None:
                queue[lane.key] = lane

    def _queue_for(self, lane: Lane) -> Queue | None:
        if lane.forgets > lane.erased:
            return self._terms
        if lane.source is None:
            return None
        if lane.stamp.indexed != lane.source.history.turns or self._outage(None):
            return self._terms
        model = lane.source.model
        if model is None or (embedded := lane.embedded(model)) >= lane.stamp.indexed:
            return None
        return self._vectors[model, embedded < lane.urgent]

    def _next_queue(self) -> tuple[Queue | None, Model | None]:
        if self._indexer.connection.outage.wait() > 0:
            return None, None
        due = ((queue, model) for (model, _), queue in self._vectors.items() if queue)
        vectors = next(((queue, model) for queue, model in due if model.ready), None)
        self._passed_over = self._passed_over + 1 if vectors and self._terms else 0
        if vectors and self._passed_over % _STEPS_TO_A_SHARE == 0:
            return vectors
        return self._terms, None

    def _settled(self) -> list[tuple[Future[None], str]]:
        """The waiters of each conversation whose backlog is done, or can't go on now.

        Each comes with why a forget is unfinished, if one is: nobody may be told that it is done.
        """
        outage = self._indexer.connection.outage
        stuck = self._closed or outage.wait() > 0
        done: list[tuple[Future[None], str]] = []
        for key, lane in list(self._awaited.items()):
            model = lane.source.model if lane.source else self._own
            embedding = any(key in queue for queue in self._vectors.values())
            busy = key in self._terms or (model and (model.loading or (embedding and model.ready)))
            if stuck or not busy:
                unerased = ""
                if lane.forgets > lane.erased:
                    cause = outage.reason or "turnfold has been closed"
                    unerased = f"{key}: its text is erased, and its vectors will be later: {cause}"
                done += [(waiter, unerased) for waiter in self._awaited.pop(key).waiting]
                lane.waiting = []
        return done

    def _outage(self, model: Model | None) -> bool:
        down = model is not None and not model.ready
        return down or bool(self._indexer.connection.outage.reason)

    def _pause(self) -> float | None:
        """Until a service that work is waiting for may be tried again."""
        index = self._indexer.connection.outage.wait()
        if self._terms:
            return index
        awaited = (model for (model, _), queue in self._vectors.items() if queue and model.space)
        return min((max(model.outage.wait(), index) for model in awaited), default=None)


def _age(history: History) -> tuple[int, int, int]:
    return history.epoch, history.turns, sum(last - first + 1 for first, last in history.rewound)
