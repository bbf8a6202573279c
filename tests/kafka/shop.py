"""What several of these tests do to an app."""

import json
import os
import re
import subprocess
import sys
import urllib.error
import urllib.request

from kafka import KafkaAdminClient

from benchmarks.stream.rig import PATIENCE

QUICK = {"member_timeout": 4, "update_interval": 0.5, "threads": 1, "size": 16, "epochs": 2}
START = 1_700_000_000_000


def command(app, *words, **changes):
    """An `alsobuy` command with the app's settings, run to its end."""
    return subprocess.run(
        [sys.executable, "-m", "alsobuy", *map(str, words)],
        env=os.environ | app.environment(**changes),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def create_topic(broker, name, partitions, **configs):
    admin = KafkaAdminClient(bootstrap_servers=broker.address)
    shape = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
    admin.create_topics({name: shape}, wait_for_metadata=True)
    admin.close()


def write_log(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def url_of(app, process):
    return app.until(lambda: re.search(r"dashboard on (\S+)", process.log), "the API")[1]


def call(url, body=None, method=None, key=None):
    """The status and the text of the response."""
    data = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} | (
        {"Authorization": f"Bearer {key}"} if key else {}
    )
    request = urllib.request.Request(url, data, headers, method=method)
    try:
        with urllib.request.urlopen(request, timeout=120) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def ask(url, body=None, method=None, key=None):
    status, text = call(url, body, method, key)
    assert status < 300, text
    return json.loads(text)


def items_of(answer):
    return [entry["item"] for entry in answer["items"]]
