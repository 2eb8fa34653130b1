"""`Agent`: what it compiles to, what it refuses, and where it runs."""

import asyncio

import pytest

from jazz_workers import Agent, ConfigError, InputError, ToolContext, hook, tool
from jazz_workers.core.run.needs import FOLDER_TOOLS
from jazz_workers.testing import call, wait_until
from jazz_workers.tools.framework.registry import load_code

from support.scripts import events_of, then_report


@tool(risk="read-only")
def weather(city: str) -> str:
    return f"rain in {city}"


def test_it_makes_the_same_request_as_the_agent_file_with_the_same_keys(fleet, model):
    keys = {"tools": ["peek", "read_*"], "max_iterations": 7, "model_settings": {"temperature": 0.25}}
    fleet.add_agent("twin", "Be brief.", **keys)
    fleet.start_workers()
    for agent in ("twin", Agent("twin", instructions="Be brief.", **keys)):
        assert fleet.submit(agent=agent).result(60).ok
    from_file, from_code = model.requests
    for request in model.requests:
        del request.body["prompt_cache_key"]
    assert from_file.body == from_code.body and from_code.body["temperature"] == 0.25


def test_it_has_no_tools_unless_it_lists_them(fleet, model):
    assert Agent("plain").run_sync("hi").output == "done"
    assert model.requests[0].tools == []


def test_run_and_run_sync_both_work_inside_a_running_loop(fleet, model):
    model.script = then_report(call("weather", city="Bergen"))
    agent = Agent("forecaster", tools=[weather])

    async def notebook():
        return [agent.run_sync("hi").output, (await agent.run("hi")).output]

    assert asyncio.run(notebook()) == ["rain in Bergen"] * 2


def test_a_runs_model_settings_go_over_the_agents_and_those_over_the_models(fleet, model):
    fleet.configure(models={"main": {"settings": {"temperature": 1, "top_p": 0.9, "seed": 1}}})
    Agent("a", model_settings={"top_p": 0.5, "seed": 2}).run_sync("hi", model_settings={"seed": 3})
    assert [model.requests[0].body[name] for name in ("temperature", "top_p", "seed")] == [1, 0.5, 3]


@pytest.mark.parametrize(
    ("name", "keys", "complaint"),
    [
        ("openai:gpt-5", {}, "a model goes in model="),
        ("a", {"system_prompt": "x"}, "system_prompt is called instructions here"),
        ("a", {"tools": [len]}, "a function with @tool, and 'len' is neither"),
        ("a", {"tools": "read_file"}, "tools must be a list"),
        ("a", {"tools": [weather, tool(name="weather")(lambda: 1)]}, "two of its tools are named weather"),
        ("a", {"hooks": [weather]}, "a function with @hook"),
        ("a", {"aproval_policy": "low-risk"}, "approval_policy"),
        ("a", {"output_type": {"type": "objct"}}, "objct"),
        ("a", {"instructions": 7}, "instructions must be a function, or a text"),
    ],
)
def test_a_mistake_is_named_where_the_agent_is_made(name, keys, complaint):
    with pytest.raises(ConfigError, match=complaint):
        Agent(name, **keys)


PLUGIN = """
from jazz_workers import Agent, tool

@tool(risk="read-only")
def stock(item: str) -> int:
    return 3

clerk = Agent("clerk", description="Knows the stock", instructions=lambda c: f"Serve {c['name']}.", tools=[stock])
"""


def test_a_plugins_agent_can_be_named_by_a_client_that_never_imported_it(fleet, model):
    (fleet.home / "plugins").mkdir()
    (fleet.home / "plugins/clerks.py").write_text(PLUGIN)
    fleet.configure(plugins=["clerks"])
    model.script = then_report(call("stock", item="kettle"))
    fleet.start_workers()
    fleet.configure(plugins=[])
    assert fleet.submit(agent="clerk", context={"name": "c7"}).result(60).answer == "3"
    assert model.requests[0].system.startswith("Serve c7.")
    assert "Knows the stock" in fleet.cli("agents").stdout
    assert "stock" in fleet.cli("tools", "--agent", "clerk").stderr
    with pytest.raises((ConfigError, InputError), match="clerk"):
        fleet.submit(agent="clerc")


@hook("output")
def polite(answer: str) -> None:
    pass


@pytest.mark.processes
@pytest.mark.parametrize(("keys", "lacking"), [({"tools": [weather]}, "weather"), ({"hooks": [polite]}, "polite")])
def test_a_worker_that_lacks_the_code_leaves_the_run_and_says_so(fleet, model, keys, lacking):
    fleet.configure(runs={"no_worker_after": "1s"})
    [worker] = fleet.start_workers()
    run = fleet.submit(agent=Agent("stranger", **keys))
    assert lacking in wait_until(lambda: run.summary().refusal, "the refusal")
    assert run.result(60).error_code == "no_worker" and model.requests == []
    assert lacking in events_of(run, "refused")[0].data["reason"] and lacking in worker.log


def test_an_agent_without_file_tools_needs_no_folder_and_is_not_told_of_one(fleet, model, tmp_path, monkeypatch):
    @tool
    def where(ctx: ToolContext) -> str:
        return ctx.workspace.name

    (release := tmp_path / "release-41").mkdir()
    (release / "AGENTS.md").write_text("Use tabs.")
    monkeypatch.chdir(release)
    model.script = then_report(call("where"))
    run = fleet.client.submit("hi", agent=Agent("a", tools=[where]), on_approval="wait")
    fleet.await_parked(run, "approval")
    monkeypatch.chdir(tmp_path)
    (release / "AGENTS.md").unlink()
    release.rmdir()
    fleet.client.approve(fleet.pending()[0].id)
    assert run.result(60).answer == "release-41"
    assert "tabs" not in model.requests[0].system and "release-41" not in model.requests[0].system


def test_each_tool_that_is_said_to_need_a_folder_exists(settings):
    assert load_code(settings).tools.keys() >= FOLDER_TOOLS


def test_a_lookup_that_finds_nothing_is_not_reported_as_done(fleet, model):
    @tool(risk="read-only")
    def find(key: str) -> str | None:
        return None

    @tool(risk="low-risk")
    def forget(key: str) -> None:
        pass

    model.script = then_report(call("find", key="k"), call("forget", key="k"))
    result = Agent("a", tools=[find, forget], approval_policy="low-risk").run_sync("hi")
    assert result.output == "null (the tool returned no value) | Done."


def test_a_script_is_told_of_names_that_lead_nowhere(fleet, caplog):
    Agent("a", tools=["peak"], handoffs=["biling"]).run_sync("hi")
    assert "not available here: peak" in caplog.text and "cannot hand off to biling" in caplog.text
