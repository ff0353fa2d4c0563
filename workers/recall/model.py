"""An embedder as recall sees it: loaded off the caller's path, checked, and at times down."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from hashlib import sha256
from operator import itemgetter

from cachetools import FIFOCache

from turnfold.schemas.errors import TurnfoldError, Unavailable
from turnfold.workers.futures import then
from turnfold.workers.recall.embedders import Embedder
from turnfold.workers.recall.outage import Outage
from turnfold.workers.recall.store import Vector


class Model:
    def __init__(
        self, embedder: Embedder, pool: ThreadPoolExecutor, on_change: Callable[[], None]
    ) -> None:
        self.name, self.batch = embedder.name, embedder.batch
        self.outage = Outage("the embedding model")
        self.size = 0
        self.space = ""
        """The index's name for this model's vectors. Empty until it has loaded."""
        self._embedder = embedder
        self._pool = pool
        self._on_change = on_change
        self._closed = threading.Event()
        self._loader = threading.Thread(target=self._load, name="turnfold-model", daemon=True)
        self._starting = threading.Lock()
        self._lock = threading.Lock()
        # A user's turn is embedded both as a query and for the index, often at the same moment.
        self._recent: FIFOCache[str, Future[Vector]] = FIFOCache(256)

    def start(self) -> None:
        """Only the first call does anything. Calls must not overlap."""
        if self._loader.ident is None:
            self._loader.start()

    @property
    def loading(self) -> bool:
        return not self.space and not self.outage.reason

    @property
    def ready(self) -> bool:
        return bool(self.space) and self.outage.wait() == 0

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        if not self.ready:
            raise Unavailable(self.outage.reason or "the embedding model is still loading")
        with self._lock:
            vectors = {text: self._recent.get(text) or Future() for text in texts}
            mine = {text: each for text, each in vectors.items() if text not in self._recent}
            self._recent.update(mine)
        if mine:
            self._fill(mine)
        return [vectors[text].result() for text in texts]

    def begin(self, text: str) -> Future[Vector]:
        """The same without waiting."""
        with self._lock:
            known = self._recent.get(text)
        return known or then(self._pool.submit(self.embed, [text]), itemgetter(0))

    def clear(self) -> None:
        with self._lock:
            self._recent.clear()

    def close(self) -> None:
        """Leaves a download behind, but not ONNX Runtime: ending inside it aborts the process."""
        with self._starting:
            self._closed.set()

    def _fill(self, vectors: dict[str, Future[Vector]]) -> None:
        try:
            made = self._checked(list(vectors))
        except Exception as error:
            failure = self.outage.begin(error)
            self.clear()
            for vector in vectors.values():
                vector.set_exception(failure)
        else:
            self.outage.end()
            for vector, values in zip(vectors.values(), made, strict=True):
                vector.set_result(values)

    def _checked(self, texts: list[str]) -> list[Vector]:
        vectors = self._embedder.embed(texts)
        if len(vectors) != len(texts) or not all(
            0 < math.hypot(*vector) < math.inf and self.size in (0, len(vector))
            for vector in vectors
        ):
            raise TurnfoldError("its vectors are missing, not finite or of the wrong size")
        return vectors

    def _load(self) -> None:
        while not self.space and not self._closed.wait(self.outage.wait()):
            try:
                self._embedder.fetch()
                with self._starting:
                    if self._closed.is_set():
                        return
                    self.size = len(self._checked(["How many dimensions?"])[0])
                self.space = sha256(f"{self._embedder.name} {self.size}".encode()).hexdigest()[:16]
                self.outage.end()
            except Exception as error:
                self.outage.begin(error)
            self._on_change()
