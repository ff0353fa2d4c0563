"""When a user turn's head goes out: with its recall if that is quick, and else before it."""

import pytest

from tests.cluster import Cluster, wait_until
from tests.streams.worker.wire import Wire
from tests.talk import chatter, user
from turnfold import Turnfold

# Recall for "SLOW" waits for a file. Checkpoints publish nothing, so that none comes in between.
FAULTS = """
import os, time
from turnfold.streams.worker import contexts
from turnfold.workers.recaller import Recaller

recall = Recaller._recall
contexts.RECALL_SECONDS = {seconds}
contexts.Contexts.flush = lambda self: None

def slow(self, source, ask, lane):
    while "SLOW" in ask.text and not os.path.exists({gate!r}):
        time.sleep(0.01)
    return recall(self, source, ask, lane)

Recaller._recall = slow
"""


@pytest.mark.parametrize(
    ("text", "seconds", "recalling"), [("Quick.", 60, [False]), ("SLOW.", 0.05, [True, False])]
)
def test_a_head_waits_a_moment_for_its_recall(broker, tmp_path, text, seconds, recalling):
    def heads():
        keyed = Wire(cluster).payloads("contexts")
        return [head for key, head in keyed if len(key) == 2 and head["event"] == "asks"]

    gate = tmp_path / "gate"
    with Cluster(broker, tmp_path, partitions=1) as cluster:
        cluster.start_worker(prelude=FAULTS.format(seconds=seconds, gate=str(gate)))
        with Turnfold.open(cluster.url, timeout=60) as tf:
            chat = tf.conversation("c", budget=600)
            chat.extend(chatter(42))
            chat.settle()
            chat.append(user(text), id="asks")
            wait_until(heads)
            gate.touch()
            chat.settle()
        assert list(dict.fromkeys(head["recalling"] for head in heads())) == recalling
