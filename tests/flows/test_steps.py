"""Each step of a flow, and what it gives."""

import asyncio
from datetime import date, timedelta

import pytest
from pydantic import BaseModel

from jazz_workers import (
    Agent,
    ConfigError,
    InputError,
    Reject,
    Replace,
    RunConflict,
    ToolError,
    WaitTimeout,
    flow,
    hook,
    tool,
)

from support.probes import charge, fail, peek
from support.scripts import events_of, types


class Invoice(BaseModel):
    due: date
    cents: int


@tool
def issue(invoice: Invoice) -> Invoice:
    return invoice.model_copy(update={"cents": invoice.cents + 1})


def test_input_values_and_output_keep_their_types(fleet):
    @flow
    async def bill(ctx, invoice: Invoice, times: int = 2) -> Invoice:
        for _ in range(times):
            invoice = await ctx.call(issue, invoice=invoice)
        return invoice

    result = fleet.client.start(bill, {"invoice": Invoice(due=date(2030, 1, 2), cents=5)}).result(60)
    assert (result.output, result.is_flow) == (Invoice(due=date(2030, 1, 2), cents=7), True)
    assert fleet.client.get(result.run_id).info().output == {"due": "2030-01-02", "cents": 7}
    assert [(call.name, call.outcome) for call in result.tool_calls] == [("issue", "ok")] * 2


@pytest.mark.parametrize(("value", "answer"), [("hi", "hi"), ("17", "17"), (17, "17"), (None, None), ([], "[]")])
def test_a_text_is_the_answer_as_it_is_and_any_other_value_is_json(fleet, value, answer):
    @flow
    async def echo(ctx):
        return value

    result = fleet.client.start(echo).result(60)
    assert (result.ok, result.output, result.answer) == (True, value, answer)


@flow
async def add(ctx, cents: int) -> int:
    return cents + 1


@pytest.mark.parametrize("given", [{}, {"cents": "many"}, {"cents": 1, "cent": 1}, [1], {"cents": len}])
def test_bad_input_is_refused_at_the_start(fleet, given):
    with pytest.raises(InputError, match="input"):
        fleet.client.start(add, given)
    assert fleet.client.runs() == []


def test_what_is_no_flow_is_refused_where_it_is_defined_or_used(fleet):
    async def lacks_context(cents: int):
        pass

    for function in (lambda ctx: None, lacks_context):
        with pytest.raises(ConfigError, match="async def"):
            flow(name="bad")(function)
    with pytest.raises(InputError, match="is a flow"):
        fleet.client.submit("hi", agent=add)
    with pytest.raises(InputError, match="@flow"):
        fleet.client.start(Agent("a"))


def test_the_same_key_gives_the_same_run(fleet):
    assert len({fleet.client.start(add, {"cents": 1}, key="march").id for _ in range(2)}) == 1


def test_a_failed_call_raises_and_a_built_in_tool_is_called_by_its_name(fleet):
    @flow
    async def careful(ctx) -> list[str]:
        said = []
        for name, arguments in [(fail, {"how": "politely"}), ("nothing", {}), ("spawn_subagent", {"task": "x"})]:
            try:
                await ctx.call(name, **arguments)
            except ToolError as error:
                said.append(str(error))
        return [*said, await ctx.call("execute_command", command="echo hi")]

    assert fleet.client.start(careful, workspace=fleet.workspace).result(60).output == [
        "fail: no such order",
        "nothing: the tool nothing is no longer installed",
        "spawn_subagent: only an agent can call this tool",
        "hi\n[exit status 0]",
    ]


def test_a_value_is_given_whole_or_not_at_all(fleet):
    @flow
    async def large(ctx, times: int) -> int:
        return len(await ctx.call("say", text="x", times=times))

    assert fleet.client.start(large, {"times": 900_000}).result(60).output == 900_000
    assert "over the limit of 1 MB" in fleet.client.start(large, {"times": 2_000_000}).result(60).error


def test_with_a_policy_its_calls_wait_for_a_person_who_may_correct_them(fleet):
    @flow(approval_policy="read-only")
    async def pay(ctx) -> str:
        return await ctx.call(charge, label="all")

    run = fleet.client.start(pay)
    fleet.client.approve(fleet.pending()[0].id, arguments={"label": "half"})
    assert run.result(60).output == "did half"


