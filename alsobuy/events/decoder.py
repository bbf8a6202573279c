"""Turn JSON messages, from Kafka or HTTP, into events."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
import numpy as np
from numpy.typing import NDArray

from alsobuy.events.batch import DELETE, IDENTIFY, KINDS, LONE_ORDER, USER, VISITOR, Events
from alsobuy.settings import Settings


class Rejected(msgspec.Struct):
    place: str
    reason: str
    raw: str


@dataclass(frozen=True)
class Decoded:
    events: Events
    sources: NDArray[np.intp]
    rejected: list[tuple[int, str]]
    skipped: int
    redated: int


class _Message(msgspec.Struct):
    user: str | int | None = None
    anonymous_id: str | int | None = None
    item: str | int | None = None
    type: str | None = None
    ts: int | datetime | None = None
    id: str | int | None = None
    order: str | int | None = None
    rating: float | None = None


class Decoder:
    def __init__(self, settings: Settings) -> None:
        self._parse = msgspec.json.Decoder(_Message).decode

    def decode(self, messages: Sequence[bytes | None], arrivals: Sequence[int]) -> Decoded:
        rows, rejected, skipped, redated = [], [], 0, 0
        for n, (message, arrival) in enumerate(zip(messages, arrivals, strict=True)):
            try:
                m = self._parse(message or b"")
                name = m.type or ("purchase" if m.order else "rating" if m.rating else "view")
                kind = KINDS.index("view" if name == "click" else name)
            except ValueError as error:
                rejected.append((n, str(error)))
                continue
            ts = arrival if m.ts is None else m.ts
            if isinstance(ts, datetime):
                ts = int(ts.replace(tzinfo=ts.tzinfo or UTC).timestamp() * 1000)
            if ts > arrival + 3_600_000:
                ts, redated = arrival, redated + 1
            named = [(USER, m.user), (VISITOR, m.anonymous_id), (LONE_ORDER, m.order)]
            keys = [f"{prefix}{value}" for prefix, value in named if value is not None]
            if not keys:
                skipped += 1
                continue
            if m.item is None and kind < IDENTIFY:
                rejected.append((n, "no item"))
                continue
            if m.user is not None and m.anonymous_id is not None:
                rows.append((keys[1], keys[0], IDENTIFY, ts, "", "", 0.0, n))
            if kind != IDENTIFY:
                item = "" if kind == DELETE else str(m.item)
                tags = str(m.id or ""), str(m.order or "")
                rows.append((keys[0], item, kind, ts, *tags, m.rating or 0.0, n))
        *columns, sources = [list(column) for column in zip(*rows, strict=True)] or [[]] * 8
        return Decoded(Events.of(*columns), np.array(sources, np.intp), rejected, skipped, redated)
