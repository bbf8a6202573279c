"""What to show a stranger, and what fills a short list."""

import numpy as np

from alsobuy.compiled import Array
from alsobuy.models.model import Model
from alsobuy.models.popularity import EVENTS, STEADY_HEAT
from alsobuy.models.selection import best
from alsobuy.recommend.candidates import TRENDING
from alsobuy.recommend.ranking import PICK, Question


def filled(picks: Array, question: Question, model: Model) -> Array:
    """`picks`, then trending items up to `k`, as far as eligible ones exist."""
    missing = question.k - len(picks)
    if missing <= 0:
        return picks
    taken = np.concatenate([question.barred[question.barred >= 0], picks["row"]])
    trending = model["trending"][0]
    eligible = (trending["strength"] > 0) & (trending["row"][:, None] != taken).all(axis=1)
    if len(question.allowed):
        eligible &= question.allowed[trending["row"]]
    rows, scores = trending["row"][eligible][:missing], trending["strength"][eligible][:missing]
    if len(rows) < missing:
        rest = _most_popular(model, question.allowed, np.append(taken, rows), missing - len(rows))
        rows, scores = np.append(rows, rest), np.append(scores, np.zeros(len(rest)))

    more = np.empty(len(rows), PICK)
    more["row"], more["source"], more["origin"] = rows, TRENDING, -1
    # A share of the shop's events is not on the scale of the scores before it.
    more["score"] = min(picks["score"][-1], 0) if len(picks) else scores
    return np.concatenate([picks, more])


def _most_popular(model: Model, allowed: Array, taken: Array, count: int) -> Array:
    eligible = allowed[: model.size].copy() if len(allowed) else np.ones(model.size, bool)
    eligible[taken] = False
    rows, traits = np.flatnonzero(eligible), model["traits"]
    heats = np.where(traits[rows, EVENTS] > 0, traits[rows, STEADY_HEAT], -np.inf)
    return rows[best(heats, count, -np.inf)]
