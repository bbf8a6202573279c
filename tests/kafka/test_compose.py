"""No image is built here. The file is validated, and its commands run on the local broker."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.stream.rig import Process
from scripts.kafka_broker import VERSION
from tests.kafka.shop import ask, call, url_of

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    if not shutil.which("docker-compose"):
        pytest.skip("install docker-compose (conda-forge has it); no Docker engine is needed")
    words = ["docker-compose", "config", "--format", "json"]
    return json.loads(subprocess.run(words, cwd=ROOT, check=True, capture_output=True).stdout)[
        "services"
    ]


def test_ports_are_on_loopback_and_kafka_is_the_tested_release(services):
    assert services["kafka"]["image"] == f"apache/kafka:{VERSION}"
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert len(ports) == 2 and {port["host_ip"] for port in ports} == {"127.0.0.1"}
    inside = services["app"]["environment"]["ALSOBUY_BROKER"]
    assert f"INSIDE://{inside}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_the_services_commands_make_keys_and_serve_the_demo_shop(services, app):
    local = {"0.0.0.0": "127.0.0.1", "8080": "0"}
    for name in ("app", "traffic"):
        words = [
            local.get(w, w).replace("/data", str(app.folder)) for w in services[name]["command"]
        ]
        command = [sys.executable, "-m", "alsobuy", *words]
        app.processes.append(Process(command, app.environment(), app.folder / name))
    url = url_of(app, app.processes[0])
    [key] = json.loads((app.folder / "keys.json").read_text())["admin"]

    app.until(lambda: not ask(f"{url}/v1/personal?user=shopper-1", key=key)["fallback"], "a list")
    assert ask(f"{url}/v1/catalog", key=key)
    assert call(f"{url}/v1/trending")[0] == call(f"{url}/internal/rows", ["u:shopper-1"])[0] == 401
    app.until(lambda: "shopper-1" in app.published(app.names.users), "a published list")
    assert key not in app.processes[0].log
