"""What each release stored is still read, and what a later one stores is refused by name."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.structs import OffsetAndMetadata
from rocksdict import Options, Rdict

from tests.cluster import Cluster
from tests.stored.samples import HERE, LARGE, MARK, command, read_topics, unpack
from tests.streams.worker.wire import Wire, turn
from tests.talk import chatter, text_of, user
from turnfold import Turnfold, TurnfoldError
from turnfold.core.recall.ranking import TURN
from turnfold.ops.rejected import read_rejections
from turnfold.schemas.contexts import Block, Chunked, Head
from turnfold.schemas.events import decode_event
from turnfold.schemas.keys import Key
from turnfold.schemas.queries import Query, Reply
from turnfold.streams.kafka.chunks import Reassembler
from turnfold.streams.kafka.topics import TABLES, TOPICS
from turnfold.streams.worker.bookmarks import check_partitions
from turnfold.streams.worker.replicas import Replica
from turnfold.workers.options import DEFAULT_EMBEDDER
from turnfold.workers.recall.edge import EdgeStore
from turnfold.workers.recall.embedders import embedder_named
from turnfold.workers.recall.index import Index, TraitCache
from turnfold.workers.recall.store import LAYOUT

SAMPLES = sorted(path.parent for path in HERE.glob("*/messages.json"))
NEWEST = max(SAMPLES, key=lambda path: [int(part) for part in path.name.split(".")])
NEWER = "format 99 is newer than this turnfold; upgrade it"
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)


def check_context(chat):
    text = text_of(chat.context().request)
    assert all(part in text for part in ("Be brief.", "No peanuts.", "the depot", "Found it."))
    assert MARK in text


def check_conversation(tf, sample):
    chat = tf.conversation("c", tenant="acme")
    check_context(chat)
    assert chat.export() == json.loads((sample / "messages.json").read_text())
    assert all(MARK in node.text for node in chat.summaries() if node.level)
    assert "Ines likes green." in [fact.text for fact in chat.facts()]
    assert "N-1007" in chat.search("N-1007")[0].text
    chat.append(user("Again."), id="t3")
    chat.append(user("Something new."))
    assert [message["content"] for message in chat.export()[-2:]] == ["Found it.", "Something new."]


def check_others(tf):
    assert tf.conversation("large", tenant="acme").export() == [LARGE]
    assert tf.conversation("gone", tenant="acme").export() == []


def load(cluster, committed, topics):
    cluster.create_topics()
    wire = Wire(cluster)
    for name, records in topics.items():
        for key, value, headers in records:
            wire.producer.produce(cluster.address.topic(name), value, key, headers=headers)
    assert not wire.producer.flush(60)

    async def commit():
        place, group = TopicPartition(cluster.address.topic("turns"), 0), cluster.address.group
        async with AIOKafkaConsumer(bootstrap_servers=cluster.bootstrap, group_id=group) as kafka:
            kafka.assign([place])
            await kafka.commit({place: tuple(committed)})

    asyncio.run(commit())
    return wire


@each_sample
def test_a_folder_opens(sample, tmp_path):
    with Turnfold.open(unpack(sample / "folder.tar.xz", tmp_path), embedder=None) as tf:
        check_conversation(tf, sample)
        check_others(tf)


def test_the_index_is_used_as_it_is_until_its_layout_changes(tmp_path):
    folder = unpack(NEWEST / "index.tar.xz", unpack(NEWEST / "folder.tar.xz", tmp_path) / "index")
    assert (folder / f"v{LAYOUT}").exists(), "the layout has changed, so write a new sample"
    with closing(EdgeStore(folder)) as store:
        stamp = Index(store, Key("acme", "c"), TraitCache()).stamp()
    assert list(stamp.embedded.values()) == [stamp.indexed] and stamp.indexed > 40

    (folder / f"v{LAYOUT}").rename(folder / "v99")
    with Turnfold.open(tmp_path, embedder=None) as tf:
        check_conversation(tf, NEWEST)


@each_sample
def test_stored_vectors_agree_with_the_default_model(sample, tmp_path):
    embedder = embedder_named(DEFAULT_EMBEDDER)
    embedder.fetch()
    texts = [message["content"] for message in chatter(40, 1)]
    with closing(EdgeStore(unpack(sample / "index.tar.xz", tmp_path / "index"))) as store:
        index = Index(store, Key("acme", "c"), TraitCache())
        [space] = index.stamp().embedded
        for number, vector in enumerate(embedder.embed(texts), 2):
            assert index.nearest(space, vector, 100, 100)[number * TURN] > 0.95


@each_sample
def test_an_export_is_taken_back(sample, tmp_path):
    command("send", sample / "export.jsonl", "--url", tmp_path, "--embedder", "none")
    with Turnfold.open(tmp_path, embedder=None) as tf:
        check_conversation(tf, sample)


@each_sample
def test_topics_are_read_by_a_client_alone_and_then_by_a_worker(sample, broker, tmp_path):
    with Cluster(broker, tmp_path, partitions=1) as cluster:
        load(cluster, *read_topics(sample))
        with Turnfold.open(cluster.url, timeout=60) as tf:
            check_context(tf.conversation("c", tenant="acme"))
            assert tf.conversation("large", tenant="acme").context().request["messages"] == [LARGE]
        [reason] = read_rejections(cluster.address, lambda each: each.reason).values()
        assert "colour" in reason
        cluster.start_worker()
        with Turnfold.open(cluster.url, timeout=60) as tf:
            check_conversation(tf, sample)
            check_others(tf)


@each_sample
def test_every_record_of_every_topic_has_a_version_and_its_shape(sample):
    def context(data):
        fields = json.loads(data)
        shape = Chunked if "chunks" in fields else Block if "field" in fields else Head
        return shape.model_validate(fields)

    shapes = {
        "queries": lambda data: Query(**json.loads(data)),
        "replies": lambda data: Reply(**json.loads(data)),
        "turns": lambda data: b'"colour":' in data or decode_event(data),
        "contexts": context,
    }
    _, topics = read_topics(sample)
    for name in TOPICS:
        chunks, whole = Reassembler(), []
        for key, value, headers in topics[name]:
            labels = [(header, text.encode()) for header, text in headers.items()]
            whole.append(value and chunks.add(key, value, labels, 0, 0))
        # Raw chunks are read through the records that list them.
        whole = [data for data in whole if data and data[:1] + data[-1:] == b"{}"]
        assert whole, name
        for data in whole:
            assert b'"colour":' in data or json.loads(data)["version"] >= 1
            assert shapes.get(name, bool)(data)


@each_sample
@pytest.mark.parametrize("table", TABLES)
def test_a_worker_s_table_holds_what_its_topic_does(sample, table, tmp_path):
    [path] = unpack(sample / "tables.tar.xz", tmp_path).glob(f"{table}-0.db")
    records = read_topics(sample)[1][table]
    with closing(Rdict(str(path), Options(raw_mode=True))) as store:
        replica = Replica(store)
        assert replica.stamp.offset == len(records) - 1
        compacted = {key: value for key, value, _ in records}
        assert {key: replica.get(key) for key in compacted} == compacted

        store[b"#stamp/99"] = store[b"#stamp/1"]
        del store[b"#stamp/1"]
        assert replica.stamp is None
        replica.clear()
        assert list(store.keys()) == []


def newer(value):
    return value.replace(b'"version":1', b'"version":99', 1)


@pytest.mark.parametrize("table", TABLES)
def test_a_newer_record_in_a_folder_is_refused(table, tmp_path):
    with closing(sqlite3.connect(unpack(NEWEST / "folder.tar.xz", tmp_path) / "turnfold.db")) as db:
        db.create_function("newer", 1, newer)
        with db:
            db.execute("UPDATE records SET value = newer(value) WHERE name = ?", [table])
    with pytest.raises(TurnfoldError, match=NEWER), Turnfold.open(tmp_path, embedder=None) as tf:
        tf.conversation("c", tenant="acme").export()


def test_a_newer_note_on_an_offset_is_refused_and_another_tool_s_is_ignored():
    offset, notes = read_topics(NEWEST)[0]
    with pytest.raises(TurnfoldError, match=NEWER):
        check_partitions({0: OffsetAndMetadata(offset, newer(notes.encode()).decode())}, 1)
    with pytest.raises(TurnfoldError, match="had 1 partitions"):
        check_partitions({0: OffsetAndMetadata(offset, notes)}, 2)
    for foreign in ("", "reset by hand", "7"):
        check_partitions({0: OffsetAndMetadata(offset, foreign)}, 2)


def test_a_newer_export_is_refused(tmp_path):
    lines = (NEWEST / "export.jsonl").read_bytes()
    (file := tmp_path / "export.jsonl").write_bytes(lines.replace(b'export":1', b'export":99'))
    with pytest.raises(TurnfoldError, match=NEWER):
        command("send", file, "--url", tmp_path / "state")


def test_newer_topics_stop_a_client_and_a_worker_and_a_newer_event_is_kept(broker, tmp_path):
    committed, topics = read_topics(NEWEST)
    for name in ("contexts", "transcript"):
        topics[name] = [(key, value and newer(value), more) for key, value, more in topics[name]]
    with Cluster(broker, tmp_path, partitions=1) as cluster:
        wire = load(cluster, committed, topics)
        with Turnfold.open(cluster.url) as tf, pytest.raises(TurnfoldError, match=NEWER):
            tf.conversation("c", tenant="acme")

        worker = cluster.start_worker()
        later = wire.send(turn("new", 1) | {"version": 99})
        assert wire.ids("new", later.offset()) == []
        assert NEWER in wire.rejected()[-1]["reason"]

        held_up = wire.send(turn("c", 99) | {"tenant": "acme"}, key=b'["acme","c"]')
        assert worker.process.wait(90) == 70 and NEWER in worker.log
        assert wire.committed()[0] <= held_up.offset() and len(wire.rejected()) == 2
