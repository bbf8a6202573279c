"""Commands, each from its start to its exit."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from alsobuy import Shop
from benchmarks.tour.sample import Sample, Timings, command_seconds


def measure(sample: Sample) -> Timings:
    state, user = ("--state", sample.state), ("--user", next(sample.users))
    with TemporaryDirectory() as folder:
        asked = ({"user": user} for user in islice(sample.users, 10_000))
        requests = _written(Path(folder, "requests.jsonl"), asked)
        events = _written(Path(folder, "events.jsonl"), sample.events(1000))
        yield "--help", command_seconds("--help")
        yield "inspect", command_seconds("inspect", sample.log)
        yield "recommend", command_seconds("recommend", *state, *user, most=5)
        yield "recommend 10,000", command_seconds("recommend", *state, "--requests", requests)
        yield "versions", command_seconds("versions", *state)
        yield "export", command_seconds("export", Path(folder, "vectors"), *state)
        yield "shopper show", command_seconds("shopper", "show", *state, *user)
        yield "shopper delete", command_seconds("shopper", "delete", *state, *user, most=1)
        yield "replay 1,000 more", command_seconds("replay", events, *state, most=1)


def with_catalogue(sample: Sample) -> Timings:
    with Shop(sample.state, read_only=True) as shop, TemporaryDirectory() as folder:
        model, state = shop.versions.model, ("--state", sample.state)
        records = (
            {"item": item, "title": f"Item {item}", "categories": [f"c{n % 100}"], "price": n % 50}
            for n, item in enumerate(map(model.item, range(model.size)))
        )
        file = _written(Path(folder, "catalog.jsonl"), records)
        yield "catalog", command_seconds("catalog", file, *state, most=1)
    asking = ("recommend", *state, "--user", next(sample.users))
    yield "recommend", command_seconds(*asking)
    yield "recommend in a category", command_seconds(*asking, "--categories", "c1")


def _written(path: Path, lines: Iterable[object]) -> Path:
    path.write_bytes(msgspec.json.Encoder().encode_lines(lines))
    return path
