import json

import pytest

from alsobuy.demo import Traffic
from alsobuy.evaluation.timeline import Timeline
from alsobuy.events.log import read_log
from alsobuy.settings import Settings


@pytest.fixture(scope="session")
def traffic():
    """About 4,000 events over 20 days, from shoppers who return."""
    return Traffic(seed=3, shoppers=150).past(visits=650, days=20, until=1_700_000_000_000)


@pytest.fixture(scope="session")
def log_of(tmp_path_factory):
    def write(events):
        path = tmp_path_factory.mktemp("log") / "events.jsonl"
        path.write_text("".join(json.dumps(event) + "\n" for event in events))
        return path

    return write


@pytest.fixture(scope="session")
def timeline_of(log_of):
    def read(events):
        with read_log([log_of(events)], Settings.of()) as log:
            return Timeline.of(log)

    return read


@pytest.fixture(scope="session")
def event():
    """`event("ann", "tea", 5)` is a view in the log's fifth minute."""

    def make(user, item, minute, **more):
        return {"user": user, "item": item, "ts": 1_700_000_000_000 + minute * 60_000, **more}

    return make
