"""The one writer of its conversations: it steps the core, stores the changes, runs the effects."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any

from turnfold.core.budget.rules import rules
from turnfold.core.budget.shape import tokens
from turnfold.core.effects import due, expiry, summary_job
from turnfold.core.records import Origin, Records
from turnfold.core.restore import read_marker, restore
from turnfold.core.state import Agenda, State, write_agenda
from turnfold.core.step import Input, Logged, Tick, passed_over, step
from turnfold.core.summaries.tree import Job
from turnfold.schemas.errors import InvalidMessage, Unavailable
from turnfold.schemas.events import Event, ForgetEvent
from turnfold.schemas.keys import Key
from turnfold.schemas.queries import Query, Reply
from turnfold.schemas.windows import Published
from turnfold.telemetry import instruments
from turnfold.telemetry.steps import Census, Observer
from turnfold.telemetry.tracebacks import trace
from turnfold.workers.answers import answer
from turnfold.workers.effects import Effects
from turnfold.workers.futures import finished, flatten, then, whatever
from turnfold.workers.hosting import Hosting
from turnfold.workers.recalling import Recalling
from turnfold.workers.store import Store
from turnfold.workers.tables import Tables
from turnfold.workers.timers import Timers

log = logging.getLogger(__name__)

# Conversations stay in memory up to this many tokens in all, each counting for at least some.
_HELD_TOKENS = 12_000_000
_LEAST_TOKENS = 4_000
_AFTER_FAULT = 5.0
_POSTPONED = 1.0


@dataclass(slots=True, eq=False)
class _Held:
    """A conversation in memory, and the effects that are under way for it."""

    records: Records
    state: State
    agenda: Agenda | None
    weight: int = _LEAST_TOKENS
    running: set[str] = field(default_factory=set)
    published: bool = False
    recalling: Recalling = field(default_factory=Recalling)
    paused_until: float = 0.0
    settling: list[Future[None]] = field(default_factory=list)
    observer: Observer = field(default_factory=Observer)


class Owner:
    """Thread-safe. It calls `tables` from any thread."""

    def __init__(self, tables: Tables, host: Hosting, effects: Effects) -> None:
        self._store = Store(tables)
        self._host = host
        self._effects = effects
        self._held: OrderedDict[Key, _Held] = OrderedDict()
        self._weight = 0
        self.lock = threading.RLock()
        self._closed = False
        self._timers = Timers(self._ring)
        self._census = Census(self._states)

    def apply(
        self, event: Event, offset: int, arrived: float, origin: Origin | None = None
    ) -> None:
        """Raises InvalidMessage for an event that must be rejected."""
        self.apply_all([Logged(event, offset, arrived, origin)])

    def apply_all(self, events: Sequence[Logged]) -> None:
        """One conversation's events in one write, up to the first that is rejected."""
        with self.lock:
            held = self._load(key := events[0].event.key)
            if len(events) == 1 and not self._host.has_waiting(key):
                # The model is most of a turn's time, so it runs while the turn is being stored.
                self._effects.expect_recall(held.state, events[0])
            self._step(held, events)

    def snapshot(self, key: Key) -> Published:
        with self.lock:
            return self._load(key).state.published

    def answer(self, query: Query) -> Future[Reply]:
        return whatever(
            flatten(self._effects.pool.submit(self._result, query)), partial(_reply, query)
        )

    def resume(self, conversations: Iterable[Key]) -> None:
        """Take over those in the transcript. One that the agenda has lost is due at once."""
        for key in conversations:
            with self.lock:
                if (agenda := self._store.agenda(key)) is None:
                    with self._store.writing(key) as stage:
                        stage([write_agenda(key, agenda := Agenda(0.0))])
            if agenda.due is not None:
                self._timers.ring_by(key, agenda.due)

    def release(self, keep: Callable[[Key], bool]) -> None:
        """Let go of conversations that now have another owner. Their late results are dropped."""
        with self.lock:
            self._timers.cancel(keep)
            for key in [key for key in self._held if not keep(key)]:
                self._unload(key)

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self.release(lambda key: False)
        self._timers.close()
        self._effects.close()

    def _states(self) -> list[State]:
        with self.lock:
            return [held.state for held in self._held.values()]

    def _load(self, key: Key) -> _Held:
        if self._closed:
            raise Unavailable("turnfold has been closed")
        if held := self._held.get(key):
            self._held.move_to_end(key)
            return held
        marker = read_marker(self._store.records(key, 0))
        records = self._store.records(key, marker.epoch)
        with self._store.writing(key) as stage:
            # A crash may have cut a `forget` short.
            stage(self._store.erasure(key, marker.epoch))
            state = restore(records, marker, stage)
        records = records.of(state.generation.number)
        held = self._held[key] = _Held(records, state, self._store.agenda(key))
        self._weight += held.weight
        if marker.epoch and not state.window.turns:
            self._run(held, "forget", self._effects.recaller.forget(key))
        self._step(held, [Tick(time.time())], quietly=True)
        return held

    def _make_room(self, in_use: Key) -> None:
        while self._weight > _HELD_TOKENS:
            spare = (key for key, held in self._held.items() if not held.running and key != in_use)
            idle = next(spare, None)
            if idle is None:
                return
            self._unload(idle)

    def _unload(self, key: Key) -> None:
        held = self._held.pop(key)
        self._weight -= held.weight
        for waiter in held.settling:
            waiter.set_exception(Unavailable(f"{key}: its owner let go of it; try again"))
        self._effects.recaller.release(key)
        self._host.unloaded(key)

    def _step(self, held: _Held, inputs: Sequence[Input], *, quietly: bool = False) -> None:
        """Store first, then publish, then start effects: nothing is shown that could be lost."""
        key, state, records = held.records.key, held.state, held.records
        rejection = None
        with self._store.writing(key) as stage:
            for input in inputs:
                try:
                    after, changes = step(state, input, records)
                except InvalidMessage as error:
                    assert isinstance(input, Logged)
                    state, rejection = passed_over(state, input), error
                    break
                stage(changes)
                held.observer.step(state, input, after, records)
                state = after
                if state.forgotten.epoch != records.epoch:
                    records = self._store.records(key, state.forgotten.epoch)
                    stage(self._store.erasure(key, records.epoch))
            now = time.time()
            records, afresh = (
                records.of(state.generation.number),
                records.epoch != held.records.epoch,
            )
            writing = "summary" in held.running and not afresh
            job = None if writing else summary_job(state, records, now)
            when = due(state, writing=writing or job is not None)
            agenda = Agenda.of(state, 0.0 if writing or job else when)
            if agenda and (afresh or "forget" in held.running):
                # Due until the index is rid of it too, so that the next owner finishes that.
                agenda = replace(agenda, due=0.0)
            if agenda != held.agenda:
                stage([write_agenda(key, agenda)])

        changed = state.published != held.state.published or not held.published
        if afresh:
            held = self._start_afresh(held, records)
        self._weigh(held, state)
        held.state, held.records, held.agenda = state, records, agenda
        if not quietly and (changed or isinstance(inputs[0], Logged)):
            held.published = True
            self._host.publish(key, state.published)
        if now >= max(expiry(state) or inf, held.paused_until):
            self._expire(held, now)
        if when is not None:
            self._timers.ring_by(key, max(when, held.paused_until))
        if now >= held.paused_until and self._effects.options.background:
            self._start_effects(held, job, now, timed=isinstance(inputs[0], Tick))
        if not held.running:
            while held.settling:
                held.settling.pop().set_result(None)
        self._make_room(key)
        if rejection:
            raise rejection

    def _start_afresh(self, forgotten: _Held, records: Records) -> _Held:
        """A new holder for a new epoch, so that results for the old one find theirs gone."""
        key = records.key
        held = _Held(records, forgotten.state, None, forgotten.weight, settling=forgotten.settling)
        self._held[key] = held
        self._store.drop_passages(key)
        self._run(held, "forget", self._effects.recaller.forget(key))
        return held

    def _expire(self, held: _Held, now: float) -> None:
        """Through the log, since a turn that keeps the conversation alive may be waiting there."""
        held.paused_until = now + _AFTER_FAULT
        idle = rules(held.state.window.settings).profile.privacy.retention
        tenant, conversation = held.records.key
        self._host.send(
            ForgetEvent(tenant=tenant, conversation=conversation, id=f"idle {now}", idle=idle)
        )

    def _weigh(self, held: _Held, state: State) -> None:
        """Now and then, since it takes a pass over the window."""
        if state.window.turns // 16 != held.state.window.turns // 16:
            weight = max(tokens(state.window.recent), _LEAST_TOKENS)
            self._weight += weight - held.weight
            held.weight = weight

    def _start_effects(self, held: _Held, job: Job | None, now: float, *, timed: bool) -> None:
        key, state = held.records.key, held.state
        if job is not None:
            history = held.records.history(state.window)
            self._run(held, "summary", self._effects.summarise(job, state, history))
        if waiting := self._host.has_waiting(key):
            # The next turn would make this one's recall stale, and turns index faster together.
            self._timers.ring_by(key, now + _POSTPONED)
        else:
            for search in held.recalling.search(state, held.records, held.running, self._effects):
                self._run(held, *search)
        # After the searches, so that the backlog finds them ahead of it.
        if timed or not waiting:
            held.recalling.index(state, held.records, self._effects)

    def _run(self, held: _Held, name: str, effect: Future[Any]) -> None:
        def deliver(ended: Future[Any]) -> None:
            # One that is already done would otherwise re-enter `_step`, from inside it.
            if threading.get_ident() == starter and starting:
                self._effects.pool.submit(self._deliver, held, name, ended)
            else:
                self._deliver(held, name, ended)

        starter, starting = threading.get_ident(), True
        held.running.add(name)
        effect.add_done_callback(deliver)
        starting = False

    def _deliver(self, held: _Held, name: str, ended: Future[Input | None]) -> None:
        key = held.records.key
        with self.lock:
            if self._held.get(key) is held:
                held.running.discard(name)
                self._survive(key, lambda: self._step(held, [ended.result() or Tick(time.time())]))

    def _ring(self, key: Key) -> None:
        with self.lock:
            if not self._closed and self._host.owns(key):
                self._survive(key, lambda: self._step(self._load(key), [Tick(time.time())]))

    def _survive(self, key: Key, work: Callable[[], None]) -> None:
        """Background work has no caller to fail. Its effects are derived again after a pause."""
        try:
            work()
        except Exception as error:
            log.error("%s: background work failed with %s, and will be retried", key, _kind(error))
            log.debug("It was %s", trace(error))
            instruments.failures.add(1)
            again = time.time() + _AFTER_FAULT
            self._timers.ring_by(key, again)
            if held := self._held.get(key):
                held.paused_until = again

    def _result(self, query: Query) -> Future[Any]:
        if query.type == "list":
            return finished(self._store.conversations(query.key, query.text))
        with self.lock:
            held = self._load(query.key)
            state, records = held.state, held.records
        if query.type == "settle":
            idle = self._effects.recaller.idle(query.key)
            return flatten(then(idle, lambda _: self._settled(query.key)))
        return answer(query, state, records, self._effects)

    def _settled(self, key: Key) -> Future[None]:
        with self.lock:
            held = self._load(key)
            if not held.running:
                return finished(None)
            held.settling.append(Future())
            return held.settling[-1]


def _reply(query: Query, ended: Future[Any]) -> Reply:
    try:
        return Reply(id=query.id, result=ended.result())
    except InvalidMessage as error:
        return Reply(id=query.id, error="invalid", reason=str(error))
    except Exception as error:
        log.debug("A %s query failed with %s", query.type, trace(error))
        return Reply(id=query.id, error="unavailable", reason=_kind(error))


def _kind(error: Exception) -> str:
    """Our own errors hold no content. Others may, so only their type is told."""
    return str(error) if isinstance(error, Unavailable) else type(error).__name__
