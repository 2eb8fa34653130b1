"""A tenant's budgets, its cap on runs at once, and its share of the slots."""

from datetime import date, timedelta

import pytest

from jazz_workers import InputError
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.redis.script import read_lua
from jazz_workers.testing import Reply, call, wait_until

from support.scripts import billed_usd, by_prompt, endless, spawn, then_report, use
from support.tiers import park_at_once

pytestmark = pytest.mark.slow


def hold_each(request):
    return then_report(call("peek", label=request.prompt, hold=True))(request)


@pytest.mark.parametrize(("limit", "word"), [("usd_per_day", "daily"), ("usd_per_month", "monthly")])
def test_runs_side_by_side_never_pass_their_tenants_budget(fleet, model, limit, word):
    fleet.configure(models={"main": {"max_output_tokens": 100}})
    fleet.add_agent("small", "Go on.", tools=["peek"])
    model.script = lambda request: Reply("more", endless(request).calls, delay=0.02)
    acme = fleet.client.tenant("acme")
    acme.set_budget(**{limit: 0.01})
    runs = [acme.submit("go", agent="small", principal=f"p{n}") for n in range(8)]
    fleet.start_workers()
    errors = {run.result(60).error for run in runs}
    assert len(errors) == 1 and f"{word} budget of $0.01 for the tenant acme" in errors.pop()
    budget = acme.budget()
    assert 0.007 < billed_usd(model) <= 0.01
    assert budget.spent_today_usd == budget.spent_this_month_usd == pytest.approx(billed_usd(model))

    model.script = lambda request: "done"
    assert fleet.client.tenant("globex").submit("go").result(60).ok
    acme.set_budget(**{limit: None})
    runs[0].resume()
    assert runs[0].result(60).ok


def test_a_budget_stops_a_run_that_began_without_one(fleet, model):
    model.script = lambda r: use(call("peek", label=str(r.turn), hold=r.turn == 2))
    fleet.start_workers()
    acme = fleet.client.tenant("acme")
    run = acme.submit("go")
    fleet.await_mark("2")
    acme.set_budget(usd_per_month=0.000001)
    fleet.release("2")
    assert (run.result(60).error_code, len(model.requests)) == ("budget_exceeded", 3)


def test_a_tenants_own_daily_budget_goes_over_that_of_each_tenant(fleet):
    fleet.configure(budgets={"each_tenant": 0.000001})
    fleet.start_workers()
    fleet.client.tenant("acme").set_budget(usd_per_day=5)
    clients = (fleet.client.tenant("acme"), fleet.client.tenant("new"), fleet.client)
    assert [client.submit("go").result(60).error_code for client in clients] == [None, "budget_exceeded", None]


def test_usage_is_by_tenant_and_adds_up(fleet, model):
    fleet.start_workers()
    for client in (fleet.client.tenant("acme"), fleet.client.tenant("acme"), fleet.client.tenant("b"), fleet.client):
        client.submit("go").result(60)
    rows = fleet.client.usage()
    assert [(row.tenant, row.calls) for row in rows] == [(None, 1), ("acme", 2), ("b", 1)]
    assert sum(row.cost_usd for row in rows) == pytest.approx(billed_usd(model))
    assert fleet.json("usage", "--tenant", "acme") == [rows[1].as_json()]
    assert "TENANT" in fleet.cli("usage").stdout


def test_a_budget_changes_only_in_what_is_named(fleet):
    fleet.cli("budget", "--tenant", "acme", "--usd-per-day", "20", "--runs-at-once", "3")
    changed = fleet.json("budget", "--tenant", "acme", "--usd-per-month", "200", "--runs-at-once", "None")
    assert (changed["usdPerDay"], changed["usdPerMonth"], changed["runsAtOnce"]) == (20, 200, None)
    assert "$200" in fleet.cli("budget", "--tenant", "acme").stdout
    for wrong in (0, -1, True, "a lot", float("nan")):
        with pytest.raises(InputError, match="usd_per_day"):
            fleet.client.tenant("acme").set_budget(usd_per_day=wrong)
    with pytest.raises(InputError, match="name one first"):
        fleet.client.set_budget(usd_per_day=1)


def test_months_are_those_of_the_calendar(fleet):
    days = [date(2025, 1, 1) + timedelta(n) for n in range(75 * 365)]
    script = "local months = {} for day = ARGV[1], ARGV[2] do months[#months + 1] = month_of(day) end return months"
    first, last = ((day - date(1970, 1, 1)).days for day in (days[0], days[-1]))
    found = fleet.store.server.eval(
        f"local key, today, DAY_MS\n{read_lua('billing/_months.lua')}{script}", 0, first, last
    )
    assert found == [12 * (day.year - 2000) + day.month - 3 for day in days]


