import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider

from jazz_workers import Agent, tool
from jazz_workers.testing import call, wait_until

from support.scripts import then_report


@pytest.fixture
def spans(fleet, monkeypatch):
    """The spans that a collector on loopback has been sent."""
    found = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            assert (self.path, self.headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
            sent = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            found.extend(
                span for resource in sent.resource_spans for scope in resource.scope_spans for span in scope.spans
            )
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }
        fleet.env |= variables
        for name, value in variables.items():  # OpenTelemetry reads them from the process's own environment.
            monkeypatch.setenv(name, value)
        yield found
        server.shutdown()


@pytest.mark.parametrize("with_content", [False, True])
def test_a_family_on_two_workers_is_one_trace(fleet, model, spans, with_content):
    fleet.env["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = str(with_content)
    fleet.add_agent("far", "Help.", queue="far")
    calls = [call("spawn_subagent", task="confidential part", agent="far"), call("fail", how="politely")]
    model.script = lambda r: "confidential answer" if "part" in r.prompt else then_report(*calls)(r)
    fleet.start_workers()
    fleet.start_workers(queues=["far"])
    result = fleet.submit("confidential").result(60)
    wait_until(lambda: len(spans) == 7, "the spans")
    names = {span.span_id: span.name for span in spans}
    root, child, chat = "invoke_agent general", "invoke_agent far", "chat openai/scripted"
    assert sorted((names.get(span.parent_span_id, ""), span.name) for span in spans) == sorted(
        [
            ("", root),
            (root, chat),
            (root, chat),
            (root, "execute_tool fail"),
            (root, "execute_tool spawn_subagent"),
            (root, child),
            (child, chat),
        ]
    )
    assert len({span.trace_id for span in spans}) == 1 and ("confidential" in str(spans)) == with_content
    tokens = [a.value.int_value for span in spans for a in span.attributes if a.key == "gen_ai.usage.input_tokens"]
    assert sum(tokens) == result.token_usage.prompt_tokens
    assert [span.name for span in spans if span.status.code] == ["execute_tool fail"]
    assert all(0 < span.start_time_unix_nano <= span.end_time_unix_nano for span in spans)


def test_a_run_continues_its_callers_trace_and_a_tools_spans_nest_under_its_call(fleet, model, spans):
    tracer = TracerProvider().get_tracer("shop")
    own = []

    @tool(risk="read-only")
    def query() -> None:
        with tracer.start_as_current_span("SELECT") as span:
            own.append(span)

    model.script = then_report(call("query"))
    with tracer.start_as_current_span("POST /tickets") as request:
        Agent("support", tools=[query]).run_sync("go")
    wait_until(lambda: len(spans) == 4, "the spans")
    by_name = {span.name: span for span in spans}
    caller = request.get_span_context()
    assert (
        {int.from_bytes(span.trace_id) for span in spans}
        == {caller.trace_id, own[0].context.trace_id}
        == {caller.trace_id}
    )
    assert int.from_bytes(by_name["invoke_agent support"].parent_span_id) == caller.span_id
    assert int.from_bytes(by_name["execute_tool query"].span_id) == own[0].parent.span_id
