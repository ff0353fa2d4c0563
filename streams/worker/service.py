"""A worker's life: taking partitions, feeding them to the owner, checkpoints, and letting go."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from aiokafka import AIOKafkaConsumer, TopicPartition
from faust import StreamT

from turnfold.schemas.errors import Unavailable
from turnfold.schemas.events import Event, encode_event
from turnfold.schemas.keys import Key
from turnfold.streams.kafka.partitions import partition_of
from turnfold.streams.kafka.topics import TABLES
from turnfold.streams.worker import bookmarks
from turnfold.streams.worker.answers import Answers
from turnfold.streams.worker.bookmarks import Bookmark
from turnfold.streams.worker.contexts import Contexts
from turnfold.streams.worker.failures import PATIENCE, halt, log
from turnfold.streams.worker.intake import Intake
from turnfold.streams.worker.lanes import Fetched, ReadAhead
from turnfold.streams.worker.outbox import Outbox, Send
from turnfold.streams.worker.overrides import App, Consumer, Message
from turnfold.streams.worker.replicas import Replica, restore
from turnfold.streams.worker.tables import ChangelogTables, Replicas
from turnfold.workers.effects import Effects
from turnfold.workers.hosting import Hosting
from turnfold.workers.owner import Owner

CHECKPOINT_SECONDS = 1.0
MAX_UNSENT_BYTES = 32 << 20


class Service:
    def __init__(self, app: App, partitions: int, effects: Effects, health: Path | None) -> None:
        self._app = app
        self._address = address = app.address
        self._partitions = partitions
        self._health = health
        self._outbox = Outbox(self._produce)
        self._tables = ChangelogTables(address, partitions, self._outbox)
        self._contexts = Contexts(address.topic("contexts"), partitions, self._tables, self._outbox)
        hosting = Hosting(
            publish=self._contexts.publish,
            send=self._log_event,
            has_waiting=self._has_waiting,
            owns=self._tables.holds,
            unloaded=self._contexts.unload,
        )
        self._owner = Owner(self._tables, hosting, effects)
        self._ahead = ReadAhead({}, partitions)
        self._intake: Intake | None = None
        self._serving: asyncio.Task[None] | None = None
        self._committed: dict[TopicPartition, Bookmark] = {}
        self._checkpointing = asyncio.Lock()
        self._stopping = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._sources = (address.topic("turns"), address.topic("queries"))
        app.agent(app.topic(*self._sources, acks=False, allow_empty=True))(self.agent)
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._let_go)

    async def start(self) -> None:
        self._spawn(self._outbox.run(), "a write to Kafka failed")
        await self._app.start()
        self._spawn(self._keep_checkpointing(), "it can't work with its group")

    async def stop(self) -> None:
        self._stopping = True
        await self._let_go()
        # Leaving the group first lets the others take over while this process winds down.
        await self._consumer.call(AIOKafkaConsumer.stop)
        self._owner.close()
        await self._app.stop()

    async def agent(self, stream: StreamT[bytes]) -> None:
        async for event in stream.events():
            try:
                for record in cast(Message, event.message).records:
                    await self._take(record)
            except Exception as error:
                halt("a record could not be handled", error)

    async def checkpoint(self, intake: Intake) -> None:
        """The order that makes a crash safe. A write that fails stops the process."""
        async with self._checkpointing:
            # 1. Note how far the owner has got. All that it did up to here is queued below.
            reached = intake.bookmarks()
            self._contexts.flush()
            caches = self._tables.take_deferred()

            # 2. The transcript is the truth, so no cache may get ahead of it. Contexts, forwards
            #    and rejections are in the same queue, and only a replay would send them again.
            await self._outbox.drain()

            # 3. Summaries and the agenda, which a conversation's snapshot takes for granted.
            await self._send([send for table, send in caches if table != "conversations"])

            # 4. Ids and snapshots, in the order of their writing.
            await self._send([send for table, send in caches if table == "conversations"])

            # 5. Only now may the next owner skip these records.
            moved = dict(reached.items() - self._committed.items())
            commit = partial(bookmarks.commit, moved, self._partitions)
            if moved:
                accepted = await self._consumer.call(commit)
                self._committed.update(moved if accepted else {})

    @property
    def _consumer(self) -> Consumer:
        return cast(Consumer, self._app.consumer)

    async def _take(self, record: Fetched) -> None:
        intake, lanes = self._intake, self._ahead.get(record.source)
        if intake is None or lanes is None:
            return
        for each in lanes.arrive(record):
            if each is not record:
                log.warning("%s/%d: Faust dropped offset %d; taking it", *each.source, each.offset)
            intake.take(each)
            if each.source.topic == self._sources[0] and (key := each.conversation):
                self._contexts.pace(key, behind=lanes.holds(key))
        if self._outbox.size + self._tables.deferred_size > MAX_UNSENT_BYTES:
            await self.checkpoint(intake)

    async def _on_assigned(self, *_: Any, **__: Any) -> None:
        if not self._stopping:
            held = sorted({each.partition for each in self._consumer.assignment()})
            self._serving = self._spawn(self._serve(held), "its partitions could not be read")

    async def _serve(self, held: list[int]) -> None:
        address, consumer = self._address, self._consumer
        sources = [TopicPartition(topic, number) for topic in self._sources for number in held]
        offsets = await consumer.committed(list({TopicPartition(self._sources[0], 0), *sources}))
        bookmarks.check_partitions(offsets, await consumer.call(self._count_partitions))
        replicas = await self._restore(held)
        found = await consumer.call(partial(bookmarks.find, sources, offsets))

        self._tables.hold(replicas)
        self._committed = {}
        starts = {source: bookmark.start for source, bookmark in found.items()}
        self._ahead = ahead = ReadAhead(starts, self._partitions)
        turns = {number: ahead[TopicPartition(self._sources[0], number)] for number in held}
        answers = Answers(
            address.topic("replies"), turns, self._owner, self._contexts, self._outbox
        )
        self._intake = Intake(
            address, self._partitions, found, ahead, self._owner.apply, answers, self._outbox
        )
        for number in held:
            self._owner.resume(replicas["transcript", number].conversations())
        log.info("serving partitions %s of %s", held, address)
        try:
            await consumer.feed(ahead)
        finally:
            answers.close()

    async def _count_partitions(self, consumer: AIOKafkaConsumer) -> int:
        return len(consumer.partitions_for_topic(self._sources[0]) or range(self._partitions))

    async def _restore(self, held: list[int]) -> Replicas:
        replicas = {}
        for table in TABLES:
            store = self._app.store(table)
            for number in range(self._partitions):
                if number in held:
                    replicas[table, number] = Replica(store.partition(number))
                else:
                    # A copy that nobody keeps up would go on holding what has been forgotten.
                    store.discard(number)
                await asyncio.sleep(0)
        changelogs = {
            TopicPartition(self._address.topic(table), number): replica
            for (table, number), replica in replicas.items()
        }
        await self._consumer.call(partial(restore, changelogs))
        return replicas

    async def _let_go(self, *_: Any, **__: Any) -> None:
        """Of everything, since a partition that comes back may have had another owner between."""
        intake, self._intake = self._intake, None
        serving, self._serving = self._serving, None
        if serving:
            serving.cancel()
            await asyncio.wait([serving])
        if intake:
            # As one step, or a timer or a query could load a conversation again in between.
            with self._owner.lock:
                self._owner.release(lambda key: False)
                self._contexts.flush()
                self._tables.hold({})
            await self.checkpoint(intake)

    async def _keep_checkpointing(self) -> None:
        member_at = time.monotonic()
        while True:
            await asyncio.sleep(CHECKPOINT_SECONDS)
            if self._intake:
                await self.checkpoint(self._intake)
            if self._serving or self._stopping:
                member_at = time.monotonic()
                if self._health:
                    self._health.touch()
            elif time.monotonic() - member_at > PATIENCE:
                raise Unavailable(f"no answer from {self._address} in {PATIENCE} seconds")
            else:
                await self._consumer.check_membership()

    def _has_waiting(self, key: Key) -> bool:
        lanes = self._ahead.get((self._sources[0], partition_of(key, self._partitions)))
        return lanes is not None and lanes.holds(key)

    def _log_event(self, event: Event) -> None:
        topic, partition = self._sources[0], partition_of(event.key, self._partitions)
        self._outbox.put_payload(topic, partition, event.key.record(), encode_event(event))

    async def _send(self, sends: list[Send]) -> None:
        for send in sends:
            self._outbox.put(send)
        await self._outbox.drain()

    async def _produce(self, send: Send) -> Any:
        topic, partition, key, value, headers, _ = send
        return await self._app.producer.send(topic, key, value, partition, None, headers)

    def _spawn(self, work: Coroutine[Any, Any, None], failure: str) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            with suppress(asyncio.CancelledError):
                halt(failure, task.exception())

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        self._tasks.add(task)
        return task
