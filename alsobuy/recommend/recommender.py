"""RECOMMEND: from a request and a shopper's history to an answer. It changes nothing."""

from typing import Protocol

import numpy as np

from alsobuy.compiled import Array
from alsobuy.models.model import Model
from alsobuy.recommend.candidates import TRENDING
from alsobuy.recommend.context import question_of
from alsobuy.recommend.paper import PaperRecipe
from alsobuy.recommend.ranking import PICK, DefaultRecipe, Question
from alsobuy.recommend.reasons import REASONS
from alsobuy.recommend.request import Answer, Entry, Request
from alsobuy.recommend.trending import filled
from alsobuy.settings import Settings

_ALLOW_ALL = np.zeros(0, bool)


class ModelSource(Protocol):
    @property
    def model(self) -> Model: ...


class Recommender:
    def __init__(self, source: ModelSource, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self._timeout = int(settings.session_timeout * 1000)
        self._recipe: tuple[Model, DefaultRecipe | PaperRecipe] | None = None

    def answer(self, request: Request, history: Array, now: int) -> Answer:
        model = self._source.model
        if not model.size:
            return Answer([], True, model.name, now)
        question = question_of(request, history, now, self._timeout, model, _ALLOW_ALL)
        picks = filled(self._pick(model, question), question, model).tolist()
        entries = [
            Entry(
                model.item(row),
                round(score, 6),
                REASONS[source] if origin < 0 else REASONS[source].format(model.item(origin)),
            )
            for row, score, source, origin in picks
        ]
        fallback = question.kind != "trending" and all(pick[2] == TRENDING for pick in picks)
        return Answer(entries, fallback, model.name, now)

    def _pick(self, model: Model, question: Question) -> Array:
        if question.kind == "trending":
            return np.empty(0, PICK)
        if self._recipe is None or self._recipe[0] is not model:
            if "ranker" in model.arrays:
                self._recipe = model, DefaultRecipe(model, self._timeout)
            else:
                self._recipe = model, PaperRecipe(model, self._settings)
        return self._recipe[1].pick(question)
