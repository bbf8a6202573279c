"""Ids to ask about and events to send, taken from the end of a log."""

import uuid
from collections import deque
from itertools import cycle
from pathlib import Path
from typing import Any

from alsobuy import Settings
from alsobuy.events.batch import KINDS, RATING, USER, Events
from alsobuy.events.log import read_log

_LEAST = 50_000  # events, if the log has that many


class Tail:
    def __init__(self, log: Path) -> None:
        with read_log([log], Settings.of()) as read:
            tail = Events.joined(deque(read.batches(_LEAST), maxlen=2))
        rows = zip(tail.shoppers, tail.items, tail.records[["kind", "ts"]].tolist(), strict=True)
        self._rows = [
            (key[len(USER) :], item, kind, ts) for key, item, (kind, ts) in rows if kind < RATING
        ]
        self.log, self._mark, self._sent = log, uuid.uuid4().hex[:8], 0
        self.users = cycle([row[0] for row in self._rows[::-7]])
        self.items = cycle([row[1] for row in self._rows[::-7]])

    def events(self, count: int) -> list[dict[str, Any]]:
        """The next of those events again, after the log's end and from new shoppers."""
        span, events = self._rows[-1][3] - self._rows[0][3] + 1, []
        for n in range(self._sent, self._sent + count):
            lap, at = divmod(n, len(self._rows))
            user, item, kind, ts = self._rows[at]
            user, ts = f"{self._mark}{lap}-{user}", ts + span * (lap + 1)
            events.append({"user": user, "item": item, "type": KINDS[kind], "ts": ts})
        self._sent += count
        return events
