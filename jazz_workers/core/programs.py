"""The programs that a run can have. Each is a fold and a next action, on top of the kernel in `run/`."""

from collections.abc import Iterable

from jazz_workers.core import reminder, shell_job
from jazz_workers.core.agent import next_action as agent_loop
from jazz_workers.core.agent import snapshot as agent_snapshot
from jazz_workers.core.agent.actions import Action
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.context.tokens import CountTokens
from jazz_workers.core.flow import next_action as flow
from jazz_workers.core.flow import snapshot as flow_snapshot
from jazz_workers.core.flow.progress import Progress
from jazz_workers.core.flow.state import FlowState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.kernel import Moment
from jazz_workers.core.run.state import RunState

_STATES: dict[str | None, type[RunState]] = {
    None: AgentState,
    "flow": FlowState,
    "command": shell_job.ShellJobState,
    "reminder": reminder.ReminderState,
}


def fold(records: Iterable[e.Record]) -> RunState:
    first, *rest = records
    if not isinstance(first.entry, e.Created):
        raise ValueError(f"a journal begins with 'created', not {first.entry.kind!r}")
    state = _STATES[first.entry.run_kind].begin(first.entry, first.at_ms)
    for record in rest:
        state.apply(record.entry, record.at_ms)
    return state


def fold_agent(records: Iterable[e.Record]) -> AgentState:
    """Fold a journal that is known to be an agent's."""
    state = fold(records)
    assert isinstance(state, AgentState)
    return state


def next_action(run: RunState, moment: Moment, count: CountTokens | None = None) -> Action | flow.FlowAction:
    """For a flow, this is what to do before its code has been run."""
    match run:
        case AgentState():
            return agent_loop.next_action(run, moment, count)
        case FlowState():
            return flow.next_action(run, Progress(), moment)
        case shell_job.ShellJobState():
            return shell_job.next_action(run, moment)
        case reminder.ReminderState():
            return reminder.next_action(run)
    raise TypeError(f"no program has a {type(run).__name__}")


def snapshot_of(run: RunState) -> bytes | None:
    """The other programs have only a few entries, and need none."""
    if isinstance(run, AgentState):
        return agent_snapshot.of_run(run)
    return flow_snapshot.of_run(run) if isinstance(run, FlowState) else None


def from_snapshot(data: bytes) -> RunState | None:
    return agent_snapshot.restore(data) or flow_snapshot.restore(data)
