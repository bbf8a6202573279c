"""Item vectors for other tools."""

from typing import TYPE_CHECKING

import numpy as np

from alsobuy.models.model import Model

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


def keyed_vectors(model: Model, size: int) -> "KeyedVectors":
    """Every item that has a vector."""
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(size)
    if model.size:
        vectors = model["events.vectors"][: model.size, :size]
        rows = np.flatnonzero(vectors.any(axis=1))
        keyed.add_vectors([model.item(row) for row in rows.tolist()], vectors[rows])
    return keyed
