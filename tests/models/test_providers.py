"""One worker, through real LiteLLM, against servers that speak each provider's own format."""

import base64
import contextlib
import itertools
import json
from dataclasses import dataclass

import pytest

from jazz_workers import Agent
from jazz_workers.config.settings import DEFAULT_MODELS
from jazz_workers.models.providers import Providers
from jazz_workers.testing import Reply, ScriptedModel, call

from support.fleets import ProbedLocalFleet
from support.providers import KEY, Anthropic, Gemini, Ollama, OpenAI, tokens
from support.scripts import events_of, in_turn, types, use

# These need no process, but whole runs through LiteLLM for each provider are too dear for the fast tier.
pytestmark = pytest.mark.slow

#: Each alias has a kind of server, a model, and the path of its api_base.
ALIASES = {
    "claude": (Anthropic, "anthropic/claude-sonnet-5", ""),
    "old_claude": (Anthropic, "anthropic/claude-sonnet-4-5", ""),
    "bound_claude": (Anthropic, "anthropic/claude-opus-5-5", ""),
    "gemini": (Gemini, "gemini/gemini-3.5-flash", "/v1beta"),
    "ollama": (Ollama, "ollama_chat/qwen3", ""),
    "gpt": (OpenAI, "openai/gpt-4.1", "/v1"),
    "responses": (OpenAI, "openai/responses/gpt-5.5", "/v1"),
    "deepseek": (OpenAI, "deepseek/deepseek-flash", "/v1"),
    "mistral": (OpenAI, "mistral/mistral-large-latest", "/v1"),
}
FORMATS = ["claude", "gemini", "ollama", "gpt", "responses"]
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@dataclass
class Refund:
    cents: int


@pytest.fixture(scope="module")
def shared(tmp_path_factory, litellm_loaded):
    with contextlib.ExitStack() as stack:
        servers = {kind: stack.enter_context(kind()) for kind in (Anthropic, Gemini, Ollama, OpenAI)}
        model = stack.enter_context(ScriptedModel())
        fleet = stack.enter_context(ProbedLocalFleet(model, tmp_path_factory.mktemp("fleet")))
        unset = dict.fromkeys(["context_window", "input_usd_per_mtok", "output_usd_per_mtok"])
        common = unset | {"api_key_env": "PROVIDER_KEY", "client": "litellm"}
        models = {
            alias: common | {"model": name, "api_base": servers[kind].url + path}
            for alias, (kind, name, path) in ALIASES.items()
        }
        models["flaky"] = models["claude"] | {"retries": 1, "fallbacks": ["gemini", "gpt"]}
        fleet.env["PROVIDER_KEY"] = KEY
        fleet.configure(models=models)
        fleet.add_agent("few", "You are a probe. " * 300, tools=["peek", "say", "charge"])
        fleet.add_agent("one_live", "You are a probe. " * 300, tools=["peek", "say", "charge"], live_cycles=1)
        fleet.add_agent("small", "You are a probe.", tools=["peek", "say"], max_context_tokens=3000)
        fleet.start_workers()
        yield fleet, servers


@pytest.fixture
def fleet(shared):
    return shared[0]


@pytest.fixture
def at(shared):
    """Gives the server of an alias. A test that expects it to refuse something takes that out of `refusals`."""
    for server in shared[1].values():
        server.reset()
    yield lambda alias: shared[1][ALIASES[alias][0]]
    assert [refusal for server in shared[1].values() for refusal in server.refusals] == []


def thinking_steps(count, *, text="", size=1):
    """A script that thinks and makes a call `count` times, and writes a summary whenever it is asked for one."""
    steps = itertools.count()

    def script(turn):
        if not turn.tools:
            return Reply("Steps were taken.")
        if (step := next(steps)) >= count:
            return Reply("done", reasoning="That is all.")
        return Reply(text, [call("say", text=f"step {step}. ", times=size)], reasoning=f"Thinking of step {step}.")

    return script


def thoughts_in(turn):
    return [b["thinking"] for m in turn.body["messages"] for b in m["content"] if b["type"] == "thinking"]


