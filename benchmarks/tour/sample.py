"""Ids to ask about and events to send, taken from the end of a log."""

import subprocess
import sys
import uuid
from collections import deque
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

from alsobuy import Settings
from alsobuy.events.batch import KINDS, RATING, USER, Events
from alsobuy.events.log import read_log
from benchmarks.timing import median_seconds

Timings = Iterator[tuple[str, float]]
_TAIL = 20_000


class Sample:
    def __init__(self, log: Path, state: Path) -> None:
        self.log, self.state = log, state
        with read_log([log], Settings.of()) as read:
            tail = Events.joined(deque(read.batches(_TAIL), maxlen=2))
        rows = zip(tail.shoppers, tail.items, tail.records[["kind", "ts"]].tolist(), strict=True)
        self._rows = [
            (key[len(USER) :], item, kind, ts) for key, item, (kind, ts) in rows if kind < RATING
        ]
        self.users = cycle([row[0] for row in self._rows[::-7]])
        self.items = cycle([row[1] for row in self._rows[::-7]])
        self._sent = 0

    def events(self, count: int) -> list[dict[str, Any]]:
        """The log's last events again, after its end and from new shoppers."""
        span, mark, events = self._rows[-1][3] - self._rows[0][3] + 1, uuid.uuid4().hex[:8], []
        for n in range(self._sent, self._sent + count):
            user, item, kind, ts = self._rows[n % len(self._rows)]
            later = ts + span * (1 + n // len(self._rows))
            events.append({"user": user + mark, "item": item, "type": KINDS[kind], "ts": later})
        self._sent += count
        return events


def command_seconds(*words: object, most: int = 3) -> float:
    line = [sys.executable, "-m", "alsobuy", *map(str, words)]
    return median_seconds(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL), most)
