"""One suite for every way to a model, streamed and not, against the strict loopback server."""

import asyncio
import json

import pytest

from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.config.settings import load_settings
from jazz_workers.core.model.request import Request
from jazz_workers.models.interface import ModelError
from jazz_workers.models.providers import Providers
from jazz_workers.testing import Reply, call

from support.processes import free_port

TOOL = {"type": "function", "function": {"name": "peek", "description": "d", "parameters": {"type": "object"}}}
REQUEST = Request([{"role": "user", "content": "hi"}], [TOOL], output_limit=500)


@pytest.fixture(params=[f"{way}-{mode}" for way in ("direct", "shortcut", "litellm") for mode in ("whole", "streamed")])
def ask(request, model, home):
    way, mode = request.param.split("-")
    client = "direct" if way == "direct" else "litellm"
    if way != "direct":
        request.getfixturevalue("litellm_loaded" if way == "shortcut" else "without_shortcuts")

    async def attempt(reply, api_base=model.url, key=model.api_key):
        async def on_delta(kind, text):
            ask.deltas.append((kind, text))

        model.script = [reply]
        providers = Providers(load_settings({"JAZZ_HOME": str(home), "KEY": key}))
        try:
            section = ModelSection(model="openai/m", api_base=api_base, api_key_env="KEY", client=client)
            return await (await providers.get(section)).complete(REQUEST, on_delta if ask.streamed else None)
        finally:
            await providers.close()

    def ask(*args, **kwargs):
        return asyncio.run(attempt(*args, **kwargs))

    ask.deltas = []
    ask.streamed = mode == "streamed"
    return ask


def failure(ask, *args, **kwargs):
    with pytest.raises(ModelError) as raised:
        ask(*args, **kwargs)
    return raised.value


def test_text_reasoning_calls_and_usage(ask, model):
    text, label = "A reply that takes several chunks 🐦.", "an argument that takes several chunks"
    completion = ask(Reply(text, [call("peek", label=label), call("peek")], reasoning="Let me think about it first."))
    assert (completion.text, completion.reasoning) == (text, "Let me think about it first.")
    assert [(c.name, json.loads(c.arguments)) for c in completion.calls] == [("peek", {"label": label}), ("peek", {})]
    assert (completion.usage.prompt, completion.usage.completion) == (model.prompt_tokens, model.completion_tokens)
    assert "".join(piece for kind, piece in ask.deltas if kind == "text") == (text if ask.streamed else "")
    [sent] = model.requests
    assert (sent.body["model"], sent.body["max_tokens"], sent.tools) == ("m", 500, ["peek"])


def test_usage_that_was_not_reported_is_not_made_up(ask):
    assert ask(Reply("hello", report_usage=False)).usage is None


def test_a_call_cut_by_the_output_limit_arrives_as_it_was(ask):
    completion = ask(Reply(calls=[call("peek", '{"label": "unfini')], finish_reason="length"))
    assert (completion.finish_reason, completion.calls[0].arguments) == ("length", '{"label": "unfini')


@pytest.mark.parametrize(
    ("status", "message", "code", "transient"),
    [
        (401, "Incorrect API key provided", "model_auth", False),
        (403, "Forbidden", "model_auth", False),
        (404, "The model does not exist", "model_unknown", False),
        (400, "Unsupported parameter", "model_rejected", False),
        (400, "This model's maximum context length is 8 tokens.", "context_overflow", False),
        (429, "You exceeded your current quota (insufficient_quota)", "model_quota", False),
        (429, "Slow down", "model_unavailable", True),
        (500, "Oops", "model_unavailable", True),
        (529, "Overloaded", "model_unavailable", True),
    ],
)
def test_a_refusal_is_sorted_and_the_adapter_does_not_retry(ask, model, status, message, code, transient):
    error = failure(ask, Reply(message, status=status))
    assert (error.code, error.transient, error.maybe_billed) == (code, transient, False)
    assert message in error.message and len(model.requests) == 1


def test_retry_after_is_read(ask):
    assert failure(ask, Reply(status=429, headers={"Retry-After": "7"})).retry_after_s == 7


def test_a_reply_that_stops_short_is_a_failed_attempt(ask):
    error = failure(ask, Reply("half of a long answer that never ends", cut=True))
    assert error.transient and error.maybe_billed


def test_no_server_is_transient_and_costs_nothing(ask):
    error = failure(ask, Reply(), api_base=f"http://127.0.0.1:{free_port()}/v1")
    assert error.transient and not error.maybe_billed


@pytest.mark.parametrize(
    ("key", "said"), [("", "set KEY where the worker runs"), ("sk-\u200bpasted", "paste the key again")]
)
def test_a_missing_or_garbled_key_is_named_and_nothing_is_sent(ask, model, key, said):
    assert said in failure(ask, Reply(), key=key).message and not model.requests
