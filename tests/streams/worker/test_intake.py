"""What two running workers make of records, good and bad."""

import json
import time
from base64 import b64decode

import pytest

from tests.cluster import Cluster, wait_until
from tests.streams.worker.wire import Wire, key_of, turn
from turnfold.schemas.rejected import Rejected

# Faults for the workers to run with. Each is set off by a word in a turn.
FAULTS = """
from turnfold.streams.worker.overrides import Consumer
from turnfold.workers.owner import Owner

apply, feed = Owner.apply, Consumer.feed

def explode(self, event, *rest):
    if "EXPLODE" in repr(event):
        raise ZeroDivisionError(repr(event))
    apply(self, event, *rest)

async def leak(self, ahead):
    deliver = self.callback
    async def lossy(message):
        if any(b"DROP IT" in (record.value or b"") for record in message.records):
            return print("a message was lost", flush=True)
        await deliver(message)
    self.callback = lossy
    await feed(self, ahead)

Owner.apply, Consumer.feed = explode, leak
"""


@pytest.fixture(scope="module")
def cluster(broker, tmp_path_factory):
    with Cluster(broker, tmp_path_factory.mktemp("workers")) as cluster:
        for _ in range(2):
            cluster.start_worker(prelude=FAULTS, wait=False)
        cluster.wait_until_balanced()
        yield cluster
        cluster.stop()


@pytest.fixture(scope="module")
def wire(cluster):
    return Wire(cluster)


def rejection_of(wire, record):
    def find():
        place = (record.topic(), record.partition(), record.offset())
        rejections = map(Rejected.model_validate, wire.rejected())
        return next((r for r in rejections if (r.topic, r.partition, r.offset) == place), None)

    return wait_until(find, explain=wire.cluster.logs)


def test_workers_started_together_share_the_partitions_and_take_a_folder_each(cluster):
    assert [len(worker.partitions) for worker in cluster.workers] == [2, 2]
    assert sorted(lock.parent.name for lock in cluster.data.glob("*/*/lock")) == ["0", "1"]


def test_a_head_reaches_the_last_event_of_a_burst(wire):
    topic = wire.cluster.address.topic("turns")
    for number in range(1, 300):
        wire.producer.produce(topic, json.dumps(turn("burst", number)), key_of("burst"))
    last = wire.send(turn("burst", 300))
    wait_until(lambda: wire.heads().get("burst", {}).get("offset") == last.offset())
    assert wire.heads()["burst"]["event"] == "t300"


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"{", "not JSON"),
        (None, "not JSON"),
        (b"[" * 100_000, "nested"),
        (b'{"type":"turn","conversation":"bad","id":"x"}', "message: Field required"),
        (b'{"type":"turn","conversation":"bad","id":"x","message":{"role":"king"}}', "message"),
        (b'{"type":"rewind","conversation":"bad","id":"x","to":"nowhere"}', "to"),
        (b'{"type":"forget","conversation":"bad","id":"x","\\ud800":1}', ""),
        (b'{"version":2,"type":"forget","conversation":"bad","id":"x"}', "version"),
    ],
    ids=range(8),
)
def test_a_malformed_event_is_rejected_with_its_reason_and_holds_nothing_up(wire, value, reason):
    bad = wire.produce("turns", key_of("bad"), value)
    good = wire.send(turn("bad", bad.offset() + 1))
    rejection = rejection_of(wire, bad)
    assert reason in rejection.reason and "worker failed" not in rejection.reason
    assert (rejection.value and rejection.value.data.encode()) == value
    assert wire.ids("bad", good.offset())[-1] == f"t{bad.offset() + 1}"


def test_bytes_that_are_not_text_are_kept_in_the_rejection(wire):
    rejection = rejection_of(wire, wire.produce("turns", b"\xff", b"\x00\xfe"))
    assert (b64decode(rejection.key.data), b64decode(rejection.value.data)) == (b"\xff", b"\0\xfe")


@pytest.mark.parametrize(
    ("key", "reason"),
    [(None, "key: missing"), (b"keyed", "key: doesn't"), (b'["other","keyed"]', "key: doesn't")],
)
def test_an_event_whose_key_does_not_name_its_conversation_is_rejected(wire, key, reason):
    assert reason in rejection_of(wire, wire.send(turn("keyed", 1), key=key)).reason
    assert wire.ids("keyed") == []


