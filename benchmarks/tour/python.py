"""The methods of a `Shop`."""

import time
from itertools import islice
from pathlib import Path

from alsobuy import Request, Shop
from benchmarks.tail import Tail
from benchmarks.timing import Timings, median_seconds, seconds_of


def measure(tail: Tail, state: Path) -> Timings:
    def update() -> None:
        shop.add(next(batches))
        shop.update()

    users, items, started = tail.users, tail.items, time.perf_counter()
    with Shop(state) as shop:
        yield "open", time.perf_counter() - started
        batches = iter([tail.events(1000) for _ in range(21)])
        yield "first update", seconds_of(update)
        yield "add 1,000 events and update", median_seconds(update, 20)
        yield "add one event", median_seconds(lambda: shop.add(tail.events(1)), 500)
        shop.update()
        yield "personal", median_seconds(lambda: shop.recommend(user=next(users)), 2000)
        yield "similar", median_seconds(lambda: shop.recommend(item=next(items)), 2000)
        yield "trending", median_seconds(lambda: shop.recommend(kind="trending"), 2000)
        yield "k=1000", median_seconds(lambda: shop.recommend(user=next(users), k=1000), 100)
        requests = [Request(user) for user in islice(users, 10_000)]
        yield "recommend_all 10,000", median_seconds(lambda: shop.recommend_all(requests), 3)
        yield "shopper", median_seconds(lambda: shop.shopper(next(users)), 500)
        yield "vectors", median_seconds(shop.vectors, 3)
        started = time.perf_counter()
    yield "close", time.perf_counter() - started
