"""Which host a URL names. Each is imported only when it is chosen."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

from turnfold.schemas.errors import InvalidMessage
from turnfold.schemas.events import Event
from turnfold.schemas.keys import Key
from turnfold.streams.host import Host, Watcher
from turnfold.workers.futures import flatten
from turnfold.workers.options import WorkerOptions

_KINDS = "a folder, kafka://host:port or http://host:port"


def open_host(
    url: str | os.PathLike[str],
    options: WorkerOptions,
    timeout: float,
    *,
    in_loop: bool,
    token: str | None = None,
) -> Host:
    if not isinstance(url, str | os.PathLike):
        raise InvalidMessage(f"url: must be text or a path; give {_KINDS}")
    scheme, found, _ = url.partition("://") if isinstance(url, str) else ("", "", "")
    if not found:
        from turnfold.streams.embedded import EmbeddedHost

        if not os.fspath(url):
            raise InvalidMessage(f"url: is empty; give {_KINDS}")
        host = EmbeddedHost.open(Path(url), options)
        return _OffLoop(host) if in_loop else host
    if options != WorkerOptions():
        raise InvalidMessage(
            f"the summariser, embedder and index of {scheme}:// belong to its workers; "
            "set them where those are started"
        )
    if scheme.lower() == "kafka":
        from turnfold.streams.kafka.address import Address
        from turnfold.streams.kafka.link import KafkaHost

        return KafkaHost(Address.parse(str(url)), timeout)
    if scheme.lower() in ("http", "https"):
        from turnfold.streams.http.link import HttpHost

        return HttpHost(str(url), token or os.environ.get("TURNFOLD_TOKEN"), timeout)
    raise InvalidMessage(f"url: {scheme}:// is not known; give {_KINDS}")


class _OffLoop:
    """Keeps the embedded host's disk writes off the caller's event loop, and in order."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._thread = ThreadPoolExecutor(1, "turnfold-write")
        self.unwatch, self.reach = host.unwatch, host.reach
        self.ask, self.spread = host.ask, host.spread

    def watch(self, key: Key, watcher: Watcher) -> Future[None]:
        return flatten(self._thread.submit(self._host.watch, key, watcher))

    def write(self, events: Sequence[Event]) -> Future[int]:
        return flatten(self._thread.submit(copy_context().run, self._host.write, events))

    def close(self) -> None:
        self._thread.shutdown()
        self._host.close()
