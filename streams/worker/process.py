"""A worker as a process: its topics, its folder, its logs and its signals."""

import asyncio
import gc
import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

import uvloop
from filelock import FileLock, Timeout

from turnfold.core.text import counting
from turnfold.core.text.redaction import redact
from turnfold.streams.kafka.address import Address
from turnfold.streams.kafka.topics import DAY, ensure_topics
from turnfold.streams.worker import overrides
from turnfold.streams.worker.app import create_app
from turnfold.streams.worker.failures import halt, log
from turnfold.streams.worker.options import HostOptions
from turnfold.streams.worker.service import Service
from turnfold.workers.effects import Effects
from turnfold.workers.options import WorkerOptions

STOP_SECONDS = 20
RETRY_LOG_SECONDS = 10


class _Retries(logging.Filter):
    """In an outage aiokafka logs dozens of retries a second. One now and then says as much."""

    def __init__(self) -> None:
        self._quiet_until = time.monotonic() + RETRY_LOG_SECONDS

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        if due := time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + RETRY_LOG_SECONDS
        return due


def run(address: Address, folder: Path, options: WorkerOptions, host: HostOptions) -> None:
    """Serve until SIGTERM or SIGINT. Any number of workers may be given the same folder."""
    handler = logging.StreamHandler()
    handler.addFilter(_Retries())
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[handler]
    )
    logging.getLogger("turnfold").setLevel(logging.INFO)
    # Faust's classes log under the name of the module that subclasses them.
    for library in ("aiokafka", "faust", "mode", overrides.__name__):
        logging.getLogger(library).setLevel(logging.ERROR)
    # A search gives up the interpreter dozens of times, and in a flood would wait 5 ms for each.
    sys.setswitchinterval(0.001)
    uvloop.run(_serve(address, folder, options, host))


async def _serve(address: Address, root: Path, options: WorkerOptions, host: HostOptions) -> None:
    topics = await ensure_topics(address, host.partitions, host.retention_days * DAY)
    for warning in topics.warnings:
        log.warning("%s", warning)
    with _own_folder(root / quote(f"{address.prefix}@{topics.cluster}", safe="@")) as folder:
        log.info("starting, with its data in %s", folder)
        app = create_app(address, folder, topics.partitions, host.session_timeout)
        effects = Effects.open(folder, options)
        # The vocabulary and the rules take a second to load, which the first turn shouldn't pay.
        effects.pool.submit(lambda: counting.count(redact("")))
        service = Service(app, topics.partitions, effects, host.health_file)
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        try:
            await service.start()
            # What the imports made is here to stay. Sweeping it again would only add pauses.
            gc.freeze()
            await app.wait_for_stopped(stop.wait())
            if app.crashed:
                halt("Faust crashed", app.crash_reason)
            await asyncio.wait_for(service.stop(), STOP_SECONDS)
        except Exception as error:
            halt("it could not stop in time" if stop.is_set() else "it could not start", error)
        log.info("stopped")


@contextmanager
def _own_folder(parent: Path) -> Iterator[Path]:
    """The first that no running worker has, so that a restarted one finds its tables warm."""
    for number in count():
        folder = parent.resolve() / str(number)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            held = FileLock(folder / "lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield folder
        return
