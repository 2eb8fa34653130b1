"""An MCP server on stdio, written from the specification: `mcp_probe.py LOG [MODE]`. It logs its start and calls."""

import json
import os
import subprocess
import sys
import time

LOG, MODE = sys.argv[1], "".join(sys.argv[2:])
PLAIN = {"type": "object", "properties": {"what": {"type": "string"}}}
NODE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
ODD = {
    "x" * 80: PLAIN,
    "a.b": PLAIN,
    "a_b": {"type": "object"},
    "bare_array": {"type": "object", "properties": {"tag-list": {"type": "array"}}, "required": ["tag-list", "gone"]},
    "tree": {"type": "object", "$defs": {"node": NODE}, "properties": {"root": {"$ref": "#/$defs/node"}}},
    "broken": {"type": "object", "properties": {"a": {"$ref": "#/$defs/missing"}}},
}
TOOLS = [{"name": name, "description": "An odd one.", "inputSchema": schema} for name, schema in ODD.items()]
TOOLS += [
    {"name": "act", "description": "Do what is asked.", "inputSchema": PLAIN, "annotations": {"readOnlyHint": True}}
]
TOOLS += [
    {"name": f"filler_{n}", "description": f"Filler {n}. " * 20, "inputSchema": PLAIN}
    for n in range(500 * (MODE == "many"))
]


def note(line):
    with open(LOG, "a") as log:  # noqa: PTH123
        print(line, file=log)


def act(name, arguments):
    note(f"call {name} {json.dumps(arguments)}")
    match arguments.get("what"):
        case "exit":
            sys.exit()
        case "hang":
            return None
        case "env":
            return {"content": [{"type": "text", "text": json.dumps(dict(os.environ))}]}
    return {"content": [{"type": "text", "text": f"{name} did it"}], "isError": arguments.get("what") == "fail"}


def answer(method, params):
    start = int(params.get("cursor") or 0)
    match method:
        case "initialize":
            return {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "p", "version": "1"},
            }
        case "tools/list":
            more = {"nextCursor": str(start + 100)} if MODE == "endless" or start + 100 < len(TOOLS) else {}
            return {"tools": TOOLS[start : start + 100], **more}
        case "tools/call":
            return act(params["name"], params.get("arguments") or {})
        case "ping":
            return {}
    raise LookupError


helper = subprocess.Popen(
    ["sleep", "600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=sys.platform == "linux"
)
note(f"start {os.getpid()} {helper.pid}")
if MODE == "crash":
    sys.exit("no licence")
for line in sys.stdin if MODE != "stuck" else ():
    if "id" in (message := json.loads(line)):
        try:
            said = (
                {"result": result}
                if (result := answer(message["method"], message.get("params") or {})) is not None
                else None
            )
        except LookupError:
            said = {"error": {"code": -32601, "message": "no such method"}}
        if said:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **said}), flush=True)
time.sleep(600)  # it does not go when its input ends
