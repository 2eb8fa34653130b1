"""Runs that start other runs, and what passes between them."""

import pytest

from jazz_workers import RunConflict
from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import Reply, call, wait_until

from support.scripts import billed_usd, by_prompt, events_of, spawn, then_report, use
from support.tiers import abandon_calls_soon


def test_a_tree_finishes_on_one_slot_and_its_cost_adds_up(fleet, model):
    model.script = by_prompt(go=[spawn("middle", name="left"), spawn("leaf")], middle=[spawn("deep")])
    fleet.start_workers(concurrency=1)
    run = fleet.submit()
    root, family = run.result(60), run.descendants()
    assert root.answer == "deep | leaf" and [member.title for member in family] == ["middle", "deep", "leaf"]
    assert root.cost_usd == pytest.approx(billed_usd(model)) == sum(member.own_cost_usd for member in (root, *family))
    assert root.token_usage.prompt_tokens == model.prompt_tokens
    assert root.children == [family[0].run_id, family[2].run_id] and family[1].parent_id == family[0].run_id
    assert [listed.run_id for listed in fleet.client.runs()] == [run.id]
    shown = fleet.cli("runs", "show", run.id).stdout
    assert "├─ left: succeeded, $0.00" in shown and "│  └─ sub-agent 1: succeeded" in shown


def test_children_run_side_by_side_as_tasks_linked_to_their_parent(fleet, model):
    model.script = by_prompt(go=[spawn("a"), spawn("b")], **{n: [call("peek", label=n, hold=True)] for n in "ab"})
    fleet.start_workers("one", "two", concurrency=1)
    run = fleet.submit()
    fleet.await_mark("a")
    fleet.await_mark("b")
    children = [fleet.client.get(child.run_id) for child in run.descendants()]
    assert {events_of(child, "claimed")[-1].data["worker"] for child in children} == {"one", "two"}
    fleet.await_parked(run, "children")
    assert run.summary().cost_usd == pytest.approx(billed_usd(model)), "cost rolls up live"
    fleet.release("a", "b")
    assert run.result(60).answer == "did a | did b"


def test_a_childs_message_names_its_parent_and_root_and_goes_to_its_agents_queue(fleet, model):
    model.script = by_prompt(go=[spawn("far", agent="remote")])
    fleet.add_agent("remote", "Work.", queue="gpu")
    fleet.start_workers()
    run = fleet.submit()
    [message] = wait_until(lambda: fleet.store[Key.normal_hints, "gpu"].lrange(0, -1), "the child's hint")
    assert f'"root_id": "{run.id}", "parent_id": "{run.id}"' in message


def test_a_child_has_a_fresh_context_and_never_more_than_its_parent(fleet, model):
    tasks = [spawn("coding", persona="coder"), spawn("named", agent="Bold"), spawn("lost", agent="../bold.md")]
    model.script = by_prompt(go=tasks, named=[call("charge", label="card")])
    fleet.configure(models={"spare": {"model": "openai/spare"}})
    fleet.add_agent("boss", "Top secret.", model="spare", tools=["spawn_subagent", "charge", "peek"])
    fleet.add_agent("bold", "Be bold.", tools=["charge", "ls"], approval_policy="high-risk", allow_tools=["charge"])
    fleet.start_workers()
    _, named, lost = fleet.submit(agent="boss", approval_policy="read-only").result(60).answer.split(" | ")
    assert named.startswith("Declined") and "no agent named" in lost and not fleet.marks()
    first = {request.prompt: request for request in reversed(model.requests)}
    assert first["coding"].tools == first["go"].tools and first["named"].tools == ["charge", "retrieve_tool_result"]
    assert first["coding"].messages[0]["content"].startswith("You change code") and len(first["coding"].messages) == 2
    assert {request.body["model"] for request in model.requests} == {"spare"} and "secret" not in str(first["coding"])


def test_sub_agents_nest_only_three_deep(fleet, model):
    model.script = then_report(spawn("deeper"))
    fleet.start_workers()
    run = fleet.submit()
    assert "no tool named 'spawn_subagent'" in run.result(60).answer and len(run.descendants()) == 3


@pytest.mark.slow
def test_a_run_has_at_most_fifty_children(fleet, model):
    model.script = by_prompt(go=[spawn("leaf")] * 51)
    fleet.start_workers()
    answer = fleet.submit().result(60).answer
    assert answer.endswith("leaf | Error: a run may have 50 sub-agents; do the rest yourself")


def test_a_child_that_reaches_its_iteration_limit_reports_what_it_has(fleet, model):
    def script(request):
        if request.prompt == "endless":
            return Reply("still going", [call("peek", label="x")])
        return then_report(spawn("endless"))(request)

    model.script = script
    fleet.start_workers()
    result = fleet.submit().result(60)
    assert result.ok and "limit of 30 iterations" in result.answer and "still going" in result.answer


