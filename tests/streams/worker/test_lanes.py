"""The order in which a worker takes what it has read."""

from aiokafka import TopicPartition
from hypothesis import given
from hypothesis import strategies as st

from tests.streams.worker.wire import key_of
from turnfold.schemas.keys import Key
from turnfold.streams.kafka.partitions import partition_of
from turnfold.streams.worker import lanes as module
from turnfold.streams.worker.lanes import RUN, Fetched, Lanes, ReadAhead

SOURCE, OTHER = TopicPartition("turns", 0), TopicPartition("turns", 1)
CHUNK = [("chunk", b"x/1/2")]


def records(names, source=SOURCE):
    return [Fetched(source, n, 0, key_of(name), b"{}", []) for n, name in enumerate(names)]


def drained(fetched, partitions=1):
    lanes = Lanes(0, partitions)
    lanes.add(fetched)
    order = []
    while lanes:
        order += [done for record in lanes.next_run() for done in lanes.arrive(record)]
    return order


def test_a_neighbour_waits_for_two_runs_of_a_flood_however_long_it_is():
    order = drained(records(["flood"] * 5_000 + ["quiet"]))
    assert [record.offset for record in order].index(5_000) == 2 * RUN


def test_one_conversation_keeps_its_order_however_its_key_is_spelt():
    fetched = records(["flood"] * 100 + ["c", "c"])
    fetched[100] = fetched[100]._replace(key=b'[ "default", "\\u0063" ]', headers=CHUNK)
    assert [record.offset for record in drained(fetched)][-2:] == [100, 101]


def test_a_record_to_be_forwarded_overtakes_nothing():
    homes = {partition_of(Key("default", name), 2): name for name in "abcdefgh"}
    assert drained(records([homes[0]] * 100 + [homes[1]]), 2)[-1].offset == 100


def test_records_that_get_lost_come_with_the_next_and_strangers_are_ignored():
    lanes = Lanes(0, 1)
    lanes.add(records("aaa"))
    first, second, third = lanes.next_run()
    assert list(lanes.arrive(records("a")[0])) == []
    assert list(lanes.arrive(second)) == [first, second]
    assert lanes.settled == third.offset


def test_past_its_memory_a_worker_reads_only_the_partitions_that_keep_up(monkeypatch):
    monkeypatch.setattr(module, "READ_AHEAD_BYTES", 1 << 20)
    ahead = ReadAhead({SOURCE: 0, OTHER: 0}, 2)
    ahead[SOURCE].add(records(["flood"] * 3_000))
    ahead[OTHER].add(records(["quiet"], OTHER))
    assert list(ahead.with_room()) == [OTHER]
    flooded, other = ahead.next_round()
    assert len(flooded) == 2 * RUN and other[0].source == OTHER


@given(st.lists(st.lists(st.tuples(st.sampled_from("aaaabcd"), st.booleans()), max_size=30)))
def test_each_record_is_taken_once_in_order_and_no_mark_passes_one_that_waits(fetches):
    lanes, waiting = Lanes(0, 1), {}

    def take_a_run():
        for record in lanes.next_run():
            key = record.conversation
            assert lanes.settled == min(waiting)
            assert lanes.reached(key) == record.offset
            assert record.offset == min(n for n, each in waiting.items() if each == key)
            assert not record.headers or record.offset == min(waiting)
            del waiting[next(lanes.arrive(record)).offset]

    for fetch in fetches:
        for name, chunk in fetch:
            waiting[lanes.read] = Key("default", name)
            lanes.add([Fetched(SOURCE, lanes.read, 0, key_of(name), b"{}", CHUNK * chunk)])
        take_a_run()
    while waiting:
        take_a_run()
    assert (lanes.settled, lanes.size, lanes.lag) == (sum(map(len, fetches)), 0, 0)
