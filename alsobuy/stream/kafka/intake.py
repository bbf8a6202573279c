"""From a fetched slice to the events that it holds for one partition's shoppers."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec
import numpy as np
from msgspec.structs import replace

from alsobuy.errors import SettingsError
from alsobuy.events.batch import IDENTIFY, Events
from alsobuy.events.decoder import Decoder
from alsobuy.events.refusals import Rejected
from alsobuy.settings import Settings
from alsobuy.stream.kafka.connection import EARLIEST, LATEST, Message, Record, now_ms
from alsobuy.stream.kafka.control import Founding
from alsobuy.stream.kafka.journal import Progress
from alsobuy.stream.kafka.routing import OUTSIDE, Parcel, homes
from alsobuy.stream.kafka.topics import Names
from alsobuy.stream.kafka.transport import Slice

SCHEMA = 1  # of the values on output topics
_SHOWN_BYTES = 1000  # of a rejected message


@dataclass(frozen=True)
class Arrival:
    progress: Progress  # once these events are committed
    own: Events = field(default_factory=lambda: Events.joined([]))
    foreign: Events = field(default_factory=lambda: Events.joined([]))
    rejected: list[Message] = field(default_factory=list)


def start_time(settings: Settings) -> int:
    """`start_from` in epoch ms, or as EARLIEST or LATEST. A time with no zone is in UTC."""
    text = settings.start_from
    if text in ("earliest", "latest"):
        return EARLIEST if text == "earliest" else LATEST
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise SettingsError(
            f"--from {text!r} is not earliest, latest or an ISO 8601 time"
        ) from None
    return max(0, int(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000))


def rejection(topic: str, partition: int, record: Record, reason: str) -> Message:
    raw = (record.value or b"")[:_SHOWN_BYTES].decode(errors="replace")
    return report_of(Rejected(f"{topic}[{partition}]@{record.offset}", reason[:_SHOWN_BYTES], raw))


def report_of(rejected: Rejected) -> Message:
    return rejected.place.encode(), encoded(rejected)


def encoded(value: msgspec.Struct) -> bytes:
    """As a value on an output topic."""
    return b'{"schema":%d,%b' % (SCHEMA, msgspec.json.encode(value)[1:])


def unpack_parcels(records: list[Record], progress: Progress) -> Arrival:
    received, rejected, batches = dict(progress.received), progress.rejected, []
    for record in records:
        parcel = Parcel.decode(record.value)
        if parcel.sender != OUTSIDE:
            if parcel.number <= received.get(parcel.sender, 0):
                continue
            received[parcel.sender] = parcel.number
        batches.append(parcel.events())
        rejected += parcel.rejected
    progress = replace(progress, received=received, rejected=rejected)
    return Arrival(progress, Events.joined(batches))


class Intake:
    def __init__(self, settings: Settings, founding: Founding, partition: int) -> None:
        self._decoder, self._inbox = Decoder(settings), Names(settings).inbox
        self._founding, self._partition = founding, partition

    def read(self, fetched: Slice, progress: Progress) -> Arrival:
        moved = progress.offsets.get(fetched.topic, {}) | {fetched.partition: fetched.end}
        progress = replace(progress, offsets=progress.offsets | {fetched.topic: moved})
        if fetched.topic == self._inbox:
            return unpack_parcels(fetched.records, progress)
        return self._messages(fetched, progress)

    def _messages(self, fetched: Slice, progress: Progress) -> Arrival:
        # A record's own time is the same whenever it is read, so a redone slice is dated the same.
        now, records = now_ms(), fetched.records
        arrivals = np.array([record.timestamp or now for record in records], np.int64)
        arrivals[(arrivals <= 0) | (arrivals > now)] = now
        decoded = self._decoder.decode([record.value for record in records], arrivals.tolist())
        events = decoded.events
        replayed = self._founding.replayed
        if replayed and fetched.topic not in self._founding.offsets:
            # What was on the topic at going live overlaps the log. Later arrivals are just late.
            covered = events.records["ts"] < replayed.clock.settled().now
            covered &= events.records["kind"] < IDENTIFY
            covered &= arrivals[decoded.sources] < self._founding.at
            if covered.any():
                events = events.take(np.flatnonzero(~covered))
        progress = replace(
            progress,
            rejected=progress.rejected + len(decoded.rejected),
            skipped=progress.skipped + decoded.skipped,
            redated=progress.redated + decoded.redated,
        )
        rejected = [
            rejection(fetched.topic, fetched.partition, records[n], reason)
            for n, reason in decoded.rejected
        ]
        here = homes(events.shoppers, self._founding.partitions) == self._partition
        if here.all():
            return Arrival(progress, events, rejected=rejected)
        own, foreign = events.take(np.flatnonzero(here)), events.take(np.flatnonzero(~here))
        return Arrival(progress, own, foreign, rejected)
