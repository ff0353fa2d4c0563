"""The store, opened at first use and again after it fails."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from turnfold.schemas.errors import TurnfoldError, Unavailable, needs_extra
from turnfold.workers.recall.outage import Outage
from turnfold.workers.recall.store import Store

_SERVER_TIMEOUT = 5


def open_store(folder: Path, url: str | None, api_key: str | None) -> Store:
    if url is None:
        from turnfold.workers.recall.edge import EdgeStore

        return EdgeStore(folder / "index")
    try:
        from qdrant_client import QdrantClient
    except ImportError:
        raise TurnfoldError(f"a Qdrant server {needs_extra('qdrant')}") from None
    from turnfold.workers.recall.server import ServerStore

    return ServerStore(
        QdrantClient(url, api_key=api_key, timeout=_SERVER_TIMEOUT, check_compatibility=False)
    )


class Connection:
    """Whatever goes wrong in the store comes out as `Unavailable`, at once while it is down."""

    def __init__(self, connect: Callable[[], Store]) -> None:
        self.outage = Outage("the index")
        self._connect = connect
        self._lock = threading.Lock()
        self._store: Store | None = None
        self._spaces: set[str] = set()
        self._users = 0
        self._failed = False
        self._closed = False

    @contextmanager
    def use(self, space: str = "", size: int = 0) -> Iterator[Store]:
        """The store, which has the space if one is named."""
        store = cast(Store, _Watched(self._acquire(), self._fail))
        try:
            if space and space not in self._spaces:
                store.add_space(space, size)
                self._spaces.add(space)
            yield store
            self.outage.end()
        finally:
            with self._lock:
                self._users -= 1
                self._let_go()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._let_go()

    def _acquire(self) -> Store:
        with self._lock:
            if self._closed:
                raise Unavailable("turnfold has been closed")
            if self._failed or self.outage.wait() > 0:
                raise Unavailable(self.outage.reason)
            if self._store is None:
                try:
                    self._store = self._connect()
                except Exception as error:
                    raise self.outage.begin(error) from None
            self._users += 1
            return self._store

    def _fail(self, error: BaseException) -> Unavailable:
        self._failed = True
        return self.outage.begin(error)

    def _let_go(self) -> None:
        """Closing waits for the last user, since Edge can't be closed during a call."""
        if self._store is not None and not self._users and (self._failed or self._closed):
            with suppress(Exception):
                self._store.close(failed=self._failed)
            self._store, self._spaces, self._failed = None, set(), False


class _Watched:
    """Tells the store's own faults from those of the code that uses it."""

    def __init__(self, store: Store, fail: Callable[[BaseException], Unavailable]) -> None:
        self._store = store
        self._fail = fail

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            try:
                return getattr(self._store, name)(*arguments)
            except BaseException as error:  # A panic in Rust is not an Exception.
                raise self._fail(error) from None

        return call
