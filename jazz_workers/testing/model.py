"""An OpenAI-compatible server on loopback that says what a script tells it to, and is as strict as a provider."""

import json
import secrets
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

from jazz_workers.testing.provider_rules import find_violation, text_of
from jazz_workers.threads import start_thread

CHARS_PER_TOKEN = 4
CHARS_PER_CHUNK = 16


def call(name: str, raw: str | None = None, /, **arguments: Any) -> dict[str, Any]:
    """A tool call for a `Reply`. `raw` is sent in place of the arguments, exactly as it is."""
    function = {"name": name, "arguments": json.dumps(arguments) if raw is None else raw}
    return {"id": f"call_{secrets.token_hex(6)}", "type": "function", "function": function}


@dataclass(frozen=True)
class Reply:
    text: str = ""  # or the error message, if `status` is not 200
    calls: Sequence[dict[str, Any]] = ()
    reasoning: str = field(default="", kw_only=True)
    status: int = field(default=200, kw_only=True)
    headers: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    finish_reason: str | None = field(default=None, kw_only=True)
    delay: float = field(default=0, kw_only=True)  # seconds
    cut: bool = field(default=False, kw_only=True)  # hang up in the middle
    report_usage: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class ModelRequest:
    body: dict[str, Any]

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body["messages"])

    @property
    def prompt(self) -> str:
        """The first user message."""
        return self._texts("user")[0]

    @property
    def results(self) -> list[str]:
        """All tool results so far, oldest first."""
        return self._texts("tool")

    @property
    def turn(self) -> int:
        """How many replies the conversation already holds."""
        return len(self._texts("assistant"))

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]

    @property
    def system(self) -> str:
        """The system prompt."""
        return "".join(self._texts("system"))

    def _texts(self, role: str) -> list[str]:
        return [text_of(message) for message in self.body["messages"] if message["role"] == role]


Script = Callable[[ModelRequest], Reply | str] | Sequence[Reply | str] | Reply | str


class ScriptedModel:
    """A context manager. `script` is a function of the request, or a list with one reply for each turn.

    Replies depend on the request alone, so a request that is sent again after a crash gets the same reply.
    """

    def __init__(self, script: Script = ("done",)) -> None:
        self.script = script
        self.api_key = f"sk-scripted-{secrets.token_hex(12)}"
        self.requests: list[ModelRequest] = []
        self.flaws: list[str] = []  # why requests were refused, and what the script raised
        self.prompt_tokens = self.completion_tokens = 0  # of the replies that were sent whole
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        start_thread("model", lambda: self._server.serve_forever(poll_interval=0.02))
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request: ModelRequest, authorization: str | None) -> Reply:
        self.requests.append(request)
        if authorization != f"Bearer {self.api_key}":
            return Reply("Incorrect API key provided", status=401)
        try:
            if violation := find_violation(request.body):
                raise ValueError(violation)
            reply = self._scripted(request)
        except BaseException as error:  # What `pytest.fail()` raises is not an `Exception`.
            self.flaws.append(f"turn {request.turn}: {type(error).__name__}: {error}")
            return Reply(self.flaws[-1], status=400)
        self._closing.wait(reply.delay)
        return reply

    def _scripted(self, request: ModelRequest) -> Reply:
        script = [self.script] if isinstance(self.script, str | Reply) else self.script
        if not callable(script) and request.turn >= len(script):
            raise LookupError(
                f"the script has no reply for turn {request.turn} of the conversation that begins "
                f"{request.prompt[:80]!r}; turns count from 0, and a tool's result needs a reply after it"
            )
        reply = script(request) if callable(script) else script[request.turn]
        if not isinstance(reply, str | Reply):
            raise TypeError(f"a reply is text or a Reply, as in Reply(calls=[call(...)]), not {reply!r}")
        return Reply(reply) if isinstance(reply, str) else reply

    def _bill(self, request: ModelRequest, reply: Reply) -> dict[str, int] | None:
        sent = len(json.dumps([request.body["messages"], request.body.get("tools")])) // CHARS_PER_TOKEN
        written = (
            len(json.dumps([reply.text, reply.reasoning, [c["function"] for c in reply.calls]])) // CHARS_PER_TOKEN
        )
        written = min(written, request.body.get("max_tokens") or request.body.get("max_completion_tokens") or written)
        if not reply.cut:
            with self._lock:
                self.prompt_tokens += sent
                self.completion_tokens += written
        usage = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
        return usage if reply.report_usage else None


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, model: ScriptedModel) -> None:
        self.model = model
        super().__init__(("127.0.0.1", 0), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(error := sys.exception(), ConnectionError):  # a killed worker hangs up
            self.model.flaws.append(repr(error))


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing."""

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"])
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionResetError
        if urlsplit(self.path).path != "/v1/chat/completions":
            return self._refuse(Reply(f"there is nothing at {self.path}", status=404))
        request = ModelRequest(json.loads(data))
        reply = self.server.model._answer(request, self.headers["Authorization"])
        if reply.status != 200:
            return self._refuse(reply)
        usage = self.server.model._bill(request, reply)
        head = {"id": "chatcmpl-scripted", "created": 0, "model": request.body["model"]}
        finish_reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
        if request.body.get("stream"):
            chunks: list[dict[str, Any]] = [{"choices": [{"index": 0, "delta": delta}]} for delta in _deltas(reply)]
            chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]})
            if usage and request.body.get("stream_options", {}).get("include_usage"):
                chunks.append({"choices": [], "usage": usage})
            return self._stream(reply, [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks])
        said = {
            "content": reply.text or None,
            "reasoning_content": reply.reasoning or None,
            "tool_calls": reply.calls or None,
        }
        choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": finish_reason}
        self._send(reply, head | {"object": "chat.completion", "choices": [choice], "usage": usage})

    def _refuse(self, reply: Reply) -> None:
        self._send(reply, {"error": {"message": reply.text or "scripted failure", "type": "error", "code": None}})

    def _send(self, reply: Reply, body: dict[str, Any]) -> None:
        data = json.dumps(body).encode()
        self._begin(reply, {"Content-Type": "application/json", "Content-Length": str(len(data))})
        self.wfile.write(data[: len(data) // 2] if reply.cut else data)
        self.close_connection = reply.cut

    def _stream(self, reply: Reply, chunks: list[dict[str, Any]]) -> None:
        """The body ends when the connection closes, so a cut shows only in what is missing."""
        self._begin(reply, {"Content-Type": "text/event-stream", "Connection": "close"})
        for line in map(json.dumps, chunks[:2]) if reply.cut else [*map(json.dumps, chunks), "[DONE]"]:
            self.wfile.write(f"data: {line}\n\n".encode())

    def _begin(self, reply: Reply, headers: dict[str, str]) -> None:
        self.send_response(reply.status)
        for name, value in {**headers, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()


def _deltas(reply: Reply) -> Iterator[dict[str, Any]]:
    def pieces(text: str) -> list[str]:
        return [text[start : start + CHARS_PER_CHUNK] for start in range(0, len(text), CHARS_PER_CHUNK)]

    yield {"role": "assistant"}
    yield from ({"reasoning_content": piece} for piece in pieces(reply.reasoning))
    yield from ({"content": piece} for piece in pieces(reply.text) or [""])
    for index, whole in enumerate(reply.calls):
        yield {
            "tool_calls": [{**whole, "index": index, "function": {"name": whole["function"]["name"], "arguments": ""}}]
        }
        for piece in pieces(whole["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
