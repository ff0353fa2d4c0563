"""A step of a tool-using agent: append what the tool said, and read the request."""

import gc
from contextlib import ExitStack, nullcontext
from itertools import product

from benchmarks import corpus, sites
from benchmarks.measure import Timings
from benchmarks.peers import Middleware
from benchmarks.turns import LARGE, SMALL, read_time
from turnfold import Turnfold

STEPS = 600


def run():
    timings, turns = Timings(), corpus.agent_history(1_000)
    with ExitStack() as stack:
        chats, peers = {}, {}
        for host, url in stack.enter_context(sites.both_hosts("none")).items():
            options = {"embedder": None} if host == "embedded" else {}
            tf = stack.enter_context(Turnfold.open(url, timeout=120, **options))
            for budget, size in product((SMALL, LARGE), (1_000, 10_000)):
                chat = tf.conversation(f"{budget}/{size}", budget=budget, profile="agent")
                sites.fill(chat, turns * (size // len(turns)))
                chats[f"turnfold, {host}", f"{size:,} turns, budget {budget:,}"] = chat
        for budget in (SMALL, LARGE):
            peers[f"1,000 turns, budget {budget:,}"] = peer = Middleware(budget)
            peer.load(turns)
        gc.freeze()

        for turn in turns[:STEPS]:
            timed = timings.timed if turn["role"] == "tool" else lambda *_: nullcontext()
            for (name, size), chat in chats.items():
                with timed(f"tool step: {name}", size):
                    chat.append(turn)
                    assert chat.context().request
                chat.settle()
                timings.add(f"read: {name}", size, read_time(chat))
            for size, peer in peers.items():
                with timed(f"tool step: {peer.name}", size):
                    peer.turn(turn)
    return timings.rows()
