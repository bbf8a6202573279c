"""Nearest neighbours by cosine among unit vectors that keep moving.

A matrix product beats HNSW on a small catalogue. On a large one, an HNSW graph covers the
vectors as they were when it was built, and those that are new or have moved since are searched
exactly. Updating a vector in the graph costs about ten inserts, so it is rebuilt and swapped.
"""

import threading
from concurrent.futures import Future
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from alsobuy.compiled import Array, kernel
from alsobuy.models.products import dot
from alsobuy.models.selection import best
from alsobuy.models.tables import NEIGHBOUR

EXACT_UP_TO = 50_000  # items; also the cost of a graph query or insert, in exact comparisons
_MOVED = 0.3  # radians
_MANY_QUERIES = 2000
_thread_pools = cache(ThreadpoolController)
_SCORES_AT_ONCE, _INSERTS_AT_ONCE = 2**22, 2000


class Index:
    """With `threads` above 1, a graph is built in the background while searches go on."""

    def __init__(self, threads: int, exact_up_to: int = EXACT_UP_TO) -> None:
        self._threads, self._exact_up_to = threads, exact_up_to
        self._graph: Any = None
        self._drift = np.zeros(0, np.float32)  # of each row in the graph, in radians
        self._building: tuple[Future[Any], Array] | None = None
        self._wasted = 0  # exact comparisons that a fresh graph would have saved

    @property
    def uses_graph(self) -> bool:
        return self._graph is not None

    def moved(self, rows: Array, angles: Array) -> None:
        for drift in [self._drift, *(self._building or ())[1:]]:
            inside = rows < len(drift)
            drift[rows[inside]] += angles[inside]

    def cost(self, items: int) -> int:
        """Of one query, in exact comparisons."""
        loose = int(np.count_nonzero(self._drift > _MOVED)) + items - len(self._drift)
        return loose + self._exact_up_to * self.uses_graph

    def search(self, vectors: Array, rows: Array, k: int) -> Array:
        """The `k` neighbours of each of `rows`. A zero vector is nobody's neighbour."""
        self._renew(vectors)
        # BLAS threads spin for a while after a product, which would take a core from training.
        threads = self._threads if len(rows) > _MANY_QUERIES else 1
        with _thread_pools().limit(limits=threads, user_api="blas"):
            try:
                return self._search(vectors, rows, k)
            except RuntimeError:  # hnswlib's, when the graph reaches too few items from a query
                self._graph, self._drift = None, self._drift[:0]
                return self._search(vectors, rows, k)

    def _search(self, vectors: Array, rows: Array, k: int) -> Array:
        loose = self._loose(len(vectors))
        self._wasted += len(rows) * max(self.cost(len(vectors)) - self._exact_up_to, 0)
        exact = vectors[loose] if self.uses_graph else vectors
        found = np.zeros((len(rows), k), NEIGHBOUR)
        block = max(16, _SCORES_AT_ONCE // max(len(loose), 1))
        for start in range(0, len(rows), block):
            asked = rows[start : start + block].astype(np.int64)
            near = self._near(vectors[asked], k)
            scores = vectors[asked] @ exact.T
            _choose(vectors, asked, near, loose, scores, found[start : start + block])
        return found

    def _loose(self, items: int) -> Array:
        """The rows that the graph does not speak for."""
        return np.concatenate(
            [np.flatnonzero(self._drift > _MOVED), np.arange(len(self._drift), items)]
        )

    def _near(self, queries: Array, k: int) -> Array:
        """More than `k` rows from the graph, to be scored as they are now; -1 for a loose one."""
        if not self.uses_graph:
            return np.zeros((len(queries), 0), np.int64)
        fetched = min(4 * k + 40, self._graph.get_current_count())
        self._graph.set_ef(fetched)
        near = self._graph.knn_query(queries, fetched, self._threads)[0].astype(np.int64)
        return np.where(self._drift[near] > _MOVED, -1, near)

    def _renew(self, vectors: Array) -> None:
        """Build once the exact search has cost as much as a build does."""
        if self._building is None and self._wasted > len(vectors) * self._exact_up_to:
            present = vectors.any(axis=1)
            future: Future[Any] = Future()
            work = vectors[present], np.flatnonzero(present), future
            builder = threading.Thread(target=_build, args=work, name="alsobuy-index")
            builder.start()
            if self._threads == 1:
                builder.join()
            self._building = future, np.zeros(len(vectors), np.float32)
        if self._building is not None and self._building[0].done():
            self._graph, self._drift = self._building[0].result(), self._building[1]
            self._building, self._wasted = None, 0


def _build(vectors: Array, rows: Array, built: Future[Any]) -> None:
    """A large graph takes minutes, so it is given up when the program ends."""
    try:
        import hnswlib

        graph = hnswlib.Index("ip", vectors.shape[1])
        graph.init_index(len(rows), M=16, ef_construction=100)
        for start in range(0, len(rows), _INSERTS_AT_ONCE):
            if not threading.main_thread().is_alive():
                return
            part = slice(start, start + _INSERTS_AT_ONCE)
            graph.add_items(vectors[part], rows[part], num_threads=1)
        built.set_result(graph)
    except Exception as error:
        built.set_exception(error)


@kernel
def _choose(
    vectors: Array, asked: Array, near: Array, loose: Array, scores: Array, found: Array
) -> None:
    k = found.shape[1]
    rows = np.empty(k + 1 + near.shape[1], np.int64)
    cosines = np.empty(len(rows), np.float32)
    for n, row in enumerate(asked):
        count = 0
        for at in best(scores[n], k + 1, 0.0):
            rows[count], cosines[count] = loose[at], scores[n, at] * (loose[at] != row)
            count += 1
        for other in near[n]:
            if other >= 0 and other != row:
                rows[count], cosines[count] = other, dot(vectors, row, vectors, other)
                count += 1
        for place, at in enumerate(best(cosines[:count], k, 0.0)):
            found[n, place]["row"], found[n, place]["strength"] = rows[at], cosines[at]