@both_ways
@pytest.mark.parametrize("alias", [*FORMATS, "old_claude"])
def test_a_conversation_with_every_tool_parallel_calls_and_reasoning(fleet, at, alias, stream):
    first = Reply("Looking.", [call("say", text="one"), call("say", text=""), call("nothing")], reasoning="Hmm.")
    at(alias).script = lambda turn: Reply(" | ".join(turn.results), reasoning="So.") if turn.results else first
    options = {"model": alias, "stream": stream, "reasoning": "low", "conversation": f"{alias}-{stream}"}
    result = (run := fleet.submit(**options)).result(60)
    assert result.answer.startswith("one | (no output) | Error: there is no tool named 'nothing'"), result.error
    assert result.cost_known and not result.cost_estimated and (result.cost_usd == 0) == (alias == "ollama")
    assert result.token_usage.completion_tokens == 40
    assert events_of(run, "model_replied")[0].data["reasoning"] == ("" if alias == "gpt" else "Hmm.")
    assert fleet.submit("And again?", **options).result(60).answer == result.answer

    signed = {"gemini": Gemini.signed, "responses": "encrypted_content", "claude": "Hmm.", "old_claude": "Hmm."}
    assert signed.get(alias, "") in at(alias).turns[1].text


@pytest.mark.parametrize(
    ("alias", "dial"),
    [
        ("claude", lambda body: body["output_config"]["effort"] == "high"),
        ("old_claude", lambda body: body["thinking"]["budget_tokens"] >= 4096),
        ("gemini", lambda body: body["generationConfig"]["thinkingConfig"]["thinkingLevel"] == "high"),
        ("ollama", lambda body: body["think"] is True),
        ("responses", lambda body: body["reasoning"]["effort"] == "high"),
        ("gpt", lambda body: "reasoning_effort" not in body),
    ],
)
def test_one_dial_sets_reasoning_everywhere(fleet, at, alias, dial):
    levels = ("none", "minimal", "low", "medium", "high")
    results = [fleet.submit(model=alias, reasoning=level, agent="small").result(60) for level in levels]
    assert [result.error for result in results] == [None] * 5
    assert dial(at(alias).turns[-1].body) and not at(alias).turns[0].body.get("think")


@pytest.mark.parametrize("alias", FORMATS)
def test_a_stream_that_is_cut_or_stalls_is_a_failed_attempt(fleet, at, alias, monkeypatch):
    server = at(alias)
    half = Reply("half", [call("charge", label=f"cut {alias}")], cut=True)
    # Only the attempts that stall have a short idle timeout, so that a busy machine cannot fail the others.
    attempts = iter([(half, False), (half, True), (Reply("no headers yet", delay=30), True), (Reply("whole"), False)])
    get_model = Providers.get

    async def begin_attempt(providers, section, **options):
        reply, stalls = next(attempts)
        server.script = lambda turn: reply
        if stalls:
            server.stalls.set()
            section = section.model_copy(update={"idle_timeout_ms": 200})
        return await get_model(providers, section, **options)

    monkeypatch.setattr(Providers, "get", begin_attempt)
    result = (run := fleet.submit(model=alias, stream=True, agent="few")).result(60)
    server.stalls.clear()
    assert (result.answer, result.tool_calls, types(run).count("model_failed")) == ("whole", [], 3)


@both_ways
@pytest.mark.parametrize(("alias", "reason"), [("claude", "max_tokens"), ("gemini", "MAX_TOKENS"), ("gpt", "length")])
def test_a_call_cut_by_the_output_limit_is_never_run(fleet, at, alias, reason, stream):
    cut = Reply(calls=[call("charge", label="cut off")], finish_reason=reason)
    at(alias).script = lambda turn: Reply(turn.results[0]) if turn.results else cut
    assert "reached its output limit" in fleet.submit(model=alias, stream=stream, agent="few").result(60).answer
    assert fleet.marks("cut off") == []


@both_ways
@pytest.mark.parametrize(("alias", "reason"), [("claude", "refusal"), ("gemini", "SAFETY"), ("gpt", "content_filter")])
def test_a_filtered_reply_is_no_answer(fleet, at, alias, reason, stream):
    at(alias).script = lambda turn: Reply("It begins", finish_reason=reason)
    assert fleet.submit(model=alias, stream=stream, agent="few").result(60).error_code == "model_refused"


