import subprocess
import sys

import pytest

pytestmark = pytest.mark.processes

SCHEMATHESIS = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"]


@pytest.mark.parametrize("is_tenant", [False, True], ids=["operator", "tenant"])
def test_schemathesis_finds_no_server_error(fleet, api, is_tenant):
    fleet.submit()
    fleet.add_agent("helper", "Help.", tools=[])
    http = api()
    if is_tenant:
        token = fleet.client.tenant("acme").create_token(can="run,read,approve", requests_per_minute=100_000)
        http.headers["Authorization"] = f"Bearer {token.secret}"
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
    assert "Tested: 44\n" in done.stdout, done.stdout[-6000:]
    assert "Traceback" not in fleet.processes["serve"].log
