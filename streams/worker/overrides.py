"""Every change to Faust, written for faust-streaming 0.15.3 and aiokafka 0.14.

Faust keeps the app's lifecycle, the group and its co-partitioned assignment, the agent's stream
and the tables' stores. Three of its jobs are done here instead, because it loses records in them:

- Fetching. Around a rebalance it clears queues and drops fetched records without seeking back.
- Recovery. It rests on that fetching, only logs a record that it fails to store, and ends for
  good if the broker is slow to answer.
- Committing. It commits what the agent has seen, whether or not the broker took the agent's
  writes. Our topics have `acks=False`, and `Service.checkpoint` commits.
"""

import asyncio
import shutil
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.structs import OffsetAndMetadata
from faust.stores import rocksdb
from faust.tables.manager import TableManager as FaustTableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.tuples import ConsumerMessage
from rocksdict import Rdict

from turnfold.streams.kafka.address import Address
from turnfold.streams.worker.lanes import Fetched, ReadAhead

T = TypeVar("T")

FETCH_BYTES = 1 << 20
# A seek takes effect only when the fetch that is under way returns. Faust's waits 1.5 seconds.
FETCH_WAIT_MS = 100
PAUSE_SECONDS = 0.001


class Message(ConsumerMessage):
    """Several records of a partition, under the last one's name, as Faust's cost is by message."""

    __slots__ = ("records",)

    def __init__(self, records: list[Fetched], generation: int) -> None:
        source, offset, arrived, key, value, headers = records[-1]
        record = (source.topic, source.partition, offset, arrived, 0, headers, key, value)
        super().__init__(*record, checksum=None, tp=TP(*source), generation_id=generation)
        self.records = records


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        conf = self.app.conf
        return AIOKafkaConsumer(
            **cast(App, self.app).address.client_options(),
            client_id=conf.broker_client_id,
            group_id=conf.id,
            partition_assignment_strategy=[self.app.assignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            # The turns of a producer's aborted transaction were never appended.
            isolation_level="read_committed",
            fetch_max_wait_ms=FETCH_WAIT_MS,
            max_partition_fetch_bytes=FETCH_BYTES,
            request_timeout_ms=int(conf.broker_request_timeout * 1000),
            rebalance_timeout_ms=int(conf.broker_rebalance_timeout * 1000),
            session_timeout_ms=int(conf.broker_session_timeout * 1000),
            heartbeat_interval_ms=int(conf.broker_heartbeat_interval * 1000),
        )


class Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would report the paused changelogs as stalled."""

    async def call(self, work: Callable[[AIOKafkaConsumer], Coroutine[Any, Any, T]]) -> T:
        """Run on the thread that aiokafka's consumer lives on. Cancelling reaches the work."""
        running = work(self._thread._ensure_consumer())
        loop = self._thread.thread_loop
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(running, loop))

    async def committed(
        self, sources: list[TopicPartition]
    ) -> dict[TopicPartition, OffsetAndMetadata]:
        """With their metadata, which aiokafka's own `committed` leaves out."""
        found = await self.call(lambda kafka: kafka._coordinator.fetch_committed_offsets(sources))
        return dict(found)

    async def check_membership(self) -> None:
        """Raises why the group refuses this worker, which otherwise only a fetch would tell."""

        async def check(consumer: AIOKafkaConsumer) -> None:
            consumer._coordinator.check_errors()

        await self.call(check)

    async def feed(self, ahead: ReadAhead) -> None:
        """Read these partitions, and hand the agent their records by turns, until cancelled."""

        async def seek(consumer: AIOKafkaConsumer) -> None:
            for source, lanes in ahead.items():
                consumer.seek(source, lanes.read)

        self.app.flow_control.resume()
        self.app.on_rebalance_end()
        await self.call(seek)
        arrived = asyncio.Event()
        await asyncio.gather(self._read(ahead, arrived), self._hand_out(ahead, arrived))

    async def _read(self, ahead: ReadAhead, arrived: asyncio.Event) -> None:
        while True:
            cursors = {source: lanes.read for source, lanes in ahead.with_room().items()}
            # aiokafka takes no partitions to mean all. A worker that has none polls all the same,
            # or it would be put out of the group.
            if ahead and not cursors:
                await asyncio.sleep(FETCH_WAIT_MS / 1000)
                continue
            for source, records, end in await self.call(partial(_fetch, cursors)):
                ahead[source].add(records)
                ahead[source].end = end
                arrived.set()

    async def _hand_out(self, ahead: ReadAhead, arrived: asyncio.Event) -> None:
        generation = self.app.consumer_generation_id
        while await arrived.wait():
            while batches := ahead.next_round():
                for records in batches:
                    await self.callback(Message(records, generation))
                    # In step with the agent, so that its queue stays short. Behind a backlog, the
                    # pause lets fetches and sends finish, which take many turns of the loop.
                    await asyncio.sleep(PAUSE_SECONDS if any(ahead.values()) else 0)
            arrived.clear()


