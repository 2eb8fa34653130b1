"""Whatever happens to a run, in whatever order, the core starts no side effect twice and builds valid requests."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jazz_workers.core.agent import snapshot
from jazz_workers.core.agent.actions import AskModel, Prepare
from jazz_workers.core.agent.next_action import next_action
from jazz_workers.core.billing.money import Spend, Usage
from jazz_workers.core.journal import compact
from jazz_workers.core.journal import entries as e
from jazz_workers.core.programs import fold
from jazz_workers.core.run.actions import Interrupt, StartCall, Wait, Write
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.run.kernel import Moment
from jazz_workers.core.run.tool_calls import RawCall, accept_calls
from jazz_workers.testing.provider_rules import find_violation

SPEND = Spend(usage=Usage(prompt=1), cost_nanousd=1)
TOOLS = tuple(
    e.ToolSpec(name=n, description="", parameters={}, writes_files=n == "edit") for n in ("peek", "charge", "edit")
)
PREPARED = e.Prepared(profile=e.ModelProfile(name="m", model="m", context_window=10**6), system_prompt="s", tools=TOOLS)
RAW_CALLS = st.builds(
    RawCall, st.sampled_from(["peek", "charge", "edit", "", "a b"]), st.sampled_from(['{"path": "a"}', "", "{", "1"])
)
UPSETS = st.sampled_from([None] * 12 + ["crash", "cancel", "drain", "late"])


def _shown(action):
    if isinstance(action, StartCall):
        return action.call.call
    return (action.quote, action.request) if isinstance(action, AskModel) else action


class World:
    """Plays the driver, the model, the tools and fate."""

    def __init__(self, data):
        self.draw, self.now = data.draw, 0
        created = e.Created(
            run_id="r", root_id="r", prompt="p", agent=e.Agent(name="a", instructions=""), workspace="/"
        )
        self.records = [e.Record(1, 0, created)]
        self.run = fold(self.records)
        self.running, self.lost, self.starts, self.leaving = [], [], Counter(), None
        self.write(e.Claimed(worker="w"))

    def write(self, *entries):
        for entry in entries:
            self.records.append(e.Record(len(self.records) + 1, self.now, compact.decode(*compact.encode(entry, 2))))
            self.run.apply(entry, self.now)

    def upset(self, kind):
        if kind == "crash":
            self.lost += [step for step in self.running if isinstance(step, e.ToolStarted) and not step.repeatable]
            self.running = []
            self.write(e.WorkerLost(worker="w", cause="", principal="fleet"), e.Claimed(worker="w"))
        elif kind == "cancel":
            self.write(e.CancelRequested(principal="operator"))
        elif kind == "drain":
            self.leaving = "drain"
        elif kind == "late" and self.lost:
            step = self.lost.pop()
            self.write(e.ToolFinishedLate(call_id=step.call_id, name=step.name, outcome="ok", text="", principal="w"))

    def act(self):
        from_snapshot = snapshot.restore(snapshot.of_run(self.run))
        assert _shown(next_action(from_snapshot, Moment(self.now, self.leaving))) == _shown(
            next_action(self.run, Moment(self.now, self.leaving))
        )
        assert from_snapshot.position == len(self.records)
        match next_action(self.run, Moment(self.now, self.leaving)):
            case Write(entries):
                self.write(*entries)
                self.after_letting_go(entries[-1])
            case Prepare():
                self.write(PREPARED)
            case AskModel(quote, request):
                assert not self.running and not self.leaving and not self.run.cancel
                assert find_violation({"messages": request.messages, "tools": request.tools}) is None
                self.start(quote.start(None))
            case StartCall(state):
                assert state.result is None and not self.leaving and not self.run.cancel
                call, proposal = state.call, Proposal(risk="read-only")
                again = call.name != "charge"
                self.starts[call.id] += not again
                self.start(
                    e.ToolStarted(
                        call_id=call.id, name=call.name, proposal=proposal, repeatable=again, idempotency_key="k"
                    )
                )
            case Wait(until_ms) if not self.running:
                assert until_ms > self.now, "a wait with nothing to end it strands the run"
                self.now = until_ms
            case Wait() | Interrupt():
                self.finish(self.running.pop(self.draw(st.integers(0, len(self.running) - 1))))

    def start(self, step):
        self.write(step)
        self.running.append(step)
        calls = [self.run.calls[step.call_id].call for step in self.running if isinstance(step, e.ToolStarted)]
        assert len(self.running) <= 10 and sum(call.name == "edit" and "path" in call.arguments for call in calls) <= 1

    def finish(self, step):
        if isinstance(step, e.ToolStarted):
            self.write(
                e.ToolFinished(
                    call_id=step.call_id, name=step.name, outcome="ok", text=self.draw(st.sampled_from(["", "x"]))
                )
            )
        elif self.draw(st.integers(0, 5)) == 5:
            self.write(e.ModelFailed(code="c", message="m", retry_in_ms=self.draw(st.sampled_from([None, 10, 60_000]))))
        else:
            calls = accept_calls("r", step.iteration, self.draw(st.lists(RAW_CALLS, max_size=13)), cut_off=False)
            self.write(
                e.ModelReplied(iteration=step.iteration, text="" if calls else "answer", calls=calls, spend=SPEND)
            )

    def after_letting_go(self, entry):
        if isinstance(entry, e.Released | e.Parked | e.Ended):
            assert not self.running
            assert not (isinstance(entry, e.Ended) and (self.run.open_calls or self.run.attempts.open))
            if isinstance(entry, e.Ended) and entry.status == "succeeded":
                return
            if isinstance(entry, e.Ended):
                self.write(e.Resumed(principal="operator", limits=e.RunLimits()))
            self.leaving, self.now = None, max(self.now, getattr(entry, "until_ms", 0))
            self.write(e.Claimed(worker="w"))


@pytest.mark.parametrize("examples", [60, pytest.param(400, marks=pytest.mark.slow)])
def test_no_order_of_events_breaks_a_promise(examples):
    settings(max_examples=examples)(given(st.data(), st.lists(UPSETS, min_size=30, max_size=120))(play))()


def play(data, upsets):
    world = World(data)
    for upset in upsets:
        world.upset(upset)
        world.act()
        if world.run.ended:
            break
    assert all(times <= 1 for times in world.starts.values())
    assert fold(world.records) == world.run, "a successor sees what the owner saw"
