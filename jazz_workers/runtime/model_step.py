"""The model step: one attempt, from its recorded start to its journal entry."""

import json
import logging
import re
import time
from dataclasses import replace
from typing import Any

from jazz_workers.config import marked_secrets
from jazz_workers.core.agent import typed_output
from jazz_workers.core.agent.actions import AskModel
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.billing.budget_pressure import with_nudge
from jazz_workers.core.billing.money import Spend, Usage
from jazz_workers.core.context.compaction import AskForSummary
from jazz_workers.core.context.tokens import byte_size, calibrated
from jazz_workers.core.journal import entries as e
from jazz_workers.core.model.attempts import BAD_IMAGE, EMPTY_REPLY
from jazz_workers.core.run.tool_calls import MAX_CALLS_PER_REPLY, RawCall, accept_calls
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.core.text import excerpt
from jazz_workers.images import with_images
from jazz_workers.models import provider_errors
from jazz_workers.models.interface import Completion, ModelError
from jazz_workers.models.retries import retry_in_ms
from jazz_workers.models.think_tags import ThinkingFilter, lift_thinking
from jazz_workers.runtime.call_repair import repair_call
from jazz_workers.runtime.delta_stream import DeltaStream
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import StepResult, Stop, until_stopped
from jazz_workers.tools.framework.user_functions import FunctionFailed, wrong_value

log = logging.getLogger(__name__)

MAX_ERROR_CHARS = 600
MAX_SHARED_PAUSE_MS = 900_000


