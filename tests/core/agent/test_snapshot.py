"""A state that was read from a snapshot goes on exactly as one that was folded."""

import hashlib
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from jazz_workers.core.agent import snapshot
from jazz_workers.core.agent.lineage import continue_from
from jazz_workers.core.agent.next_action import next_action
from jazz_workers.core.context.usage import context_use
from jazz_workers.core.programs import fold
from jazz_workers.core.run.kernel import Moment

from support.simulation import Simulation

STEPS = st.lists(
    st.tuples(st.sampled_from([0, 20, 900]), st.lists(st.sampled_from([5, 1500, 9000]), min_size=1, max_size=2)),
    max_size=8,
)


def play(simulation, steps):
    for number, (said, sizes) in enumerate(steps):
        if not simulation.step("s" * said, [f"{number} " * (size // 2) for size in sizes]):
            return
        yield


def action_of(run):
    action = next_action(run, Moment(0))
    return getattr(action, "request", None) or getattr(getattr(action, "call", None), "call", action)


@settings(max_examples=25)
@given(
    STEPS,
    STEPS,
    st.sampled_from(
        [{}, {"live_cycles": 2}, {"offload": "relevance"}, {"live_cycles": 2, "offloads_in_batches": True}]
    ),
)
def test_a_run_that_is_snapshotted_at_every_step_makes_the_same_requests(first, second, agent):
    simulation = Simulation(**agent)
    light = fold(simulation.records)
    for _ in play(simulation, first + second):
        simulation.next()
        for record in simulation.records[light.position :]:
            light.apply(record.entry, record.at_ms)
        light = snapshot.restore(snapshot.of_run(light))
        assert action_of(light) == action_of(simulation.run) and context_use(light) == context_use(simulation.run)
        assert list(light.calls) == list(simulation.run.calls)


@settings(max_examples=25)
@given(st.lists(STEPS, min_size=2, max_size=5))
def test_a_turn_sees_the_same_past_from_the_conversations_snapshot(turns):
    earlier, past = [], []
    for number, steps in enumerate(turns):
        simulation = Simulation(f"Message {number}.", earlier=list(earlier))
        for _ in play(simulation, steps):
            simulation.next()
            light = fold(simulation.records)
            continue_from(light, list(map(snapshot.restore, past)))
            assert action_of(light) == action_of(simulation.run)
        simulation.answer()
        light = fold(simulation.records)
        continue_from(light, list(map(snapshot.restore, past)))
        earlier, past = [*earlier, simulation], [snapshot.of_conversation(light)]


def test_a_snapshot_holds_little_of_what_the_model_will_not_see_again():
    simulation = Simulation(window=10**6)
    for number in range(50):
        simulation.step(results=[f"{number} " * 5000])
    assert len(snapshot.of_run(simulation.run)) < sum(map(len, simulation.outputs.values())) / 8


def test_the_version_changes_with_the_state():
    def names(schema):
        return {name: sorted(each.get("properties", ())) for name, each in schema["$defs"].items()}

    digest = hashlib.sha256(json.dumps(names(snapshot._adapter().json_schema())).encode()).hexdigest()[:12]
    assert (snapshot.VERSION, digest) == (2, "55074c1eb357"), "raise snapshot.VERSION, and put the new digest here"
    assert snapshot.restore(b"0\n{}") is None
