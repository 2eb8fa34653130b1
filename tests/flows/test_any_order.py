"""Hypothesis finishes parallel steps in any order, and changes workers anywhere. This runs without Redis."""

import asyncio
import dataclasses
import hashlib
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from jazz_workers import flow
from jazz_workers.config.agent_objects import compiled_of
from jazz_workers.config.settings import load_settings
from jazz_workers.core import programs
from jazz_workers.core.flow import next_action as program
from jazz_workers.core.flow import snapshot
from jazz_workers.core.flow.state import Child, FlowState, Step
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.actions import StartCall, Wait, Write
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.run.kernel import Moment
from jazz_workers.runtime.flows.replay import Replay

SETTINGS = load_settings({"JAZZ_HOME": "/nonexistent"})


@flow
async def branches(ctx):
    finished = []

    async def branch(name):
        first = await ctx.call("charge", label=name)
        finished.append(name)
        await ctx.call("charge", label="the same in each branch")
        return [first, await ctx.call("charge", label=f"{name} again")]

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(branch(name)) for name in "abc"]
    await ctx.call("charge", label=f"in the order {''.join(finished)}")
    return {"values": [task.result() for task in tasks], "finished": finished}


class World:
    def __init__(self):
        agent = compiled_of(branches).definition.as_recorded(SETTINGS.redact)
        created = e.Created(run_id="R", root_id="R", prompt="{}", agent=agent, workspace="/", run_kind="flow", format=2)
        self.records = [e.Record(1, 0, created)]
        self.started = []
        self.take_over(from_snapshot=False)

    def take_over(self, *, from_snapshot):
        """Calls that are running go on, as if their results came late."""
        run = programs.fold(self.records)
        self.run = programs.from_snapshot(programs.snapshot_of(run)) if from_snapshot else run
        assert self.run == run
        self.replay = Replay(SETTINGS, compiled_of(branches), self.run, {})
        self.replay.note_journal()

    def write(self, *entries):
        for entry in entries:
            self.records.append(e.Record(len(self.records) + 1, 0, entry))
            self.run.apply(entry, 0)

    def act(self):
        match program.next_action(self.run, self.replay.progress, Moment(0)):
            case program.RunFlowCode():
                self.replay.advance(0)
            case Write(entries):
                self.write(*entries)
            case StartCall(call):
                self.started.append(call.parsed_arguments["label"])
                intent = {"proposal": Proposal(risk="high-risk"), "repeatable": False, "idempotency_key": "k"}
                self.write(e.ToolStarted(call_id=call.call.id, name="charge", **intent))
            case Wait():
                return False
        return True

    def finish(self, data):
        running = [call for call in self.run.open_calls if call.running]
        if running:
            call = running[data.draw(st.integers(0, len(running) - 1))]
            said = f"did {call.parsed_arguments['label']}"
            self.write(e.ToolFinished(call_id=call.call.id, name="charge", outcome="ok", text=said))


@settings(max_examples=50)
@given(st.data())
def test_the_result_is_the_same_and_no_side_effect_starts_twice(data):
    world = World()
    upsets = iter(data.draw(st.lists(st.sampled_from(["act", "act", "finish", "die", "snapshot"]), min_size=40)))
    while not world.run.ended:
        upset = next(upsets, "act")
        if upset in ("die", "snapshot"):
            world.replay.close()
            world.take_over(from_snapshot=upset == "snapshot")
        elif upset == "finish" or not world.act():
            world.finish(data)

    output = json.loads(world.run.ended.answer)
    assert output["values"] == [[f"did {name}", f"did {name} again"] for name in "abc"]
    results = [record.entry.text for record in world.records if isinstance(record.entry, e.ToolFinished)]
    assert [f"did {name}" for name in output["finished"]] == [text for text in results if len(text) == len("did a")]
    assert len(world.started) == 10 and world.started.count("the same in each branch") == 3


def test_the_snapshots_version_changes_with_the_state():
    fields = [(kind.__name__, field.name) for kind in (FlowState, Step, Child) for field in dataclasses.fields(kind)]
    digest = hashlib.sha256(repr(fields).encode()).hexdigest()[:12]
    assert (snapshot.VERSION, digest) == (1, "c8f2028f4bb3"), "raise snapshot.VERSION, and put the new digest here"
