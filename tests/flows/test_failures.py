"""Exceptions, cancels, and code that does what a flow must not."""

import asyncio
import inspect
import threading
from datetime import date

import pytest

from jazz_workers import Agent, RunConflict, ToolError, flow, tool
from jazz_workers.runtime.flows import program
from jazz_workers.testing import wait_until

from support.probes import charge, peek
from support.scripts import types
from support.tiers import abandon_calls_soon


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"test_failures.py, line {first + next(n for n, line in enumerate(lines) if text in line)}"


def test_an_exception_names_its_line_and_after_a_fix_no_step_is_repeated(fleet, caplog):
    divisor = 0

    @flow
    async def share(ctx) -> float:
        await ctx.call(charge, label="card")
        return 6 / divisor

    run = fleet.client.start(share)
    result = run.result(60)
    assert result.error_code == "flow_failed"
    assert result.error == f"ZeroDivisionError at {line_of(share.function, '6 /')}: division by zero"
    assert any(record.exc_info and record.exc_info[0] is ZeroDivisionError for record in caplog.records)
    divisor = 2
    run.resume()
    assert (run.result(60).output, fleet.labels()) == (3, ["card"])


@pytest.mark.parametrize(("risk", "calls"), [("read-only", 2), ("low-risk", 1)])
def test_resume_makes_a_failed_call_again_only_if_it_is_repeatable(fleet, risk, calls):
    made = []

    @tool(risk=risk)
    def fetch() -> None:
        made.append(1)
        if len(made) == 1:
            raise ToolError("the bank is away")

    @flow
    async def fetching(ctx):
        await ctx.call(fetch)

    run = fleet.client.start(fetching)
    assert "the bank is away" in run.result(60).error
    run.resume()
    assert (run.result(60).ok, len(made)) == (calls == 2, calls)


def test_a_call_that_is_running_when_another_branch_raises_is_not_cut_short(fleet):
    @flow
    async def two(ctx):
        async def broken():
            await ctx.wait_for("go")
            raise ValueError

        await asyncio.gather(ctx.call(charge, label="card", hold=True), broken())

    run = fleet.client.start(two)
    fleet.await_mark("card")
    run.signal("go")
    wait_until(lambda: "step_ended" in types(run), "the signal")
    fleet.release("card")
    assert [call.outcome for call in run.result(60).tool_calls] == ["ok"]


@flow
async def booking(ctx, confirms_refund: bool = False):
    await ctx.call(charge, label="book")
    try:
        await ctx.wait_for("paid")
    finally:
        if confirms_refund:
            await ctx.ask("Refund?")
        await ctx.call(charge, label="release")


def test_a_cancel_lets_finally_blocks_take_their_steps_and_parking_does_not(fleet):
    run = fleet.client.start(booking)
    fleet.await_parked(run, "signal")
    assert fleet.labels() == ["book"]
    run.cancel()
    assert (run.result(60).status, fleet.labels()) == ("cancelled", ["book", "release"])
    with pytest.raises(RunConflict, match="cleaned up"):
        run.resume()


def test_cleaning_up_can_wait_and_a_second_cancel_does_not_cut_it_short(fleet):
    run = fleet.client.start(booking, {"confirms_refund": True})
    fleet.await_parked(run, "signal")
    run.cancel()
    fleet.pending()
    run.cancel()
    run.answer("yes")
    assert (run.result(60).status, fleet.labels()) == ("cancelled", ["book", "release"])


def test_a_forced_cancel_or_a_deletion_needs_no_worker_even_for_a_child_flow(fleet):
    @flow
    async def trip(ctx):
        await ctx.run(booking)

    runs = [fleet.client.start(trip) for _ in range(2)]
    for run in runs:
        wait_until(lambda: [c for c in run.descendants() if c.waiting_for == "signal"], "the child")  # noqa: B023
        fleet.await_parked(run, "children")
    fleet.workers["worker-1"].kill()
    runs[0].cancel()
    runs[0].cancel(force=True)
    assert (runs[0].summary().status, runs[1].delete().runs, fleet.labels()) == ("cancelled", 2, ["book"] * 2)


def test_a_parent_cleans_up_after_its_children_have(fleet):
    @flow
    async def trip(ctx):
        try:
            await ctx.run(booking)
        finally:
            await ctx.call(charge, label="apologise")

    run = fleet.client.start(trip)
    wait_until(lambda: [child for child in run.descendants() if child.waiting_for == "signal"], "the child")
    run.cancel()
    assert (run.result(60).status, fleet.labels()) == ("cancelled", ["book", "release", "apologise"])


