"""Events: the public face of journal entries. An entry may change shape with the format; an event may not."""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Any, assert_never

from pydantic.alias_generators import to_pascal

from jazz_workers.core.api_models import Report, moment
from jazz_workers.core.billing.money import Spend, to_usd
from jazz_workers.core.journal import entries as e
from jazz_workers.errors import InputError

if TYPE_CHECKING:
    from jazz_workers.core.journal.typed_events import Fields


class Event(Report):
    """`data` holds the fields of its type, under their JSON names."""

    cursor: str
    run_id: str
    type: str
    at: datetime
    data: dict[str, Any]

    @property
    def typed(self) -> "Fields":
        """The same fields in snake_case, on the class of `jazz_workers.events` that is named for the type."""
        from jazz_workers.core.journal import typed_events

        fields: type[Fields] = getattr(typed_events, to_pascal(self.type))
        return fields.model_validate(self.data)

    def as_json(self) -> dict[str, Any]:
        fields = super().as_json()
        data: dict[str, Any] = fields.pop("data")
        return fields | data


def position_of(cursor: str) -> int:
    """Return the journal position that a cursor stands for."""
    if not (isinstance(cursor, str) and cursor.isascii() and cursor.isdigit() and len(cursor) < 16):
        raise InputError(f"{cursor!r} is not a cursor: take one from an event of this run")
    return int(cursor)


def event_of(run_id: str, record: e.Record) -> Event:
    cursor = str(record.position)
    at = moment(record.at_ms)
    return Event(cursor=cursor, run_id=run_id, type=record.entry.kind, at=at, data=_data(record.entry))


