from dataclasses import replace

import pytest

from alsobuy import Shop
from alsobuy.evaluation.cases import cut_of, exam_of
from alsobuy.evaluation.protocols import Lists, answers_of
from alsobuy.evaluation.recipes import served, with_recipe
from alsobuy.recommend.request import Request
from alsobuy.sessions.clock import DAY
from alsobuy.settings import Settings

SETTINGS = Settings.of(threads=1)


class Witness:
    """Its list is the time up to which it had learned at its last update."""

    paces = ("live", "daily", "once")

    def learn(self, until):
        self.learned = until

    def update(self):
        self.known = self.learned

    def lists(self, case, k):
        return Lists([self.known], [])


@pytest.fixture(scope="module")
def exam(traffic, timeline_of):
    timeline = timeline_of(traffic)
    return exam_of(timeline, cut_of(timeline), SETTINGS, 10_000)


def known_at(exam, pace):
    lists = answers_of(Witness(), exam, 1).steps[pace]
    return [(got.every[0], case.time) for got, case in zip(lists, exam.steps, strict=True)]


def test_a_live_model_is_never_ahead_and_at_most_one_update_behind(exam):
    position = exam.timeline.position
    behind = [position(time) - position(known) for known, time in known_at(exam, "live")]
    assert min(behind) == 0
    assert 20 < max(behind) < 40


def test_a_frozen_model_is_renewed_each_day_from_the_cut(exam):
    asked = known_at(exam, "daily")
    assert all(0 <= time - known < DAY and (known - exam.cut) % DAY == 0 for known, time in asked)
    assert len({known for known, _ in asked}) > 2


def test_the_split_and_a_model_fitted_once_stop_at_the_cut(exam):
    answers = answers_of(Witness(), exam, 1)
    assert {got.every[0] for got in answers.shoppers + answers.steps["once"]} == {exam.cut}


def test_progress_adds_up_to_the_log(exam):
    passed = []
    answers_of(Witness(), exam, 1, passed.append)
    assert sum(passed) == len(exam.timeline)


def test_a_list_does_not_depend_on_which_cases_were_sampled(exam):
    def live(exam):
        with served(exam.timeline, SETTINGS) as method:
            return answers_of(method, exam, 10).steps["live"]

    assert live(replace(exam, shoppers=[], steps=exam.steps[::7])) == live(exam)[::7]


def test_the_splits_lists_are_those_of_a_shop_that_replayed_the_training_part(
    exam, traffic, log_of, tmp_path
):
    with served(exam.timeline, SETTINGS) as method:
        evaluated = answers_of(method, replace(exam, steps=[]), 10).shoppers
    with Shop(tmp_path / "state", SETTINGS) as shop:
        shop.replay(log_of([event for event in traffic if event["ts"] < exam.cut]))
        for case, lists in zip(exam.shoppers, evaluated, strict=True):
            request, history = Request(k=10, exclude="none"), shop.history(case.shopper)
            answer = shop.recommender.answer(request, history, exam.cut)
            named = exam.timeline.item_names.texts[lists.every]
            assert [entry.item for entry in answer.items] == list(named)


def test_another_recipe_keeps_the_general_settings_and_its_own_vector_ones():
    other = with_recipe(Settings.of(size=16, session_timeout=60), "paper-doc2vec")
    assert (other.recipe, other.size, other.session_timeout) == ("paper-doc2vec", 300, 60)
