"""Each cell of the manual's table of hooks, and what each point guarantees."""

import asyncio
import json
import threading

import pytest

from jazz_workers import Agent, Ask, Reject, Replace, hook, tool
from jazz_workers.testing import Reply, call

from support.scripts import by_prompt, events_of, said_by_user, slow_then_echo, spawn, then_report, use

TOOLS = ["charge", "peek", "say", "fail", "spawn_subagent"]


def guarded(point, function, **more):
    return Agent("guarded", tools=TOOLS, hooks=[hook(point, name="guard", timeout=0.2)(function)], **more)


def raises(value):
    raise RuntimeError("the checker is down")


async def hangs(value):
    await asyncio.Event().wait()


failing = pytest.mark.parametrize("function", [raises, hangs, lambda value: False], ids=["raises", "hangs", "false"])


def test_hooks_run_in_order_and_each_sees_what_the_last_one_left(fleet, model):
    hooks = [hook("input", name=n)(lambda prompt, ctx, n=n: Replace(f"{prompt} {n}")) for n in ("one", "two")]
    Agent("a", hooks=hooks).run_sync("go")
    assert model.requests[0].prompt == "go one two"


def test_a_rejected_prompt_reaches_the_model_neither_now_nor_in_the_next_turn(fleet, model):
    agent = guarded("input", lambda prompt: Reject("no poems") if "poem" in prompt else None)
    result = agent.run_sync("a poem", conversation="c")
    assert (result.error_code, model.requests) == ("rejected", []) and "no poems" in result.error
    assert agent.run_sync("an order", conversation="c").ok and "a poem" not in str(model.requests)


def test_a_message_that_steers_a_run_is_checked_too(fleet, model):
    model.script = slow_then_echo
    agent = guarded("input", lambda prompt: Reject("off topic") if "poem" in prompt else None)
    run = fleet.submit("first", agent=agent)
    fleet.await_mark("slow")
    run.steer("a poem")
    fleet.release("slow")
    assert run.result(60).ok
    assert "off topic" in said_by_user(model.requests[-1])[-1] and "a poem" not in str(model.requests)


@failing
def test_a_failing_input_hook_lets_no_prompt_through(fleet, model, function):
    assert (guarded("input", function).run_sync("go").error_code, model.requests) == ("hook_failed", [])


def test_resume_asks_the_hook_that_failed_again(fleet, model):
    verdicts = iter([False, None])
    run = fleet.submit(agent=guarded("input", lambda prompt: next(verdicts)))
    assert run.result(60).error_code == "hook_failed"
    run.resume()
    assert run.result(60).ok


def test_a_rejected_call_is_declined_with_the_reason(fleet, model):
    model.script = then_report(call("charge", label="card"))
    result = fleet.submit(agent=guarded("before_tool", lambda call: Reject("over the limit"))).result(60)
    assert (result.tool_calls[0].outcome, fleet.labels()) == ("declined", []) and "over the limit" in result.answer


@failing
def test_a_failing_hook_lets_no_call_through(fleet, model, function):
    model.script = then_report(call("charge", label="card"))
    assert "was not run" in fleet.submit(agent=guarded("before_tool", function)).result(60).answer
    assert fleet.labels() == []


def test_a_hook_sees_the_arguments_as_the_tool_gets_them(fleet, model):
    seen = []
    model.script = then_report(call("say", text="a", times="2"), call("say", text="b"))
    guarded("before_tool", lambda call: seen.append(call.arguments)).run_sync("go")
    assert seen == [{"text": "a", "times": 2}, {"text": "b", "times": 1}]


def test_ask_needs_a_person_under_any_policy_and_is_asked_once(fleet, model):
    seen = []
    model.script = then_report(call("peek", label="look"))
    agent = guarded("before_tool", lambda call: seen.append(call) or Ask("it is private"))
    assert fleet.submit(agent=agent).result(60).tool_calls[0].outcome == "declined"
    run = fleet.submit(agent=agent, on_approval="wait")
    fleet.await_parked(run, "approval")
    [approval] = fleet.pending()
    fleet.client.approve(approval.id)
    assert (approval.why_asked, run.result(60).answer, len(seen)) == ("it is private", "did look", 2)