def _data(entry: e.Entry) -> dict[str, Any]:
    match entry:
        case e.Created():
            return {"agent": entry.agent.name, "prompt": entry.prompt, "principal": entry.principal_name}
        case e.Claimed():
            return {"worker": entry.worker}
        case e.Prepared():
            model = {"model": entry.profile.model, "contextWindow": entry.profile.context_window}
            return model | {
                "tools": [tool.name for tool in entry.tools],
                "deferredTools": [*entry.deferred],
                "notices": [*entry.notices],
            }
        case e.ModelStarted():
            nudge = entry.pressure and {"limit": entry.pressure.limit, "final": entry.pressure.final}
            sent = {"forSummary": entry.for_summary, "contextTokens": entry.tokens, "nudge": nudge}
            return {"iteration": entry.iteration, **sent}
        case e.ModelReplied():
            said = {"text": entry.text, "reasoning": entry.reasoning, "cutOff": entry.cut_off}
            if entry.is_withheld:
                said |= {"text": "", "reasoning": ""}
            calls = [{"id": call.id, "name": call.name, "arguments": call.parsed_arguments} for call in entry.calls]
            return {"iteration": entry.iteration, **said, "toolCalls": calls, "usage": _usage(entry.spend)}
        case e.ModelFailed():
            usage = _usage(entry.spend) if entry.spend else None
            return {"errorCode": entry.code, "error": entry.message, "retryInMs": entry.retry_in_ms, "usage": usage}
        case e.ModelLost():
            return {"usage": _usage(entry.spend)}
        case e.ToolStarted():
            return {
                "id": entry.call_id,
                "name": entry.name,
                "risk": entry.proposal.risk,
                "repeatable": entry.repeatable,
            }
        case e.ToolFinished() | e.ToolFinishedLate():
            ended = {"outcome": entry.outcome, "settled": entry.is_settled, "byHook": entry.by_hook}
            return {"id": entry.call_id, "name": entry.name, **ended, "result": entry.text, "hasMore": entry.has_body}
        case e.ToolPaused():
            return {"id": entry.call_id, "forMs": entry.for_ms}
        case e.InterimAnswer():
            return {"text": entry.text}
        case e.ApprovalAsked():
            shown = {"risk": entry.proposal.risk, "preview": entry.proposal.preview, "isQuestion": entry.is_question}
            return {"approvalId": entry.approval_id, "id": entry.call_id, "name": entry.name, **shown}
        case e.ApprovalDecided():
            said = {"decision": entry.decision, "text": entry.text, "principal": entry.principal}
            return {
                "approvalId": entry.approval_id,
                **said,
                "arguments": entry.arguments and json.loads(entry.arguments),
            }
        case e.Verdict():
            said = {"outcome": entry.outcome, "reason": entry.reason, "replacement": entry.replacement}
            return {"point": entry.point, "id": entry.call_id, "hook": entry.hook, **said}
        case e.DefaultsFilled():
            return {"id": entry.call_id, "arguments": json.loads(entry.arguments)}
        case e.HandedOff():
            return {"agent": entry.agent.name}
        case e.ChildSpawned():
            return {"id": entry.call_id, "childId": entry.child_id, "name": entry.name, "isJob": entry.is_job}
        case e.ChildResumed():
            return {"id": entry.call_id, "childId": entry.child_id}
        case e.ChildEnded():
            return {"childId": entry.child_id, "status": entry.ending.status}
        case e.FlowDefined():
            return {"approvalPolicy": entry.policy}
        case e.StepBegan():
            what = {"step": entry.step, "name": entry.name, "arguments": json.loads(entry.arguments)}
            return {"id": entry.call_id, **what, "count": entry.count, "forMs": entry.for_ms, "value": entry.value}
        case e.StepEnded():
            return {"id": entry.call_id, "outcome": entry.outcome}
        case e.StepDropped():
            return {"id": entry.call_id}
        case e.Restarted():
            return {"input": json.loads(entry.input)}
        case e.Signalled():
            payload = json.loads(entry.payload)
            return {"name": entry.name, "payload": payload, "key": entry.key, "principal": entry.principal}
        case e.Steered():
            return {"text": entry.text, "principal": entry.principal}
        case e.Redirected():
            return {"text": entry.text, "reason": entry.flaw or "meltdown"}
        case e.SummaryAsked():
            return {"focus": entry.focus}
        case e.CompactionStarted():
            return {"reason": entry.reason, "contextTokens": entry.tokens}
        case e.Summarized():
            return {"usage": _usage(entry.spend)}
        case e.CompactionFailed():
            return {"error": entry.reason}
        case e.Compacted() | e.Evicted():
            summary = {"summary": entry.cut.summary} if isinstance(entry, e.Compacted) else {}
            return {"tokensBefore": entry.tokens_before, "tokensAfter": entry.tokens_after, **summary}
        case e.CommandsLost():
            return {"ids": list(entry.call_ids)}
        case e.Clipped():
            return {"ids": list(entry.chars)}
        case e.Offloaded():
            return {"ids": list(entry.call_ids)}
        case e.Advice():
            rulings = [ruling.model_dump(include={"subject", "verdict", "probability"}) for ruling in entry.rulings]
            how = {"shadow": entry.shadow, "elapsedMs": entry.elapsed_ms, "usages": [*map(_usage, entry.spends)]}
            return {"use": entry.use, "id": entry.call_id, "rulings": rulings, **how, "error": entry.error}
        case e.Forked():
            return {"sourceId": entry.source_id, "iteration": entry.at}
        case e.CancelRequested() | e.Resumed():
            return {"principal": entry.principal}
        case e.WorkerLost():
            return {"worker": entry.worker, "cause": entry.cause}
        case e.Recovered() | e.Stopping() | e.Offered():
            return {}
        case e.Released():
            return {"reason": entry.reason}
        case e.Parked():
            return {"waitingFor": entry.waiting_for}
        case e.Refused():
            return {"worker": entry.worker, "reason": entry.reason}
        case e.Ended():
            said = {"answer": entry.answer, "isTyped": entry.is_json}
            return {"status": entry.status, **said, "error": entry.error, "errorCode": entry.error_code}
        case _:
            assert_never(entry)


def _usage(spend: Spend) -> dict[str, Any]:
    return {
        "promptTokens": spend.usage.prompt,
        "completionTokens": spend.usage.completion,
        "cachedTokens": spend.usage.cached,
        "cacheWriteTokens": spend.usage.cache_written,
        "costUSD": None if spend.cost_nanousd is None else to_usd(spend.cost_nanousd),
        "estimated": spend.estimated,
    }
