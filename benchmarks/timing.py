"""Wall-clock time."""

import statistics
import time
from collections.abc import Callable

_ENOUGH_SECONDS = 5


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work: Callable[[], object], most: int) -> float:
    """Of `most` runs, or of fewer if they are slow."""
    times = [seconds_of(work)]
    while len(times) < most and sum(times) < _ENOUGH_SECONDS:
        times.append(seconds_of(work))
    return statistics.median(times)
