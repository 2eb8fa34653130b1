import subprocess
import sys

import pytest

pytestmark = pytest.mark.processes

SCHEMATHESIS = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"]


def test_schemathesis_finds_no_server_error(fleet, api):
    fleet.submit()
    http = api()
    options = {
        "header": f"Authorization: {http.headers['Authorization']}",
        "max-examples": 5,
        "seed": 1,
        "phases": "examples,fuzzing",
        "checks": "not_a_server_error,status_code_conformance,response_schema_conformance",
        "exclude-path-regex": "events|run_id}$",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    command = [*SCHEMATHESIS, "run", f"{http.base_url}/openapi.json", *flags]
    done = subprocess.run(command, cwd=fleet.root, capture_output=True, text=True, timeout=220)
    assert done.returncode == 0, done.stdout[-6000:]
    assert "Tested: 32\n" in done.stdout, done.stdout[-6000:]
    assert "Traceback" not in fleet.processes["serve"].log
