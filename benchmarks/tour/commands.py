"""Commands, each from its start to its exit."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from alsobuy import Shop
from benchmarks.tail import Tail
from benchmarks.timing import Timings, command_seconds


def measure(tail: Tail, state: Path) -> Timings:
    stored, user = ("--state", state), ("--user", next(tail.users))
    with TemporaryDirectory() as folder:
        asked = ({"user": user} for user in islice(tail.users, 10_000))
        requests = _written(Path(folder, "requests.jsonl"), asked)
        events = _written(Path(folder, "events.jsonl"), tail.events(1000))
        yield "--help", command_seconds("--help")
        yield "inspect", command_seconds("inspect", tail.log)
        yield "recommend", command_seconds("recommend", *stored, *user, most=5)
        yield "recommend 10,000", command_seconds("recommend", *stored, "--requests", requests)
        yield "versions", command_seconds("versions", *stored)
        yield "export", command_seconds("export", Path(folder, "vectors"), *stored)
        yield "shopper show", command_seconds("shopper", "show", *stored, *user)
        yield "shopper delete", command_seconds("shopper", "delete", *stored, *user, most=1)
        yield "replay 1,000 more", command_seconds("replay", events, *stored, most=1)


def with_catalogue(tail: Tail, state: Path) -> Timings:
    with Shop(state, read_only=True) as shop, TemporaryDirectory() as folder:
        model, stored = shop.versions.model, ("--state", state)
        records = (
            {"item": item, "title": f"Item {item}", "categories": [f"c{n % 100}"], "price": n % 50}
            for n, item in enumerate(map(model.item, range(model.size)))
        )
        file = _written(Path(folder, "catalog.jsonl"), records)
        yield "catalog", command_seconds("catalog", file, *stored, most=1)
    asking = ("recommend", *stored, "--user", next(tail.users))
    yield "recommend", command_seconds(*asking)
    yield "recommend in a category", command_seconds(*asking, "--categories", "c1")


def _written(path: Path, lines: Iterable[object]) -> Path:
    path.write_bytes(msgspec.json.Encoder().encode_lines(lines))
    return path
