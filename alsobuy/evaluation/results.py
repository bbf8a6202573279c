"""An evaluation's figures, as they are written to JSON."""

from collections.abc import Mapping

import msgspec
import numpy as np

from alsobuy.evaluation.cases import Case, Exam
from alsobuy.evaluation.metrics import REPLAY_METRICS, SPLIT_METRICS, Estimate, Marks
from alsobuy.evaluation.protocols import Answers, Pace, last_updates

FORMAT = 1
_PERIODS, _FEWEST_IN_PERIOD = 12, 100


class Row(msgspec.Struct, frozen=True):
    method: str
    model: Pace | None  # None in the time split, where every model stops at the cut
    figures: dict[str, Estimate | None]  # None where no case counts


class Lead(msgspec.Struct, frozen=True):
    """How far the first method is ahead of a rival, case by case."""

    metric: str
    over: str
    by: Estimate


class Section(msgspec.Struct, frozen=True):
    """One protocol. Its first row is the recipe under test."""

    cases: int
    eligible: int  # before sampling
    rows: list[Row]
    leads: list[Lead]


class Results(msgspec.Struct, frozen=True):
    """Times are epoch milliseconds."""

    events: int
    shoppers: int
    items: int
    start: int
    test_from: int
    end: int
    k: int
    split: Section
    replay: Section
    model_age: dict[Pace, float]  # median seconds from the last update to a step
    periods: list[int]  # the starts of stretches with equally many steps
    hr_over_time: dict[str, list[float]]
    notes: list[str]
    format: int = FORMAT


def label(method: str, pace: Pace | None) -> str:
    words = {"daily": ", frozen for a day", "once": ", fitted once"}
    return method + words.get(pace or "", "")


def results_of(
    exam: Exam, answers: Mapping[str, Answers], baselines: set[str], k: int, notes: list[str]
) -> Results:
    """The first of `answers` is the recipe under test."""
    events = exam.timeline.interest
    items = len(np.unique(events.items))
    split: dict[tuple[str, Pace | None], Marks] = {
        (name, None): Marks(exam.shoppers, own.shoppers, k)
        for name, own in answers.items()
        if exam.shoppers
    }
    replay: dict[tuple[str, Pace | None], Marks] = {
        (name, pace): Marks(exam.steps, lists, k)
        for name, own in answers.items()
        for pace, lists in own.steps.items()
    }
    times = np.array([case.time for case in exam.steps])
    periods = np.array_split(np.arange(len(times)), _period_count(exam.steps))
    paces: tuple[Pace, ...] = ("live", "daily")
    return Results(
        events=len(events),
        shoppers=len(np.unique(events.shoppers)),
        items=items,
        start=int(events.times[0]),
        test_from=exam.cut,
        end=int(events.times[-1]),
        k=k,
        split=Section(
            len(exam.shoppers),
            exam.eligible_shoppers,
            _rows(split, list(SPLIT_METRICS), items),
            _leads(split, baselines, ["hits", "new_hits"]),
        ),
        replay=Section(
            len(exam.steps),
            exam.eligible_steps,
            _rows(replay, list(REPLAY_METRICS), items),
            _leads(replay, baselines, ["hr", "ndcg", "new_hr"]) + _worth_of_streaming(replay),
        ),
        model_age={p: float(np.median(times - last_updates(exam, p))) / 1000 for p in paces},
        periods=[int(times[period[0]]) for period in periods],
        hr_over_time={
            label(*key): [float(hr[period].mean()) for period in periods]
            for key, marks in replay.items()
            for hr in [marks.values("hr")]
        },
        notes=notes,
    )


_Marked = Mapping[tuple[str, Pace | None], Marks]


def _period_count(steps: list[Case]) -> int:
    return min(max(len(steps) // _FEWEST_IN_PERIOD, 1), _PERIODS)


def _rows(marked: _Marked, metrics: list[str], items: int) -> list[Row]:
    return [
        Row(
            *key,
            {metric: marks.mean(metric) for metric in metrics}
            | {"catalogue_coverage": Estimate(marks.items_listed / items)},
        )
        for key, marks in marked.items()
    ]


def _leads(marked: _Marked, baselines: set[str], metrics: list[str]) -> list[Lead]:
    """Over the baseline that does best on each metric."""
    leads = []
    for metric in metrics:
        over = [
            Lead(metric, label(*key), lead)
            for key, marks in marked.items()
            if key[0] in baselines and (lead := next(iter(marked.values())).lead(marks, metric))
        ]
        leads += sorted(over, key=lambda lead: lead.by.value)[:1]
    return leads


def _worth_of_streaming(marked: _Marked) -> list[Lead]:
    name, _ = next(iter(marked))
    lead = marked[name, "live"].lead(marked[name, "daily"], "hr")
    return [Lead("hr", label("itself", "daily"), lead)] if lead else []
