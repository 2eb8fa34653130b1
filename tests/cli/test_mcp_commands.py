"""`mcp serve`, `mcp import` and `mcp test`."""

import asyncio
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jazz_workers.testing import Reply, call, wait_until

from support import PROGRAM
from support.mcp_servers import are_gone, probe
from support.scripts import use


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    """The probe ignores the end of its input, and the SDK would wait two seconds for it each time."""
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.05)


@pytest.mark.processes
def test_our_agents_are_the_tools_of_an_mcp_server(fleet, model):
    from mcp import Client, StdioServerParameters

    async def converse():
        program = StdioServerParameters(
            command=PROGRAM[0], args=[*PROGRAM[1:], "mcp", "serve"], env=fleet.env, cwd=fleet.workspace
        )
        async with Client(program) as client:
            listed = (await client.list_tools()).tools
            results = [
                await client.call_tool("ask_support", {"prompt": said, "conversation": "c"}) for said in ("a", "b", " ")
            ]
        return listed, [(result.is_error, result.content[0].text) for result in results]

    fleet.add_agent("support", "You help.", description="Refunds")
    model.script = lambda request: f"turn {request.turn}"
    fleet.start_workers()
    listed, results = asyncio.run(converse())
    assert [tool.name for tool in listed] == ["ask_general", "ask_support", "resume_run"] and "Refunds" in listed[
        1
    ].description
    assert (
        results[:2] == [(False, "turn 0"), (False, "turn 1")] and results[2][0] and "prompt is empty" in results[2][1]
    )


def test_the_usual_json_is_imported_and_what_was_there_stays(fleet):
    [words] = probe(fleet, "desk").values()
    servers = {
        "My Desk": words | {"env": {"N": 1, "Q": 'a"\\\n🐦'}},
        "old": {"type": "sse", "url": "http://a.example"},
        "bad": {},
        "off": {"disabled": True},
    }
    (fleet.workspace / "c.json").write_text(json.dumps({"mcpServers": servers}))
    before = (fleet.home / "jazz.toml").read_text()
    assert [fleet.json("mcp", "import", "c.json") for _ in range(2)] == [["my-desk"], []]
    assert (fleet.home / "jazz.toml").read_text().startswith(before) and len(fleet.json("mcp", "test", "my-desk")) == 6
    assert are_gone(fleet, "desk")


def test_an_import_says_what_to_change_in_the_file_it_was_given(fleet):
    servers = {"文件": {"command": "x"}, "bare": {}, "code": {"command": "x", "args": ["${input:key}", "${env:HOME}"]}}
    (fleet.workspace / "c.json").write_text(json.dumps({"mcpServers": servers}))
    (kept := fleet.home / "jazz.new").write_text("Mine.")
    said = fleet.cli("mcp", "import", "c.json").stderr
    assert "needs a letter" in said and "bare is left out: mcp.bare: give" in said and "uses ${input:key}:" in said
    assert kept.read_text() == "Mine."
    (fleet.workspace / "c.json").write_text('{"mcpServers": {\n"a" 1}}')
    assert "not valid JSON: line 2" in fleet.cli("mcp", "import", "c.json").stderr


def test_variables_are_filled_everywhere_and_a_wrong_setting_is_named(fleet):
    class Locked(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401 if self.path == "/eu" else 404)

    fleet.env |= {"ZONE": "eu", "DESK": str(fleet.workspace)}
    with ThreadingHTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        web = {"web": {"url": f"http://127.0.0.1:{server.server_port}/${{ZONE}}"}}
        fleet.configure(mcp=web | probe(fleet, "desk", cwd="${DESK}", risks={"acts": "read-only"}))
        refused = fleet.cli("mcp", "test", "web").stderr
        server.shutdown()
    assert "(HTTP 401: check its headers" in refused and "risks names 'acts'" in fleet.cli("mcp", "test", "desk").stderr


@pytest.mark.slow
def test_a_call_that_a_host_gives_up_on_goes_on_without_redoing_its_work(fleet, model):
    from mcp import Client, StdioServerParameters

    async def converse():
        program = StdioServerParameters(
            command=PROGRAM[0], args=[*PROGRAM[1:], "mcp", "serve", "--approval-policy", "high-risk"], env=fleet.env
        )
        told = asyncio.Queue()

        async def on_progress(_progress, _total, message):
            told.put_nowait(message)

        async with Client(program) as client:
            asking = asyncio.create_task(client.call_tool("ask_general", {"prompt": "Go"}, None, on_progress))
            run = fleet.client.get(re.match(r"run (\w+)", await told.get())[1])
            await asyncio.to_thread(wait_until, lambda: len(model.requests) == 2, "the slow request")
            asking.cancel()
            assert (await asyncio.to_thread(run.result, 60)).status == "cancelled"
            assert (await client.call_tool("resume_run", {"run_id": other.id})).is_error
            return run.id, await client.call_tool("resume_run", {})

    fleet.start_workers()
    other = fleet.submit()
    other.result(60)
    model.requests.clear()
    model.script = lambda r: (
        Reply("Paid.", delay=600 * (len(model.requests) == 2)) if r.turn else use(call("charge", label="x"))
    )
    run_id, result = asyncio.run(converse())
    assert (result.content[0].text, result.meta["runId"], len(fleet.marks())) == ("Paid.", run_id, 1)
