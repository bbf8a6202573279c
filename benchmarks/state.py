"""What a replayed state costs to use: `--help`, one `recommend`, and a model update.

An update is 1,000 events learned, published and served. They are the log's last ones, again and
from new shoppers. Each figure is a median. The state is changed, so give this a copy.
"""

import argparse
import statistics
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from alsobuy import Settings, Shop
from alsobuy.events.batch import USER, Events
from alsobuy.events.log import read_log
from benchmarks.timing import seconds_of

_UPDATES = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument("--state", type=Path, required=True, help="a replay of that log")


def run(args: argparse.Namespace) -> dict[str, float]:
    with read_log([args.log], Settings.of()) as log:
        batches = deque(log.batches(1000), maxlen=_UPDATES)
    user = batches[-1].shoppers[-1].removeprefix(USER)

    def command(*words: str) -> float:
        line = [sys.executable, "-m", "alsobuy", *words]
        return _median_seconds([partial(subprocess.run, line, check=True, capture_output=True)] * 5)

    figures = {
        "help_seconds": command("--help"),
        "recommend_seconds": command("recommend", "--state", str(args.state), "--user", user),
    }
    with Shop(args.state) as shop:
        later = shop.now - int(batches[0].records["ts"][0])

        def update(events: Events) -> None:
            events.records["ts"] += later
            shop.ingest(
                Events([f"{key}+" for key in events.shoppers], events.items, events.records)
            )
            shop.update()

        figures["update_seconds"] = _median_seconds(partial(update, each) for each in batches)
        return {"items": shop.versions.model.size} | {k: round(v, 3) for k, v in figures.items()}


def _median_seconds(works: Iterable[Callable[[], object]]) -> float:
    return statistics.median(map(seconds_of, works))
