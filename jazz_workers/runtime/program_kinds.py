"""Which program drives which kind of run."""

from jazz_workers.runtime.agent_loop import AgentLoop
from jazz_workers.runtime.flows.program import FlowProgram
from jazz_workers.runtime.program import Program


def program_for(run_kind: str | None) -> type[Program]:
    if run_kind is None:
        return AgentLoop
    return FlowProgram if run_kind == "flow" else Program