def test_its_calls_pass_its_hooks(fleet):
    guard = hook("before_tool", name="guard")(lambda call: Reject("no") if call.name == "charge" else None)
    hide = hook("after_tool", name="hide")(lambda text: Replace(text.replace("4141", "0")))

    @tool
    def card() -> dict[str, int]:
        return {"number": 41 * 101}

    @flow(hooks=[guard, hide])
    async def guarded(ctx):
        with pytest.raises(ToolError, match="Declined: no"):
            await ctx.call(charge, label="x")
        return await ctx.call(card)

    assert fleet.client.start(guarded).result(60).output == {"number": 0}
    assert fleet.labels() == [] and '"number":4141' not in fleet.store.everything().replace("\\", "")


def test_steps_in_a_gather_run_side_by_side(fleet):
    @flow
    async def both(ctx) -> list[str]:
        return await asyncio.gather(ctx.call(peek, label="a", hold=True), ctx.call(peek, label="b", hold=True))

    run = fleet.client.start(both)
    fleet.await_mark("a")
    fleet.await_mark("b")
    fleet.release("b", "a")
    assert run.result(60).output == ["did a", "did b"]


def test_a_sleep_parks_and_the_time_and_an_id_are_the_same_after_it(fleet):
    seen = []

    @flow
    async def nap(ctx) -> float:
        began = ctx.now()
        seen.append((began, ctx.uuid()))
        await ctx.sleep(timedelta(milliseconds=100))
        await ctx.sleep(began - ctx.now())
        return (ctx.now() - began).total_seconds()

    run = fleet.client.start(nap)
    assert run.result(60).output >= 0.1 and "parked" in types(run)
    assert len(seen) > 1 and len(set(seen)) == 1


@flow
async def confirm(ctx, timeout: float | None = None) -> str:
    try:
        return await ctx.ask("Send it?", choices=["yes", "no"], timeout=timeout)
    except (WaitTimeout, ToolError) as error:
        return type(error).__name__


def test_a_question_is_put_again_until_the_answer_is_one_of_its_choices(fleet):
    run = fleet.client.start(confirm)
    [first] = fleet.pending()
    run.answer("nope")
    [second] = fleet.pending()
    run.answer(" No ")
    assert (run.result(60).output, first.preview, second.choices) == ("no", "Send it?", ["yes", "no"])


def test_a_question_that_no_one_answers_raises(fleet):
    assert fleet.client.start(confirm, {"timeout": 0.05}).result(60).output == "WaitTimeout"
    assert fleet.client.start(confirm, on_approval="deny").result(60).output == "ToolError"


def test_the_loser_of_a_race_is_withdrawn(fleet):
    @flow
    async def race(ctx) -> str:
        asked, paid = (asyncio.create_task(step) for step in (ctx.ask("Give up?"), ctx.wait_for("paid")))
        await asyncio.wait([asked, paid], return_when=asyncio.FIRST_COMPLETED)
        asked.cancel()
        return await ctx.wait_for("shipped")

    run = fleet.client.start(race)
    [question] = fleet.pending()
    run.signal("paid")
    fleet.await_parked(run, "signal")
    assert fleet.client.approval(question.id).status == "withdrawn"
    run.signal("shipped", "today")
    assert run.result(60).output == "today"


def test_a_restart_forgets_the_steps_and_keeps_the_signals(fleet):
    @flow
    async def forever(ctx, total: int = 0) -> int:
        total += await ctx.wait_for("cents")
        await ctx.call(charge, label="same")
        if total < 6:
            await ctx.restart(total=total)
        return total

    run = fleet.client.start(forever)
    for cents in (1, 2, 3):
        run.signal("cents", cents)
    result = run.result(60)
    assert (result.output, len(result.tool_calls), len(events_of(run, "restarted"))) == (6, 1, 2)
    assert len({mark["key"] for mark in fleet.marks("same")}) == 3


def test_there_is_a_limit_on_steps(fleet, monkeypatch):
    monkeypatch.setattr("jazz_workers.core.flow.next_action.MAX_STEPS", 3)

    @flow
    async def endless(ctx):
        while True:
            await ctx.call(peek, label="again")

    assert "ctx.restart" in fleet.client.start(endless).result(60).error and len(fleet.marks()) == 3


def test_a_flow_takes_no_message_and_no_fork(fleet):
    run = fleet.client.start(confirm)
    with pytest.raises(RunConflict, match="signal"):
        run.steer("hello")
    with pytest.raises(RunConflict, match="is a flow"):
        run.fork(0)