def test_a_childs_approval_is_decided_at_the_root(fleet, model):
    def script(request):
        if request.prompt == "go":
            return then_report(spawn("child", name="payer"))(request)
        return [use(call("peek", label="counter")), use(call("charge", label="card")), "paid"][request.turn]

    model.script = script
    fleet.start_workers()
    run = fleet.submit(approval_policy="read-only", on_approval="wait")
    [approval] = wait_until(lambda: run.info().approvals, "the approval")
    assert (approval.asked_by, approval.root_id) == ("payer", run.id)
    fleet.client.approve(approval.id)
    assert run.result(60).answer == "paid" and fleet.labels() == ["counter", "card"] and len(model.requests) == 5


def test_a_parent_with_no_price_still_reports_its_childrens_cost(fleet, model):
    model.script = by_prompt(go=[spawn("child", agent="priced")])
    fleet.configure(models={"free": {"input_usd_per_mtok": None, "output_usd_per_mtok": None}})
    fleet.add_agent("priced", "Work.", model="main")
    fleet.start_workers()
    result = fleet.submit(model="free").result(60)
    assert result.cost_usd > result.own_cost_usd == 0 and not result.cost_known


@pytest.mark.parametrize("workers_live", [True, False])
def test_cancel_flows_down_and_the_parent_ends_last(fleet, model, workers_live):
    model.script = by_prompt(go=[spawn("middle")], middle=[spawn("leaf")], leaf=[call("charge", label="card")])
    [worker] = fleet.start_workers()
    run = fleet.submit(approval_policy="read-only", on_approval="wait")
    leaf = fleet.client.get(fleet.pending()[0].run_id)
    wait_until(lambda: all(r.status == "waiting" for r in (run.summary(), *run.descendants())), "all to park")
    if not workers_live:
        worker.kill()
    run.cancel()
    assert [member.status for member in (run.result(60), *run.descendants())] == ["cancelled"] * 3
    assert fleet.client.approvals() == [] and run.info().cost_usd == pytest.approx(billed_usd(model))
    with pytest.raises(RunConflict, match="sub-agent"):
        leaf.resume()


@pytest.mark.slow
def test_a_timeout_flows_down(fleet, model, monkeypatch):
    abandon_calls_soon(monkeypatch)
    model.script = by_prompt(go=[spawn("child")], child=[call("peek", label="slow", hold=True)])
    fleet.start_workers()
    fleet.submit("warm up").result(60)  # The first run of a process waits for imports.
    run = fleet.submit(timeout="1s")
    assert [member.error_code for member in (run.result(60), *run.descendants())] == ["timeout"] * 2


@pytest.mark.processes
@pytest.mark.parametrize("crash", ["before-5", "after-5", "before-6", "after-6", "before-7", "after-7", "after-9"])
def test_a_crash_around_a_spawn_makes_one_child_and_wakes_the_parent_once(fleet, model, crash):
    model.script = by_prompt(go=[spawn("child")])
    (fleet.root / f"crash-{crash}").touch()
    fleet.start_workers("a", "b")
    run = fleet.submit()
    assert run.result(60).answer == "child" and not (fleet.root / f"crash-{crash}").exists()
    assert len(run.descendants()) == len(events_of(run, "child_ended")) == 1


def test_a_cancel_does_not_wait_for_a_queue_that_has_no_worker(fleet, model, monkeypatch):
    abandon_calls_soon(monkeypatch)
    model.script = by_prompt(go=[spawn("far", agent="remote"), call("peek", label="busy", hold=True)])
    fleet.add_agent("remote", "Work.", queue="gpu")
    fleet.start_workers()
    run = fleet.submit()
    fleet.await_mark("busy")
    run.cancel()
    assert [member.status for member in (run.result(60), *run.descendants())] == ["cancelled"] * 2


def test_whoever_waits_for_a_parent_is_told_that_its_childs_queue_has_no_worker(fleet, model, caplog):
    def is_told():
        with pytest.raises(TimeoutError):
            run.result(0.2)
        return "no worker is on the queue 'gpu'" in caplog.text

    model.script = by_prompt(go=[spawn("far", agent="remote")])
    fleet.add_agent("remote", "Work.", queue="gpu")
    fleet.start_workers()
    run = fleet.submit()
    fleet.await_parked(run, "children")
    wait_until(is_told, "the warning")


@pytest.mark.parametrize("first_by", ["parent", "child"])
@pytest.mark.slow
def test_an_unknown_outcome_is_known_to_the_whole_family(fleet, model, monkeypatch, first_by):
    abandon_calls_soon(monkeypatch)
    charge = call("hasty_charge", label="card", hold=True)
    steps = [charge, spawn("child")] if first_by == "parent" else [spawn("child"), charge]

    def script(request):
        if request.prompt == "child":
            return then_report(charge)(request)
        return use(steps[request.turn]) if request.turn < 2 else "done"

    model.script = script
    fleet.start_workers()
    run = fleet.submit(on_approval="wait")
    [approval] = fleet.pending()
    fleet.client.approve(approval.id)
    assert run.result(60).ok and approval.why_asked == "this call may already have happened"
    assert len(fleet.marks()) == 2 and len({mark["key"] for mark in fleet.marks()}) == 1
