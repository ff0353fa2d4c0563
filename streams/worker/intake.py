"""From records to events and queries: in order, joined, on the right partition, or rejected."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from aiokafka import TopicPartition
from pydantic import TypeAdapter, ValidationError

from turnfold.core.records import Origin
from turnfold.schemas.codec import check_version, dumps, loads, well_formed
from turnfold.schemas.errors import InvalidMessage, Unavailable
from turnfold.schemas.events import Event, decode_event
from turnfold.schemas.keys import Key
from turnfold.schemas.queries import Query
from turnfold.schemas.rejected import Bytes, Rejected
from turnfold.streams.kafka.address import Address
from turnfold.streams.kafka.chunks import Reassembler
from turnfold.streams.kafka.partitions import partition_of
from turnfold.streams.worker.answers import Answers
from turnfold.streams.worker.bookmarks import Bookmark
from turnfold.streams.worker.failures import log
from turnfold.streams.worker.lanes import Fetched, Lanes
from turnfold.streams.worker.outbox import Outbox
from turnfold.telemetry import instruments, messaging
from turnfold.telemetry.tracebacks import trace

MAX_REASON = 1000
ORIGIN_HEADER = "turnfold-origin"

_ORIGIN: TypeAdapter[Origin] = TypeAdapter(Origin)


@dataclass(slots=True)
class _Progress:
    lanes: Lanes
    handled: int
    """As the bookmark that it began with has it."""
    chunks: Reassembler = field(default_factory=Reassembler)


class Intake:
    """Lasts for one assignment of partitions."""

    def __init__(
        self,
        address: Address,
        partitions: int,
        bookmarks: Mapping[TopicPartition, Bookmark],
        lanes: Mapping[TopicPartition, Lanes],
        apply: Callable[[Event, int, float, Origin | None], None],
        answers: Answers,
        outbox: Outbox,
    ) -> None:
        self._turns = address.topic("turns")
        self._rejected = address.topic("rejected")
        self._partitions = partitions
        self._apply = apply
        self._answers = answers
        self._outbox = outbox
        self._progress = {
            source: _Progress(lanes[source], handled) for source, (_, handled) in bookmarks.items()
        }
        messaging.assigned(source.partition for source in bookmarks)

    def take(self, record: Fetched) -> None:
        """Raises only for trouble that is no fault of the record's."""
        progress = self._progress[record.source]
        if record.headers is not None:
            self._handle(record, progress)
        if record.source.topic == self._turns:
            self._answers.advance(record.source.partition, record.conversation)

    def bookmarks(self) -> dict[TopicPartition, Bookmark]:
        """Never past a record that others overtook, an unfinished payload or an open query."""
        self._answers.expire()
        bookmarks = {}
        for source, progress in self._progress.items():
            progress.chunks.expire(time.monotonic())
            settled = progress.lanes.settled
            if source.topic == self._turns:
                instruments.lags[source.partition] = progress.lanes.lag
            unanswered = [] if source.topic == self._turns else self._answers.open(source.partition)
            handled = min([max(progress.handled, settled), *unanswered])
            unfinished = [] if progress.chunks.oldest is None else [progress.chunks.oldest]
            bookmarks[source] = Bookmark(min(settled, handled, *unfinished), handled)
        return bookmarks

    def _handle(self, record: Fetched, progress: _Progress) -> None:
        new = record.offset >= progress.handled
        (topic, partition), payload = record.source, None
        try:
            payload = progress.chunks.add(
                record.key or b"",
                record.value or b"",
                record.headers,
                record.offset,
                time.monotonic(),
            )
            if new and payload is not None:
                with messaging.processing(topic, partition, record.offset, record.headers or ()):
                    self._route(record, payload)
        except InvalidMessage as error:
            if new:
                self._reject(record, payload, str(error))
        except (Unavailable, OSError, MemoryError):
            raise
        except Exception as error:
            log.error("%s/%d at offset %d raised %s", *record.source, record.offset, trace(error))
            reason = f"the worker failed on it with {type(error).__name__}; its log says where"
            self._reject(record, payload, reason)

    def _route(self, record: Fetched, payload: bytes) -> None:
        topic, partition = record.source
        decoded = decode_event(payload) if topic == self._turns else _decode_query(payload)
        key = decoded.key
        _check_key(record.key, key)
        if (home := partition_of(key, self._partitions)) != partition:
            origin = (ORIGIN_HEADER, dumps([record.arrived, record.offset]))
            self._outbox.put_payload(topic, home, key.record(), payload, origin)
        elif isinstance(decoded, Query):
            self._answers.ask(decoded, partition, record.offset)
        else:
            self._apply(decoded, record.offset, record.arrived, _origin(record))

    def _reject(self, record: Fetched, payload: bytes | None, reason: str) -> None:
        log.warning("%s/%d at offset %d was rejected", *record.source, record.offset)
        instruments.rejected.add(1)
        rejected = Rejected(
            reason=well_formed(reason[:MAX_REASON]),
            topic=record.source.topic,
            partition=record.source.partition,
            offset=record.offset,
            arrived=record.arrived,
            key=Bytes.of(record.key),
            value=Bytes.of(payload or record.value),
        )
        # The sender's own key may be missing or huge. A repeat of a rejection shares this one.
        name = dumps([*record.source, record.offset])
        value = dumps(rejected.model_dump())
        self._outbox.put_payload(self._rejected, record.source.partition, name, value)


def _origin(record: Fetched) -> Origin | None:
    with suppress(ValidationError):
        if header := dict(record.headers or ()).get(ORIGIN_HEADER):
            return _ORIGIN.validate_json(header)
    return None


def _decode_query(payload: bytes) -> Query:
    try:
        return Query.model_validate(check_version(loads(payload), "query", InvalidMessage))
    except ValidationError as error:
        raise InvalidMessage.of(error) from None


def _check_key(given: bytes | None, key: Key) -> None:
    if given == key.record():
        return
    shape = 'it must be ["tenant","conversation"], as the value names them'
    if not given:
        raise InvalidMessage(f"key: missing; {shape}")
    try:
        agrees = Key.of(given) == key
    except InvalidMessage:
        agrees = False
    if not agrees:
        raise InvalidMessage(f"key: doesn't match the value; {shape}")
