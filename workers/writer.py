"""Turns requests into summaries that are safe to store, whatever the summariser does."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from turnfold.core.summaries import extractive
from turnfold.core.summaries.drift import measure_drift
from turnfold.core.summaries.facts import note_facts
from turnfold.core.summaries.summary_lines import EXTRACTIVE
from turnfold.core.text.redaction import Patterns, redact, redact_request
from turnfold.schemas.errors import InvalidMessage
from turnfold.schemas.history import Fact, SummaryRequest
from turnfold.telemetry import instruments
from turnfold.workers.daemons import DaemonLoop, DaemonThreads
from turnfold.workers.interpreter import computing
from turnfold.workers.summarisers import Summariser, load_summariser, prompts
from turnfold.workers.summarisers.answers import BadAnswer, accept

log = logging.getLogger(__name__)


ATTEMPTS = 3
"""For a summary that has drifted."""
TIMEOUT = 120.0
"""Seconds for a call, and for its wait in line, unless the summariser has its own `timeout`."""


@dataclass(frozen=True, slots=True)
class Written:
    text: str
    """Empty when there was nothing but small talk."""
    facts: tuple[Fact, ...]
    summariser: str
    prompt: str
    stand_in: bool = False
    trouble: str = ""
    """Why the extractive summary stands in. It holds no conversation text."""
    direct: bool = False
    """Written from the raw turns rather than from the nodes."""


class SummaryWriter:
    """Thread-safe. At most `concurrency` calls to the summariser run at once."""

    def __init__(
        self,
        summariser: Summariser | str | None = None,
        concurrency: int = 4,
        timeout: float | None = None,
    ) -> None:
        if summariser is None or isinstance(summariser, str):
            summariser = load_summariser(summariser or EXTRACTIVE)
        if not callable(summariser) or concurrency < 1:
            raise InvalidMessage("summariser: give a callable or a spec, and concurrency above 0")
        self._summariser = summariser
        self.name, self.prompt = _identify(summariser)
        self._timeout = timeout or getattr(summariser, "timeout", None) or TIMEOUT
        self._slots = asyncio.Semaphore(concurrency)
        self._loop = DaemonLoop("turnfold-summaries")
        # The user's coroutines get their own loop, so one that blocks can't stop the timeouts.
        self._their_loop = DaemonLoop("turnfold-summariser")

    def write(
        self,
        request: SummaryRequest,
        patterns: Patterns = (),
        known: tuple[Fact, ...] = (),
        raw: SummaryRequest | None = None,
    ) -> Future[Written]:
        """Returns at once. The future is cancelled if the writer closes first.

        `raw` has the turns under the request's nodes. The answer is then checked against those,
        and written again from them if it has drifted, since the fault may lie in the nodes.
        """
        return self._loop.submit(self._write(request, patterns, known, raw))

    def close(self) -> None:
        self._loop.close()
        self._their_loop.close()

    async def _write(
        self,
        request: SummaryRequest,
        patterns: Patterns,
        known: tuple[Fact, ...],
        raw: SummaryRequest | None,
    ) -> Written:
        with computing():
            request = redact_request(request, patterns)
            source = redact_request(raw, patterns) if raw else request
            facts = note_facts(request.passages)
        trouble = ""
        if self._summariser is not extractive.summarise and (request.nodes or request.passages):
            try:
                text, retried = await self._best_answer(request, source, patterns)
                facts = await self._asked_facts(request, (*known, *facts), facts) + facts
                direct = retried and raw is not None
                return Written(text, _news(facts, known), self.name, self.prompt, direct=direct)
            except Exception as error:
                trouble = _describe(error)
                log.warning("summariser %s: %s; the extractive one stands in", self.name, trouble)
        with computing():
            text = extractive.summarise(request)
        news = _news(facts, known)
        return Written(text, news, EXTRACTIVE, extractive.VERSION, bool(trouble), trouble)

    async def _best_answer(
        self, request: SummaryRequest, source: SummaryRequest, patterns: Patterns
    ) -> tuple[str, bool]:
        """The answer that is truest to the source, and whether it came of asking again."""
        scores: dict[str, float] = {}
        ask = partial(self._summariser, request)
        for _ in range(ATTEMPTS):
            try:
                answer = accept(await self._call(ask), request.max_tokens)
                text = accept(redact(answer, patterns), request.max_tokens)
            except Exception:
                if not scores:
                    raise
                break
            if text in scores:
                break
            drift = measure_drift(text, source)
            scores[text] = drift.score
            if not drift.flagged:
                break
            if revise := getattr(self._summariser, "revise", None):
                ask = partial(revise, source, prompts.advice(drift))
            else:
                ask = partial(self._summariser, source)
        best = min(scores, key=scores.__getitem__)
        instruments.drift.record(scores[best])
        return best, best != next(iter(scores))

    async def _asked_facts(
        self, request: SummaryRequest, known: tuple[Fact, ...], ruled: list[Fact]
    ) -> list[Fact]:
        if not (pick := getattr(self._summariser, "pick_facts", None)):
            return []
        try:
            facts: list[Fact] = await self._call(partial(pick, request.passages, known))
        except Exception as error:
            log.warning("summariser %s noted no facts: %s", self.name, _describe(error))
            return []
        # A second name for what a rule has noted would outlive that fact's correction.
        return [f for f in facts if not any(str(rule.text) in str(f.text) for rule in ruled)]

    async def _call(self, call: Callable[[], Any]) -> Any:
        """A thread can't be stopped, so one that times out keeps its slot until it returns."""
        async with asyncio.timeout(self._timeout):
            await self._slots.acquire()
        thread = asyncio.wrap_future(DaemonThreads().submit(_contained, call))
        try:
            async with asyncio.timeout(self._timeout):
                await asyncio.wait([thread])
                if inspect.isawaitable(answer := thread.result()):
                    return await asyncio.wrap_future(self._their_loop.submit(_awaited(answer)))
                return answer
        finally:
            thread.add_done_callback(self._release)

    def _release(self, thread: asyncio.Future[Any]) -> None:
        thread.exception()  # or asyncio would log it, with whatever it quotes
        self._slots.release()


def _contained(call: Callable[[], Any]) -> Any:
    """These would stop the event loop, or never reach it."""
    try:
        return call()
    except (SystemExit, KeyboardInterrupt, StopIteration, asyncio.CancelledError) as error:
        raise BadAnswer(f"it raised {type(error).__name__}") from None


async def _awaited(answer: Awaitable[Any]) -> Any:
    try:
        return await answer
    except (SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise BadAnswer(f"it raised {type(error).__name__}") from None


def _identify(summariser: Summariser) -> tuple[str, str]:
    if summariser is extractive.summarise:
        return EXTRACTIVE, extractive.VERSION
    named = summariser if hasattr(summariser, "__qualname__") else type(summariser)
    name = getattr(summariser, "name", None) or f"{named.__module__}:{named.__qualname__}"
    return str(name), str(getattr(summariser, "version", ""))


def _describe(error: Exception) -> str:
    """Other errors' messages may quote the conversation or a key."""
    if isinstance(error, BadAnswer):
        return str(error)
    status = getattr(error, "status_code", None)
    return type(error).__name__ + (f" (HTTP {status})" if isinstance(status, int) else "")


def _news(facts: Iterable[Fact], known: tuple[Fact, ...]) -> tuple[Fact, ...]:
    """The newest of each name, unless what is known is as new."""
    since = {fact.name: fact.turn for fact in known}
    newest = {fact.name: fact for fact in sorted(facts, key=lambda fact: fact.turn)}
    return tuple(fact for fact in newest.values() if fact.turn > since.get(fact.name, -1))
