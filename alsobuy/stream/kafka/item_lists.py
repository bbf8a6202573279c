"""Publishing items' lists and the trending list, when they change. Partition 0's owner does it."""

import asyncio
import time
from collections.abc import Callable, Iterable

import msgspec

from alsobuy.recommend.request import Answer, Request
from alsobuy.sessions.rows import NO_EVENTS
from alsobuy.stream.kafka.connection import Connection, Message
from alsobuy.stream.kafka.intake import encoded
from alsobuy.stream.kafka.journal import Refreshing
from alsobuy.stream.kafka.lists import AT_ONCE, Lists, digest, holding

_ROUND_SECONDS = 5  # at least, between two lists for one item
_NEIGHBOURS = 5
TRENDING_KEY = b"trending"


class ItemValue(msgspec.Struct):
    similar: Answer
    together: Answer


class ItemLists:
    """The topic itself says what was published, so a crash or a move loses nothing."""

    def __init__(self, connection: Connection, lists: Lists) -> None:
        self._connection, self._lists = connection, lists
        self._published: dict[str, bytes] = {}  # digests
        self._trending: bytes | None = None
        self._urgent: set[str] = set()  # new items, and those whose lists hold a hidden one
        self._unlearned: set[str] = set()  # items whose list is only a fallback so far
        self._neighbours: set[str] = set()  # of new items
        self._round: set[str] = set()
        self._next_round: set[str] = set()
        self._round_began, self._hidings = 0.0, 0
        self._last, self._rollbacks = Refreshing(), lists.rollbacks

    async def run(self, now: Callable[[], int]) -> None:
        await self._read_published()
        await self._lists.products.loaded.wait()
        while True:
            if self._lists.reader.model.events and self._plan():
                await self._publish_trending(now())
            waiting = self._urgent or self._neighbours or self._round
            items = [waiting.pop() for _ in range(min(AT_ONCE // 2, len(waiting)))]
            await self._connection.send_all(
                self._connection.names.items, self._changes(items, now())
            )
            pause = self._lists.reserve(2 * len(items)) - time.monotonic() if items else 0.1
            await asyncio.sleep(pause)

    async def _read_published(self) -> None:
        async for record in self._connection.read_topic(self._connection.names.items):
            if record.value is None:
                self._published.pop(record.key.decode(), None)
            else:
                value = msgspec.json.decode(record.value, type=ItemValue)
                self._published[record.key.decode()] = digest(value.similar, value.together)
            await asyncio.sleep(0)

    def _plan(self) -> bool:
        """Queue what may have changed, new items first. Returns whether anything may have."""
        lists, model = self._lists, self._lists.reader.model
        changed, lists.changed_items = lists.changed_items, set()
        self._urgent |= set(filter(self._is_new, changed))
        self._urgent.update(holding(self._published, lists.products.hidden_since(self._hidings)))
        self._hidings = lists.products.hidings
        self._next_round |= changed
        everything = lists.rollbacks != self._rollbacks or lists.outdates(self._last, model.size)
        if everything:
            self._last, self._rollbacks = lists.stamp(), lists.rollbacks
            self._next_round.update(self._published, map(model.item, range(model.size)))
        rested = time.monotonic() - self._round_began > _ROUND_SECONDS
        if everything or (rested and self._next_round and not self._round):
            self._round |= self._next_round
            self._next_round, self._round_began = set(), time.monotonic()
        return everything or bool(changed)

    def _is_new(self, item: str) -> bool:
        return item not in self._published or item in self._unlearned

    def _changes(self, items: Iterable[str], now: int) -> list[Message]:
        messages: list[Message] = []
        for item in items:
            if self._lists.reader.model.row(item) < 0:
                self._unlearned.discard(item)
                if self._published.pop(item, None) is not None:
                    messages.append((item.encode(), None))
                continue
            similar, together = (
                self._lists.recommender.answer(request, NO_EVENTS, now)
                for request in (Request(item=item), Request(item=item, kind="together"))
            )
            if (
                self._is_new(item) and not similar.fallback
            ):  # its neighbours are the likeliest to list it
                self._neighbours.update(entry.item for entry in similar.items[:_NEIGHBOURS])
            (self._unlearned.add if similar.fallback else self._unlearned.discard)(item)
            if (listed := digest(similar, together)) != self._published.get(item):
                self._published[item] = listed
                messages.append((item.encode(), encoded(ItemValue(similar, together))))
        return messages

    async def _publish_trending(self, now: int) -> None:
        answer = self._lists.recommender.answer(Request(kind="trending"), NO_EVENTS, now)
        if (listed := digest(answer)) != self._trending:
            self._trending = listed
            message = (TRENDING_KEY, encoded(answer))
            await self._connection.send_all(self._connection.names.trending, [message])
