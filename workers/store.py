"""A host's tables as the core reads them, with changes gathered into one write."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import get_args

from cachetools import FIFOCache

from turnfold.core.records import Records, decode
from turnfold.core.state import Agenda
from turnfold.schemas.codec import dumps
from turnfold.schemas.history import Passage
from turnfold.schemas.keys import Change, Key, Table
from turnfold.workers.tables import Tables

_CACHED_BYTES = 24 * 1024 * 1024
_PASSAGE_BYTES = 400


class Store:
    """Any thread may read. Only the holder of the owner's lock may write."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._staged: dict[tuple[Table, bytes], bytes | None] = {}
        self._passages: FIFOCache[tuple[Key, int, int], Passage] = FIFOCache(
            _CACHED_BYTES, lambda passage: min(len(passage.text) + _PASSAGE_BYTES, _CACHED_BYTES)
        )
        self._passages_lock = threading.Lock()

    def records(self, key: Key, epoch: int) -> Records:
        return Records(key, epoch, partial(self._get, key), self._remember)

    @contextmanager
    def writing(self, key: Key) -> Iterator[Callable[[Iterable[Change]], None]]:
        """Gives a function that stages changes. Reads see them, and they are written at the end."""

        def stage(changes: Iterable[Change]) -> None:
            for table, record, value in changes:
                # A rewritten record goes last, so that it is never stored ahead of what it covers.
                self._staged.pop((table, record), None)
                self._staged[table, record] = value

        try:
            yield stage
            if self._staged:
                changes = [Change(*place, value) for place, value in self._staged.items()]
                self._tables.write(key, changes)
        except BaseException:
            # The numbers of turns that were not stored will go to others.
            self.drop_passages(key)
            raise
        finally:
            self._staged = {}

    def erasure(self, key: Key, epoch: int) -> list[Change]:
        """Deletions for whatever is left of the epochs before this one."""
        prefixes = tuple(key.prefix(earlier) for earlier in range(epoch))
        stored = (
            (table, record)
            for table in get_args(Table)
            for prefix in prefixes
            for record in self._tables.keys(key, table, prefix)
        )
        staged = (place for place in self._staged if place[1].startswith(prefixes))
        return [Change(*place, None) for place in (*stored, *staged)]

    def agenda(self, key: Key) -> Agenda | None:
        data = self._get(key, "agenda", key.record())
        return decode(Agenda, data) if data else None

    def conversations(self, beside: Key, tenant: str) -> list[Key]:
        """Those of one tenant, or else of all, that share a partition with this one."""
        prefix = dumps([tenant])[:-1] + b"," if tenant else b"["
        keys = sorted(map(Key.of, self._tables.keys(beside, "agenda", prefix)))
        return [key for key in keys if (agenda := self.agenda(key)) and not agenda.erased]

    def drop_passages(self, key: Key) -> None:
        with self._passages_lock:
            for place in [place for place in self._passages if place[0] == key]:
                del self._passages[place]

    def _get(self, key: Key, table: Table, record: bytes) -> bytes | None:
        staged = self._staged
        try:
            return staged[table, record]
        except KeyError:
            return self._tables.get(key, table, record)

    def _remember(self, place: tuple[Key, int, int], read: Callable[[], Passage]) -> Passage:
        try:
            return self._passages[place]
        except KeyError:
            passage = read()
            with self._passages_lock:
                self._passages[place] = passage
            return passage