@both_ways
@pytest.mark.parametrize("alias", FORMATS)
def test_faults_are_retried_by_our_loop_alone(fleet, at, alias, stream):
    at(alias).script = in_turn(
        [Reply("busy", status=429, headers={"Retry-After": "0.05"}), Reply(""), Reply("done"), Reply("no", status=401)]
    )
    run = fleet.submit(model=alias, stream=stream, agent="few")
    assert run.result(60).answer == "done" and types(run).count("model_started") == len(at(alias).turns) == 3
    refused = events_of(run, "model_failed")[0].data
    assert (refused["retryInMs"], refused["usage"]) == (50, None), "a refusal costs nothing"
    assert fleet.submit(model=alias, stream=stream).result(60).error_code == "model_auth"


@pytest.mark.parametrize("alias", ["claude", "gemini", "gpt", "responses"])
def test_a_real_overflow_compacts_and_tries_again(fleet, at, alias):
    server = at(alias)
    server.script, server.window = thinking_steps(14, text="A long remark. " * 100), 5000
    result = (run := fleet.submit(model=alias, agent="few")).result(60)
    assert result.answer == "done" and events_of(run, "compaction_started")[0].data["reason"] == "overflow"
    assert server.refusals.pop() == server.too_long.format(5000)


def test_fallbacks_take_over_and_never_see_another_providers_signatures(fleet, at):
    at("claude").script = in_turn(
        [
            Reply("", [call("say", text="a")], reasoning="Signed."),
            *[Reply(status=529)] * 2,
            Reply("credit balance is too low", status=400),
        ]
    )
    at("gemini").script = in_turn([use(call("say", text="b")), Reply("API key not valid", status=400)])
    at("gpt").script = lambda turn: Reply(" ".join(turn.results))
    result = (run := fleet.submit(model="flaky", agent="few", stream=True)).result(60)
    assert (result.answer, result.model) == ("a b", "openai/gpt-4.1")
    notices = [notice for event in events_of(run, "prepared") for notice in event.data["notices"]]
    assert [notice.rpartition(" ")[2] for notice in notices] == ["gemini", "flaky", "gpt"]
    assert "Signed." not in at("gemini").turns[0].text and Gemini.signed not in at("claude").turns[-1].text
    assert thoughts_in(at("claude").turns[-1]) == ["Signed."]


def test_when_every_fallback_fails_the_error_names_each_and_resume_begins_with_the_first(fleet, at):
    for alias in ("claude", "gemini", "gpt"):
        at(alias).script = lambda turn: Reply("no", status=401)
    result = (run := fleet.submit(model="flaky", agent="few")).result(60)
    assert result.error_code == "model_auth" and all(ALIASES[a][1] in result.error for a in ("claude", "gemini", "gpt"))
    at("claude").script = lambda turn: Reply("back")
    run.resume()
    assert run.result(60).answer == "back"


@both_ways
def test_a_signed_block_comes_back_from_the_journal_after_an_approval(fleet, at, stream):
    gated = Reply("", [call("charge", label="signed")], reasoning="I must pay.")
    at("claude").binds, at("claude").script = True, lambda turn: Reply("paid") if turn.results else gated
    run = fleet.submit(
        model="bound_claude", agent="few", approval_policy="read-only", on_approval="wait", stream=stream
    )
    fleet.await_parked(run, "approval")  # so the worker has dropped all that it knew
    fleet.client.approve(run.approvals()[0].id)
    assert run.result(60).answer == "paid" and thoughts_in(at("claude").turns[1]) == ["I must pay."]


@pytest.mark.parametrize("alias", ["claude", "old_claude", "bound_claude"])
def test_thinking_that_a_compaction_made_stale_is_dropped_whole(fleet, at, alias):
    server = at(alias)
    server.binds, server.script = True, thinking_steps(12, text="A long remark. " * 80)
    result = (run := fleet.submit(model=alias, agent="small", reasoning="low")).result(60)
    assert result.answer == "done" and "compacted" in types(run)
    after = next(n for n, turn in enumerate(server.turns) if turn.tools and "Steps were taken" in turn.text)
    assert [len(thoughts_in(turn)) for turn in server.turns[after : after + 2]] == [0, 1]
    assert server.turns[after].results


