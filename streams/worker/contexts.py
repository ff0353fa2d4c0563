"""When windows go out on `contexts`: at once, or in a burst at its end and at checkpoints."""

import asyncio
import threading
import time
from collections import deque

from turnfold.schemas.codec import JsonObject
from turnfold.schemas.keys import Key
from turnfold.schemas.windows import Published
from turnfold.streams.kafka.partitions import partition_of
from turnfold.streams.kafka.publisher import Publisher
from turnfold.streams.worker.failures import log
from turnfold.streams.worker.outbox import Outbox, Send
from turnfold.streams.worker.tables import ChangelogTables, PromptTables
from turnfold.telemetry.messaging import trace_headers
from turnfold.telemetry.tracebacks import trace
from turnfold.telemetry.work import publishing

RECALL_SECONDS = 0.05
"""A head waits this long for its recall, which then saves the writing and reading of a second."""


class Contexts:
    """`publish` and `unload` are for any thread, the rest for the event loop."""

    def __init__(
        self, topic: str, partitions: int, tables: ChangelogTables, outbox: Outbox
    ) -> None:
        self._topic = topic
        self._partitions = partitions
        self._outbox = outbox
        # A block's name has to be logged with the block, or after a crash nothing would erase it.
        self._publisher = Publisher(PromptTables(tables))
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._newest: dict[Key, Published] = {}
        self._unloaded: deque[Key] = deque()
        self._behind: set[Key] = set()

    def publish(self, key: Key, published: Published) -> None:
        self._newest[key] = published
        # The agent's own turns are followed by `pace`.
        if key not in self._behind and threading.get_ident() != self._thread:
            self._loop.call_soon_threadsafe(self.send, key)

    def unload(self, key: Key) -> None:
        self._unloaded.append(key)

    def pace(self, key: Key, behind: bool) -> None:
        """Called after each event, with whether more of its conversation's are waiting."""
        if behind:
            self._behind.add(key)
            return
        self._behind.discard(key)
        newest = self._newest.get(key)
        if newest and newest.window.asked != newest.window.recall.asked:
            self._loop.call_later(RECALL_SECONDS, self.send, key)
        else:
            self.send(key)

    def snapshot(self, key: Key, published: Published) -> JsonObject:
        self._put(key, self._newest.pop(key, published))
        return self._publisher.snapshot(key)

    def send(self, key: Key) -> None:
        if published := self._newest.pop(key, None):
            try:
                self._put(key, published)
            except Exception as error:
                log.error("a context could not be published: %s", trace(error))
                self._publisher.drop(key)

    def flush(self) -> None:
        # Counted first: a conversation's last window comes before the news that it was unloaded.
        unloaded = len(self._unloaded)
        self._behind.clear()
        for key in list(self._newest):
            self.send(key)
        for _ in range(unloaded):
            self._publisher.drop(self._unloaded.popleft())

    def _put(self, key: Key, published: Published) -> None:
        started, partition = time.time_ns(), partition_of(key, self._partitions)
        if records := self._publisher.records(key, published):
            with publishing(key, published, started):
                traced = trace_headers()
                for name, value, headers in records:
                    self._outbox.put(Send(self._topic, partition, name, value, headers + traced))
