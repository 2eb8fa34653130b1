"""Looking into a run, and cancelling, resuming or forking it."""

import asyncio
import contextlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jazz_workers import trace_context
from jazz_workers.client.queue_router import QueueRouter
from jazz_workers.client.session import Session
from jazz_workers.core.agent.lineage import fork_of, journal_until
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.api_models import Approval, RunInfo, RunSummary, ToolCall
from jazz_workers.core.chats import is_webhook
from jazz_workers.core.context.usage import context_use
from jazz_workers.core.flow.state import FlowState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.programs import fold_agent
from jazz_workers.core.run.state import RunState
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError, RunConflict
from jazz_workers.store.retention.restore import bring_back
from jazz_workers.store.runs import cancellation
from jazz_workers.store.runs.header import Header
from jazz_workers.store.runs.journal_store import Arrival, Fence, Fenced

if TYPE_CHECKING:
    from jazz_workers.config.option_models import CallerOptions

READ_AT_ONCE = 100


def check_readable(header: Header) -> None:
    if header.is_newer:
        raise RunConflict(f"run {header.run_id} was made by a newer release of Jazz Workers: upgrade to open it")


async def load(session: Session, header: Header) -> RunState:
    """Return a run's state at the moment at which its header was read."""
    check_readable(header)
    return (await session.journals.load(header.run_id, header.position)).state


async def describe(session: Session, run_id: str) -> RunInfo:
    """Build the run object."""
    header = await session.runs.header(run_id)
    state = await load(session, header)
    answer = state.ended.answer if state.ended else None
    agent = state if isinstance(state, AgentState) else None
    return RunInfo(
        **dict(header.summary()),
        answer=answer,
        output=_output(state),
        last_agent=state.created.agent.name,
        model=agent.prepared.profile.model if agent and agent.prepared else None,
        workspace=state.created.workspace,
        tool_calls=_tool_calls(state),
        context=context_use(agent) if agent else None,
        children=state.children,
        unseen_messages=[note.text for note in agent.transcript.unsent if note.from_user] if agent else [],
        approvals=[] if header.finished else await session.approvals.pending(run_id),
    )


def _output(state: RunState) -> Any:
    ended = state.ended
    if not (ended and ended.status == "succeeded" and ended.answer is not None):
        return None
    if ended.is_json:
        return json.loads(ended.answer)
    return ended.answer if state.created.agent.is_flow else None


def _tool_calls(state: RunState) -> list[ToolCall]:
    found: Sequence[tuple[str, str, str, object]]
    if isinstance(state, FlowState):
        steps = ((step_id, step) for step_id, step in state.steps.items() if step.kind == "call")
        found = [(step_id, step.name, step.arguments, step.ended_at and step.outcome) for step_id, step in steps]
    else:
        found = [(c.call.id, c.call.name, c.arguments, c.result and c.result.outcome) for c in state.calls.values()]
    return [
        ToolCall.model_validate({"id": id_, "name": name, "arguments": json.loads(arguments), "outcome": outcome})
        for id_, name, arguments, outcome in found
    ]


async def descendants(session: Session, run_id: str) -> list[RunSummary]:
    """List a run's sub-agents and theirs, each before its own children."""
    found = []
    children = await session.runs.children(run_id)
    for start in range(0, len(children), READ_AT_ONCE):
        batch = children[start : start + READ_AT_ONCE]
        families = await asyncio.gather(*(descendants(session, child.run_id) for child in batch))
        for child, its_own in zip(batch, families, strict=True):
            found += [child.summary(), *its_own]
    return found


async def tool_result(session: Session, run_id: str, call_id: str) -> str:
    """Return a call's latest result: its body if it has one, and otherwise the journal's text."""
    check_readable(await session.runs.header(run_id))
    result = None
    async for _, _, entry in session.journals.records(run_id):
        if isinstance(entry, e.ToolResult) and entry.call_id == call_id:
            result = entry
    if result is None:
        raise InputError(f"run {run_id} has no result of a call {excerpt(call_id, 80)!r}: take an id from its events")
    return (result.has_body and await session.journals.body(run_id, call_id)) or result.text


