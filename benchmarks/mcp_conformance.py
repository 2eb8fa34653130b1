"""The client that the official MCP conformance suite drives. It uses only our commands, a worker and a scripted model.

npx @modelcontextprotocol/conformance client --scenario initialize --command "python benchmarks/mcp_conformance.py"
"""

import json
import os
import re
import shlex
import sys
import urllib.request
from typing import Any

from jazz_workers.testing import Fleet, Reply, ScriptedModel, call

#: The id that the scenario `auth/basic-cimd` expects.
METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"


def main(url: str) -> None:
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    server: dict[str, Any] = {"url": url} | {key: given[key] for key in ("client_id", "client_secret") if key in given}
    if os.environ.get("MCP_CONFORMANCE_SCENARIO") == "auth/basic-cimd":
        server["client_id"] = METADATA_DOCUMENT
    with ScriptedModel() as model, Fleet(model=model) as fleet:
        fleet.configure(mcp={"suite": server})
        fleet.env["BROWSER"] = f"{shlex.quote(sys.executable)} {shlex.quote(__file__)} --browse %s"
        if "mcp login" in fleet.cli("mcp", "test", "suite").stderr:
            print(fleet.cli("mcp", "login", "suite").stderr, file=sys.stderr)
        listed = fleet.cli("mcp", "test", "suite", "--json")
        if listed.returncode or not (tools := json.loads(listed.stdout)):
            print(listed.stderr, file=sys.stderr)
            return
        calls = [call(tool["name"], **({"a": 5, "b": 3} if "add" in tool["name"] else {})) for tool in tools]
        model.script = lambda request: "\n".join(request.results) if request.turn else Reply(calls=calls)
        fleet.start_workers()
        answer = fleet.cli("run", "Go", "--approval-policy", "high-risk").stdout
        if needed := re.search(r"--scope '([^']+)'", answer):
            fleet.cli("mcp", "login", "suite", "--scope", needed[1])
            answer = fleet.cli("run", "Go", "--approval-policy", "high-risk").stdout
        print(answer, file=sys.stderr)


if __name__ == "__main__":
    if sys.argv[1] == "--browse":  # The suite's sign-in page asks nothing, and redirects at once.
        urllib.request.urlopen(sys.argv[2]).close()
    else:
        main(sys.argv[1])
