"""The index and the model as one search has them, and what it had to do without."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from turnfold.core.recall.ranking import Scores
from turnfold.schemas.errors import Unavailable
from turnfold.workers.recall.index import Index
from turnfold.workers.recall.indexing import Lane
from turnfold.workers.recall.model import Model
from turnfold.workers.recall.store import Vector


@dataclass
class Lookup:
    lane: Lane
    model: Model | None
    space: str
    """The model's, if it had loaded when the search began."""
    shown_from: int
    caught_up: Callable[[], Index]
    lacking: str = ""
    """What the search by meaning lacked."""
    _index: Index | None = None
    _vector: Future[Vector] | None = None

    @property
    def index(self) -> Index:
        """Its first use brings it up to date, which is best done while the model runs."""
        # Not a cached_property, whose one lock on Python 3.11 would hold up every other search.
        self._index = self._index or self.caught_up()
        return self._index

    def start(self, text: str) -> None:
        if self.model and self.space:
            self._vector = self.model.begin(text)

    def nearest(self, before: int, limit: int) -> Scores:
        """To the text that was started. It waits for the model, and finds none without one."""
        try:
            vector = self._meaning()
        except Unavailable as error:
            self.lacking = f"{error}, so recall is by BM25 alone"
            return {}
        return self.index.nearest(self.space, vector, before, limit)

    def _meaning(self) -> Vector:
        if self.model is None:
            raise Unavailable("no embedding model is set")
        if self._vector is None:
            raise Unavailable(self.model.outage.reason or "the embedding model is still loading")
        if (first := self.lane.embedded(self.model) + 1) < self.shown_from:
            self.lacking = f"turns {first}-{self.shown_from - 1} have no vectors yet"
        return self._vector.result()
