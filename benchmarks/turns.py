"""A turn's cost as history grows: append, read, and the whole turn with recall, beside peers."""

import asyncio
import gc
import time
from contextlib import ExitStack

from benchmarks import corpus, sites
from benchmarks.measure import Timings
from benchmarks.peers import LlamaIndex, Mem0, Middleware
from turnfold import AsyncTurnfold, Turnfold

SMALL, LARGE = 8_000, 128_000
ROUNDS = 100
READS = 20
# Conversations on one host share a cache of vectors, so each says its turn in its own way.
_ENDINGS = ["so", "too", "now", "then", "here", "there", "again", "just", "very", "once", "also"]


def run(sizes):
    model, timings = corpus.preload(), Timings()
    with ExitStack() as stack:
        loop = stack.enter_context(asyncio.Runner())
        subjects = []
        for host, url in stack.enter_context(sites.both_hosts()).items():
            tf = stack.enter_context(Turnfold.open(url, timeout=120))
            later = AsyncTurnfold.open(url, timeout=120)
            stack.callback(lambda later=later: loop.run(later.close()))
            for budget, size in [*((SMALL, size) for size in sizes), (LARGE, 10_000)]:
                name = f"{budget}/{size}"
                chat = sites.send(tf.conversation(name, budget=budget), corpus.history(size))
                twin = loop.run(later.conversation(name))
                subjects.append(_Ours(host, _size(size, budget), chat, twin, loop, timings))
        chats = [subject.chat for subject in subjects]
        subjects += [
            _Peer(Middleware(budget), 10_000, budget, timings) for budget in (SMALL, LARGE)
        ]
        for size in (size for size in sizes if size <= 10_000):
            for kind in (LlamaIndex, Mem0):
                peer = kind(SMALL, model, stack.enter_context(sites.folder()))
                subjects.append(_Peer(peer, size, SMALL, timings))
        for chat in chats:
            chat.settle()
        # A sweep of all the peers' objects takes half a second, and would land on whoever is next.
        gc.freeze()

        fresh, questions = corpus.fresh(3 * ROUNDS), corpus.questions(ROUNDS)
        for n in range(ROUNDS):
            said, *replies = (turn["content"] for turn in fresh[3 * n : 3 * n + 3])
            for kind, text, reply in zip(
                ("turn", "question"), (said, questions[n]), replies, strict=True
            ):
                for index, subject in enumerate(subjects):
                    ending = _ENDINGS[index % len(_ENDINGS)]
                    subject.exchange(kind, f"{ending} {text}", f"{ending} {reply}", awaited=n % 2)
    return timings.rows()


def read_time(chat):
    chat.context()
    start = time.perf_counter()
    for _ in range(READS):
        assert chat.context().request
    return (time.perf_counter() - start) / READS


def _size(turns, budget):
    return f"{turns:,} turns, budget {budget:,}"


class _Ours:
    def __init__(self, host, size, chat, twin, loop, timings):
        self.host, self.size, self.chat, self.twin = host, size, chat, twin
        self.loop, self.timings = loop, timings

    def exchange(self, kind, text, reply, awaited):
        message = {"role": "user", "content": text}
        if awaited:
            self.loop.run(self._awaited(kind, message))
        else:
            start = time.perf_counter()
            self.chat.append(message)
            appended = time.perf_counter()
            context = self.chat.context(wait=30)
            assert context.request and not any("recall" in each for each in context.degraded)
            self._note("sync", kind, start, appended)
        # The model would be answering now.
        self.chat.settle()
        self._add("read", "sync", read_time(self.chat))
        self.chat.append({"role": "assistant", "content": reply})
        self.chat.settle()

    async def _awaited(self, kind, message):
        start = time.perf_counter()
        await self.twin.append(message)
        appended = time.perf_counter()
        assert (await self.twin.context(wait=30)).request
        self._note("async", kind, start, appended)
        await self.twin.settle()
        await self.twin.context()
        start = time.perf_counter()
        for _ in range(READS):
            assert (await self.twin.context()).request
        self._add("read", "async", (time.perf_counter() - start) / READS)

    def _note(self, client, kind, start, appended):
        self._add(f"whole {kind}", client, time.perf_counter() - start)
        self._add("append", client, appended - start)

    def _add(self, what, client, seconds):
        self.timings.add(f"{what}: turnfold, {self.host}, {client}", self.size, seconds)


class _Peer:
    def __init__(self, peer, turns, budget, timings):
        self.peer, self.size, self.timings = peer, _size(turns, budget), timings
        peer.load(corpus.history(turns))

    def exchange(self, kind, text, reply, awaited):
        recalls = not isinstance(self.peer, Middleware)
        what = f"whole {kind}" if recalls else "turn without recall"
        with self.timings.timed(f"{what}: {self.peer.name}", self.size):
            self.peer.turn({"role": "user", "content": text})
        self.peer.load([{"role": "assistant", "content": reply}])
