"""Wall-clock time."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

Timings = Iterator[tuple[str, float]]  # what was timed, and its seconds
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


def command_seconds(*words: object, most: int = 3) -> float:
    line = [sys.executable, "-m", "alsobuy", *map(str, words)]
    return median_seconds(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL), most)
