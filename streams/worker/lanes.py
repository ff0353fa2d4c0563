"""Records that are read and not yet applied, in a lane for each conversation.

Only a conversation's own order matters. So a worker reads far ahead, and conversations take turns
instead of waiting behind whichever of them has flooded the partition.
"""

from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from aiokafka import TopicPartition

from turnfold.schemas.errors import InvalidMessage
from turnfold.schemas.keys import Key
from turnfold.streams.kafka.chunks import Headers
from turnfold.streams.kafka.partitions import partition_of

READ_AHEAD_BYTES = 32 << 20
"""For all of a worker's partitions. Past it, only those that have little waiting are read."""
LITTLE_BYTES = 256 << 10
RUN = 8
"""How many records a conversation gets at a time."""

_OVERHEAD_BYTES = 400
_LONGEST_KEY = 16 << 10


class Fetched(NamedTuple):
    """A record, or with no `headers` the end of a stretch of offsets that have none."""

    source: TopicPartition
    offset: int
    arrived: float = 0
    key: bytes | None = None
    value: bytes | None = None
    headers: Headers | None = None

    @property
    def conversation(self) -> Key | None:
        return _named(self.key) if self.key and len(self.key) <= _LONGEST_KEY else None

    @property
    def size(self) -> int:
        headers = sum(len(name) + len(value or b"") for name, value in self.headers or ())
        return _OVERHEAD_BYTES + len(self.key or b"") + len(self.value or b"") + headers


class Lanes:
    """One partition's. Runs go by turns to its oldest records and to the next conversation."""

    def __init__(self, start: int, partitions: int) -> None:
        self.read = start
        """The next offset to fetch."""
        self.end = start
        """Of the log, when it was last fetched."""
        self.size = 0
        self._partitions = partitions
        self._lanes: dict[Key | None, deque[Fetched]] = {}
        self._in_log_order: OrderedDict[int, Key | None] = OrderedDict()
        self._ring: OrderedDict[Key | None, None] = OrderedDict()
        self._handed: deque[Fetched] = deque()
        self._undone: Counter[Key | None] = Counter()
        self._runs = 0

    def __len__(self) -> int:
        """How many records are still to be handed out."""
        return len(self._in_log_order)

    @property
    def lag(self) -> int:
        return max(self.end - self.read, 0) + len(self) + len(self._handed)

    @property
    def settled(self) -> int:
        """Every record before this offset is done."""
        oldest = next(iter(self._in_log_order), self.read)
        return min([oldest, *(record.offset for record in self._handed)])

    def holds(self, key: Key) -> bool:
        """Whether this conversation has a record that is not done. For any thread."""
        return key in self._undone

    def reached(self, key: Key | None) -> int:
        """Every record of this conversation before this offset is done."""
        handed = (record for record in self._handed if record.conversation == key)
        first = next(handed, None) or next(iter(self._lanes.get(key, ())), None)
        return first.offset if first else self.read

    def add(self, records: Iterable[Fetched]) -> None:
        for record in records:
            key = self._in_log_order[record.offset] = record.conversation
            if key not in self._lanes:
                self._lanes[key] = deque()
                self._ring[key] = None
            self._lanes[key].append(record)
            self._undone[key] += 1
            self.size += record.size
            self.read = record.offset + 1

    def next_run(self) -> list[Fetched]:
        self._runs += 1
        run = self._next_conversation() if self._runs % 2 else []
        run = run or [self._take(key) for key in list(islice(self._in_log_order.values(), RUN))]
        self._handed += run
        return run

    def arrive(self, record: Fetched) -> Iterator[Fetched]:
        """This record, after any that were handed out before it and got lost on their way.

        Each is done once it has been given. One that was not handed out here gives nothing.
        """
        count = next((n for n, each in enumerate(self._handed, 1) if each is record), 0)
        for _ in range(count):
            done = self._handed.popleft()
            self.size -= done.size
            self._undone[key := done.conversation] -= 1
            if not self._undone[key]:
                del self._undone[key]
            yield done

    def _next_conversation(self) -> list[Fetched]:
        run: list[Fetched] = []
        while self._ring and not run:
            key, _ = self._ring.popitem(last=False)
            while len(run) < RUN and key in self._lanes and self._may_pass(self._lanes[key][0]):
                run.append(self._take(key))
        return run

    def _take(self, key: Key | None) -> Fetched:
        lane = self._lanes[key]
        record = lane.popleft()
        del self._in_log_order[record.offset]
        if lane:
            self._ring[key] = None
        else:
            del self._lanes[key]
            self._ring.pop(key, None)
        return record

    def _may_pass(self, record: Fetched) -> bool:
        """What goes ahead is read again after a crash, which must change nothing.

        A chunk could then come without those before it, and a forward would be sent again.
        """
        key = record.conversation
        at_home = key and partition_of(key, self._partitions) == record.source.partition
        return bool(at_home) and all(name != "chunk" for name, _ in record.headers or ())


class ReadAhead(dict[TopicPartition, Lanes]):
    """The lanes of each partition that a worker reads."""

    def __init__(self, starts: Mapping[TopicPartition, int], partitions: int) -> None:
        super().__init__({source: Lanes(start, partitions) for source, start in starts.items()})

    def with_room(self) -> dict[TopicPartition, Lanes]:
        full = sum(lanes.size for lanes in self.values()) >= READ_AHEAD_BYTES
        return {
            source: lanes for source, lanes in self.items() if not full or lanes.size < LITTLE_BYTES
        }

    def next_round(self) -> list[list[Fetched]]:
        """From each partition that has records, two runs: one of each kind."""
        return [lanes.next_run() + lanes.next_run() for lanes in self.values() if lanes]


@lru_cache(maxsize=4096)
def _named(key: bytes) -> Key | None:
    """By what it says and not by its bytes, since producers space and escape JSON differently."""
    with suppress(InvalidMessage):
        return Key.of(key)
    return None
