"""Refusals, sessions and OAuth, against a server on loopback."""

import asyncio
import urllib.request

import pytest

from jazz_workers import AsyncClient, ToolError
from jazz_workers.client.connection import session_of
from jazz_workers.testing import call, wait_until
from jazz_workers.tools.mcp.servers import McpServer

from support.hosted_mcp import HostedMcp
from support.scripts import then_report


@pytest.fixture
def hosted(fleet, model, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda address: urllib.request.urlopen(address).close())
    model.script = lambda request: then_report(call(f"mcp_desk_{request.prompt}"))(request)
    with HostedMcp() as server:
        fleet.configure(mcp={"desk": {"url": server.url}})
        yield server


def test_no_failure_of_one_call_ends_another_and_only_an_error_inside_one_is_unknown(fleet, hosted):
    fleet.start_workers()
    slow = fleet.submit("slow")
    wait_until(lambda: hosted.acted, "the slow call")
    failed, busy = (fleet.submit(tool).result(60) for tool in ("fail", "busy"))
    assert failed.tool_calls[0].outcome == "unknown" and "out of paper" in failed.answer
    assert busy.tool_calls[0].outcome == "error" and "HTTP 429: try again in 7 s" in busy.answer
    hosted.sessions.clear()
    assert fleet.submit("quick").result(60).answer == "quick went well"
    hosted.wants_oauth = True
    refused = fleet.submit("quick").result(60)
    assert refused.tool_calls[0].outcome == "error" and "mcp login desk" in refused.answer
    hosted.finish_slow.set()
    assert slow.result(60).answer == "slow went well" and hosted.acted == ["slow", "fail", "quick"]


@pytest.mark.slow
def test_one_sign_in_serves_every_worker_and_is_refreshed_once(fleet, hosted):
    async def call_from_three_workers():
        async with AsyncClient(env=fleet.env) as client:
            session = await session_of(client)
            servers = [McpServer("desk", session.settings, session.db) for _ in range(3)]
            connections = [await server.connected() for server in servers]
            hosted.access_tokens.clear()
            results = await asyncio.gather(*(connection.call("quick", {}) for connection in connections * 2))
            hosted.access_tokens.clear()
            hosted.refresh_token = "revoked"
            with pytest.raises(ToolError, match="mcp login desk"):
                await connections[0].call("quick", {})
            await asyncio.gather(*(server.close() for server in servers))
            return {result.text for result in results}

    hosted.wants_oauth = True
    assert fleet.cli("mcp", "login", "desk").returncode == 0
    assert asyncio.run(call_from_three_workers()) == {"quick went well"}
    assert hosted.refreshes == 2 and len(hosted.acted) == 6


def test_tokens_in_redis_are_of_no_use_without_the_secret(fleet, hosted):
    hosted.wants_oauth = True
    fleet.env["JAZZ_ENCRYPTION_SECRET"] = "a" * 32
    assert fleet.cli("mcp", "login", "desk").returncode == 0 and len(fleet.json("mcp", "test", "desk")) == 4
    [stored] = [fleet.store.server.get(key) for key in fleet.store.server.keys("*login*")]
    assert hosted.refresh_token not in str(stored) and "refresh_token" not in str(stored)
    fleet.env["JAZZ_ENCRYPTION_SECRET"] = "b" * 32
    assert "same JAZZ_ENCRYPTION_SECRET" in fleet.cli("mcp", "test", "desk").stderr
    assert "signed out" in fleet.cli("mcp", "logout", "desk").stderr and not fleet.store.server.keys("*login*")
