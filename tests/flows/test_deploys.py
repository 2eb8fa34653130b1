"""A flow whose code changes while it waits."""

import asyncio
import secrets
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, Field

from jazz_workers import flow
from jazz_workers.testing import wait_until

from support.probes import charge, peek
from support.scripts import events_of


def release(*steps):
    """Make the body of a flow. `r` reads, `s` sleeps, `|` waits for the test, and any other letter is a charge."""

    async def take(ctx, step):
        match step:
            case "|":
                await ctx.wait_for("go")
            case "r":
                await ctx.call(peek, label="read")
            case "s":
                await ctx.sleep(0.01)
            case tuple():
                await asyncio.gather(*(take(ctx, each) for each in step))
            case _:
                await ctx.call(charge, label=step)

    async def body(ctx):
        for step in steps:
            await take(ctx, step)

    return body


@pytest.fixture
def deployed(fleet):
    """A run that has charged `a` and `b`, and waits. Setting `body` on it deploys other code."""

    @flow
    async def order(ctx):
        await deployment.body(ctx)

    deployment = SimpleNamespace(body=release("a", "r", "b", "|", "c"))
    deployment.run = fleet.client.start(order)
    fleet.await_parked(deployment.run, "signal")
    return deployment


def charges(fleet):
    return "".join(label for label in fleet.labels() if label != "read")


@pytest.mark.parametrize(
    ("steps", "charged"),
    [
        ("arb|xy", "abxy"),
        ("arb|", "ab"),
        ("rsarrsb|c", "abc"),
        ("ab|c", "abc"),
        ("bra|c", "abc"),
        ([("a", "b"), "|", "c"], "abc"),
        ("arbx|c", "abxc"),
    ],
)
def test_a_change_that_can_repeat_nothing_is_harmless(fleet, deployed, steps, charged):
    deployed.body = release(*steps)
    deployed.run.signal("go")
    assert deployed.run.result(60).ok and charges(fleet) == charged


@pytest.mark.parametrize("steps", ["arx|c", "arxb|c", "ar|c", "ars|c", "aarb|c", "a"])
def test_a_change_that_could_repeat_a_side_effect_stops_the_flow_until_its_code_is_back(fleet, deployed, steps):
    before = deployed.body
    deployed.body = release(*steps)
    deployed.run.signal("go")
    result = deployed.run.result(60)
    assert (result.error_code, charges(fleet)) == ("flow_changed", "ab")
    assert 'call charge {"label": "b"}' in result.error
    deployed.body = before
    deployed.run.resume()
    assert deployed.run.result(60).ok and charges(fleet) == "abc"


@pytest.mark.parametrize("effect", ["a", ("a", "b")])
def test_the_signal_of_a_wait_that_was_removed_does_not_go_to_a_later_wait(fleet, effect):
    body = release("|", effect, "|", "c")

    @flow
    async def order(ctx):
        await body(ctx)

    run = fleet.client.start(order)
    run.signal("go")
    wait_until(lambda: [step.data["step"] for step in events_of(run, "step_began")].count("wait_for") == 2, "a wait")
    fleet.await_parked(run, "signal")
    body = release(effect, "|", "c")
    parks = len(events_of(run, "parked"))
    run.signal("something-else")
    wait_until(lambda: len(events_of(run, "parked")) > parks or run.summary().finished, "the replay")
    assert "c" not in charges(fleet)
    run.signal("go")
    assert run.result(60).ok and charges(fleet).endswith("c")


def test_a_generated_default_in_the_input_of_a_child_is_made_once(fleet):
    class Parcel(BaseModel):
        code: str = Field(default_factory=secrets.token_hex)

    @flow
    async def send(ctx, parcel: Parcel) -> str:
        await ctx.call(charge, label=parcel.code)
        await ctx.sleep(0.05)
        return parcel.code

    @flow
    async def order(ctx) -> str:
        return (await ctx.run(send, {"parcel": {}})).answer

    assert [fleet.client.start(order).result(60).output] == fleet.labels()


def test_arguments_that_differ_on_each_replay_are_caught_too(fleet):
    @flow
    async def careless(ctx):
        await ctx.call(charge, label=secrets.token_hex())
        await ctx.sleep(0.05)

    assert fleet.client.start(careless).result(60).error_code == "flow_changed" and len(fleet.marks()) == 1


def test_a_long_flow_is_not_replayed_at_each_wake_but_another_worker_can_take_it(fleet, monkeypatch):
    monkeypatch.setattr("jazz_workers.runtime.flows.parked.MIN_STEPS", 1)
    monkeypatch.setattr("jazz_workers.store.runs.checkpoints.MIN_WORTH_BYTES", 0)
    monkeypatch.setattr("jazz_workers.store.runs.checkpoints.DUE_AFTER_BYTES", 500)
    replays = []

    @flow
    async def counting(ctx) -> int:
        replays.append(1)
        return sum([int(await ctx.ask(f"Number {n}?")) for n in range(6)])

    run = fleet.client.start(counting)
    for number in range(6):
        fleet.await_parked(run, "answer")
        if number == 4:
            fleet.workers["worker-1"].kill()
            fleet.start_workers()
        run.answer(str(number))
        wait_until(lambda: len(events_of(run, "step_ended")) > number, "the answer")  # noqa: B023
    assert (run.result(60).output, len(replays)) == (15, 2)
