"""The shortcut must send what `litellm.acompletion` sends, and read a reply as that does."""

import contextlib
import functools
import json
from dataclasses import replace

import pytest
from aiohttp import web

from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.config.settings import load_settings
from jazz_workers.core.model.request import Request
from jazz_workers.models.interface import ModelError
from jazz_workers.models.providers import Providers

from support.asynchronous import sync
from support.chats import Service

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("litellm_loaded")]

MODELS = [
    *(f"anthropic/claude-{name}" for name in ("sonnet-5", "sonnet-4-5", "opus-5-5", "haiku-4-5", "unheard-of")),
    *(f"openai/{name}" for name in ("gpt-4.1", "gpt-5.5", "gpt-5-mini", "o3", "unheard-of")),
]
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}
TOOLS = [{"type": "function", "function": {"name": "peek", "description": "Peek.", "parameters": SCHEMA}}]
PIXEL = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
THINKING = [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, {"type": "redacted_thinking", "data": "eA=="}]
#: Each library has these of its own.
OWN_HEADERS = ("x-stainless", "user-agent", "accept", "connection", "content-length")


def cycle(*ids, text=None, result="seen", **extras):
    calls = [{"id": id_, "type": "function", "function": {"name": "peek", "arguments": '{"n": 1}'}} for id_ in ids]
    results = [{"role": "tool", "tool_call_id": id_, "content": result} for id_ in ids]
    return [{"role": "assistant", "content": text, "tool_calls": calls, **extras}, *results]


def history(model):
    picture = [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": PIXEL}}]
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello 🐦"},
        {"role": "user", "content": picture},
        *cycle("a1", "a2", text="Two at once.", **({"thinking_blocks": THINKING} if "claude" in model else {})),
        {"role": "user", "content": picture},
        {"role": "assistant", "content": "An answer. "},
        {"role": "user", "content": "Go on."},
        *cycle("b1", result=""),
        *cycle("c1", result='a "quoted"\nresult'),
    ]


def requests_to(model):
    plain = Request(history(model), TOOLS)
    caching = {"breakpoints": (0, 4, 6, len(plain.messages) - 1)} if "claude" in model else {"cache_key": "thread"}
    sampling = {"temperature": 0.5, "top_p": 0.9, "top_k": 5, "seed": 7, "stop": ["END"], "parallel_tool_calls": False}
    yield from (replace(plain, messages=plain.messages[:end]) for end in (2, 6, 9, len(plain.messages)))
    yield replace(plain, **caching)
    yield replace(plain, tools=[])
    yield replace(plain, settings=sampling)
    yield replace(plain, settings={"temperature": 0, "presence_penalty": 1}, reasoning="low")
    yield replace(plain, output_limit=3000, api_key="a-customers-key")
    yield replace(plain, reply_schema=SCHEMA)
    yield replace(plain, reply_schema=SCHEMA, tools=[], messages=plain.messages[:2])
    for level in ("none", "minimal", "medium", "high"):
        yield replace(plain, reasoning=level, output_limit=20_000)
        yield replace(plain, reasoning=level, tools=[], messages=plain.messages[:2])


class Recorder(Service):
    def __init__(self):
        self.got, self.reply = [], lambda: web.json_response({"error": {"message": "noted"}}, status=401)
        self.agents = []
        super().__init__()

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.agents.append(headers["user-agent"])
        ours = {name: value for name, value in headers.items() if not name.startswith(OWN_HEADERS)}
        body = {name: value for name, value in (await request.json()).items() if (name, value) != ("stream", False)}
        for message in body.get("messages", ()):  # It means the same whether this is null or left out.
            message.setdefault("content", None)
        self.got.append({"path": request.path, "headers": ours, "body": body})
        return self.reply()


@pytest.fixture
def server():
    with Recorder() as server:
        yield server


@pytest.fixture
def both_ways(server, home, monkeypatch):
    """Gives a function that makes the same requests each way, and returns what was sent and what was read."""

    async def ignore(kind, text):
        pass

    async def one_way(model, requests, stream, table):
        providers = Providers(load_settings({"JAZZ_HOME": str(home), "KEY": "the-workers-key"}))
        api_base = server.url if "claude" in model else f"{server.url}/v1"
        section = ModelSection(model=model, api_base=api_base, api_key_env="KEY", client="litellm", **table)
        server.got, read, memo = [], [], {}
        for request in requests:
            with contextlib.suppress(ModelError):
                fitted = await providers.get(section)
                read.append(await fitted.complete(replace(request, memo=memo), ignore if stream else None))
        await providers.close()
        return server.got, read

    async def both_ways(model, requests, stream=False, **table):
        short = await one_way(model, requests, stream, table)
        with monkeypatch.context() as patch:
            patch.setattr("jazz_workers.models.litellm_model.SHORTCUTS", {})
            return short, await one_way(model, requests, stream, table)

    return both_ways