@pytest.mark.parametrize(("cents", "outcome"), [(1, "ok"), (900, "declined"), ("all", "error")])
def test_replaced_arguments_are_validated_and_gated_afresh(fleet, model, cents, outcome):
    paid = []

    @tool(risk=lambda cents: "low-risk" if cents < 100 else "high-risk")
    def refund(cents: int) -> None:
        paid.append(cents)

    model.script = then_report(call("refund", cents=50))
    change = hook("before_tool", name="change")(lambda call: Replace({"cents": cents}))
    run = fleet.submit(agent=Agent("a", tools=[refund], hooks=[change]), approval_policy="low-risk")
    assert (run.result(60).tool_calls[0].outcome, paid) == (outcome, [1] if outcome == "ok" else [])


@pytest.mark.parametrize("times", [1, 50_000])
@pytest.mark.parametrize(
    ("function", "shown"),
    [(lambda text: Replace("[card]"), "[card]"), (lambda text: Reject("no cards"), "no cards"), (raises, "withheld")],
)
def test_what_an_after_tool_hook_holds_back_is_never_stored(fleet, model, function, shown, times):
    model.script = then_report(call("say", text="41", times=8 * times))
    assert shown in guarded("after_tool", function).run_sync("go").answer
    assert "41" * 8 not in fleet.store.everything()


def test_an_after_tool_hook_sees_errors_too(fleet, model):
    model.script = then_report(call("fail", how="politely"))
    agent = guarded("after_tool", lambda text, ctx: Replace(f"{ctx.tool_call.name} {ctx.tool_call.outcome}: {text}"))
    assert agent.run_sync("go").answer == "fail error: Error: no such order"


def test_a_sub_agent_does_not_escape_its_parents_hooks(fleet, model):
    model.script = by_prompt(go=[spawn("help")], help=[call("charge", label="card")])
    agent = guarded("before_tool", lambda call: Reject("no charges") if call.name == "charge" else None)
    assert "no charges" in fleet.submit(agent=agent).result(60).answer and fleet.labels() == []


def test_no_text_reaches_a_follower_before_the_output_hook_has_seen_it(fleet, model):
    model.script = [Reply("draft aside", [call("peek", label="a")], reasoning="draft thought"), "draft answer"]
    run = fleet.submit(agent=guarded("output", lambda answer: Replace("clean")), stream=True)
    followed = [event.data for event in run.events(deltas=True)]
    assert run.result(60).answer == "clean" and "draft" not in json.dumps(followed)


def test_a_rejected_answer_is_tried_again_with_the_reason(fleet, model):
    model.script = ["rude", "polite"]
    agent = guarded("output", lambda answer: Reject("be polite") if answer == "rude" else None)
    assert agent.run_sync("go").answer == "polite" and "be polite" in model.requests[1].messages[-1]["content"]


def test_answers_are_tried_a_bounded_number_of_times(fleet, model):
    model.script = lambda _: "rude"
    result = guarded("output", lambda answer: Reject("be polite")).run_sync("go")
    assert (result.error_code, result.answer, len(model.requests)) == ("rejected", None, 5)


@failing
def test_a_failing_output_hook_lets_no_answer_through(fleet, model, function):
    result = guarded("output", function).run_sync("go")
    assert (result.error_code, result.answer) == ("hook_failed", None)


def test_a_replaced_answer_must_keep_its_type(fleet, model):
    model.script = ["[1]"]
    assert guarded("output", lambda answer: Replace([2]), output_type=list[int]).run_sync("go").output == [2]
    assert (
        guarded("output", lambda answer: Replace("no"), output_type=list[int]).run_sync("go").error_code
        == "hook_failed"
    )


def test_a_cancel_does_not_wait_for_a_hook(fleet, model):
    entered = threading.Event()

    @hook("before_tool", timeout=600)
    async def slow(call):
        entered.set()
        await asyncio.Event().wait()

    model.script = [use(call("charge", label="card"))]
    run = fleet.submit(agent=Agent("a", tools=["charge"], hooks=[slow]))
    assert entered.wait(60)
    run.cancel()
    assert (run.result(60).status, events_of(run, "tool_started")) == ("cancelled", [])