def test_librdkafkas_default_partitioner_and_other_spacing_keep_every_turn_in_order(cluster):
    wire = Wire(cluster, partitioner="consistent_random")
    names = [f"stray-{each}" for each in range(8)]

    def send(name, number, text=None):
        return wire.send(turn(name, number, text), key=json.dumps(["default", name]))

    strays = [name for name in names if send(name, 1).partition() != wire.home(name)]
    assert 0 < len(strays) < len(names)
    large = "large " * 100_000
    for number in range(2, 11):
        for name in names:
            send(name, number, large if (name, number) == (strays[0], 4) else None)
    wait_until(lambda: {(name, "t10") for name in names} <= wire.last_events().items())
    for name in names:
        assert wire.ids(name) == [f"t{number}" for number in range(1, 11)]
    assert wire.export(strays[0])[3]["message"]["content"] == large


def test_a_turn_that_is_forwarded_again_after_a_forget_stays_forgotten(wire):
    home = wire.home("astray")
    forget = {"type": "forget", "conversation": "astray", "id": "f"}
    for fields in (turn("astray", 1), forget, turn("astray", 3)):
        wire.send(fields, partition=(home + 1) % wire.cluster.partitions)
    wait_until(lambda: wire.ids("astray") == ["t3"])
    first = next(each for each in wire.records("turns", [home]) if each.key() == key_of("astray"))
    again = wire.produce("turns", first.key(), first.value(), headers=first.headers())
    assert wire.ids("astray", after=again.offset()) == ["t3"]


def test_an_event_that_raises_is_rejected_whole_and_its_text_is_not_logged(wire):
    event = turn("fault", 1, "EXPLODE, and keep this private")
    rejection = rejection_of(wire, wire.send(event))
    assert "ZeroDivisionError" in rejection.reason
    assert json.loads(rejection.value.data) == event
    assert wire.ids("fault", wire.send(turn("fault", 2)).offset()) == ["t2"]
    logs = "".join(worker.log for worker in wire.cluster.workers)
    assert "ZeroDivisionError" in logs and "private" not in logs


def test_a_record_lost_on_its_way_to_the_agent_is_taken_all_the_same(wire):
    wire.send(turn("gap", 1))
    wire.send(turn("gap", 2, "DROP IT"))
    wait_until(lambda: any("a message was lost" in each.log for each in wire.cluster.workers))
    last = wire.send(turn("gap", 3))
    assert wire.ids("gap", last.offset()) == ["t1", "t2", "t3"]
    assert any("Faust dropped offset" in worker.log for worker in wire.cluster.workers)


def test_transaction_markers_and_aborted_turns_are_no_gap(cluster, wire):
    rewinds = cluster.logs().count("going back")
    atomic = Wire(cluster, **{"transactional.id": cluster.address.prefix})
    atomic.producer.init_transactions(60)
    for number in (1, 2, 3):
        atomic.producer.begin_transaction()
        last = atomic.send(turn("atomic", number))
        (atomic.producer.abort_transaction if number == 2 else atomic.producer.commit_transaction)()
    marker = last.offset() + 1
    assert wire.ids("atomic", after=marker) == ["t1", "t3"]
    assert cluster.logs().count("going back") <= rewinds


def test_a_query_waits_for_its_offset_while_later_ones_are_answered(wire):
    first = wire.send(turn("patient", 1))
    waiting = wire.query("patient", "snapshot", after=first.offset() + 1)
    assert wire.ask("patient", "snapshot", after=first.offset())["head"]["event"] == "t1"
    assert wire.reply(waiting) is None
    wire.send(turn("patient", 2))
    assert wait_until(lambda: wire.reply(waiting))["result"]["head"]["event"] == "t2"


def test_an_expired_query_gets_no_reply(wire):
    late = wire.query("late", "snapshot", deadline=time.time() - 1)
    wire.ask("late", "snapshot")
    assert wire.reply(late) is None


def test_a_malformed_query_is_rejected(wire):
    record = wire.send({"conversation": "asking", "id": "q", "type": "dance"}, "queries")
    assert "type" in rejection_of(wire, record).reason
