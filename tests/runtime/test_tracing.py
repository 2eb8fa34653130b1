import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.semconv._incubating.attributes.gen_ai_attributes import GenAiProviderNameValues
from opentelemetry.trace import get_current_span

from jazz_workers import Agent, AsyncClient, flow, tool, trace_context
from jazz_workers.runtime.tracing import _provider_and_model
from jazz_workers.testing import call, wait_until

from support.scripts import then_report


def _attributes(thing):
    return {attribute.key: attribute.value.string_value for attribute in thing.attributes}


@pytest.fixture
def spans(fleet, monkeypatch):
    """The spans that a collector on loopback has been sent."""
    found = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            assert (self.path, self.headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
            sent = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            fleet.traced_resources = [_attributes(each.resource) for each in sent.resource_spans]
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
    root, child, chat = "invoke_agent general", "invoke_agent far", "chat scripted"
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


@pytest.mark.parametrize(
    ("name", "provider", "model"),
    [
        ("gemini/gemini-flash-latest", "gcp.gemini", "gemini-flash-latest"),
        ("groq/openai/gpt-oss-120b", "groq", "openai/gpt-oss-120b"),
        ("bedrock/amazon.nova-pro-v1:0", "aws.bedrock", "amazon.nova-pro-v1:0"),
        ("xai/grok-latest", "x_ai", "grok-latest"),
        ("gpt-5.5", "openai", "gpt-5.5"),
    ],
)
def test_providers_and_models_have_the_conventions_names(name, provider, model):
    assert _provider_and_model(name) == (provider, model)
    assert provider in [known.value for known in GenAiProviderNameValues]


@pytest.mark.slow
def test_the_standard_variables_choose_the_resource_and_the_share_of_traces(fleet, spans, monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=shop,deployment.environment.name=test")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0")
    fleet.start_workers()
    fleet.submit().result(60)
    for trace_id, flags in (("1" * 32, "00"), ("2" * 32, "01")):
        with trace_context.within(f"00-{trace_id}-{'3' * 16}-{flags}"):
            asyncio.run(_run_once(fleet))
    wait_until(lambda: [span for span in spans if span.name == "invoke_agent general"], "the sampled run's span")
    assert {span.trace_id.hex() for span in spans} == {"2" * 32}
    [resource] = fleet.traced_resources
    assert (resource["service.name"], resource["deployment.environment.name"]) == ("shop", "test")
    chat = _attributes(spans[0])
    assert (chat["gen_ai.provider.name"], chat["gen_ai.request.model"]) == ("openai", "scripted")


async def _run_once(fleet):
    async with AsyncClient(env=fleet.env) as client:
        await (await client.submit("go", workspace=fleet.workspace)).result(60)


def test_a_flows_own_code_is_inside_its_trace(fleet, spans):
    @flow
    async def whose_trace(ctx) -> str:
        return f"{get_current_span().get_span_context().trace_id:032x}"

    for trace_id in ("1" * 32, "2" * 32):  # The worker begins within the first.
        with trace_context.within(f"00-{trace_id}-{'3' * 16}-01"):
            assert fleet.client.start(whose_trace).result(60).output == trace_id
