"""Carrying a trace from a caller into a run, and from a run into its tools, as a W3C `traceparent`.

OpenTelemetry is used only if someone else has imported it, since otherwise there can be no span to join.
"""

import contextlib
import re
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

_FORM = re.compile(r"00-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})")
_given: ContextVar[str | None] = ContextVar("traceparent", default=None)


class Parent(NamedTuple):
    trace_id: int
    span_id: int
    flags: int

    def __str__(self) -> str:
        return f"00-{self.trace_id:032x}-{self.span_id:016x}-{self.flags:02x}"


def parse(traceparent: str | None) -> Parent | None:
    """Read a `traceparent`. One that is malformed is ignored, as the standard says."""
    found = _FORM.fullmatch((traceparent or "").strip())
    return Parent(*(int(part, 16) for part in found.groups())) if found else None


def current(otherwise: str | None = None) -> str | None:
    """Return the span that the calling code is in."""
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry import trace

        if (span := trace.get_current_span().get_span_context()).is_valid:
            return str(Parent(span.trace_id, span.span_id, span.trace_flags))
    parent = parse(_given.get() or otherwise)
    return str(parent) if parent else None


@contextlib.contextmanager
def within(traceparent: str | None) -> Iterator[None]:
    """Make a span the current one, for this block and for the tasks and threads that it starts."""
    parent = parse(traceparent)
    with contextlib.ExitStack() as stack:
        if parent:
            stack.callback(_given.reset, _given.set(str(parent)))
        if parent and "opentelemetry.trace" in sys.modules:
            from opentelemetry import context, trace

            span = trace.SpanContext(parent.trace_id, parent.span_id, True, trace.TraceFlags(parent.flags))
            stack.callback(context.detach, context.attach(trace.set_span_in_context(trace.NonRecordingSpan(span))))
        yield
