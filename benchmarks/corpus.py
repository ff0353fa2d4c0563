"""The text that is timed: real conversations if there is a folder of them, or else the demo's."""

import os
import pickle
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from tests.shared import SHARED, read_jsonl
from turnfold.ops.demo import script
from turnfold.workers.options import DEFAULT_EMBEDDER
from turnfold.workers.recall import embedders

DATA = Path(os.environ.get("TURNFOLD_BENCH_DATA", SHARED / "data"))
_VECTORS = user_cache_path("turnfold") / "bench-vectors-8-bit.pickle"
_FRESH_EVERY = 8


@cache
def _texts():
    paths = [path for path in sorted(DATA.glob("chats/*.jsonl")) if ".questions" not in path.name]
    said = [turn for path in paths for turn in read_jsonl(path)] or script()
    return list(dict.fromkeys(turn["content"] for turn in said if turn.get("content")))


def _alternating(texts, count):
    roles = cycle(["user", "assistant"])
    return [{"role": next(roles), "content": text} for text in islice(cycle(texts), count)]


def history(count):
    return _alternating([text for n, text in enumerate(_texts()) if n % _FRESH_EVERY], count)


def fresh(count):
    """Turns that no history holds, so that no cache has seen them."""
    texts = _texts()[::_FRESH_EVERY]
    return _alternating(texts[:: max(1, len(texts) // count)], count)


def questions(count):
    paths = sorted(DATA.glob("chats/*.questions.jsonl"))
    asked = [row["question"] for path in paths[:1] for row in read_jsonl(path)]
    asked = asked or [f"What did I say earlier about {text[:40]}?" for text in _texts()]
    return list(islice(cycle(asked), count))


def agent_history(count):
    """Tool-using transcripts, end to end, from each one's first user turn."""
    paths = sorted(DATA.glob("agents/*.jsonl"))
    said = [turn for path in paths for turn in read_jsonl(path)] or script()
    return list(islice(cycle(turn for turn in said if turn["role"] != "system"), count))


class Preloaded(embedders.LocalEmbedder):
    """The real model, but for `history`'s vectors, which only setting up asks for."""

    def fetch(self):
        super().fetch()
        self.known = pickle.loads(_VECTORS.read_bytes()) if _VECTORS.exists() else {}

    def embed(self, texts):
        embed = super().embed
        return [self.known[t].tolist() if t in self.known else embed([t])[0] for t in texts]


def preload():
    """Embed the histories once for all systems and runs, and have turnfold use that."""
    model = Preloaded(DEFAULT_EMBEDDER)
    model.fetch()
    texts = {turn["content"] for turn in history(len(_texts()))}
    if texts != model.known.keys():
        model.known = {text: np.float32(model.embed([text])[0]) for text in texts}
        _VECTORS.write_bytes(pickle.dumps(model.known))
    use_preloaded()
    return model


def use_preloaded():
    embedders.LocalEmbedder = Preloaded
