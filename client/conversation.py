"""One conversation, as an agent uses it. The sync class is the async one, run without a loop."""

import time
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pydantic import TypeAdapter

from turnfold.client import inputs, model_tools
from turnfold.client.context import Context, Ready
from turnfold.client.line import Line
from turnfold.client.reading import once, previewed, with_recall
from turnfold.client.view import UNREWOUND, Known, View
from turnfold.client.waiting import blocking
from turnfold.core.budget.advance import check
from turnfold.core.budget.compose import compose
from turnfold.core.budget.rules import Rules, merged, rules
from turnfold.core.budget.slices import DOCUMENTS, INSTRUCTIONS
from turnfold.schemas.codec import JsonObject, well_formed
from turnfold.schemas.errors import InvalidMessage
from turnfold.schemas.events import Basis, Event, Settings, TurnEvent
from turnfold.schemas.formats import parse
from turnfold.schemas.history import Fact, Node, Passage
from turnfold.schemas.keys import Key
from turnfold.schemas.queries import QueryType
from turnfold.schemas.windows import Slice
from turnfold.telemetry.calls import appending, reading

RECALL_WAIT = 0.25
PREVIEW_WAIT = 1.0
SETTLE_TIMEOUT = 600.0

_PASSAGES = TypeAdapter(list[Passage])
_FACTS = TypeAdapter(list[Fact])
_NODES = TypeAdapter(list[Node])


@dataclass(frozen=True, slots=True)
class Receipt:
    """Proof that the log has a write. Another client's `context(after=...)` waits for it."""

    id: str
    offset: int


