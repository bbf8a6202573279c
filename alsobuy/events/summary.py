"""Count what a log holds, for `alsobuy inspect`."""

from collections import Counter
from datetime import UTC, datetime

import msgspec
import polars as pl

from alsobuy.events.batch import IDENTIFY, KINDS, LONE_ORDER, RATING
from alsobuy.events.log import SHOPPER, Log
from alsobuy.events.refusals import Rejected

EXAMPLES = 5  # of each cause of rejection
_LENGTHS = {"1": 1, "2": 2, "3-5": 3, "6-10": 6, "11-50": 11, "over 50": 51}


class Summary(msgspec.Struct):
    """`events` are views, carts, purchases and ratings as read, `duplicates` among them."""

    columns: dict[str, dict[str, str]]
    events: int = 0
    duplicates: int = 0
    users: int = 0
    guest_orders: int = 0
    items: int = 0
    sessions: int = 0
    skipped: int = 0
    rejected: int = 0
    types: dict[str, int] = {}
    first: datetime | None = None
    last: datetime | None = None
    session_lengths: dict[str, int] = {}
    busiest: tuple[str, int] | None = None  # a shopper's key and number of events
    skipped_reasons: dict[str, int] = {}
    rejected_reasons: dict[str, int] = {}
    rejected_examples: list[Rejected] = []


def summarize(log: Log, timeout_ms: int) -> Summary:
    summary = Summary(
        log.columns,
        skipped=log.skipped.total(),
        rejected=log.rejected_count,
        skipped_reasons=dict(log.skipped.most_common()),
        rejected_reasons=dict(log.causes.most_common()),
        rejected_examples=_examples(log),
    )
    if not (parts := log.parts()):
        return summary
    everything = pl.concat(parts)
    kinds = everything.group_by("kind").len().sort("kind").collect(engine="streaming")
    summary.types = {KINDS[kind]: count for kind, count in kinds.rows()}
    events = everything.filter(pl.col("kind") < IDENTIFY).with_columns(shopper=SHOPPER)
    totals = events.select(
        pl.len(), pl.col("item").n_unique(), first=pl.min("ts"), last=pl.max("ts")
    )
    summary.events, summary.items, *span = totals.collect(engine="streaming").row(0)
    if summary.events:
        summary.first, summary.last = (datetime.fromtimestamp(ts / 1000, UTC) for ts in span)
        summary.session_lengths = dict.fromkeys(_LENGTHS, 0)
        # A share of the shoppers at a time, so that the memory needed stays that of one part.
        for n in range(len(parts)):
            share = events.filter(pl.col("shopper").hash() % len(parts) == n)
            _count_shoppers(share, timeout_ms, summary)
    return summary


def _count_shoppers(events: pl.LazyFrame, timeout: int, summary: Summary) -> None:
    shopper, order = pl.col("shopper"), pl.col("order")
    ordered = (order.is_not_null() & (pl.col("kind") != RATING)).alias("ordered")
    # SESSIONIZE's test: the same id and item, the same order, item and type, or all the same.
    by_id = pl.struct("shopper", "item", "id").hash()
    unless_ordered = pl.when(~ordered).then(pl.struct("ts", "rating", "id").hash())
    by_content = pl.struct("shopper", "item", "kind", "order", unless_ordered).hash()
    table = (
        events.select("ts", shopper, has_id=pl.col("id").is_not_null(), a=by_id, b=by_content)
        .sort("ts", maintain_order=True)
        .collect(engine="streaming")
    )
    fresh = table.filter(
        (~pl.col("has_id") | pl.col("a").is_first_distinct()) & pl.col("b").is_first_distinct()
    )
    summary.duplicates += len(table) - len(fresh)

    counts = fresh.group_by("shopper").len()
    users = counts.filter(~shopper.str.starts_with(LONE_ORDER))
    summary.users += len(users)
    summary.guest_orders += len(counts) - len(users)
    for key, count in users.top_k(1, by=["len", "shopper"]).rows():
        if summary.busiest is None or (count, key) > summary.busiest[::-1]:
            summary.busiest = key, count

    opens = ((shopper != shopper.shift()) | (pl.col("ts").diff() > timeout)).fill_null(True)
    by_shopper = fresh.select(shopper.hash(), "ts").sort("shopper", maintain_order=True)
    lengths = by_shopper.select(opens.cum_sum().rle().struct["len"]).to_series()
    summary.sessions += len(lengths)
    bands = pl.Series(list(_LENGTHS.values())).search_sorted(lengths.cast(pl.Int64), "right")
    for band, count in bands.value_counts().rows():
        summary.session_lengths[list(_LENGTHS)[band - 1]] += count


def _examples(log: Log) -> list[Rejected]:
    examples, seen = [], Counter[str]()
    for rejected in log.rejected:
        cause = rejected.reason.partition(":")[0]
        seen[cause] += 1
        if seen[cause] <= EXAMPLES:
            examples.append(rejected)
    return examples
