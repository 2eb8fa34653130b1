"""OpenTelemetry spans under the GenAI conventions, made from entries as they are committed.

Ids are derived from those of the runs, so a family is one trace, with nothing passed between workers.
If the caller was in a trace, the family joins that one.
"""

import hashlib
import json
import secrets
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import (
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    Status,
    StatusCode,
    TraceFlags,
    set_span_in_context,
)

from jazz_workers import trace_context
from jazz_workers.config.settings import Settings
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.billing.money import to_usd
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.state import RunState

Attributes = dict[str, Any]
#: The conventions' names for providers, where they differ from LiteLLM's.
_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "bedrock_converse": "aws.bedrock",
    "cohere_chat": "cohere",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "ollama_chat": "ollama",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
#: The providers of the models that LiteLLM takes without one.
_BARE_NAMES = {
    "gpt-": "openai",
    "chatgpt-": "openai",
    "o1": "openai",
    "o3": "openai",
    "o4": "openai",
    "claude-": "anthropic",
}


class Tracer:
    def __init__(self, settings: Settings, worker: str) -> None:
        self._spans = BatchSpanProcessor(OTLPSpanExporter())
        defaults = Resource.create({"service.name": "jazz-workers", "service.instance.id": worker})
        self._resource = defaults.merge(OTELResourceDetector().detect())
        # A provider reads `OTEL_TRACES_SAMPLER` and its argument. Nothing else of it is used.
        self._sampler = TracerProvider(shutdown_on_exit=False).sampler
        self._with_content = (
            settings.env.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower() == "true"
        )

    def record(self, run: RunState, entry: e.Entry, at_ms: int) -> None:
        """Emit the span that this entry ends, if it ends one. Call it before the entry is applied to the state."""
        match entry:
            case e.ModelReplied() | e.Summarized() | e.ModelFailed() | e.ModelLost():
                if isinstance(run, AgentState) and run.attempts.open:
                    self._model_call(run, entry, run.attempts.open, at_ms)
            case e.ToolFinished():
                call = run.calls[entry.call_id]
                known = {"gen_ai.tool.name": entry.name, "gen_ai.tool.call.id": entry.call_id}
                content = {"gen_ai.tool.call.arguments": call.arguments, "gen_ai.tool.call.result": entry.text}
                error = None if entry.outcome == "ok" else entry.outcome
                self._emit(
                    run,
                    "execute_tool",
                    entry.name,
                    (call.began_ms or at_ms, at_ms),
                    known,
                    content,
                    error,
                    entry.call_id,
                )
            case e.Ended():
                name = run.created.agent.name
                content = {
                    "gen_ai.input.messages": _message("user", run.created.prompt),
                    "gen_ai.output.messages": _message("assistant", entry.answer or ""),
                }
                self._emit(
                    run,
                    "invoke_workflow" if run.created.agent.is_flow else "invoke_agent",
                    name,
                    (run.created_ms, at_ms),
                    {"gen_ai.agent.name": name},
                    content,
                    entry.error_code,
                )

    def traceparent_of(self, created: e.Created, call_id: str = "") -> str:
        """Name the span of a run or of one of its calls, which is emitted only when it ends."""
        span = _context(created, created.run_id + call_id)
        flags = TraceFlags.SAMPLED if self._is_sampled(created) else TraceFlags.DEFAULT
        return str(trace_context.Parent(span.trace_id, span.span_id, flags))

    def _is_sampled(self, created: e.Created) -> bool:
        """Only the trace's id and the caller's span count, so all workers decide alike for a whole family."""
        caller = _of_caller(created)
        parent = set_span_in_context(NonRecordingSpan(caller), Context()) if caller else Context()
        trace_id = _context(created, created.root_id).trace_id
        return self._sampler.should_sample(parent, trace_id, "invoke_agent").decision is Decision.RECORD_AND_SAMPLE

    def close(self) -> None:
        self._spans.shutdown()  # type: ignore[no-untyped-call]

    def _model_call(
        self,
        run: AgentState,
        entry: e.ModelReplied | e.Summarized | e.ModelFailed | e.ModelLost,
        attempt: e.ModelStarted,
        at_ms: int,
    ) -> None:
        provider, model = _provider_and_model(attempt.estimate.model)
        spend = entry.spend
        known: Attributes = {
            "gen_ai.request.model": model,
            "gen_ai.provider.name": provider,
        }
        if spend:
            known |= {
                "gen_ai.usage.input_tokens": spend.usage.prompt,
                "gen_ai.usage.output_tokens": spend.usage.completion,
            }
            known["jazz.cost_usd"] = spend.cost_nanousd and to_usd(spend.cost_nanousd)
        error = None
        if isinstance(entry, e.ModelFailed):
            error = entry.code
        elif isinstance(entry, e.ModelLost):
            error = "lost"
        content = {"gen_ai.output.messages": _message("assistant", getattr(entry, "text", ""))}
        self._emit(run, "chat", model, (run.attempts.started_ms, at_ms), known, content, error)

    def _emit(
        self,
        run: RunState,
        operation: str,
        of: str,
        times_ms: tuple[int, int],
        known: Attributes,
        content: Attributes,
        error: str | None,
        call_id: str = "",
    ) -> None:
        created = run.created
        if not self._is_sampled(created):
            return
        is_the_runs = operation.startswith("invoke_")
        known = known | {"gen_ai.operation.name": operation, "gen_ai.conversation.id": created.conversation_id}
        known |= {"jazz.tenant": created.tenant}
        known |= {"jazz.run.id": created.run_id, "error.type": error, **(content if self._with_content else {})}
        # A run that is resumed ends more than once. Its steps and children all hang from its first span.
        is_first = is_the_runs and not run.resumes
        own = created.run_id + call_id if is_first or call_id else secrets.token_hex(8)
        span = ReadableSpan(
            f"{operation} {of}",
            _context(created, own),
            _above(created) if is_first else _context(created, created.run_id),
            self._resource,
            {name: value for name, value in known.items() if value is not None},
            kind=SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR if error else StatusCode.UNSET),
            start_time=times_ms[0] * 10**6,
            end_time=times_ms[1] * 10**6,
            instrumentation_scope=InstrumentationScope("jazz_workers"),
        )
        self._spans.on_end(span)


def _context(created: e.Created, name: str) -> SpanContext:
    trace, span = (hashlib.sha256(text.encode()).digest() for text in (created.root_id, name))
    caller = trace_context.parse(created.traceparent)
    trace_id = caller.trace_id if caller else int.from_bytes(trace[:16])
    return SpanContext(trace_id, int.from_bytes(span[-8:]), False, TraceFlags(TraceFlags.SAMPLED))


def _above(created: e.Created) -> SpanContext | None:
    """Return the span of a run's parent, or else that of its caller."""
    if created.parent_id:
        return _context(created, created.parent_id)
    return _of_caller(created)


def _of_caller(created: e.Created) -> SpanContext | None:
    caller = trace_context.parse(created.traceparent)
    return SpanContext(caller.trace_id, caller.span_id, True, TraceFlags(caller.flags)) if caller else None


def _provider_and_model(name: str) -> tuple[str, str]:
    """Split LiteLLM's name into the provider, and the model as that provider is asked for it."""
    provider, slash, model = name.partition("/")
    if slash:
        return _PROVIDER_NAMES.get(provider, provider), model
    return next((owner for start, owner in _BARE_NAMES.items() if name.startswith(start)), "unknown"), name


def _message(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])
