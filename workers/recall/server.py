"""A Qdrant server: one collection, shared by every conversation and every worker."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from qdrant_client import QdrantClient
from qdrant_client import models as q

from turnfold.workers.recall.store import KEYWORDS, LAYOUT, TERMS, Hit, Point, Vector, Where

COLLECTION = f"turnfold-v{LAYOUT}"


class ServerStore:
    def __init__(self, client: QdrantClient, collection: str = COLLECTION) -> None:
        self._client = client
        self._name = collection
        if not client.collection_exists(collection):
            client.create_collection(
                collection,
                vectors_config={},
                sparse_vectors_config={TERMS: q.SparseVectorParams(modifier=q.Modifier.IDF)},
                # Every search is exact and within one conversation, so a graph would go unused.
                hnsw_config=q.HnswConfigDiff(m=0, payload_m=0),
            )
        for keyword in KEYWORDS:
            client.create_payload_index(collection, keyword, q.PayloadSchemaType.KEYWORD)
        client.create_payload_index(collection, "turn", q.PayloadSchemaType.INTEGER)

    def add_space(self, space: str, size: int) -> None:
        if space not in (self._client.get_collection(self._name).config.params.vectors or {}):
            dense = q.DenseVectorConfig(
                size=size, distance=q.Distance.COSINE, datatype=q.VectorStorageDatatype.FLOAT16
            )
            self._client.create_vector_name(self._name, space, q.DenseVectorNameConfig(dense=dense))

    def upsert(self, points: Sequence[Point]) -> None:
        rows = [
            q.PointStruct(id=_id(id), vector={TERMS: _sparse(terms)} if terms else {}, payload=data)
            for id, terms, data in points
        ]
        self._client.upsert(self._name, rows)

    def set_vectors(self, space: str, vectors: Mapping[int, Vector]) -> None:
        rows = [q.PointVectors(id=_id(id), vector={space: each}) for id, each in vectors.items()]
        self._client.update_vectors(self._name, rows)

    def delete(self, where: Where) -> None:
        self._client.delete(self._name, _filter(where))

    def payloads(self, ids: Sequence[int], field: str) -> dict[int, list[object]]:
        records: list[Any] = self._client.retrieve(self._name, list(map(_id, ids)), [field])
        return {UUID(record.id).int: record.payload[field] for record in records}

    def nearest(
        self, space: str, vector: Vector, where: Where, limit: int, least: float
    ) -> list[Hit]:
        return self._hits(
            vector, space, query_filter=_filter(where), limit=limit, score_threshold=least
        )

    def matching(
        self, terms: Mapping[int, float], where: Where, corpus: Where | None, limit: int
    ) -> list[Hit]:
        params = q.SearchParams(idf=q.IdfCorpusParams(corpus=_filter(corpus))) if corpus else None
        return self._hits(
            _sparse(terms), TERMS, query_filter=_filter(where), search_params=params, limit=limit
        )

    def close(self, *, failed: bool = False) -> None:
        self._client.close()

    def _hits(self, query: Vector | q.SparseVector, using: str, **options: Any) -> list[Hit]:
        found = self._client.query_points(self._name, query, using, with_payload=False, **options)
        return [(UUID(str(point.id)).int, point.score) for point in found.points]


def _id(id: int) -> str:
    return str(UUID(int=id))


def _sparse(terms: Mapping[int, float]) -> q.SparseVector:
    return q.SparseVector(indices=list(terms), values=list(terms.values()))


def _filter(where: Where) -> q.Filter:
    keyword = q.FieldCondition(key=where.keyword, match=q.MatchAny(any=list(where.values)))
    if where.turns is None:
        return q.Filter(must=[keyword])
    within = q.Range(gte=where.turns.start, lt=where.turns.stop)
    return q.Filter(must=[keyword, q.FieldCondition(key="turn", range=within)])
