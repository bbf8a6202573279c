import json
import subprocess
import sys
from urllib.parse import unquote

import pytest
from gensim.models import KeyedVectors

from alsobuy.cli.main import COMMANDS, main

ODD = 'a "b",/#%20 c'
LOG = "user,item,ts\n" + "".join(
    f"{user},{item},{1_700_000_000 + 10 * user + n}\n"
    for user in range(30)
    for n, item in enumerate(["tent", '"a ""b"",/#%20 c"', "stove"])
)


@pytest.fixture
def run(capfd):
    def run(*words):
        status = main([str(word) for word in words])
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def state(tmp_path, run):
    (tmp_path / "log.csv").write_text(LOG + "7,tent,yesterday\n")
    status, printed, _ = run("replay", tmp_path / "log.csv", "--state", tmp_path / "state")
    assert (status, json.loads(printed)["events"], json.loads(printed)["rejected"]) == (0, 90, 1)
    return tmp_path / "state"


def test_a_bad_row_is_kept_with_its_place_and_reason(state):
    rejected = json.loads((state / "rejected.jsonl").read_text())
    assert "92" in rejected["place"]
    assert "yesterday" in rejected["reason"]


def test_requests_get_an_answer_a_line_in_order(state, run, tmp_path):
    path = tmp_path / "requests.jsonl"
    path.write_text('{"item": "tent", "k": 1}\r\n\r\n{"user": 3, "k": 2}\r\n', encoding="utf-8-sig")
    _, printed, _ = run("recommend", "--state", state, "--requests", path)
    first, second = map(json.loads, printed.splitlines())
    assert [entry["item"] for entry in first["items"]] == [ODD]
    assert (len(second["items"]), second["fallback"]) == (2, False)


def test_a_bad_request_is_named_by_its_line_before_anything_is_printed(state, run, tmp_path):
    (tmp_path / "requests.jsonl").write_text('{"item": "tent"}\n{"usr": "1"}\n')
    status, printed, said = run(
        "recommend", "--state", state, "--requests", tmp_path / "requests.jsonl"
    )
    assert (status, printed) == (1, "")
    assert "line 2" in said
    assert "usr" in said


@pytest.mark.parametrize(
    "command", [["recommend"], ["replay", "no.csv"], ["ratings", "fit", "no.csv"]]
)
def test_a_missing_state_or_log_is_one_line_and_leaves_no_folder(tmp_path, run, command):
    status, _, said = run(*command, "--state", tmp_path / "state")
    assert (status, len(said.splitlines())) == (1, 1)
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("binary", [False, True])
def test_exported_vectors_load_in_gensim(state, run, tmp_path, binary):
    run("export", tmp_path / "vectors", "--state", state, *["--binary"][:binary])
    vectors = KeyedVectors.load_word2vec_format(tmp_path / "vectors", binary=binary)
    assert {unquote(key) for key in vectors.index_to_key} == {"tent", "stove", ODD}


def test_a_rollback_serves_the_earlier_version_until_it_is_unpinned(state, run, tmp_path):
    (tmp_path / "more.csv").write_text("user,item,ts\n1,tarp,1700001000\n")
    run("replay", tmp_path / "more.csv", "--state", state)
    assert "pinned" in run("versions", "--state", state, "--rollback")[1]
    assert "tarp" not in run("recommend", "--state", state)[1]
    assert "pinned" not in run("versions", "--state", state, "--unpin")[1]
    assert "tarp" in run("recommend", "--state", state)[1]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_loads_no_heavy_library(command):
    words = [sys.executable, "-X", "importtime", "-m", "alsobuy", command, "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith(f"usage: alsobuy {command}")
    assert not loaded & {"numpy", "polars", "numba", "faust", "aiohttp"}
