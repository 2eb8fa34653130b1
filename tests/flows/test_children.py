"""`ctx.run` and `ctx.map`."""

import pytest
from pydantic import BaseModel

from jazz_workers import Agent, flow
from jazz_workers.testing import Reply, call, wait_until

from support.probes import charge, peek
from support.scripts import billed_usd, then_report, types


class Row(BaseModel):
    cents: int


reader = Agent("reader", output_type=Row)


def cents_of(request):
    return f'{{"cents": {request.prompt}}}' if request.prompt.isdigit() else Reply("unreadable", status=400)


@flow
async def add_up(ctx, prompts: list[str], concurrency: int = 2, strict: bool = False) -> list[int | str]:
    rows = await ctx.map(reader, prompts, concurrency=concurrency)
    assert not strict or all(row.ok for row in rows)
    return [row.output.cents if row.ok else row.status for row in rows]


def test_a_map_on_one_slot_keeps_its_order_and_outlives_a_failed_item(fleet, model):
    model.script = cents_of
    fleet.start_workers(concurrency=1)
    result = fleet.client.start(add_up, {"prompts": ["3", "smudged", "1", "3"]}).result(60)
    assert result.output == [3, "failed", 1, 3]
    assert (result.items.ended, result.items.total, result.own_cost_usd) == (4, 4, 0)
    assert result.cost_usd == pytest.approx(billed_usd(model))


def test_a_childs_result_is_its_own_summary(fleet, model):
    seen = []

    @flow
    async def one(ctx):
        seen.append(await ctx.run("general", "hello"))

    run = fleet.client.start(one, metadata={"order": 17})
    assert run.result(60).ok
    [child] = run.descendants()
    assert seen[-1].model_dump() == child.model_dump() | {"answer": "done", "output": "done"}


def test_no_more_than_its_concurrency_run_at_once_and_the_flow_is_not_woken_for_each(fleet, model):
    @flow
    async def item(ctx, label: str) -> str:
        return await ctx.call(peek, label=label, hold=True)

    @flow
    async def many(ctx) -> int:
        return len(await ctx.map(item, [{"label": str(n)} for n in range(30)], concurrency=3))

    run = fleet.client.start(many)
    fleet.await_mark("2")
    fleet.await_parked(run, "children")
    assert [child.waiting_for for child in run.descendants()] == [None] * 3 + ["limit"] * 27
    fleet.release("everything")
    assert run.result(60).output == 30 and types(run).count("claimed") <= 7


def test_an_agent_keeps_its_own_policy_and_gets_the_flows_context(fleet, model):
    model.script = then_report(call("charge", label="card"))
    timid = Agent("timid", tools=["charge"], instructions=lambda context: context["say"])
    bold = Agent("bold", tools=["charge"], approval_policy="high-risk")

    @flow
    async def both(ctx) -> list[str]:
        return [(await ctx.run(agent, "go")).answer[:8] for agent in (timid, bold)]

    run = fleet.client.start(both, on_approval="deny", context={"say": "Be careful."})
    assert run.result(60).output == ["Declined", "did card"]
    assert model.requests[0].system.startswith("Be careful.")


def test_resume_resumes_the_failed_items_and_repeats_no_other(fleet, model):
    model.script = cents_of
    run = fleet.client.start(add_up, {"prompts": ["smudged", "1", "2", "torn", "3"], "strict": True})
    assert run.result(60).error_code == "flow_failed"
    model.script = lambda request: '{"cents": 0}'
    model.requests.clear()
    run.resume()
    result = run.result(60)
    assert (result.output, result.items.ended) == ([0, 1, 2, 0, 3], 5)
    assert sorted(request.prompt for request in model.requests) == ["smudged", "torn"]


def test_resume_brings_failed_items_back_from_the_archive(fleet, model, archive):
    model.script = cents_of
    run = fleet.client.start(add_up, {"prompts": ["smudged", "1", "2"], "strict": True})
    assert not run.result(60).ok
    archive.move_all()
    model.script = lambda request: '{"cents": 0}'
    run.resume()
    assert run.result(60).output == [0, 1, 2]


def test_a_failure_that_a_later_step_has_followed_is_final(fleet, model):
    is_mended = False

    @flow
    async def apologise(ctx) -> str:
        row = await ctx.run(reader, "smudged")
        await ctx.call(charge, label=f"it {row.status}")
        assert is_mended
        return row.status

    model.script = cents_of
    run = fleet.client.start(apologise)
    assert not run.result(60).ok
    is_mended = True
    run.resume()
    assert (run.result(60).output, len(model.requests), fleet.labels()) == ("failed", 1, ["it failed"])


def test_one_budget_covers_the_tree_and_a_higher_one_lets_it_finish(fleet, model):
    model.script = cents_of
    fleet.configure(models={"main": {"max_output_tokens": 50}})
    run = fleet.client.start(add_up, {"prompts": list(map(str, range(12)))}, max_tokens=1500)
    stopped = run.result(60)
    assert stopped.error_code == "budget_exceeded" and 0 < stopped.token_usage.total_tokens <= 1500
    run.resume(max_tokens=100_000)
    assert run.result(60).output == list(range(12)) and len(model.requests) == 12


def test_a_cancel_stops_the_items_that_run_and_those_that_wait(fleet, model):
    model.script = lambda request: Reply('{"cents": 1}', delay=600)
    run = fleet.client.start(add_up, {"prompts": list("123456")})
    wait_until(lambda: len(model.requests) == 2, "two items")
    run.cancel()
    assert run.result(60).status == "cancelled"
    assert {child.status for child in run.descendants()} == {"cancelled"} and len(model.requests) == 2
    model.script = cents_of
    run.resume()
    assert run.result(60).output == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("start", "complaint"),
    [
        (lambda ctx: ctx.run("raeder", "1"), "no agent named 'raeder'"),
        (lambda ctx: ctx.run("nothing", {}), "no flow named 'nothing'"),
        (lambda ctx: ctx.map(reader, ["1", ""]), "the input 1 for reader must be a prompt"),
        (lambda ctx: ctx.map(reader, "12"), "a list of inputs"),
        (lambda ctx: ctx.map(reader, ["1"], concurrency=0), "concurrency"),
        (lambda ctx: ctx.run(reader, "1", max_cost=1), "max_cost_usd"),
    ],
)
def test_a_child_that_cannot_be_made_fails_the_flow_before_any_starts(fleet, start, complaint):
    @flow
    async def careless(ctx):
        await start(ctx)

    result = fleet.client.start(careless).result(60)
    assert (result.error_code, result.children) == ("flow_failed", []) and complaint in result.error