def oldest_question(run_id: str, pending: Sequence[Approval]) -> Approval:
    if not (questions := [approval for approval in pending if approval.is_question]):
        raise RunConflict(f"run {run_id} has no open question")
    return questions[0]


async def check_steerable(session: Session, run_id: str) -> None:
    header = await session.runs.header(run_id)
    if header.is_newer:
        return
    async for _, _, created in session.journals.records(run_id, 0, 1):
        if isinstance(created, e.Created) and (kind := created.run_kind):
            cure = "send it a signal" if kind == "flow" else "cancel it, and make another"
            raise RunConflict(f"run {run_id} is a {kind}, which has no model to read a message: {cure}")


async def cancel(session: Session, run_id: str, principal: str, *, force: bool) -> None:
    """Cancel a run. Doing so twice is harmless, but a run that has ended in another way is a conflict."""
    force = force and (await session.runs.header(run_id)).is_flow
    if await cancellation.cancel(session.runs, session.journals, run_id, principal, force=force):
        return
    status = (await session.runs.header(run_id)).fields["status"]
    if status != "cancelled":
        raise RunConflict(f"run {run_id} has already {status}")


async def reopen(
    session: Session, router: QueueRouter, ended: Header, limits: e.RunLimits, queue: str, principal: str
) -> None:
    """Begin a new attempt, on this queue, at a run that failed or was cancelled."""
    resumed = e.Resumed(principal=principal, limits=limits)
    header = ended
    while header.position == ended.position:  # Otherwise someone else has just resumed it.
        await bring_back(session, ended.run_id)
        await router.move(header, queue)
        with contextlib.suppress(Fenced):  # It may also be on its way to the archive once more.
            await session.journals.commit(Fence(ended.run_id, ended.position), [resumed])
            return
        header = await session.runs.header(ended.run_id)


def check_resumable(state: RunState, limits: e.RunLimits) -> None:
    run_id = state.created.run_id
    ended = state.ended
    if ended is None:
        if limits != state.limits:
            raise RunConflict(f"run {run_id} has not stopped, so its limits cannot be changed")
        return
    if ended.status == "succeeded":
        raise RunConflict(f"run {run_id} has already succeeded")
    if state.created.parent_id:
        raise RunConflict(f"run {run_id} is a sub-agent: resume its root, or fork it")
    if isinstance(state, FlowState) and ended.status == "cancelled" and state.is_cancelled_for_good:
        raise RunConflict(f"run {run_id} has cleaned up after its cancel, and cannot go on: start the flow again")
    flag = {"max_iterations": "--max-iterations", "timeout": "--timeout"}.get(ended.error_code or "")
    if flag and limits == state.limits:
        raise RunConflict(f"{ended.error}: resume it with a higher {flag}")


async def fork(
    session: Session,
    source: RunState,
    at: int,
    options: "CallerOptions",
    run_id: str,
    arrival: Arrival,
    *,
    keeps_webhook: bool,
) -> str:
    """Create a run with the history of the source's first `at` iterations. Returns its id, or its key's first."""
    if not isinstance(source, AgentState):
        raise RunConflict(f"run {source.created.run_id} is a {source.created.run_kind}, and has no steps to fork from")
    then = fold_agent(journal_until(source, await session.journals.read(source.created.run_id), at))
    await asyncio.gather(
        session.journals.history.load_earlier_turns(source),
        session.journals.history.load_earlier_turns(then, whole=True),
    )
    forked = fork_of(then, source.unknown_keys)
    original = then.created
    created = original.model_copy(
        update={
            "run_id": run_id,
            "root_id": run_id,
            "parent_id": None,
            "ancestors": (),
            "conversation_id": None,
            "routine": None,
            "name": None,
            "deliver": original.deliver if keeps_webhook and is_webhook(original.deliver or "") else None,
            "traceparent": trace_context.current(),
            "format": e.FORMAT,
            "agent": original.agent.model_copy(update={"model": options.model or original.agent.model}),
            "limits": options.over(source.limits),
            "on_approval": options.on_approval or original.on_approval,
        }
    )
    bodies = {
        name: await session.journals.body(then.transcript.kept[result.call_id].run_id, name) or ""
        for result in forked.results
        for name in result.body_names
    }
    return await session.journals.create(created, arrival, forked, bodies=bodies)
