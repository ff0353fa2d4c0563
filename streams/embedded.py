"""The embedded host: the owner and its workers in the caller's process, over a folder."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from filelock import FileLock, Timeout

from turnfold.core.step import Logged
from turnfold.schemas.errors import Unavailable
from turnfold.schemas.events import Event, ForgetEvent
from turnfold.schemas.keys import Key
from turnfold.schemas.queries import Query, Reply
from turnfold.schemas.windows import Published
from turnfold.streams.host import Watcher
from turnfold.streams.sqlite import SqliteTables
from turnfold.telemetry.work import publishing
from turnfold.workers.effects import Effects
from turnfold.workers.futures import finished, then
from turnfold.workers.hosting import Hosting
from turnfold.workers.options import WorkerOptions
from turnfold.workers.owner import Owner

DATABASE = "turnfold.db"

_open: dict[Path, "EmbeddedHost"] = {}
_opening = threading.Lock()


class EmbeddedHost:
    """Does a write in the caller's thread, so its future has already ended."""

    @classmethod
    def open(cls, folder: Path, options: WorkerOptions) -> "EmbeddedHost":
        """Clients in one process share a folder's host, and the last to close it does."""
        folder = folder.expanduser().resolve()
        with _opening:
            host = _open.get(folder) or _open.setdefault(folder, cls(folder, options))
            if host._options != options:
                raise Unavailable(f"{folder} is already open here with other worker options")
            host._clients += 1
            return host

    def __init__(self, folder: Path, options: WorkerOptions) -> None:
        self._folder, self._options = folder, options
        self._clients = 0
        # A file, so that a crash between a forget and its scrub is made good by the next one.
        self._unscrubbed = folder / "unscrubbed"
        # A conversation's set of watchers is kept alive by its members, and goes with the last.
        self._watchers: WeakValueDictionary[Key, WeakSet[Watcher]] = WeakValueDictionary()
        self._audiences: WeakKeyDictionary[Watcher, WeakSet[Watcher]] = WeakKeyDictionary()
        with ExitStack() as opened:
            opened.callback(_lock(folder).release)
            self._tables = SqliteTables(folder / DATABASE)
            opened.callback(self._tables.close)
            effects = Effects.open(folder, options)
            hosting = Hosting(self._publish, lambda event: effects.pool.submit(self._send, event))
            self._owner = Owner(self._tables, hosting, effects)
            opened.callback(self._scrub)
            opened.callback(self._owner.close)
            self._owner.resume(self._tables.conversations())
            self._opened = opened.pop_all()

    def watch(self, key: Key, watcher: Watcher) -> Future[None]:
        with self._owner.lock:
            watchers = self._audiences[watcher] = self._watchers.setdefault(key, WeakSet())
            watchers.add(watcher)
            watcher.published(self._owner.snapshot(key))
        return finished(None)

    def unwatch(self, key: Key, watcher: Watcher) -> None:
        with self._owner.lock:
            self._watchers.get(key, WeakSet()).discard(watcher)

    def write(self, events: Sequence[Event]) -> Future[int]:
        with self._owner.lock:
            if any(isinstance(event, ForgetEvent) for event in events):
                self._unscrubbed.touch()
            start, now = self._owner.snapshot(events[0].key).offset + 1, time.time()
            self._owner.apply_all([Logged(event, start + i, now) for i, event in enumerate(events)])
        return finished(start + len(events) - 1)

    def reach(self, key: Key, offset: int) -> Future[None]:
        return finished(None)

    def ask(self, query: Query) -> Future[Reply]:
        reply = self._owner.answer(query)
        if query.type != "settle":
            return reply

        def scrubbed(settled: Reply) -> Reply:
            self._scrub()
            return settled

        return then(reply, scrubbed)

    def spread(self, tenant: str) -> Future[dict[Key, int]]:
        return finished({Key(tenant, "*"): -1})

    def close(self) -> None:
        with _opening:
            self._clients -= 1
            if not self._clients:
                del _open[self._folder]
                self._opened.close()

    def _send(self, event: Event) -> None:
        self.write([event])
        self._scrub()

    def _scrub(self) -> None:
        """It rewrites the whole file, so one serves all the forgets since the last."""
        with self._owner.lock:
            if self._unscrubbed.exists():
                self._tables.scrub()
                self._unscrubbed.unlink()

    def _publish(self, key: Key, published: Published) -> None:
        with publishing(key, published):
            for watcher in self._watchers.get(key, ()):
                watcher.published(published)


def _lock(folder: Path) -> FileLock:
    lock = FileLock(folder / "lock", thread_local=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise Unavailable(
            f"another process has {folder} open; to share conversations between processes, "
            "run `turnfold serve` on the folder and open its http:// address, or use kafka://"
        ) from None
    except OSError as error:
        raise Unavailable(f"can't keep conversations in {folder}: {error.strerror}") from None
    return lock
