"""What is served of an embedding: unit vectors, and each item's nearest neighbours."""

import numpy as np

from alsobuy.compiled import Array, kernel
from alsobuy.models.embedding import Embedding
from alsobuy.models.index import EXACT_UP_TO, Index
from alsobuy.models.lanes import aligned_zeros
from alsobuy.models.products import add_row, dot
from alsobuy.models.tables import NEIGHBOUR, Tables

NOTICED = 0.1  # radians that a vector turns before its served copy follows
SEARCHES = 0.03  # earned by an event


class Similarity:
    """Serves `<name>.vectors` and `<name>.alike`. With `summed`, a vector is input plus output."""

    def __init__(
        self, tables: Tables, embedding: Embedding, width: int, threads: int, *, summed: bool
    ) -> None:
        self._tables, self._embedding, self._summed = tables, embedding, summed
        self._threads, self._index = threads, Index(threads)
        name = embedding.name
        tables.add_per_item(
            f"{name}.vectors", np.float32, embedding["inputs"].shape[1], served=True
        )
        tables.add_per_item(f"{name}.alike", NEIGHBOUR, width, served=True)
        tables.add_per_item(f"{name}.trained", bool)  # since `follow` last looked
        tables.add_per_item(f"{name}.stale", np.float32)  # radians turned since the last search
        tables.add(f"{name}.earned", np.zeros(2))  # searches owed; rows swept

    def note(self, trained: Array, events: int, items: int) -> None:
        """Note rows that were trained. Others go stale too, in turn, as their neighbours move."""
        earned = self._embedding["earned"]
        self._embedding["trained"][trained] = True
        start = int(earned[1])
        earned += SEARCHES * events
        earned[0] = min(earned[0], items)
        self._embedding["stale"][np.arange(start, min(int(earned[1]), start + items)) % items] += (
            NOTICED
        )

    def follow(self) -> Array:
        """Bring the served vectors up to date. Returns the rows that were trained."""
        parts = self._embedding
        rows = np.flatnonzero(parts["trained"])
        parts["trained"][rows] = False
        rows = rows[parts["taught"][rows] > 0]
        angles = _follow(
            parts["inputs"],
            parts["outputs"],
            self._summed,
            rows,
            parts["vectors"],
            aligned_zeros((1, parts["inputs"].shape[1])),
        )
        turned = angles > 0
        parts["stale"][rows] += angles
        self._index.moved(rows[turned], angles[turned])
        self._tables.touch(f"{parts.name}.vectors", rows[turned])
        return rows

    def search(self, items: int, *, extra: int = 0, at_least: int = 1) -> None:
        """Spend the earned searches, and `extra` ones, on the stalest rows."""
        parts = self._embedding
        if parts["earned"][0] + extra < at_least:
            return
        # On a large catalogue the work stays the same, so there are fewer searches.
        affordable = min(1, 2 * EXACT_UP_TO / max(self._index.cost(items), 1))
        budget = int((parts["earned"][0] + extra) * affordable) + 1
        rows = np.flatnonzero(parts["stale"])
        rows = rows[np.argsort(-parts["stale"][rows], kind="stable")[:budget]]
        parts["stale"][rows] = parts["earned"][0] = 0
        if len(rows):
            width = parts["alike"].shape[1]
            parts["alike"][rows] = self._index.search(parts["vectors"][:items], rows, width)
            self._tables.touch(f"{parts.name}.alike", rows)

    def renumber(self) -> None:
        self._index = Index(self._threads)


@kernel
def _follow(
    inputs: Array, outputs: Array, summed: bool, rows: Array, served: Array, fresh: Array
) -> Array:
    """Returns the angle by which each served vector turned."""
    angles = np.zeros(len(rows), np.float32)
    for n, row in enumerate(rows):
        fresh[:] = 0
        add_row(fresh, 0, 1.0, inputs, row)
        if summed:
            add_row(fresh, 0, 1.0, outputs, row)
        scale = 1 / np.sqrt(dot(fresh, 0, fresh, 0))
        angle = np.arccos(min(max(dot(fresh, 0, served, row) * scale, -1), 1))
        if angle > NOTICED:
            served[row] = 0
            add_row(served, row, scale, fresh, 0)
            angles[n] = angle
    return angles
