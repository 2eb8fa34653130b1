"""Loopback servers that speak the providers' own formats, and refuse what the providers refuse.

They share no code with the adapters. A script gets a `Turn`, the same for every format, and returns a `Reply`.
"""

import hashlib
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate, takewhile

from jazz_workers.testing import Reply
from jazz_workers.testing.provider_rules import find_violation, text_of

KEY = "sk-provider-0123456789"


class Refused(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Refused(complaint)


def tokens(value):
    return len(json.dumps(value)) // 4


def signature(*signed):
    return hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).hexdigest()[:32]


def functions(reply):
    """Return the name and the parsed arguments of each call in a reply."""
    return [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in reply.calls]


@dataclass
class Turn:
    body: dict
    results: list
    tools: list
    model: str

    @property
    def text(self):
        return json.dumps(self.body)


class Provider(ThreadingHTTPServer):
    daemon_threads = True
    too_long = "This model's maximum context length is {} tokens."

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def reset(self):
        self.script = lambda turn: Reply("done")
        self.window = 10**7
        self.turns = []
        self.refusals = []
        self.pages = {}  # A path's page is JSON, bytes, or a function that returns either.
        self.stalls = threading.Event()  # While this is set, a stream that is cut stays open and silent.

    def __exit__(self, *exc_info):
        self.stalls.clear()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client may hang up."""

    def error(self, status, message):
        return {"error": {"message": message, "type": "invalid_request_error", "code": None}}


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *args): ...

    def do_GET(self):
        page = self.server.pages.get(self.path)
        self.send(404 if page is None else 200, page() if callable(page) else page)

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in server.pages:
            return self.do_GET()
        try:
            turn = server.read(self.path, self.headers, body)
            server.turns.append(turn)
            require(tokens(body) <= server.window, server.too_long.format(server.window))
            reply = server.script(turn)
        except Exception as refused:
            server.refusals.append(str(refused) if isinstance(refused, Refused) else repr(refused))
            return self.send(400, server.error(400, str(refused)))
        if reply.status != 200:
            return self.send(reply.status, server.error(reply.status, reply.text), reply.headers)
        if not (body.get("stream") or "streamGenerate" in self.path):
            return self.send(200, server.whole(turn, reply))
        threading.Event().wait(reply.delay)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        events = list(server.stream(turn, reply))
        self.wfile.write("".join(events[: min(3, len(events) - 1)] if reply.cut else events).encode())
        while reply.cut and server.stalls.is_set():
            threading.Event().wait(0.05)

    def send(self, status, body, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


def sse(event):
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def is_breakpoint(block):
    """Say whether a block, or a part of the result that it holds, is marked for Anthropic's cache."""
    parts = block["content"] if isinstance(block.get("content"), list) else ()
    return "cache_control" in block or any("cache_control" in part for part in parts)


