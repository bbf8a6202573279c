"""Write a large made-up log for timing: popular items, clusters, and returning shoppers."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

_START, _DAYS, _CLUSTER, _SESSION = 1_700_000_000_000, 90, 200, 4


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG", help="the Parquet file to write")
    parser.add_argument("--events", type=int, default=30_000_000)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--shoppers", type=int, default=5_000_000)


def run(args: argparse.Namespace) -> dict[str, int]:
    random = np.random.default_rng(0)
    opens = random.random(args.events) < 1 / _SESSION
    session = opens.cumsum()
    sessions = int(session[-1]) + 1
    place = np.arange(args.events) - np.maximum.accumulate(
        np.where(opens, np.arange(args.events), 0)
    )
    starts = _START + np.sort(random.integers(0, _DAYS * 86_400_000, sessions))
    clusters = (random.random(sessions) ** 3 * max(args.items // _CLUSTER, 1)).astype(np.int64)
    within = (random.random(args.events) ** 2 * min(_CLUSTER, args.items)).astype(np.int64)
    log = pl.DataFrame(
        {
            "user": (random.permutation(sessions) % args.shoppers)[session],
            "item": clusters[session] * _CLUSTER + within,
            "ts": starts[session] + place * 30_000,
            "type": pl.Series(["view", "purchase"])[
                (random.random(args.events) < 0.03).astype(int)
            ],
        }
    )
    log.sort("ts").write_parquet(args.log)
    return {"events": len(log), "items": log["item"].n_unique(), "shoppers": log["user"].n_unique()}
