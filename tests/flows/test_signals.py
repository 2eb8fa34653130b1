import pytest

from jazz_workers import InputError, RunConflict, RunNotFound, WaitTimeout, flow
from jazz_workers.testing import call

from support.scripts import then_report


@flow
async def collect(ctx, count: int = 1) -> list:
    await ctx.wait_for("go")
    return [await ctx.wait_for("paid") for _ in range(count)]


def test_signals_that_come_early_are_kept_in_order_and_counted_once_for_their_key(fleet):
    run = fleet.client.start(collect, {"count": 4})
    for payload, key in [(1, "a"), ("again", "a"), ({"cents": []}, "b"), (3, None), (3, None)]:
        run.signal("paid", payload, key=key)
    run.signal("GO", key="a")
    assert run.result(60).output == [1, {"cents": []}, 3, 3]


def test_a_run_is_found_by_its_principals_key_even_in_the_archive(fleet, archive):
    run = fleet.client.start(collect, {"count": 0}, key="order/17", principal="shop")
    with pytest.raises(RunNotFound, match="order/17"):
        fleet.client.get(key="order/17")
    fleet.client.get(key="order/17", principal="shop").signal("go", key="event-1")
    assert run.result(60).ok
    archive.move_all()
    found = fleet.client.get(key="order/17", principal="shop")
    found.signal("go", key="event-1")  # A webhook's retry is acknowledged.
    with pytest.raises(RunConflict, match="did not get the signal"):
        found.signal("go", key="event-2")


def test_a_wait_times_out_and_leaves_a_later_signal_to_the_next(fleet):
    @flow
    async def patient(ctx) -> str:
        try:
            return await ctx.wait_for("paid", timeout=0.05)
        except WaitTimeout:
            await ctx.ask("Wait on?")
            return "late " + await ctx.wait_for("paid")

    run = fleet.client.start(patient)
    fleet.pending()
    run.signal("paid", "cash")
    run.answer("yes")
    assert run.result(60).output == "late cash"


def test_what_is_over_a_limit_is_refused_and_nothing_is_dropped(fleet, monkeypatch):
    monkeypatch.setattr("jazz_workers.store.runs.journal_store.MAX_SIGNALS_OF_A_NAME", 2)
    run = fleet.client.start(collect, {"count": 2})
    for name, payload in [("no spaces", 1), ("paid", "x" * 300_000), ("paid", len), ("paid", float("nan"))]:
        with pytest.raises(InputError):
            run.signal(name, payload)
    run.signal("paid", 1)
    run.signal("paid", 2)
    with pytest.raises(InputError, match="send this one again"):
        run.signal("paid", 3)
    run.signal("go")
    assert run.result(60).output == [1, 2]


@pytest.mark.parametrize(
    ("happens", "told"),
    [
        (lambda run: run.signal("paid", {"cents": 5}), '{"cents":5}'),
        (lambda run: run.steer("Never mind."), "No signal paid has come, and a message from the user has come."),
    ],
)
def test_an_agent_waits_for_a_signal_without_a_slot(fleet, model, happens, told):
    model.script = then_report(call("wait_for_signal", name="paid"))
    fleet.start_workers()
    run = fleet.submit()
    fleet.await_parked(run, "signal")
    run.signal("other")
    happens(run)
    assert run.result(60).answer == told


def test_an_agents_wait_times_out(fleet, model):
    model.script = then_report(call("wait_for_signal", name="paid", timeout="50ms"))
    fleet.start_workers()
    assert "the time is up" in fleet.submit().result(60).answer
