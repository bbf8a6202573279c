"""The docs' examples run, and their links lead somewhere. The Kafka ones run in tests/kafka."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from alsobuy.demo import Traffic
from scripts.settings_page import page

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(name, opening):
    """The page's code block that holds this text."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / name).read_text(), re.S | re.M)
    [found] = [text for text in blocks if opening in text]
    return found


@pytest.fixture
def shell(tmp_path):
    pl.DataFrame(Traffic().past(1000), infer_schema_length=None).write_csv(tmp_path / "events.csv")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(script, program=("bash", "-e")):
        done = subprocess.run(
            [*program, "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "no_proxy": "localhost"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_readmes_path_from_a_log_to_lists(shell, tmp_path):
    printed = shell(block("README.md", "alsobuy inspect"))
    assert "alsobuy default" in printed
    assert "  1  " in printed
    assert "tent" in shell(block("README.md", "from alsobuy import"), [sys.executable])
    assert "vectors of 32 dimensions" in shell(block("docs/recipes.md", "alsobuy export"))


def test_the_readmes_demo_output_is_of_the_demo(shell):
    heading, first = block("README.md", "Bought with").splitlines()[:2]
    printed = shell("alsobuy demo --print").partition(heading)[2]
    assert first.split()[1] in printed


def test_the_api_page(shell, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = block("docs/api.md", "alsobuy serve --state shop\n").strip()
    asking = block("docs/api.md", "/v1/events -d").replace("8080", str(port))
    printed = shell(
        f"{serve} --port {port} & server=$!; trap 'kill $server; wait' EXIT\n"
        f"until curl -s localhost:{port}/healthz; do kill -0 $server; sleep 0.2; done\n{asking}"
    )
    assert '"accepted":2' in printed
    assert printed.count('"fallback"') == 2
    assert "stove" in shell(block("docs/api.md", "alsobuy shopper show"))
    assert "stove" in shell(block("docs/api.md", "from alsobuy import"), [sys.executable])


def test_the_ratings_page(shell):
    assert "unknown shopper" in shell(block("docs/ratings.md", "printf"))
    assert "known" in shell(block("docs/ratings.md", "from alsobuy import"), [sys.executable])


def test_the_events_page_shows_what_inspect_prints(shell):
    script, _, shown = block("docs/events.md", "$ alsobuy inspect").partition(
        "inspect orders.csv\n"
    )
    assert shell(script.replace("$ ", "") + "inspect orders.csv") == shown


def test_the_configuration_page_is_current():
    assert (ROOT / "docs" / "configuration.md").read_text() == page()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_to_files_and_headings(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