def test_a_cancel_that_no_step_has_followed_is_taken_back_by_a_resume(fleet):
    @flow
    async def waiting(ctx) -> str:
        return await ctx.ask("Well?")

    run = fleet.client.start(waiting)
    fleet.pending()
    run.cancel()
    assert run.result(60).status == "cancelled" and fleet.client.approvals() == []
    run.resume()
    fleet.pending()
    run.answer("fine")
    assert run.result(60).output == "fine"


async def sleeps(ctx):
    await asyncio.sleep(1)


async def uses_a_thread(ctx):
    await asyncio.to_thread(print)


async def times_a_step(ctx):
    async with asyncio.timeout(1):
        await ctx.wait_for("paid")


async def waits_for_nothing(ctx):
    await asyncio.Event().wait()


async def hides_it(ctx):
    await asyncio.gather(asyncio.sleep(1), return_exceptions=True)


@pytest.mark.parametrize("function", [sleeps, uses_a_thread, times_a_step, waits_for_nothing])
def test_awaiting_what_is_not_a_step_is_an_error_that_names_the_line(fleet, function):
    result = fleet.client.start(flow(function)).result(60)
    assert (
        result.error_code == "flow_failed" and line_of(function, "asyncio.") in result.error and "step" in result.error
    )


def test_that_error_cannot_be_swallowed(fleet):
    assert "ctx.sleep" in fleet.client.start(flow(hides_it)).result(60).error


def test_code_that_blocks_is_named_holds_up_no_one_and_fails_in_the_end(fleet, caplog, monkeypatch):
    monkeypatch.setattr(program, "WARN_OF_BLOCKING_AFTER_S", 0.05)
    released = threading.Event()

    @flow
    async def stuck(ctx):
        released.wait()

    run = fleet.client.start(stuck)
    wait_until(lambda: f"blocks at {line_of(stuck.function, 'wait()')}" in caplog.text, "the warning")
    assert fleet.submit().result(60).ok
    monkeypatch.setattr(program, "MAX_BLOCKING_S", 0)
    assert "blocks at" in run.result(60).error
    released.set()


def test_a_timeout_counts_working_time_and_a_resume_can_raise_it(fleet, monkeypatch):
    abandon_calls_soon(monkeypatch)

    @flow(timeout=0.2)
    async def slow(ctx) -> str:
        return await ctx.call(peek, label="slow", hold=True)

    run = fleet.client.start(slow)
    fleet.await_mark("slow")
    assert run.result(60).error_code == "timeout"
    fleet.release("slow")
    run.resume(timeout="1m")
    assert run.result(60).output == "did slow"


def test_a_cancel_lets_every_branch_of_a_gather_clean_up(fleet):
    async def leg(ctx):
        try:
            await ctx.wait_for("never")
        finally:
            for label in "abc":
                await ctx.call(charge, label=label)

    @flow
    async def trip(ctx):
        await asyncio.gather(ctx.wait_for("nor-this"), leg(ctx))

    run = fleet.client.start(trip)
    fleet.await_parked(run, "signal")
    run.cancel()
    assert (run.result(60).status, fleet.labels()) == ("cancelled", ["a", "b", "c"])


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize(
    ("slip", "said"),
    [
        (lambda ctx: ctx.call(charge, label="x"), "was never taken, because nothing awaits it"),
        (lambda ctx: charge(label="x"), "write `await ctx.call(charge, ...)`"),
        (lambda ctx: Agent("helper", instructions="Help.").run_sync("Hi"), "write `await ctx.run(agent, prompt)`"),
    ],
)
def test_what_is_meant_as_a_step_and_is_none_fails_the_flow_at_its_line(fleet, slip, said):
    @flow
    async def hasty(ctx):
        slip(ctx)

    error = fleet.client.start(hasty).result(60).error
    assert said in error and "test_failures.py, line" in error and not fleet.marks()


def test_a_flow_that_declares_a_dict_can_put_any_value_in_it(fleet):
    @flow
    async def report(ctx) -> dict:
        return {"on": date(2030, 1, 2), "sizes": (1, 2)}

    assert fleet.client.start(report).result(60).output == {"on": "2030-01-02", "sizes": [1, 2]}
