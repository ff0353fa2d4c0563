"""Qdrant in this process: one Edge shard, shared by every conversation."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import qdrant_edge as q
from filelock import FileLock, Timeout

from turnfold.schemas.errors import Unavailable
from turnfold.workers.recall.store import (
    KEYWORDS,
    LAYOUT,
    TERMS,
    Hit,
    Point,
    Vector,
    Where,
)

log = logging.getLogger(__name__)

# Until a flush, Edge holds a copy of each change in memory and can't shorten its write-ahead log.
_ROWS_TO_A_FLUSH = 10_000
# Edge writes through memory maps of sparse files, so a full disk ends the process with SIGBUS.
LEAST_FREE = 32 << 20


class EdgeStore:
    """The folder is a cache: one that is damaged, or in another layout, is started afresh."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._cramped = folder, False
        self._check_room()
        self._lock = FileLock(folder.with_suffix(".lock"), thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise Unavailable(f"another process is using {folder}") from None
        self._path = folder / f"v{LAYOUT}"
        self._suspect = self._path / "suspect"
        self._unflushed = 0
        try:
            self._shard = self._load() or self._create()
        except BaseException:
            self._lock.release()
            raise

    def _load(self) -> q.EdgeShard | None:
        if not self._path.exists() or self._suspect.exists():
            return None
        # Some damage makes Edge panic or end the process, which must not happen at every start.
        self._suspect.touch()
        try:
            shard = q.EdgeShard.load(str(self._path))
        except BaseException:
            log.warning("%s is damaged, and will be rebuilt from the transcript", self._path)
            return None
        self._suspect.unlink()
        return shard

    def _create(self) -> q.EdgeShard:
        shutil.rmtree(self._path.parent)
        self._path.mkdir(parents=True)
        self._suspect.touch()
        terms = q.EdgeSparseVectorParams(modifier=q.Modifier.Idf)
        config = q.EdgeConfig(sparse_vectors={TERMS: terms}, max_search_threads=1)
        shard = q.EdgeShard.create(str(self._path), config)
        for keyword in KEYWORDS:
            shard.update(q.UpdateOperation.create_field_index(keyword, q.KeywordIndexParams()))
        turns = q.IntegerIndexParams(lookup=False, range=True)
        shard.update(q.UpdateOperation.create_field_index("turn", turns))
        self._suspect.unlink()
        return shard

    def add_space(self, space: str, size: int) -> None:
        half = q.VectorStorageDatatype.Float16
        self._update(
            q.UpdateOperation.create_dense_vector(space, size, q.Distance.Cosine, datatype=half)
        )

    def upsert(self, points: Sequence[Point]) -> None:
        rows = [
            q.Point(_id(id), {TERMS: _sparse(terms)} if terms else {}, payload)
            for id, terms, payload in points
        ]
        self._update(q.UpdateOperation.upsert_points(rows), len(rows))

    def set_vectors(self, space: str, vectors: Mapping[int, Vector]) -> None:
        rows = [q.PointVectors(_id(id), {space: vector}) for id, vector in vectors.items()]
        self._update(q.UpdateOperation.update_vectors(rows), len(rows))

    def delete(self, where: Where) -> None:
        self._update(q.UpdateOperation.delete_points_by_filter(_filter(where)))

    def payloads(self, ids: Sequence[int], field: str) -> dict[int, list[object]]:
        records: list[Any] = self._shard.retrieve(list(map(_id, ids)), [field], False)
        return {record.id.int: record.payload[field] for record in records}

    def nearest(
        self, space: str, vector: Vector, where: Where, limit: int, least: float
    ) -> list[Hit]:
        query = q.Query.Nearest(vector, using=space)
        return self._hits(
            q.QueryRequest(limit, query=query, filter=_filter(where), score_threshold=least)
        )

    def matching(
        self, terms: Mapping[int, float], where: Where, corpus: Where | None, limit: int
    ) -> list[Hit]:
        query = q.Query.Nearest(_sparse(terms), using=TERMS)
        params = q.SearchParams(idf=q.IdfParams(corpus=_filter(corpus))) if corpus else None
        return self._hits(q.QueryRequest(limit, query=query, filter=_filter(where), params=params))

    def close(self, *, failed: bool = False) -> None:
        try:
            if failed and not self._cramped:
                self._suspect.touch()
            self._shard.close()
        finally:
            self._lock.release()

    def _hits(self, request: q.QueryRequest) -> list[Hit]:
        points: list[Any] = self._shard.query(request)
        return [(point.id.int, point.score) for point in points]

    def _check_room(self) -> None:
        if shutil.disk_usage(self._folder).free < LEAST_FREE:
            self._cramped = True
            raise Unavailable(f"its disk has under {LEAST_FREE >> 20} MB free")

    def _update(self, operation: q.UpdateOperation, rows: int = 1) -> None:
        self._check_room()
        self._shard.update(operation)
        self._unflushed += rows
        if self._unflushed >= _ROWS_TO_A_FLUSH:
            self._unflushed = 0
            self._shard.flush()


def _id(id: int) -> str:
    return f"{id:032x}"


def _sparse(terms: Mapping[int, float]) -> q.SparseVector:
    return q.SparseVector(list(terms), list(terms.values()))


def _filter(where: Where) -> q.Filter:
    keyword = q.FieldCondition(where.keyword, match=q.MatchAny(list(where.values)))
    if where.turns is None:
        return q.Filter(must=[keyword])
    within = q.RangeFloat(gte=where.turns.start, lt=where.turns.stop)
    return q.Filter(must=[keyword, q.FieldCondition("turn", range=within)])
