"""What the index needs of Qdrant, whether it runs in this process or as a server."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from turnfold.schemas.codec import JsonObject

LAYOUT = 2
"""Names the folder or collection. Raise it when terms, pieces, traits or payloads change."""

TERMS = "terms"
KEYWORDS = ("scope", "shelf")

Vector: TypeAlias = list[float]
Hit: TypeAlias = tuple[int, float]
"""A point's id, which is a UUID as an integer, and its score."""


class Point(NamedTuple):
    id: int
    terms: Mapping[int, float]
    payload: JsonObject


class Where(NamedTuple):
    """Points whose keyword has one of the values, and whose turn is in the range, if any."""

    keyword: str
    values: Sequence[str]
    turns: range | None = None


class Store(Protocol):
    """Thread-safe. A space is a named dense vector that any point may have."""

    def add_space(self, space: str, size: int) -> None:
        """Does nothing if it is there."""

    def upsert(self, points: Sequence[Point]) -> None: ...

    def set_vectors(self, space: str, vectors: Mapping[int, Vector]) -> None: ...

    def delete(self, where: Where) -> None: ...

    def payloads(self, ids: Sequence[int], field: str) -> dict[int, list[object]]:
        """One field of each of the points that exist."""

    def nearest(
        self, space: str, vector: Vector, where: Where, limit: int, least: float
    ) -> list[Hit]:
        """Exactly the closest points by cosine, best first."""

    def matching(
        self, terms: Mapping[int, float], where: Where, corpus: Where | None, limit: int
    ) -> list[Hit]:
        """The best points by BM25, with each term's IDF taken from the corpus, or else from all."""

    def close(self, *, failed: bool = False) -> None: ...
