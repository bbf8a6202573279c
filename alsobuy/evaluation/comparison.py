"""Every method on one exam."""

import importlib.util
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from alsobuy.evaluation.baselines.counting import Covisits, OwnTop, Popular, Trending
from alsobuy.evaluation.baselines.matrix import Factorisation, Jaccard
from alsobuy.evaluation.cases import Exam
from alsobuy.evaluation.metrics import FEWEST_SHOPPERS
from alsobuy.evaluation.protocols import Answers, Method, answers_of
from alsobuy.evaluation.recipes import served, with_recipe
from alsobuy.evaluation.results import Results, results_of
from alsobuy.models.model import Model
from alsobuy.progress import progress_bar
from alsobuy.settings import Settings
from alsobuy.settings.model import RECIPES

log = logging.getLogger(__name__)
_FACTORISATION = "matrix factorisation"


@dataclass(frozen=True)
class Comparison:
    exam: Exam
    results: Results
    answers: dict[str, Answers]  # the first is the recipe under test
    model: Model  # that recipe's, at its last update


def compare(exam: Exam, settings: Settings, k: int, everything: bool) -> Comparison:
    """The recipe that `settings` names and the quick baselines, or else `everything`."""
    answers: dict[str, Answers] = {}

    def run(name: str, method: Method) -> None:
        log.info("Evaluating %s", name)
        with progress_bar(len(exam.timeline)) as bar:
            answers[name] = answers_of(method, exam, k, bar.update)

    with served(exam.timeline, settings) as tested:
        run(f"alsobuy {settings.recipe}", tested)
        model = tested.version.model
    for recipe in RECIPES if everything else ["default"]:
        if recipe != settings.recipe:
            with served(exam.timeline, with_recipe(settings, recipe)) as other:
                run(f"alsobuy {recipe}", other)

    recipes, notes = set(answers), []
    for name, build in _baselines(exam, settings, everything):
        if name == _FACTORISATION and not importlib.util.find_spec("implicit"):
            notes.append("Matrix factorisation was left out: pip install 'alsobuy[baselines]'.")
        else:
            run(name, build())
    if len({case.shopper for case in exam.steps}) < FEWEST_SHOPPERS:
        notes.append("Too few shoppers were tested to give intervals, so these figures say little.")
    if not everything:
        notes.append("--all adds the paper's recipes, and its systems as gensim fits them.")
    results = results_of(exam, answers, set(answers) - recipes, k, notes)
    return Comparison(exam, results, answers, model)


def _baselines(
    exam: Exam, settings: Settings, everything: bool
) -> Iterator[tuple[str, Callable[[], Method]]]:
    given = (exam.timeline, settings)
    yield "own top items", partial(OwnTop, *given)
    yield "co-visits", partial(Covisits, *given)
    yield "trending", partial(Trending, *given)
    yield "popular", partial(Popular, *given)
    yield "Jaccard", partial(Jaccard, *given)
    yield _FACTORISATION, partial(Factorisation, *given)
    if everything:
        from alsobuy.evaluation.baselines.vectors import ItemVectors, ShopperVector, fits

        word2vec, doc2vec = fits(exam.timeline.interest.before(exam.cut), settings)
        yield "gensim Word2vec items", partial(ItemVectors, *given, word2vec)
        yield "gensim Doc2vec items", partial(ItemVectors, *given, doc2vec)
        yield "gensim Doc2vec", partial(ShopperVector, *given, doc2vec)
