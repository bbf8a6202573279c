import subprocess
import sys
from pathlib import Path

import pytest

schemathesis = pytest.importorskip("schemathesis", reason="pip install schemathesis")

# The schema cannot say which cursors or ids are sound, and a batch takes many spellings of a field.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "unsupported_method",
]


def run(server, folder, *words):
    program = Path(sys.executable).with_name("schemathesis")
    fixed = "--seed=1", "--max-examples=15", "--suppress-health-check=all", "--request-timeout=300"
    command = [program, "run", f"{server.url}/openapi.json", *fixed, *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]


def test_the_document_is_valid_openapi(server):
    schemathesis.openapi.from_dict(server.get("/openapi.json")).validate()


def test_every_route_keeps_to_the_document(server, tmp_path):
    run(server, tmp_path, "--phases=coverage,fuzzing", f"--checks={','.join(CHECKS)}")


def test_a_list_request_that_the_document_forbids_is_refused(server, tmp_path):
    only = "--include-path=/v1/recommend", "--mode=negative", "--phases=coverage,fuzzing"
    run(server, tmp_path, *only, "--checks=negative_data_rejection")
