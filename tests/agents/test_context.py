"""A run's context, a worker's resources, and what must never be stored."""

import signal

import pytest
from pydantic import BaseModel, SecretStr

from jazz_workers import Agent, InputError, ToolContext, tool
from jazz_workers.testing import call, wait_until

from support.scripts import by_prompt, spawn, then_report, use
from support.tiers import in_both_tiers


class Ticket(BaseModel):
    customer: str


@tool(risk="read-only")
def knows_the_customer(ctx: ToolContext[Ticket]) -> bool:
    return ctx.context == Ticket(customer="customer-7")


def test_it_reaches_children_and_forks_but_never_the_model(fleet, model):
    model.script = by_prompt(go=[call("knows_the_customer"), spawn("help")], help=[call("knows_the_customer")])
    agent = Agent("a", tools=[knows_the_customer, "spawn_subagent"], context_type=Ticket)
    run = fleet.submit(agent=agent, context=Ticket(customer="customer-7"))
    assert run.result(60).answer == "true | true"
    assert run.fork(at=0).result(60).answer == "true | true"
    assert "customer-7" not in str(model.requests)


@pytest.mark.parametrize(
    ("context", "complaint"),
    [
        ({"client": "c7"}, "customer"),
        (None, "context"),
        ({"customer": "x" * 2**20}, "1 MB"),
        ({"customer": len}, "context"),
    ],
)
def test_a_context_that_does_not_fit_is_refused_before_anything_is_stored(fleet, context, complaint):
    with pytest.raises(InputError, match=complaint):
        Agent("a", context_type=Ticket).run_sync("hi", context=context)
    assert fleet.client.runs() == []


def test_instructions_are_worked_out_once_even_across_a_resume(fleet, model):
    asked = []

    async def instructions(ticket):
        asked.append(ticket)
        return f"Serve {ticket.customer}, time {len(asked)}."

    model.script = [use(call("peek", label="a")), "done"]
    agent = Agent("a", instructions=instructions, tools=["peek"], context_type=Ticket)
    run = fleet.submit(agent=agent, context={"customer": "c7"}, max_iterations=1)
    assert run.result(60).error_code == "max_iterations"
    run.resume(max_iterations=5)
    assert run.result(60).ok and asked == [Ticket(customer="c7")]
    assert [request.system.split("\n")[0] for request in model.requests] == ["Serve c7, time 1."] * 2


@pytest.mark.parametrize("instructions", [lambda context: 1 / 0, lambda context: None])
def test_without_its_instructions_the_model_is_not_asked(fleet, model, instructions):
    assert Agent("a", instructions=instructions).run_sync("hi").error_code == "hook_failed"
    assert model.requests == []


def test_a_value_that_a_tool_marks_as_secret_is_stored_and_logged_nowhere(fleet, model):
    @tool(risk="read-only")
    def balance(ctx: ToolContext, fail: bool) -> str:
        token = ctx.mark_secret("tok-" + "12345" * 3)
        if fail:
            raise ValueError(f"{token} was refused")
        return f"{token} has $5"

    model.script = then_report(call("balance", fail=False), call("balance", fail=True))
    answer = Agent("a", tools=[balance]).run_sync("hi").answer
    [worker] = fleet.workers.values()
    assert "has $5" in answer and "was refused" in answer and "was refused" in worker.log
    assert "1234512345" not in fleet.store.everything() + worker.log


PLUGIN = """
import os
from pathlib import Path
from jazz_workers import ToolContext, lifespan, model_key, tool

def note(word):
    with Path(os.environ["PROBE_FOLDER"], "pool").open("a") as file:
        print(word, file=file)

@lifespan
async def resources():
    note("opened")
    yield {"pool": "the pool"}
    note("closed")

@tool(risk="read-only")
def borrow(ctx: ToolContext) -> str:
    return ctx.resources["pool"]

@model_key
def key_of(model: str, ctx: ToolContext) -> str | None:
    return ctx.context and Path(os.environ["PROBE_FOLDER"], ctx.context["customer"]).read_text()
"""


@pytest.fixture
def worker(fleet):
    (fleet.home / "plugins").mkdir()
    (fleet.home / "plugins/pools.py").write_text(PLUGIN)
    fleet.configure(plugins=["pools"])
    return fleet.start_workers()[0]


@in_both_tiers
def test_resources_are_opened_once_for_a_worker_and_closed_on_a_drain(fleet, model, worker):
    model.script = then_report(call("borrow"))
    assert [fleet.submit().result(60).answer for _ in range(2)] == ["the pool"] * 2
    assert (fleet.root / "pool").read_text() == "opened\n"
    worker.signal(signal.SIGTERM)
    wait_until(lambda: not worker.alive, "the worker to stop")
    assert (fleet.root / "pool").read_text() == "opened\nclosed\n"


def test_a_plugin_supplies_a_runs_model_key_which_is_never_stored(fleet, model, worker):
    model.api_key = "sk-of-the-customer-0123456789"
    (fleet.root / "c7").write_text(model.api_key)
    assert fleet.submit(context={"customer": "c7"}).result(60).ok
    assert fleet.submit().result(60).error_code == "model_auth", "None means the worker's own key"
    assert fleet.submit(context={"customer": "unknown"}).result(60).error_code == "model_auth"
    assert len(model.requests) == 2, "a function that raises does not fall back on the worker's key"
    assert model.api_key not in fleet.store.everything() + worker.log


class Login(BaseModel):
    token: SecretStr


def test_a_context_that_would_arrive_changed_is_refused(fleet):
    with pytest.raises(InputError, match="read back"):
        Agent("a", context_type=Login).run_sync("hi", context=Login(token="hunter2"))


def test_a_key_that_finds_a_run_with_another_context_says_so(fleet, caplog):
    for customer in ("c7", "c8"):
        Agent("a").run_sync("hi", key="k", context={"customer": customer})
    assert "which was given another context" in caplog.text