def test_offloading_and_nudges_void_only_the_thinking_after_them(fleet, at):
    server = at("claude")
    server.binds, server.script = True, thinking_steps(9, size=200)
    assert fleet.submit(model="bound_claude", agent="one_live", max_iterations=10).result(60).answer == "done"
    assert thoughts_in(server.turns[-1]) == ["Thinking of step 0."]


def test_between_batches_all_signed_thinking_goes_back(fleet, at):
    server = at("claude")
    server.binds, server.script = True, thinking_steps(9, size=200)
    assert fleet.submit(model="bound_claude", agent="few").result(60).answer == "done"
    assert len(thoughts_in(server.turns[-1])) == 9


def test_a_refused_signature_is_stripped_once_and_the_run_learns_from_it(fleet, at):
    server = at("claude")
    server.binds, server.script = True, thinking_steps(6, size=200)
    assert fleet.submit(model="claude", agent="one_live").result(60).answer == "done"
    assert "Invalid `signature`" in server.refusals.pop()

    server.turns, server.script = [], lambda turn: Reply("Invalid `signature` in `thinking` block", status=400)
    assert fleet.submit(model="claude").result(60).error_code == "model_signature" and len(server.turns) == 2


@pytest.mark.slow  # LiteLLM takes seconds to translate fifty long requests.
@pytest.mark.parametrize("calls", [1, 12], ids=["one call a step", "more blocks a step than are looked back"])
@pytest.mark.parametrize("agent", ["few", "one_live"])
def test_over_fifty_iterations_the_cache_serves_what_is_not_live(fleet, at, calls, agent):
    server, steps = at("claude"), itertools.count()

    def script(turn):
        step = next(steps)
        made = [call("say", text=f"step {step}, call {n}. ", times=100) for n in range(calls)]
        return Reply("On it.", made, reasoning="Hmm.") if step < 49 else Reply("done")

    server.script = script
    result = fleet.submit(model="claude", agent=agent, max_iterations=55).result(120)
    assert result.answer == "done" and len(server.usages) == 50
    read, written, fresh = (
        sum(usage[f"{kind}input_tokens"] for usage in server.usages) for kind in ("cache_read_", "cache_creation_", "")
    )
    cycles = [turn.body["messages"][-2:] for turn in server.turns[1:]]
    live = sum(tokens(server.plain(block)) for cycle in cycles for message in cycle for block in message["content"])
    share = read / (read + written + fresh - live)
    print(f"{agent}, {calls} calls: {share:.1%} cache reads, ${result.cost_usd:.2f}")
    assert (0.85 if agent == "one_live" else 0.6) <= share <= 1
    assert result.token_usage.cached_tokens == read
    assert result.cost_usd == pytest.approx((0.2 * read + 2.5 * written + 2 * fresh + 10 * 20 * 50) / 1e6)
    assert "cache_control" not in json.dumps([event.as_json() for event in fleet.client.get(result.run_id).events()])


def test_breakpoints_do_not_pile_up_over_a_conversation(fleet, at):
    for turn in range(6):
        assert fleet.submit(f"turn {turn}", model="claude", agent="few", conversation="marks").result(60).ok
    assert [turn.text.count("cache_control") for turn in at("claude").turns] == [2, 3, 3, 3, 3, 3]
    assert all(usage["cache_read_input_tokens"] for usage in at("claude").usages[1:])


@pytest.mark.parametrize("alias", ["gpt", "responses"])
def test_openai_gets_one_cache_key_for_a_conversation(fleet, at, alias):
    for conversation, reasoning in (("a", None), ("a", "high"), ("a", "none"), ("b", None)):
        assert fleet.submit(model=alias, conversation=f"{alias}-{conversation}", reasoning=reasoning).result(60).ok
    keys = [turn.body["prompt_cache_key"] for turn in at(alias).turns]
    assert keys[0] == keys[1] == keys[2] != keys[3]


@both_ways
@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "MISSING_THOUGHT_SIGNATURE"])
def test_a_reply_that_gemini_could_not_finish_is_no_answer(fleet, at, stream, reason):
    at("gemini").script = in_turn([Reply("Let me look.", finish_reason=reason), Reply("Found.")])
    assert fleet.submit(model="gemini", stream=stream).result(60).answer == "Found."


