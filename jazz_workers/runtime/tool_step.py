"""The tool step: a call whose intent is recorded, run to its result."""

import asyncio
import logging
import threading
import time
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from jazz_workers.config.canonical_json import canonical
from jazz_workers.core.api_models import ToolCall
from jazz_workers.core.context.offload import OFFLOAD_FROM_CHARS, shown_part
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import UNKNOWN_OUTCOME, CallState, correction_report
from jazz_workers.core.run.state import RunState
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.core.text import cap_result, suggestion
from jazz_workers.errors import ToolError
from jazz_workers.runtime.hooks import ask_hooks
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.settling import Unsettled, ask_check
from jazz_workers.runtime.steps import Plan, StepResult, Stop, finishes
from jazz_workers.runtime.tool_context import build_tool_context
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.invocation import Defer, Returned, invoke, parse_arguments
from jazz_workers.tools.framework.result_images import to_store
from jazz_workers.tools.framework.signature import Signature
from jazz_workers.tools.framework.user_functions import call_function
from jazz_workers.tools.toolbox import Toolbox

log = logging.getLogger(__name__)

WIND_DOWN_S = 1  # A tool that was told to stop gets this long to do so.


class ToolStep:
    tool: Tool[..., Any]  # once `bind` has found it

    def __init__(self, services: Services, lease: str, run: RunState, state: CallState, tools: Toolbox) -> None:
        self.state = state
        self.arguments: dict[str, Any] = {}
        self._services = services
        self._lease = lease
        self._run = run
        self._call = state.call
        self._stop_tool = threading.Event()
        self.code = RunCode(services, run)
        self.toolbox = tools
        self.ctx = build_tool_context(services, run, state, self.toolbox, self._stop_tool)
        self._is_bound = False

    async def bind(self) -> Tool[..., Any]:
        """Find the tool and check the arguments, or raise what the model is to be told."""
        if self._call.parse_error:
            raise ToolError(f"the call was not run: {self._call.parse_error}")
        name = self._call.name
        offered = self._run.tool_names
        if offered is not None and name not in offered:
            raise ToolError(f"there is no tool named {name!r}{suggestion(name, offered)}")
        self.tool = await self._find_tool(name)
        self.arguments = await parse_arguments(self.tool, self.state.filled_arguments or self.state.arguments)
        self._is_bound = True
        if not self.tool.is_built_in:
            self.ctx = self.code.context_for(self.tool.signature.context, self.ctx)
        return self.tool

    async def generate_defaults(self) -> e.DefaultsFilled | None:
        """Return the entry that fixes the call's generated defaults, if it has any that are not fixed yet."""
        signature = self.tool.signature
        is_due = signature.runs_own_code and not self.state.filled_arguments and self._run.created.format > 1
        if not (is_due and isinstance(signature, Signature)):
            return None
        fill_in = partial(signature.fill_in, self.state.arguments)
        filled = await call_function(f"a default of {self.tool.name}", fill_in, self.tool.timeout_s)
        if filled and self._services.settings.redact.finds(filled):
            raise ToolError("the call was not run: a generated default holds a secret, which is never recorded")
        return e.DefaultsFilled(call_id=self._call.id, arguments=filled) if filled else None

    async def ask_before_hooks(self) -> e.Verdict:
        ctx = replace(self.ctx, tool_call=(call := self._as_hooks_see_it(None)))
        return await ask_hooks(self.code, "before_tool", canonical(call.arguments), ctx, self._services.settings.redact)

    async def check(self, intent: e.ToolStarted) -> Returned | Unsettled:
        """Ask the tool whether this call has had its effect."""
        deadline = time.time() + self.tool.timeout_s
        ctx = replace(self.ctx, idempotency_key=intent.idempotency_key, deadline=deadline, _stop=threading.Event())
        with self._services.within_span(self._run.created, self._call.id):
            return await ask_check(self.code, self.tool, self.arguments, ctx)

    async def run(self, intent: e.ToolStarted, planned_at: float, stop: Stop) -> StepResult:
        """Run the call. `bind` must have been called, and `intent` must be in the journal.

        The time of a call that can be checked counts from before its intent was sent, so it is up no later than others
        take it to be.
        """
        tool = self.tool
        deadline = (planned_at if tool.check else time.time()) + tool.timeout_s
        ctx = replace(
            self.ctx, idempotency_key=intent.idempotency_key, deadline=deadline, expects=intent.proposal.expects
        )
        with self._services.within_span(self._run.created, self._call.id):
            work = asyncio.create_task(invoke(tool, self.arguments, ctx))
        try:
            if await finishes(work, stop, deadline - time.time()):
                return await self._came_back(work.result())
        finally:
            if not work.done():
                self._stop_tool.set()
                work.cancel()
        await asyncio.wait([work], timeout=WIND_DOWN_S)
        abandoned = not work.done()
        if abandoned:
            self._abandon(work, report=not intent.repeatable)
        found = await self.check(intent) if intent.settles_after_ms and not stop.done() else Unsettled.UNKNOWN
        if isinstance(found, Returned):
            return await self.reviewed(found, abandoned=abandoned)
        if found is Unsettled.NOT_DONE and not abandoned:  # It is asked again when it can be believed.
            return StepResult(e.ToolPaused(call_id=self._call.id, for_ms=0))
        what = "was stopped" if stop.done() else f"timed out after {format_duration(tool.timeout_s * 1000)}"
        # A tool that notices and returns may have done all of its work, or only some. Its words go to the model.
        last = None if abandoned or work.cancelled() else work.result()
        said = (
            f"\nOn being stopped it said: {(await self._after_hooks(last)).text}" if isinstance(last, Returned) else ""
        )
        if intent.is_harmless:
            return self.result(Returned("error", f"Error: the call {what}.{said}"), abandoned=abandoned)
        return self.result(
            Returned("unknown", f"The call {what}, and was {UNKNOWN_OUTCOME}.{said}"), abandoned=abandoned
        )

    async def reviewed(self, returned: Returned, *, abandoned: bool = False) -> StepResult:
        """Make the entry for a result that holds a tool's own words, which the `after_tool` hooks see first."""
        return self.result(await self._after_hooks(returned), abandoned=abandoned)

    def ending(self, outcome: e.Outcome, text: str) -> Plan:
        """Plan to end the call with words of our own, which no hook needs to see."""
        entry, bodies = self.result(Returned(outcome, text))
        return Plan((entry,), bodies)

    def result(self, returned: Returned, *, abandoned: bool = False) -> StepResult:
        """Turn what a tool returned into its entry, with bodies for its images and for a text that is too long."""
        call = self._call
        images, bodies, remarks = to_store(call.id, returned.images)
        # It is redacted first, so that no cut splits a secret.
        kept = cap_result(self._services.settings.redact(correction_report(self.state) + returned.text + remarks))
        shown = shown_part(kept, call.id)
        stays = returned.pinned_as or (self.state.asked and self.state.asked.is_question)
        entry = e.ToolFinished(
            **returned._asdict() | {"text": shown, "images": images},
            call_id=call.id,
            name=call.name,
            has_body=shown is not kept,
            offloads=len(kept) >= OFFLOAD_FROM_CHARS and not stays,
            abandoned=abandoned,
        )
        return StepResult(entry, bodies | {call.id: kept} if entry.has_body else bodies)

    async def _find_tool(self, name: str) -> Tool[..., Any]:
        return await self.toolbox.find(name)

    async def _after_hooks(self, returned: Returned) -> Returned:
        if not self.code.has_hooks("after_tool"):
            return returned
        ctx = replace(self.ctx, tool_call=self._as_hooks_see_it(returned.outcome))
        verdict = await ask_hooks(self.code, "after_tool", returned.text, ctx, self._services.settings.redact)
        if verdict.outcome == "rejected":
            return returned._replace(text=verdict.reason, images=(), by_hook="rejected")
        if verdict.outcome == "failed":
            said = f"The call has run (outcome: {returned.outcome}), but its result is withheld: {verdict.reason}."
            return returned._replace(text=said, images=(), by_hook="failed")
        if verdict.replacement is None:
            return returned
        images = returned.images if verdict.replacement == returned.text else ()  # They may show what it has removed.
        return returned._replace(text=verdict.replacement, images=images, by_hook="replaced")

    def _as_hooks_see_it(self, outcome: e.Outcome | None) -> ToolCall:
        """Give the arguments as the tool gets them, converted and with defaults, so that none slips past a hook."""
        arguments = self.state.parsed_arguments
        if self._is_bound:
            checked = {
                name: value
                for name, value in self.arguments.items()
                if name in self.tool.signature.schema["properties"]
            }
            arguments |= to_jsonable_python(checked, fallback=str, inf_nan_mode="strings")
        return ToolCall(id=self._call.id, name=self._call.name, arguments=arguments, outcome=outcome)

    async def _came_back(self, returned: Returned | Defer) -> StepResult:
        if isinstance(returned, Defer):
            return StepResult(e.ToolPaused(call_id=self._call.id, **vars(returned)))
        returned = await self._after_hooks(returned)
        if returned.outcome != "ok":
            return self.result(returned)
        remark = await self._services.advisor.after_tool(self._run, self.state, returned.hits)
        return self.result(returned._replace(text=returned.text + remark))

    def _abandon(self, work: asyncio.Task[Returned | Defer], *, report: bool) -> None:
        """Leave a call that will not stop. When it returns at last, free its permit, and perhaps report its result."""

        async def await_result() -> None:
            await asyncio.wait([work])
            await services.admission.give_back(self._lease, self.ctx.run_id, self._call.id)
            if report and not work.cancelled() and isinstance(late := work.result(), Returned):
                await report_late(services, self.ctx.run_id, await self.reviewed(late))

        services = self._services
        log.warning("tool call abandoned: run=%s tool=%s", self.ctx.run_id, self._call.name)
        services.abandon(asyncio.create_task(await_result()))


async def report_late(services: Services, run_id: str, result: StepResult) -> None:
    """Give the outcome of a side effect to whoever drives the run now."""
    if isinstance(entry := result.entry, e.ToolFinished) and entry.outcome not in ("unknown", "skipped"):
        late = e.ToolFinishedLate(
            **entry.model_dump(exclude={"kind", "abandoned"}), principal=f"worker:{services.name}"
        )
        status = await services.journals.post(run_id, late, result.bodies)
        log.warning("late tool result: run=%s tool=%s outcome=%s inbox=%s", run_id, entry.name, entry.outcome, status)
