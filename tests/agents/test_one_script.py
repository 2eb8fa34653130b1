"""A script with an `Agent`, and nothing else running: no Redis, no worker and no plugin."""

import subprocess
import sys

import pytest

from jazz_workers.testing import call

from support import ROOT
from support.scripts import use

SCRIPT = """
from jazz_workers import Agent, lifespan
from support.probes import charge, peek

@lifespan
def resources():
    print("opened", flush=True)
    yield {}
    print("closed", flush=True)

agent = Agent("shop", tools=[charge, peek], approval_policy="high-risk")
print(agent.run_sync("go", key="order-17").output)
"""


def test_run_again_after_a_kill_it_goes_on_from_its_checkpoint(solo, model):
    solo.configure(plugins=[])
    model.script = [use(call("charge", label="card")), use(call("peek", label="slow", hold=True)), "paid"]
    command = {"args": [sys.executable, "-c", SCRIPT], "env": solo.env, "cwd": solo.workspace, "text": True}
    with subprocess.Popen(**command, stdout=subprocess.DEVNULL) as first:
        try:
            solo.await_mark("slow")
        finally:
            first.kill()
    solo.release("slow")

    second = subprocess.run(**command, capture_output=True, timeout=60, check=True)
    assert second.stdout.split() == ["opened", "paid", "closed"]
    assert solo.labels() == ["card", "slow", "slow"] and len(model.requests) == 3

    assert "paid" in subprocess.run(**command, capture_output=True, timeout=60, check=True).stdout
    assert len(model.requests) == 3


TYPED = """
from dataclasses import dataclass
from pydantic import BaseModel
from jazz_workers import Agent, Client, ToolContext, tool

@dataclass
class Ticket:
    customer: str

class Resolution(BaseModel):
    cents: int

@tool
def refund(cents: int, ctx: ToolContext[Ticket]) -> str:
    reveal_type(ctx.context)
    return "ok"

agent = Agent("support", tools=[refund], context_type=Ticket, output_type=Resolution)
reveal_type(agent.run_sync("hi").output)
reveal_type(Client().submit("hi", agent=agent).result().output)
reveal_type(Client().submit("hi", output_type=list[int]).result().output)
"""


@pytest.mark.slow
def test_mypy_knows_the_output_and_the_context(tmp_path):
    (tmp_path / "shop.py").write_text(TYPED)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "shop.py"], cwd=ROOT, capture_output=True, text=True
    )
    revealed = [line.split('"')[1].split(".")[-1] for line in checked.stdout.splitlines() if "Revealed" in line]
    assert (checked.returncode, revealed) == (0, ["Ticket", "Resolution", "Resolution", "list[int]"])
