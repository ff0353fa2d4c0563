"""One worker on a backlog, against a bare Faust agent and against the bare embedding model."""

import asyncio
import subprocess
import sys
import time

from aiokafka import AIOKafkaProducer

from benchmarks import corpus, sites
from benchmarks.measure import figure
from tests.cluster import COMMAND, wait_until
from tests.streams.worker.wire import Wire
from turnfold import Turnfold
from turnfold.client.inputs import event
from turnfold.schemas.events import encode_event
from turnfold.schemas.keys import Key
from turnfold.streams.kafka.topics import connect
from turnfold.workers.options import DEFAULT_EMBEDDER
from turnfold.workers.recall.embedders import LocalEmbedder

CONVERSATIONS = 20


def run():
    plain, embedded = corpus.history(20_000), corpus.history(3_000)
    with sites.cluster() as kafka:
        committed, settled = _drain(kafka, plain, "none")
        kafka.stop()
        bare = _bare_faust(kafka, len(plain))
    with sites.cluster() as kafka:
        _, with_vectors = _drain(kafka, embedded, None)
        rebuilt = _rebuild(kafka, len(embedded))
    rates = {
        ("bare Faust agent", len(plain)): bare,
        ("worker, embedding off, until committed", len(plain)): committed,
        ("worker, embedding off, until summarised and indexed", len(plain)): settled,
        ("bare embedding model", len(embedded)): _bare_model(embedded),
        ("worker, embedding on", len(embedded)): with_vectors,
        ("rebuild that reuses those vectors, with the command's start", len(embedded)): rebuilt,
    }
    return [
        figure(name, f"{size:,} turns", rate, "turns/s") for (name, size), rate in rates.items()
    ]


def _drain(kafka, turns, embedder):
    """From the first write, to a warm worker. Writing is many times faster, so a backlog forms."""
    kafka.start_worker(embedder=embedder)
    with Turnfold.open(kafka.url, timeout=120) as tf:
        sites.fill(tf.conversation("warm", budget=300), corpus.history(41))
        keys = [Key("default", str(number)) for number in range(CONVERSATIONS)]
        each = len(turns) // CONVERSATIONS
        events = [event(key, "settings", settings={"budget": 8_000}) for key in keys]
        for number in range(each):
            for index, key in enumerate(keys):
                events.append(event(key, "turn", message=turns[index * each + number]))
        records = [(each.key.record(), encode_event(each)) for each in events]
    with Turnfold.open(kafka.url, timeout=120) as tf:
        wire = Wire(kafka)
        start = time.perf_counter()
        asyncio.run(produce(kafka, records))
        # Offsets are committed once a second, and each look takes CPU that the worker could use.
        wait_until(lambda: wire.lag() == 0, 600, every=1)
        committed = time.perf_counter() - start
        for key in keys:
            tf.conversation(key.conversation).settle()
        settled = time.perf_counter() - start
    return len(turns) / committed, len(turns) / settled


def _rebuild(kafka, turns):
    command = ["-c", COMMAND, "rebuild", "--all", "--again", "--url", kafka.url]
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    return turns / (time.perf_counter() - start)


async def produce(kafka, records):
    async with AIOKafkaProducer(bootstrap_servers=kafka.bootstrap, linger_ms=5) as producer:
        for key, value in records:
            await producer.send(kafka.address.topic("turns"), value, key)


def _bare_faust(kafka, count):
    source = kafka.address.topic("turns")

    async def clean_up():
        async with connect(kafka.address) as admin:
            topics = [name for name in await admin.list_topics() if f"{source}-bare" in name]
            await admin.delete_topics(topics)

    with sites.folder() as folder:
        command = ["-m", "benchmarks.bare_faust", kafka.bootstrap, source, folder, str(count)]
        rate = float(subprocess.check_output([sys.executable, *command], timeout=300).split()[-1])
    asyncio.run(clean_up())
    return rate


def _bare_model(turns):
    model = LocalEmbedder(DEFAULT_EMBEDDER)
    model.fetch()
    model.embed(["Warm up."])
    start = time.perf_counter()
    model.embed([turn["content"] for turn in turns])
    return len(turns) / (time.perf_counter() - start)
