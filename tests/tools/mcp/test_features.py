"""Resources, images, structured content, a changing list of tools, and a server on an older SDK."""

import json
import sys

import pytest
from mcp import types

from jazz_workers.testing import call, wait_until
from jazz_workers.tools.mcp.results import tool_result

from support.scripts import then_report

LIBRARY = """
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
server = MCPServer("desk")
@server.resource("notes://today", description="The plan")
def today() -> str:
    return "Buy pears."
@server.tool()
async def unlock(ctx: Context) -> str:
    server.add_tool(lambda: "unlocked", name="extra")
    await ctx.notify_tools_changed()
    return "done"
server.run()
"""
OLD_SDK = """
import json, sys
about = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "old", "version": "1"}}
tools = [{"name": "rows", "inputSchema": {"type": "object"}}]
for number, message in enumerate(map(json.loads, sys.stdin)):
    if number == 0 and message["method"] != "initialize":
        sys.exit("expected initialize")
    if "id" in message:
        result = {"tools": tools} if number else about
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


@pytest.mark.slow
def test_resources_are_read_and_a_new_tool_is_heard_of(fleet, model):
    fleet.configure(mcp={"desk": {"command": sys.executable, "args": ["-c", LIBRARY]}})
    fleet.start_workers()
    reading = call("mcp_desk_read_resource", uri="notes://today")
    model.script = then_report(call("mcp_desk_list_resources"), reading, call("mcp_desk_unlock"))
    assert fleet.submit().result(60).answer == "notes://today: The plan | Buy pears. | done"
    wait_until(lambda: fleet.json("mcp", "list")[0]["tools"] == 4, "the new list")
    model.script = then_report(call("mcp_desk_extra"))
    assert fleet.submit().result(60).answer == "unlocked"


def test_a_program_that_quits_unless_initialize_comes_first_is_reached(fleet):
    fleet.configure(mcp={"old": {"command": "${PYTHON:-" + sys.executable + "}", "args": ["-c", OLD_SDK]}})
    assert [tool["name"] for tool in fleet.json("mcp", "test", "old")] == ["mcp_old_rows"]


@pytest.mark.parametrize(
    ("text", "structured", "shown"),
    [
        ("1 row", {"rows": ["tap"]}, '1 row\n{"rows": ["tap"]}'),
        ("caf\xe9\n2", {"result": "caf\xe9\n2"}, "caf\xe9\n2"),
        (json.dumps({"a": ["\xe9", True]}), {"a": ["\xe9", True]}, '{"a": ["\\u00e9", true]}'),
        ("", {"rows": []}, '{"rows": []}'),
    ],
)
def test_structured_content_is_shown_unless_the_text_repeats_it(text, structured, shown):
    result = types.CallToolResult(content=[types.TextContent(text=text)], structured_content=structured)
    assert tool_result(result).text == shown


def test_an_image_is_passed_on_and_a_sound_is_named():
    parts = [types.ImageContent(data="YWJj", mime_type="image/png"), types.AudioContent(data="", mime_type="audio/wav")]
    result = tool_result(types.CallToolResult(content=parts))
    assert [image.data for image in result.images] == [b"abc"] and "audio/wav" in result.text