@pytest.mark.parametrize(("max_cost_usd", "budget"), [(0.05, 1024), (0.01, None)])
def test_thinking_fits_the_output_that_a_budget_leaves(fleet, at, max_cost_usd, budget):
    assert fleet.submit(model="old_claude", agent="small", reasoning="high", max_cost_usd=max_cost_usd).result(60).ok
    assert at("claude").turns[0].body.get("thinking", {}).get("budget_tokens") == budget


def test_deepseek_gets_reasoning_with_every_earlier_reply(fleet, at):
    at("deepseek").script = thinking_steps(1)
    assert fleet.submit(model="deepseek", agent="few").result(60).ok
    assert "reasoning_content" in at("deepseek").turns[1].body["messages"][2]


def test_a_summary_that_thinking_left_no_room_for_replaces_nothing(fleet, at):
    steps, cut = thinking_steps(12, text="A long remark. " * 80), Reply("The user", finish_reason="length")
    at("ollama").script = lambda turn: steps(turn) if turn.tools else cut
    assert (run := fleet.submit(model="ollama", agent="small")).result(60).ok and "compacted" not in types(run)
    assert {turn.body["think"] for turn in at("ollama").turns if not turn.tools} == {False}


@pytest.mark.parametrize("alias", FORMATS)
def test_an_image_reaches_each_provider_that_can_see(fleet, at, alias):
    (fleet.workspace / "a.gif").write_bytes(data := b"GIF89a" + b"pixels" * 9)
    assert fleet.submit(model=alias, images=["a.gif"]).result(60).ok
    assert (base64.b64encode(data).decode() in at(alias).turns[0].text) == (alias != "ollama")


def test_mistral_gets_no_users_message_straight_after_a_result(fleet, at):
    at("mistral").script = thinking_steps(1)
    assert fleet.submit(model="mistral", agent="few", max_iterations=2).result(60).answer == "done"
    assert [m["role"] for m in at("mistral").turns[1].body["messages"][-3:]] == ["tool", "assistant", "user"]


def test_ollama_is_told_the_window_that_the_run_keeps_to(fleet, at):
    at("ollama").script = thinking_steps(30, text="A long remark. " * 200)
    result = fleet.submit(model="ollama", agent="few").result(60)
    assert result.answer == "done" and result.context.compactions >= 1
    assert {turn.body["options"]["num_ctx"] for turn in at("ollama").turns} == {result.context.window} == {16_384}


def test_a_key_is_all_it_takes(solo, at):
    (solo.home / "jazz.toml").unlink()
    (solo.workspace / "notes.txt").write_text("4711")
    solo.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_API_BASE": at("claude").url}
    reading = use(call("read_file", path="notes.txt"))
    at("claude").script = lambda turn: Reply(f"It says {turn.results[0]}") if turn.results else reading
    done = solo.cli("run", "What do the notes say?", "--json")
    assert json.loads(done.stdout)["answer"] == "It says 4711" and json.loads(done.stdout)["costUSD"] > 0
    assert f"using {DEFAULT_MODELS['ANTHROPIC_API_KEY']} because ANTHROPIC_API_KEY is set" in done.stderr


@pytest.mark.parametrize(
    ("alias", "schema_in", "beside_tools"),
    [
        ("claude", lambda body: body.get("output_format"), True),
        ("gemini", lambda body: body.get("generationConfig"), False),
        ("ollama", lambda body: body.get("format"), False),
        ("gpt", lambda body: body.get("response_format"), True),
        ("responses", lambda body: body.get("text"), True),
    ],
)
@pytest.mark.parametrize("tools", [[], ["say"]])
def test_typed_output_uses_the_providers_format_where_that_works(fleet, at, alias, schema_in, beside_tools, tools):
    at(alias).script = lambda turn: (
        use(call("final_answer", cents=5)) if "final_answer" in turn.tools else Reply('{"cents": 5}')
    )
    result = fleet.submit(agent=Agent("a", tools=tools, output_type=Refund), model=alias).result(60)
    assert result.output == Refund(5), result.error
    [turn] = at(alias).turns
    by_format = beside_tools or not tools
    assert ("cents" in str(schema_in(turn.body)), "final_answer" in turn.tools) == (by_format, not by_format)