class _Batch(NamedTuple):
    source: TopicPartition
    records: list[Fetched]
    end: int


async def _fetch(cursors: Mapping[TopicPartition, int], consumer: AIOKafkaConsumer) -> list[_Batch]:
    fetched = await consumer.getmany(*cursors, timeout_ms=250)
    batches = []
    for source, since in cursors.items():
        found, position = fetched.get(source, ()), await consumer.position(source)
        if (found[0].offset if found else position) < since:
            raise OSError(f"{source.topic}/{source.partition} has lost records that were read")
        records = [
            Fetched(source, each.offset, each.timestamp / 1000, each.key, each.value, each.headers)
            for each in found
        ]
        # Offsets without records, such as a transaction's marker, have to be passed too.
        if position > (found[-1].offset + 1 if found else since):
            records.append(Fetched(source, position - 1))
        if records:
            batches.append(_Batch(source, records, consumer.last_stable_offset(source) or position))
    return batches


class Producer(driver.Producer):
    def _settings_auth(self) -> Mapping[str, Any]:
        return cast(App, self.app).address.client_options()

    def _settings_extra(self) -> Mapping[str, Any]:
        """Without this a retry may double or reorder records, and gives up in a broker restart."""
        return {"acks": "all", "enable_idempotence": True}


class Transport(driver.Transport):
    Consumer = Consumer
    Producer = Producer


class TableManager(FaustTableManager):
    """Starts no recovery, and doesn't sleep a second first."""

    async def on_start(self) -> None:
        await self._update_channels()

    async def on_rebalance(self, *_: Any, **__: Any) -> None:
        """`Service` opens, restores and discards the stores."""


class Store(rocksdb.Store):
    """By partition. Faust's can be written only while an event of that partition is current."""

    def partition(self, number: int) -> Rdict:
        return cast(Rdict, self._db_for_partition(number))

    def discard(self, number: int) -> None:
        if database := self._dbs.pop(number, None):
            database.close()
        shutil.rmtree(self.partition_path(number), ignore_errors=True)

    async def stop(self) -> None:
        """Faust leaves closing them to the garbage collector."""
        while self._dbs:
            self._dbs.popitem()[1].close()

    def _open_for_partition(self, partition: int) -> Rdict:
        # Faust would give every partition of every table a cache of 2 GB.
        return Rdict(str(self.partition_path(partition)), cast(App, self.app).store_options)


class Table(faust.Table):  # type: ignore[type-arg]
    def _new_store(self) -> Store:
        return Store("rocksdb://", self.app, self, table_name=self.name, loop=self.loop)


class App(faust.App):
    def __init__(self, id: str, address: Address, store_options: Any, **settings: Any) -> None:
        super().__init__(id, Table=Table, TableManager=TableManager, **settings)
        self.address = address
        self.store_options = store_options

    def store(self, table: str) -> Store:
        return cast(Store, cast(Table, self.tables[table]).data)

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self)

    def _new_producer_transport(self) -> Transport:
        return self._new_transport()