class Anthropic(Provider):
    too_long = "prompt is too long: more tokens than the {} maximum"
    fields = frozenset({"model", "messages", "system", "tools", "max_tokens", "stream", "thinking", "output_config"})

    def reset(self):
        super().reset()
        self.binds = False  # If set, a signature covers all that came before its block.
        self.cache = set()
        self.usages = []

    def error(self, status, message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def read(self, path, headers, body):
        require(path == "/v1/messages" and headers["x-api-key"] == KEY, "wrong path or key")
        fields = self.fields | (
            {"output_format"} if "structured-outputs" in headers.get("anthropic-beta", "") else set()
        )
        require(body.keys() <= fields, f"Extra inputs are not permitted: {body.keys() - fields}")
        messages = body["messages"]
        names = [tool["name"] for tool in body.get("tools", ())]
        require(all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names), "invalid tool name")
        require(all(tool["input_schema"]["type"] == "object" for tool in body.get("tools", ())), "not an object")
        require(messages[0]["role"] == messages[-1]["role"] == "user", "the first and last must be the user's")
        require(sum(map(is_breakpoint, self.blocks(body))) <= 4, "more than 4 breakpoints")
        awaited = []
        used = set()
        for place, message in enumerate(messages):
            content = message["content"]
            require(content and all(b["text"].strip() for b in content if b["type"] == "text"), "empty content")
            answered = [b["tool_use_id"] for b in takewhile(lambda b: b["type"] == "tool_result", content)]
            require(answered == awaited, f"messages.{place}: results must come first in the next message")
            require(len(answered) == sum(b["type"] == "tool_result" for b in content), "a result after text")
            awaited = [b["id"] for b in content if b["type"] == "tool_use"]
            require(all(re.fullmatch(r"[a-zA-Z0-9_-]+", id_) for id_ in awaited), "invalid id")
            require(not used & set(awaited) and len(set(awaited)) == len(awaited), "ids must be unique")
            require(names or not awaited, "tool_use needs tools")
            used.update(awaited)
            for block in (b for b in content if b["type"] == "thinking"):
                expected = self.sign(body | {"messages": messages[:place]}, block["thinking"])
                require(block["signature"] == expected, f"messages.{place}: Invalid `signature` in `thinking` block")
        self.check_thinking(body)
        results = [text_of(b) for m in messages for b in m["content"] if b["type"] == "tool_result"]
        return Turn(body, results, names, body["model"])

    def check_thinking(self, body):
        if body.get("thinking", {}).get("type") == "enabled":
            require(body["max_tokens"] > body["thinking"]["budget_tokens"], "max_tokens must pass the budget")
            replies = [m["content"] for m in reversed(body["messages"]) if m["role"] == "assistant"]
            turn = list(takewhile(lambda content: content[-1]["type"] == "tool_use", replies))
            require(not turn or any(c[0]["type"] == "thinking" for c in turn), "Expected `thinking`, found `tool_use`")

    def blocks(self, body):
        return [*body.get("tools", ()), *body.get("system", ()), *(b for m in body["messages"] for b in m["content"])]

    def plain(self, block):
        """Return a block as the model reads it: with no marks, and with a result's content as plain text."""
        block = {name: value for name, value in block.items() if name != "cache_control"}
        return block | {"content": text_of(block)} if block.get("type") == "tool_result" else block

    def sign(self, before, thought):
        return signature(before["model"], thought, [*map(self.plain, self.blocks(before))] if self.binds else [])

    def usage(self, body):
        """The cache is written at breakpoints of at least 1,024 tokens, and read up to 20 blocks before each."""
        blocks = self.blocks(body)
        texts = [json.dumps(self.plain(block), sort_keys=True) for block in blocks]
        keys = list(accumulate(texts, lambda before, text: hash((before, text)), initial=body["model"]))[1:]
        sizes = list(accumulate(len(text) // 4 for text in texts))
        marks = [at for at, block in enumerate(blocks) if is_breakpoint(block) and sizes[at] >= 1024]
        reachable = (at for mark in marks for at in range(max(0, mark - 19), mark + 1))
        read = max((sizes[at] for at in reachable if keys[at] in self.cache), default=0)
        written = max((sizes[mark] for mark in marks), default=0) - read
        self.cache.update(keys[mark] for mark in marks)
        usage = {"input_tokens": sizes[-1] - read - written, "output_tokens": 20}
        self.usages.append(usage | {"cache_read_input_tokens": read, "cache_creation_input_tokens": written})
        return self.usages[-1]

    def whole(self, turn, reply):
        content = []
        if reply.reasoning:
            signed = self.sign(turn.body, reply.reasoning)
            content.append({"type": "thinking", "thinking": reply.reasoning, "signature": signed})
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        content += [{"type": "tool_use", "id": "toolu_1", "name": n, "input": a} for n, a in functions(reply)]
        stop = reply.finish_reason or ("tool_use" if reply.calls else "end_turn")
        said = {"content": content, "stop_reason": stop, "usage": self.usage(turn.body)}
        return {"id": "m", "type": "message", "role": "assistant", "model": turn.model, **said}

    def stream(self, turn, reply):
        message = self.whole(turn, reply)
        yield sse({"type": "message_start", "message": message | {"content": [], "stop_reason": None}})
        for index, block in enumerate(message["content"]):
            if block["type"] == "tool_use":
                text = json.dumps(block["input"])[: -2 if message["stop_reason"] == "max_tokens" else None]
                start = block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": text}]
            else:
                fields = [name for name in block if name != "type"]
                start = block | dict.fromkeys(fields, "")
                deltas = [{"type": f"{name}_delta", name: block[name]} for name in fields]
            yield sse({"type": "content_block_start", "index": index, "content_block": start})
            yield from (sse({"type": "content_block_delta", "index": index, "delta": delta}) for delta in deltas)
            yield sse({"type": "content_block_stop", "index": index})
        ending = {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
        yield sse(ending) + sse({"type": "message_stop"})


class Gemini(Provider):
    too_long = "The input token count exceeds the maximum number of tokens allowed ({})."
    signed = "c2lnbmVkIGJ5IEdlbWluaQ=="
    skip = ("skip_thought_signature_validator", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=")

    def error(self, status, message):
        return {"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}

    def read(self, path, headers, body):
        require(KEY in (headers["x-goog-api-key"] or path), "API key not valid")
        require(not re.search("cache_control|prompt_cache_key|thinking_blocks", json.dumps(body)), "Unknown name")
        declared = [f for tool in body.get("tools", ()) for group in tool.values() for f in group]
        for function in declared:
            require(re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", function["name"]), "invalid function name")
            self.check_schema(function.get("parameters", {}))
        awaited = []
        results = []
        role = "model"
        for content in body["contents"]:
            parts = content["parts"]
            calls, responses = ([p for p in parts if self.field(p, name)] for name in ("call", "response"))
            require(parts and all(part.get("text") != "" for part in parts), "empty part")
            require([self.field(p, "response")["name"] for p in responses] == awaited, "as many responses as calls")
            require(not calls or role != "model", "a function call turn comes after a user or response turn")
            require(not calls or calls[0].get("thoughtSignature"), "Function call is missing a thought_signature")
            signatures = {part["thoughtSignature"] for part in parts if "thoughtSignature" in part}
            require(signatures <= {self.signed, *self.skip}, "Corrupted thought signature")
            awaited = [self.field(part, "call")["name"] for part in calls]
            role = content.get("role")
            results += [str(*self.field(part, "response")["response"].values()) for part in responses]
        require(not awaited and role != "model", "the last turn must be the user's")
        return Turn(body, results, [function["name"] for function in declared], re.search(r"models/([^:]+)", path)[1])

    def field(self, part, name):
        return part.get(f"function_{name}") or part.get(f"function{name.title()}")

    def check_schema(self, schema):
        require("$ref" not in schema and "$defs" not in schema, "Unknown name $ref")
        require(str(schema.get("type")).lower() != "array" or schema.get("items"), "items: missing field")
        for inner in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")):
            if inner:
                self.check_schema(inner)

    def parts(self, reply):
        calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in functions(reply)]
        if calls:
            calls[0]["thoughtSignature"] = self.signed
        parts = []
        if reply.reasoning:
            parts.append({"text": reply.reasoning, "thought": True})
        if reply.text:
            parts.append({"text": reply.text})
        return parts + calls

    def whole(self, turn, reply, parts=None):
        content = {"role": "model", "parts": self.parts(reply) if parts is None else parts}
        sent = tokens(turn.body)
        usage = {"promptTokenCount": sent, "candidatesTokenCount": 20, "totalTokenCount": sent + 20}
        return {
            "candidates": [{"content": content, "finishReason": reply.finish_reason or "STOP"}],
            "usageMetadata": usage,
        }

    def stream(self, turn, reply):
        yield from (sse({"candidates": [{"content": {"role": "model", "parts": [p]}}]}) for p in self.parts(reply))
        yield sse(self.whole(turn, reply, [{"text": ""}]))


class Ollama(Provider):
    def reset(self):
        super().reset()
        info = {"general.architecture": "qwen3", "qwen3.context_length": 40_960}
        self.shown = {"model_info": info, "capabilities": ["completion", "tools", "thinking"], "parameters": ""}
        tags = {"models": [{"name": "qwen3:latest"}, {"name": "gemma3:1b"}]}
        self.pages = {"/api/show": lambda: self.shown, "/api/tags": tags, "/api/ps": {"models": []}}

    def error(self, status, message):
        return {"error": message}

    def read(self, path, headers, body):
        require(path == "/api/chat", "no such page")
        require("tools" in self.shown["capabilities"] or not body.get("tools"), "does not support tools")
        require("thinking" in self.shown["capabilities"] or not body.get("think"), "does not support thinking")
        calls = [call for message in body["messages"] for call in message.get("tool_calls") or ()]
        require(all(isinstance(call["function"]["arguments"], dict) for call in calls), "cannot unmarshal string")
        require(all(isinstance(message.get("content", ""), str) for message in body["messages"]), "cannot unmarshal")
        # The real Ollama cuts a request that is too long, and says nothing.
        require(tokens(body["messages"]) <= body["options"].get("num_ctx", 4096), "silently truncated")
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        return Turn(body, results, [tool["function"]["name"] for tool in body.get("tools") or ()], body["model"])

    def whole(self, turn, reply):
        calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in functions(reply)]
        said = {"thinking": reply.reasoning, "tool_calls": calls}
        message = {"role": "assistant", "content": reply.text} | {name: value for name, value in said.items() if value}
        counts = {"prompt_eval_count": tokens(turn.body), "eval_count": 20}
        return {
            "model": turn.model,
            "message": message,
            "done": True,
            "done_reason": reply.finish_reason or "stop",
            **counts,
        }

    def stream(self, turn, reply):
        whole = self.whole(turn, reply)
        empty = {"role": "assistant", "content": ""}
        for name in ("thinking", "content", "tool_calls"):
            if said := whole["message"].get(name):
                yield json.dumps({"model": turn.model, "message": empty | {name: said}, "done": False}) + "\n"
        yield json.dumps(whole | {"message": empty}) + "\n"


class OpenAI(Provider):
    """Speaks Chat Completions, and also Responses, which LiteLLM uses for reasoning with tools on newer models."""

    def read(self, path, headers, body):
        require(headers["Authorization"] == f"Bearer {KEY}", "Incorrect API key provided")
        require(
            not re.search("cache_control|thinking_blocks|thought_?signature", json.dumps(body), re.I),
            "Unknown parameter",
        )
        if path == "/v1/responses":
            return self.read_items(body)
        violation = find_violation(body)
        require(not violation, violation)
        results = [text_of(message) for message in body["messages"] if message["role"] == "tool"]
        return Turn(body, results, [tool["function"]["name"] for tool in body.get("tools", ())], body["model"])

    def read_items(self, body):
        calls = [item for item in body["input"] if item.get("type") == "function_call"]
        outputs = [item for item in body["input"] if item.get("type") == "function_call_output"]
        require([item["call_id"] for item in calls] == [item["call_id"] for item in outputs], "No tool output found")
        require(all(len(item["call_id"]) <= 64 for item in calls), "call_id is too long")
        for item in (item for item in body["input"] if item.get("type") == "reasoning"):
            require(
                item["encrypted_content"] == signature(body["model"]), "The encrypted content could not be verified"
            )
        results = [text_of({"content": item["output"]}) for item in outputs]
        return Turn(body, results, [tool["name"] for tool in body.get("tools", ())], body["model"])

    def whole(self, turn, reply):
        if "input" in turn.body:
            return self.response(turn, reply)
        message = {"role": "assistant", "content": reply.text or None, "tool_calls": reply.calls or None}
        finish = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
        sent = tokens(turn.body)
        usage = {"prompt_tokens": sent, "completion_tokens": 20, "total_tokens": sent + 20}
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        return {
            "id": "c",
            "object": "chat.completion",
            "created": 0,
            "model": turn.model,
            "choices": choices,
            "usage": usage,
        }

    def response(self, turn, reply):
        number = len(self.turns)
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        thought = {
            "type": "reasoning",
            "id": f"rs_{number}",
            "summary": summary,
            "encrypted_content": signature(turn.model),
        }
        text = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {
            "type": "message",
            "id": f"msg_{number}",
            "role": "assistant",
            "status": "completed",
            "content": text,
        }
        calls = [
            {"type": "function_call", "id": f"fc_{c['id']}", "call_id": c["id"], **c["function"]} for c in reply.calls
        ]
        sent = tokens(turn.body)
        usage = {"input_tokens": sent, "output_tokens": 20, "total_tokens": sent + 20}
        output = []
        if reply.reasoning:
            output.append(thought)
        if reply.text:
            output.append(message)
        output += calls
        said = {"status": "completed", "output": output, "usage": usage}
        return {"id": "resp_1", "object": "response", "created_at": 0, "model": turn.model, **said}

    def stream(self, turn, reply):
        whole = self.whole(turn, reply)
        if "output" in whole:
            yield from map(sse, self.response_events(whole))
            return
        [choice] = whole["choices"]
        head = whole | {"object": "chat.completion.chunk", "usage": None}
        calls = [{"tool_calls": [call | {"index": index}]} for index, call in enumerate(reply.calls)]
        for delta in ({"role": "assistant"}, {"content": reply.text}, *calls):
            yield sse(head | {"choices": [{"index": 0, "delta": delta}]})
        # The usage comes in a chunk that also has a choice, as some gateways send it.
        last = {
            "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}],
            "usage": whole["usage"],
        }
        yield sse(head | last) + "data: [DONE]\n\n"

    def response_events(self, whole):
        yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            yield {"type": "response.output_item.added", **at, "item": item | {"arguments": ""}}
            if item["type"] == "function_call":
                yield {"type": "response.function_call_arguments.delta", **at, "delta": item["arguments"]}
            elif item["type"] == "message":
                yield {
                    "type": "response.output_text.delta",
                    **at,
                    "content_index": 0,
                    "delta": item["content"][0]["text"],
                }
            else:
                yield {
                    "type": "response.reasoning_summary_text.delta",
                    **at,
                    "summary_index": 0,
                    "delta": item["summary"][0]["text"],
                }
            yield {"type": "response.output_item.done", **at, "item": item}
        yield {"type": "response.completed", "response": whole}