def test_the_cap_holds_runs_back_and_lets_principals_in_by_turns(fleet, model):
    model.script = hold_each
    acme = fleet.client.tenant("acme")
    acme.set_budget(runs_at_once=1)
    runs = {name: acme.submit(name, principal=name[0]) for name in ("a1", "a2", "a3", "a4", "a5", "b1")}
    fleet.start_workers()
    fleet.await_mark("a1")
    fleet.client.tenant("globex").submit("other")
    fleet.await_mark("other")
    assert (acme.budget().running, acme.budget().held_back, runs["a2"].summary().waiting_for) == (1, 5, "limit")

    runs["a2"].steer("It keeps its place.")
    runs["a3"].cancel()
    for done, following in (("a1", "a2"), ("a2", "b1")):
        fleet.release(done)
        fleet.await_mark(following)
    assert fleet.labels() == ["a1", "other", "a2", "b1"]
    assert acme.set_budget(runs_at_once=3).held_back == 0
    fleet.await_mark("a5")
    fleet.release("everything")
    assert [run.result(60).status for run in runs.values()].count("succeeded") == 5
    assert acme.budget().running == 0


def test_a_run_that_waits_leaves_its_place_to_its_children_and_to_others(fleet, model):
    model.script = by_prompt(parent=[spawn("one"), spawn("two")], pay=[call("charge", label="card")])
    acme = fleet.client.tenant("acme")
    acme.set_budget(runs_at_once=1)
    fleet.start_workers()
    paying = acme.submit("pay")
    [approval] = fleet.pending()
    assert acme.submit("parent").result(60).answer.count("one") == 1
    acme.approve(approval.id)
    assert paying.result(60).ok


@pytest.mark.processes
def test_a_dead_workers_run_keeps_its_place_and_passes_it_on(fleet, model):
    model.script = hold_each
    acme = fleet.client.tenant("acme")
    acme.set_budget(runs_at_once=1)
    fleet.start_workers("a", "b")
    runs = [acme.submit(name) for name in ("first", "second")]
    fleet.worker_running("first").kill()
    fleet.await_mark("first", count=2)
    assert runs[1].summary().waiting_for == "limit"
    fleet.release("everything")
    assert all(run.result(60).ok for run in runs)


def test_tenants_take_turns_at_the_slots_and_then_their_principals(fleet, model):
    big, small = fleet.client.tenant("big"), fleet.client.tenant("small")
    runs = [big.submit(f"big {name}", principal=name) for name in "aabbcc"]
    runs += [small.submit("small") for _ in range(3)]
    fleet.start_workers(concurrency=1)
    assert all(run.result(60).ok for run in runs)
    order = [request.prompt for request in model.requests]
    assert order == ["big a", "small", "big b", "small", "big c", "small", "big a", "big b", "big c"]


@pytest.mark.parametrize("urgent", [False, True])
def test_a_tenant_with_many_principals_has_one_turn_at_a_limit(fleet, model, urgent):
    fleet.configure(limits={"peek": 1})
    model.script = hold_each
    fleet.start_workers()
    fleet.submit("holder")
    fleet.await_mark("holder")
    runs = []
    for tenant, principal in [*(("big", name) for name in "abcd"), ("small", "e")]:
        options = {"principal": principal, "urgent": urgent and tenant == "big"}
        runs.append(fleet.client.tenant(tenant).submit(f"{tenant}-{principal}", **options))
        wait_until(lambda: fleet.client.fleet().limits[0].waiting == len(runs), "its place in line")
    fleet.release("everything")
    assert all(run.result(60).ok for run in runs)
    assert fleet.labels().index("small-e") <= 3


def test_a_permit_passes_over_runs_that_their_tenants_cap_holds_back(fleet, model, monkeypatch):
    park_at_once(monkeypatch)
    fleet.configure(limits={"peek": 1})
    model.script = lambda r: (
        then_report(call("charge", label="busy", hold=True))(r) if r.prompt == "busy" else hold_each(r)
    )
    fleet.start_workers()
    fleet.submit("holder")
    fleet.await_mark("holder")
    acme = fleet.client.tenant("acme")
    for client in (acme, fleet.client.tenant("small")):
        fleet.await_parked(last := client.submit(f"of-{len(fleet.client.runs())}"), "limit")
    acme.set_budget(runs_at_once=1)
    acme.submit("busy", approval_policy="high-risk")
    fleet.await_mark("busy")
    fleet.release("holder")
    wait_until(lambda: acme.budget().held_back, "the offer to acme's run")
    assert all(last.id in offer for offer in fleet.store[Key.offers].zrange(0, -1))
    fleet.await_mark("of-2")
    fleet.release("everything")
    fleet.await_mark("of-1")


def test_neither_a_refused_run_nor_one_that_only_has_to_end_needs_a_place(fleet, model, tmp_path):
    model.script = lambda r: use(spawn("child")) if r.prompt == "parent" else hold_each(r)
    acme = fleet.client.tenant("acme")
    acme.set_budget(runs_at_once=1)
    (gone := tmp_path / "gone").mkdir()
    refused = acme.submit("refused", workspace=gone)
    gone.rmdir()
    parent = acme.submit("parent")
    fleet.start_workers()
    fleet.await_mark("child")
    refused.cancel()
    acme.submit("next")
    parent.cancel()
    fleet.release("child")
    fleet.await_mark("next")
    assert parent.result(60).status == "cancelled"
