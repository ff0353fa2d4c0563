"""Twenty minutes of steady traffic, and the memory of worker and client along the way."""

import time
from contextlib import ExitStack
from itertools import cycle, islice

import psutil

from benchmarks import corpus, sites
from benchmarks.measure import figure
from turnfold import Profile, Turnfold

MINUTES, CONVERSATIONS, TURNS_A_SECOND = 20, 20, 40
# Enough to fill the worker's caches, which are bounded, so that what is left to see is a leak.
WARM_UP = 3_000
# The second tells the index, which grows with what it holds, from everything else.
PROFILES = {"worker": "chat", "worker without recall": Profile(recall={"enabled": False})}


def run():
    corpus.preload()
    rows, turns = [], cycle(corpus.history(7_000))
    with ExitStack() as stack:
        processes, fleets = {"client": psutil.Process()}, []
        for name, profile in PROFILES.items():
            kafka = stack.enter_context(sites.cluster(4))
            worker = kafka.start_worker(embedder=None, prelude=sites.PRELOADED)
            processes[name] = psutil.Process(worker.process.pid)
            tf = stack.enter_context(Turnfold.open(kafka.url, timeout=60))
            names = map(str, range(CONVERSATIONS))
            opened = (tf.conversation(name, budget=2_000, profile=profile) for name in names)
            fleets.append([sites.fill(chat, list(islice(turns, WARM_UP))) for chat in opened])
        start, sent, twins = time.monotonic(), 0, cycle(zip(*fleets, strict=True))
        for minute in range(2, MINUTES + 1, 2):
            while time.monotonic() < start + minute * 60:
                asked, answered = islice(turns, 2)
                for chat in next(twins):
                    chat.append(asked)
                    assert chat.context().request
                    chat.append(answered)
                sent += 2
                time.sleep(max(0, start + sent / TURNS_A_SECOND - time.monotonic()))
            size = f"minute {minute}, {sent:,} turns"
            for name, process in processes.items():
                memory = process.memory_info()
                own = (memory.rss - memory.shared) / 2**20
                rows.append(figure(f"{name}: memory less mapped files", size, own, "MB"))
    return sorted(rows, key=lambda row: row["name"])
