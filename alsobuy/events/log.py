"""Read log files into events in time order."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from alsobuy.events.batch import KINDS, LONE_ORDER, USER, VISITOR, Events
from alsobuy.events.decoder import Rejected
from alsobuy.settings import Settings


class Log:
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self.rejected: list[Rejected] = []
        self.rejected_count = 0
        self.skipped: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._frame = self._frame.clear()

    def __len__(self) -> int:
        return len(self._frame)

    def batches(self, size: int) -> Iterator[Events]:
        for part in self._frame.iter_slices(size):
            yield Events.of(*(column.to_list() for column in part))

    def messages(self) -> Iterator[tuple[bytes, bytes]]:
        names = {USER: "user", VISITOR: "anonymous_id", LONE_ORDER: "order"}
        for shopper, item, kind, ts, id_, order, rating in self._frame.iter_rows():
            value = {"item": item, "type": KINDS[kind], "ts": ts, "id": id_, "order": order}
            value |= {names[shopper[:2]]: shopper[2:], "rating": rating or None}
            given = {name: field for name, field in value.items() if field is not None}
            yield shopper[2:].encode(), msgspec.json.encode(given)

    def ratings(self) -> tuple[list[str], list[str], NDArray[np.float32]]:
        rated = self._frame.filter(pl.col("kind") == KINDS.index("rating"))
        return rated["shopper"].to_list(), rated["item"].to_list(), rated["rating"].to_numpy()


def read_table(path: Path) -> pl.DataFrame:
    if ".parquet" in path.suffixes:
        return pl.read_parquet(path)
    if ".jsonl" in path.suffixes:
        return pl.read_ndjson(path, infer_schema_length=None)
    return pl.read_csv(path, infer_schema=False)


def read_log(paths: Sequence[Path], settings: Settings) -> Log:
    frames = [_events(read_table(path)) for path in paths]
    return Log(pl.concat(frames).sort("ts", maintain_order=True))


def _events(table: pl.DataFrame) -> pl.DataFrame:
    def text(name: str) -> pl.Expr:
        return (pl.col(name) if name in table.columns else pl.lit(None)).cast(pl.String)

    implied = (
        pl.when(text("order").is_not_null())
        .then(pl.lit("purchase"))
        .when(text("rating").is_not_null())
        .then(pl.lit("rating"))
        .otherwise(pl.lit("view"))
    )
    kinds = {name: n for n, name in enumerate(KINDS)} | {"click": 0}
    return table.select(
        shopper=pl.coalesce(
            USER + text("user"), VISITOR + text("anonymous_id"), LONE_ORDER + text("order")
        ),
        item=text("item"),
        kind=pl.coalesce(text("type"), implied).replace_strict(kinds),
        ts=pl.coalesce(
            text("ts").cast(pl.Int64, strict=False),
            text("ts").str.to_datetime("%+", strict=False).dt.epoch("ms"),
            pl.int_range(pl.len()) + 10**12,
        ),
        id=text("id"),
        order=text("order"),
        rating=text("rating").cast(pl.Float32).fill_null(0),
    ).drop_nulls(["shopper", "item"])