@pytest.mark.parametrize("model", MODELS)
@sync
async def test_the_same_requests_are_sent(both_ways, server, model):
    requests = list(requests_to(model))
    before = json.dumps([(request.messages, request.tools) for request in requests])
    (short, _), (long, _) = await both_ways(model, requests)
    assert len(short) == len(requests)
    assert ["aiohttp" in server.agents[place] for place in (0, len(short))] == [True, False], "each way was taken"
    for sent, wanted in zip(short, long, strict=True):
        assert sent == wanted
    assert json.dumps([(request.messages, request.tools) for request in requests]) == before


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5", "openai/gpt-5.5"])
@sync
async def test_so_are_a_models_own_headers_and_fields(both_ways, model, monkeypatch):
    monkeypatch.setenv("OPENAI_ORGANIZATION", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-1")
    table = {
        "headers": {"X-Team": "blue", "anthropic-beta": "context-1m-2025-08-07"},
        "extra_body": {"service_tier": "auto"},
    }
    (short, _), (long, _) = await both_ways(model, [Request(history(model), TOOLS)], stream=True, **table)
    assert short == long and short[0]["headers"]["x-team"] == "blue"


def as_events(message):
    opening = message | {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        emptied, deltas = {
            "text": ({"text": ""}, [("text_delta", "text", block.get("text"))]),
            "thinking": (
                {"thinking": "", "signature": ""},
                [("thinking_delta", "thinking", block.get("thinking")), ("signature_delta", "signature", "c2ln")],
            ),
            "tool_use": ({"input": {}}, [("input_json_delta", "partial_json", json.dumps(block.get("input")))]),
        }.get(block["type"], ({}, []))
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        for kind, field, text in deltas:
            for piece in [text] if field == "signature" else [text[:2], text[2:]]:
                yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": message["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("stop_reason", ["tool_use", "max_tokens", "refusal", "model_context_window_exceeded"])
@sync
async def test_anthropics_replies_are_read_alike(both_ways, server, stream, stop_reason):
    calls = [
        {"type": "tool_use", "id": f"t{n}", "name": "peek", "input": given} for n, given in enumerate([{"n": 1}, {}])
    ]
    usage = {"input_tokens": 5, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 20, "output_tokens": 9}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": stop_reason}
    message |= {"content": [*THINKING, {"type": "text", "text": "I will look."}, *calls], "usage": usage}
    events = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in as_events(message))
    server.reply = lambda: (
        web.Response(text=events, content_type="text/event-stream") if stream else web.json_response(message)
    )
    (_, [short]), (_, [long]) = await both_ways(MODELS[0], [Request(history(MODELS[0]), TOOLS)], stream)
    assert short.extras == {"thinking_blocks": THINKING} and (short.usage.prompt, short.usage.cached) == (95, 70)
    assert replace(short, extras={}) == replace(long, extras={})


@sync
async def test_an_application_that_listens_to_litellm_hears_every_call(both_ways, monkeypatch):
    import litellm

    heard = []
    monkeypatch.setattr(litellm, "input_callback", [lambda kwargs: heard.append(kwargs["model"])])
    await both_ways("openai/gpt-4.1", [Request(history("gpt"), TOOLS)])
    assert heard == ["gpt-4.1"] * 2


@sync
async def test_litellms_own_rules_still_stop_a_request(both_ways, monkeypatch):
    monkeypatch.setattr("litellm.pre_call_rules", [lambda text: False])
    (short, _), _ = await both_ways("openai/gpt-4.1", [Request(history("gpt"), TOOLS)])
    assert short == []


@sync
async def test_a_gateway_that_redirects_is_followed(both_ways, server):
    def redirect_or_refuse():
        return web.Response(status=401 if server.got[-1]["path"] == "/moved" else 307, headers={"Location": "/moved"})

    server.reply = redirect_or_refuse
    (short, _), _ = await both_ways(MODELS[0], [Request(history(MODELS[0]), TOOLS)])
    assert short[-1]["path"] == "/moved"


@sync
async def test_marks_for_the_cache_never_pass_anthropics_limit(both_ways):
    request = Request(history(MODELS[0]), TOOLS, breakpoints=(0, 4, 6, 12))
    (short, _), (long, _) = await both_ways(MODELS[0], [request], extra_body={"cache_control": {"type": "ephemeral"}})
    assert short == long


@sync
async def test_only_an_application_closes_the_short_way(both_ways, monkeypatch):
    import litellm

    from jazz_workers.models.litellm_shortcut import is_customised

    await both_ways("openai/gpt-4.1", [Request(history("gpt"), TOOLS)])
    assert not is_customised()
    monkeypatch.setattr(litellm, "acompletion", functools.wraps(litellm.acompletion)(lambda **options: None))
    assert is_customised()