class ModelStep:
    def __init__(
        self,
        services: Services,
        run: AgentState,
        action: AskModel | AskForSummary,
        started: e.ModelStarted,
        memo: dict[object, Any],
    ) -> None:
        self._memo = memo
        self._services = services
        self._action = action
        self._started = started
        self._profile = action.quote.profile
        self._section = services.settings.model(self._profile.name)
        self._run_id = run.created.run_id
        self._position = run.position
        self._code = RunCode(services, run)
        self._is_withheld = run.hooks.has("output")
        self._stream = run.created.stream and not (started.for_summary or self._is_withheld)
        by_tool = run.prepared and run.prepared.output_by == "tool"
        self._answer_schema = run.created.agent.output_schema if by_tool else None
        self._has_own_key = False
        self._has_images = isinstance(action, AskModel) and action.view.has_images
        self._image_owners = run.transcript.image_owners
        self._tool_names = run.tool_names
        self._earlier = tuple(run.attempts.failures)
        self._deadline = time.monotonic() + (self._section.timeout_ms - run.attempts.used_ms) / 1000

    async def run(self, stop: Stop) -> StepResult:
        estimate = self._started.estimate
        try:
            if completion := await until_stopped(self._complete(), stop, self._deadline - time.monotonic()):
                return StepResult(self._entry(completion))
            if stop.done():
                return StepResult(e.ModelLost(spend=estimate))
            raise provider_errors.broken_reply(
                f"the call took more than {format_duration(self._section.timeout_ms)} in all"
            )
        except ModelError as error:
            if error.code == "model_rejected" and self._has_images:
                # Providers word this in too many ways to tell, and one image must not end a conversation.
                error.code = BAD_IMAGE
            return StepResult(self._failed(error, estimate if error.maybe_billed else None))

    async def _complete(self) -> Completion:
        completion = lift_thinking(await self._ask())
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in self._action.request.tools}
        whole_calls = len(completion.calls) - (completion.finish_reason == "length")
        for place, call in enumerate(completion.calls[: min(whole_calls, MAX_CALLS_PER_REPLY)]):
            completion.calls[place] = await repair_call(call, self._code.tools, self._tool_names, schemas)
        return completion

    async def _ask(self) -> Completion:
        request = self._action.request
        messages = request.messages
        if self._has_images:
            messages = await with_images(messages, self._image_owners, self._services.journals.body)
        key = await self._own_key()
        self._has_own_key = key is not None
        request = replace(
            request,
            messages=with_nudge(messages, self._started.pressure),
            output_limit=self._started.output_limit,
            api_key=key,
            memo=self._memo,
        )
        model = await self._services.providers.get(self._section, brings_key=self._has_own_key)
        if not self._stream:
            return await model.complete(request, None)
        async with DeltaStream(
            self._services.db, self._run_id, self._position, self._services.settings.redact
        ) as stream:
            return await model.complete(request, ThinkingFilter(stream.add))

    async def _own_key(self) -> str | None:
        """Return the key that the application supplies for this request, if it supplies one."""
        if not (supplier := self._services.code.model_key):
            return None
        what = "the @model_key function"
        try:
            key = await self._code.call(
                what, supplier.function, {"model": self._profile.name}, self._code.plain_context()
            )
            if key is None:
                return None
            if not (isinstance(key, str) and re.fullmatch(f"[!-~]{{{marked_secrets.MIN_MARKED_CHARS},}}", key.strip())):
                raise wrong_value(what, key, "a key, or None for the worker's own")
        except FunctionFailed as error:
            raise ModelError("model_auth", str(error)) from error
        marked_secrets.mark(key.strip())
        return key.strip()

    def _entry(self, completion: Completion) -> e.Entry:
        """Turn a completion into its journal entry, which is a failure if the completion is of no use."""
        action = self._action
        spend = self._spend(completion)
        text = self._clean(completion.text)
        if completion.finish_reason == "content_filter":
            return self._failed(ModelError("model_refused", "the provider's content filter withheld the reply"), spend)
        if completion.finish_reason not in (None, "stop", "tool_calls", "length", "malformed"):
            reason = f"the provider ended it with {excerpt(completion.finish_reason, 60)!r}"
            return self._failed(provider_errors.broken_reply(reason), spend)
        if not (text.strip() or (completion.calls and isinstance(action, AskModel))):
            return self._failed(_why_empty(completion.finish_reason), spend)
        if completion.finish_reason == "malformed":
            return self._failed(
                ModelError(EMPTY_REPLY, "the provider could not read the model's tool call", transient=True), spend
            )
        if isinstance(action, AskForSummary):
            # A reply that ran out of room is still a summary, unless it had hardly begun after long thinking.
            if completion.finish_reason == "length" and byte_size(text) < 2 * (self._started.output_limit or 0):
                return self._failed(_why_empty("length"), spend)
            return e.Summarized(text=text.strip(), through=action.through, spend=spend)
        return self._reply(action, completion, spend)

    def _reply(self, action: AskModel, completion: Completion, spend: Spend) -> e.ModelReplied:
        view = action.view
        iteration = self._started.iteration
        cut_off = completion.finish_reason == "length"
        holds_secret = self._services.settings.redact.finds
        calls = [
            RawCall(self._clean(call.name), self._clean(call.arguments), call.extras, holds_secret(call.arguments))
            for call in completion.calls
        ]
        thinking = {} if completion.extras and holds_secret(json.dumps(completion.extras)) else completion.extras
        # Thinking that is bound to this request is void if it ended with a nudge, which the next request will lack.
        thinking_lasts = thinking and not (view.binds and self._started.pressure)
        can_calibrate = view.meter.unit == "bytes" and not (spend.estimated or view.has_images)
        reply = e.ModelReplied(
            iteration=iteration,
            text=self._clean(completion.text),
            reasoning=self._clean(completion.reasoning),
            calls=accept_calls(self._run_id, iteration, calls, cut_off=cut_off),
            cut_off=cut_off,
            extras=thinking,
            prefix_hash=view.prefix_hash if thinking_lasts else None,
            spend=spend,
            bytes_per_token=calibrated(view.meter.per_token, view.size, spend.usage.prompt) if can_calibrate else None,
            is_withheld=self._is_withheld,
        )
        return typed_output.with_answer_as_text(reply, self._answer_schema) if self._answer_schema else reply

    def _spend(self, completion: Completion) -> Spend:
        """Return what the call cost: as the provider reported it, or else by an estimate."""
        if completion.usage:
            return self._profile.spend(completion.usage, reported_nanousd=completion.cost_nanousd)
        written = json.dumps([completion.text, completion.reasoning, [call.arguments for call in completion.calls]])
        output = int(byte_size(written) / self._profile.bytes_per_token) + 1
        usage = Usage(prompt=self._started.tokens, completion=min(output, self._started.output_limit or output))
        return self._profile.spend(usage, estimated=True)

    def _failed(self, error: ModelError, spend: Spend | None) -> e.ModelFailed:
        message = excerpt(self._clean(f"{self._profile.model}: {error.message}"), MAX_ERROR_CHARS)
        left_ms = (self._deadline - time.monotonic()) * 1000
        pause_ms = retry_in_ms(
            error, self._started, self._earlier, self._section.retries, left_ms, self._services.first_retry_pause_ms
        )
        log.warning("model call failed: run=%s retry_in_ms=%s %s", self._run_id, pause_ms, message)
        pause = self._fleet_wide_pause(error)
        return e.ModelFailed(code=error.code, message=message, retry_in_ms=pause_ms, spend=spend, pause=pause)

    def _fleet_wide_pause(self, error: ModelError) -> tuple[str, int] | None:
        """If the provider has said how long its rate limit lasts, no worker is to call this model until then."""
        if not error.rate_limited or self._has_own_key:  # One customer's limit is not everyone's.
            return None
        pause_ms = min(round((error.retry_after_s or 0) * 1000), MAX_SHARED_PAUSE_MS)
        return (self._profile.name.lower(), pause_ms) if pause_ms else None

    def _clean(self, text: str) -> str:
        return self._services.settings.redact(text)


def _why_empty(finish_reason: str | None) -> ModelError:
    if finish_reason == "length":
        return ModelError(EMPTY_REPLY, "the model reached its output limit before it had said anything")
    return ModelError(EMPTY_REPLY, "the model's reply was empty", transient=True)