class AsyncConversation:
    def __init__(
        self, line: Line, key: Key, view: View, settings: Settings, basis: Basis | None = None
    ) -> None:
        self.key = key
        self._line, self._view, self._settings = line, view, settings
        self._configured = -1
        self._basis = basis
        self._waited_for = 0

    async def append(
        self,
        message: object,
        *,
        id: str | int | None = None,
        at: inputs.Moment | None = None,
        usage: object = None,
    ) -> Receipt:
        """Add a turn: a message, or a provider's whole reply. Returns once the log has it."""
        messages, billed = inputs.unwrap(inputs.plain(message, "message"))
        ids = [id, *(None if id is None else f"{id}/{n}" for n in range(1, len(messages)))]
        return await self._append(
            messages, ids, [at] * len(ids), billed if usage is None else usage
        )

    async def extend(
        self,
        messages: Iterable[object],
        *,
        ids: Sequence[str | int | None] | None = None,
        times: Sequence[inputs.Moment | None] | None = None,
        usage: object = None,
    ) -> Receipt:
        """Add several turns in one write. If one is invalid, none is added."""
        given = inputs.listed(messages, "messages", "for one message, use append")
        copies = [inputs.plain(message, "message") for message in given]
        ids = [None] * len(copies) if ids is None else inputs.listed(ids, "ids")
        times = [None] * len(copies) if times is None else inputs.listed(times, "times")
        if not len(ids) == len(times) == len(copies):
            raise InvalidMessage("ids, times: must have one item for each message")
        return await self._append(copies, ids, times, usage)

    async def context(
        self,
        *,
        query: str | None = None,
        wait: float | None = None,
        after: Receipt | int | None = None,
        documents: object = None,
        instructions: object = None,
    ) -> Context:
        """The next request. Raises BudgetExceeded if what can't be cut doesn't fit."""
        read = self._read(query, wait, after, documents, instructions)
        return Context(await reading(self.key, read))

    async def settle(self, timeout: float = SETTLE_TIMEOUT) -> None:
        """Wait until the workers have nothing left to do now for this conversation."""
        timeout = inputs.seconds(timeout, "timeout")
        # Absent workers are found out by a quick question, however long the work may take.
        await self._line.ask(self.key, "locate", min(timeout, self._line.timeout), text="?")
        await self._ask("settle", timeout=timeout)
        await self._line.watch(self.key)

    async def pin(
        self,
        key: str,
        text: str,
        *,
        ttl: float | timedelta | None = None,
        turns: int | None = None,
        source: str | None = None,
    ) -> Receipt:
        """Show a text in every request, word for word, for `ttl` seconds or `turns` more turns."""
        key = inputs.text(key, "key")
        seconds = ttl.total_seconds() if isinstance(ttl, timedelta) else ttl
        return await self._send("pin", name=key, text=text, ttl=seconds, turns=turns, source=source)

    async def unpin(self, key: str) -> Receipt:
        return await self._send("pin", name=inputs.text(key, "key"), text=None)

    async def put(
        self, slice: str, items: object, *, cap: int | None = None, priority: int | None = None
    ) -> Receipt:
        """Store a slice of the caller's own, most important item first. No items removes it."""
        texts = [] if items is None else list(map(well_formed, inputs.texts(items, "items")))
        return await self._send("put", slice=slice, items=texts, cap=cap, priority=priority)

    async def mark(self, label: str) -> Receipt:
        """Close a subtask or phase, so that summaries follow the work."""
        return await self._send("mark", label=label)

    async def remember(self, name: str, text: str | None) -> Receipt:
        """State a fact, or correct the one of this name. None retracts it."""
        return await self._send("fact", name=name, text=text)

    async def rewind(self, to_id: str | int | Receipt | None) -> Receipt:
        """Take back every turn after this one. None takes back the first too."""
        to = to_id.id if isinstance(to_id, Receipt) else None if to_id is None else str(to_id)
        if self._view.unsure:
            await self._write([])
        if to is not None and await self._ask("locate", text=to) is None:
            raise InvalidMessage(f"to_id: {self.key} has no turn with the id {to!r}")
        receipt = await self._send("rewind", to=to)
        # Only the owner can take back a turn that has folded, or that is part of a step.
        await once(
            self._line, self._view, lambda it: UNREWOUND not in it.missing, self._line.timeout
        )
        return receipt

    async def forget(self) -> None:
        """Erase the conversation: turns, settings, summaries, facts and index."""
        self._view.set_unsure([])
        await self._log([inputs.event(self.key, "forget")])
        await self.settle(self._line.timeout)

    async def search(self, text: str, *, limit: int = 10) -> list[Passage]:
        """The turns that best match a text, best first."""
        text = well_formed(inputs.text(text, "text"))
        return _PASSAGES.validate_python(await self._ask("search", text=text, limit=limit))

    async def read(self, ref: str) -> str:
        """The whole text that a `ref://` stands for."""
        return str(await self._ask("read", text=inputs.text(ref, "ref")))

    async def facts(self) -> list[Fact]:
        return _FACTS.validate_python(await self._ask("facts"))

    async def summaries(self) -> list[Node]:
        """The rolling summary (level 0), then the tree's nodes in the order they were written."""
        return _NODES.validate_python(await self._ask("summaries"))

    async def handoff(self, budget: int) -> str:
        """A briefing for another agent, in at most `budget` tokens."""
        return str(await self._ask("handoff", limit=inputs.positive(budget, "budget")))

    async def export(self) -> list[JsonObject]:
        """The transcript's messages, in order and as they were appended."""
        return [event["message"] for event in await self._turn_events(0)]

    def history_tools(self) -> list[JsonObject]:
        """Definitions of the tools that `handle` answers, in the conversation's format."""
        return model_tools.definitions(self._rules().dialect.format)

    async def handle(self, call: object) -> JsonObject | None:
        """The result to append for a call of a history tool, or None for any other tool."""
        return await model_tools.handle(self, call)

    async def _read(
        self,
        query: str | None,
        wait: float | None,
        after: Receipt | int | None,
        documents: object,
        instructions: object,
    ) -> Ready:
        view, line = self._view, self._line
        if wait is not None:
            wait = inputs.seconds(wait, "wait")
        if after is not None:
            await line.result(line.host.reach(self.key, inputs.offset(after, "after")))
        given = [
            Slice(name, items)
            for name, value in ((INSTRUCTIONS, instructions), (DOCUMENTS, documents))
            if value is not None and (items := inputs.texts(value, name))
        ]
        if query is not None and inputs.text(query, "query").strip():
            seconds = PREVIEW_WAIT if wait is None else wait
            return await previewed(line, self.key, view, well_formed(query), given, seconds)

        cached = view.ready
        if cached is not None and not given and time.time() < cached[1]:
            ready = cached[0]
        else:
            known = await self._recalled(wait)
            ready = (
                Ready(compose(known.window, given), known.missing)
                if given
                else view.read(time.time())
            )
        self._basis = ready.composition.basis
        return ready

    async def _recalled(self, wait: float | None) -> Known:
        # With the workers down, only the first read after a user turn pays for the wait.
        asked = self._view.known(time.time()).window.asked
        seconds = RECALL_WAIT * (asked != self._waited_for) if wait is None else wait
        known = await with_recall(self._line, self._view, seconds)
        self._waited_for = asked if seconds else self._waited_for
        return known

    async def _turn_events(self, start: int | None) -> list[JsonObject]:
        events: list[JsonObject] = []
        while start is not None:
            page = await self._ask("export", start=start)
            events += [turn["event"] for turn in page["turns"]]
            start = page["next"]
        return events

    async def _configure(self) -> None:
        """Store the settings that this was opened with: at first, and again after a forget."""
        known = self._view.configured(time.time())
        if known.epoch == self._configured:
            return
        stored = known.window.settings
        if merged(stored, self._settings) is not stored:
            changed = {
                name: value for name, value in self._settings if value != getattr(stored, name)
            }
            event = inputs.event(self.key, "settings", settings=changed)
            check(known.window, event)
            await self._log([event])
        self._configured = known.epoch

    async def _append(
        self,
        messages: list[Any],
        ids: Sequence[object],
        times: Sequence[inputs.Moment | None],
        usage: object,
    ) -> Receipt:
        await self._configure()
        format, billed = self._rules().dialect.format, inputs.usage_of(usage)
        events: list[Event] = []
        for index, (message, id, at) in enumerate(zip(messages, ids, times, strict=False)):
            try:
                fields = inputs.turn_fields(message, format, id, at)
                role = parse(message, format).role
                if not index and (
                    billed or (role == "assistant" and self._basis and self._basis.digest)
                ):
                    fields |= {"usage": billed, "basis": self._basis}
                events.append(inputs.event(self.key, "turn", **fields))
            except InvalidMessage as error:
                raise InvalidMessage(
                    f"messages.{index}: {error}" if index else str(error)
                ) from None
        failed = self._view.unsure[-len(events) :]
        if not any(ids) and _messages(failed) == _messages(events):
            events = list(failed)
        self._basis = None
        return await self._write(events)

    async def _send(self, type: str, **fields: object) -> Receipt:
        await self._configure()
        event = inputs.event(self.key, type, None, **fields)
        check(self._view.known(time.time()).window, event)
        return await self._write([event])

    async def _write(self, events: list[Event]) -> Receipt:
        if not events and not self._view.unsure:
            return Receipt("", self._view.offset)
        offset = await self._log(events)
        return Receipt(events[-1].id if events else "", offset)

    def _log(self, events: list[Event]) -> Awaitable[int]:
        return appending(self.key, events, self._line.write(self.key, self._view, events))

    async def _ask(self, type: QueryType, **fields: Any) -> Any:
        return await self._line.ask(self.key, type, after=self._view.offset, **fields)

    def _rules(self) -> Rules:
        return rules(self._view.configured(time.time()).window.settings)


def _messages(events: Sequence[Event]) -> list[JsonObject | None]:
    return [event.message if isinstance(event, TurnEvent) else None for event in events]


class Conversation:
    def __init__(self, inner: AsyncConversation) -> None:
        self.key = inner.key
        self._inner = inner

    append = blocking(AsyncConversation.append)
    extend = blocking(AsyncConversation.extend)
    context = blocking(AsyncConversation.context)
    settle = blocking(AsyncConversation.settle)
    pin = blocking(AsyncConversation.pin)
    unpin = blocking(AsyncConversation.unpin)
    put = blocking(AsyncConversation.put)
    mark = blocking(AsyncConversation.mark)
    remember = blocking(AsyncConversation.remember)
    rewind = blocking(AsyncConversation.rewind)
    forget = blocking(AsyncConversation.forget)
    search = blocking(AsyncConversation.search)
    read = blocking(AsyncConversation.read)
    facts = blocking(AsyncConversation.facts)
    summaries = blocking(AsyncConversation.summaries)
    handoff = blocking(AsyncConversation.handoff)
    export = blocking(AsyncConversation.export)
    handle = blocking(AsyncConversation.handle)

    def history_tools(self) -> list[JsonObject]:
        """Definitions of the tools that `handle` answers, in the conversation's format."""
        return self._inner.history_tools()
