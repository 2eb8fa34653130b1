"""The manual's examples run, and its tables agree with the code."""

import inspect
import os
import re
import subprocess
import sys
from typing import get_args
from unittest import mock

import pytest
import typer.main

from jazz_workers import Client
from jazz_workers.cli import build_app
from jazz_workers.config.agent_file import FrontMatter, read_agent_file
from jazz_workers.config.jazz_toml import ConfigFile, read_config
from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.config.settings import DEFAULT_MODELS
from jazz_workers.config.workflows import find_workflows
from jazz_workers.core.api_models import RunInfo
from jazz_workers.core.journal.entries import Entry, Offered
from jazz_workers.evals.suite import read_suite
from jazz_workers.testing import call
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.registry import load_code

from support import ROOT
from support.scripts import then_report, use

PAGES = {str(path.relative_to(ROOT)): path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def test_the_settings_example_loads_has_every_key_and_shows_the_defaults(tmp_path):
    (path := tmp_path / "jazz.toml").write_text(blocks("docs/settings.md", "toml")[0])
    shown, defaults = read_config(path), ConfigFile()
    for section in ("approvals", "subagents", "conversations", "runs", "worker", "embedded"):
        assert dict(getattr(shown, section)) == dict(getattr(defaults, section))
        assert getattr(shown, section).model_fields_set == set(dict(getattr(defaults, section)))
    assert shown.models["main"].model_fields_set == set(ModelSection.model_fields)
    assert all(f"| `{key}` | `{model}` |" in PAGES["docs/models.md"] for key, model in DEFAULT_MODELS.items())


@pytest.mark.parametrize(
    "example",
    [toml for page in PAGES if "evals" not in page for toml in blocks(page, "toml")],
    ids=lambda toml: toml.split()[0],
)
def test_every_example_of_settings_loads(tmp_path, example):
    (path := tmp_path / "jazz.toml").write_text(example)
    assert read_config(path).model_fields_set


def test_the_judges_example_shows_the_defaults(tmp_path):
    (path := tmp_path / "jazz.toml").write_text(blocks("docs/judge.md", "toml")[0])
    shown = read_config(path).judge
    assert dict(shown) | {"providers": ()} == dict(ConfigFile().judge) and shown.model_fields_set == set(dict(shown))


def test_the_examples_of_a_suite_and_a_workflow_load(tmp_path, settings):
    (tmp_path / "suite.toml").write_text(blocks("docs/evals.md", "toml")[0])
    (settings.home / "workflows/digest").mkdir(parents=True)
    (settings.home / "workflows/digest/WORKFLOW.md").write_text(blocks("docs/time.md", "markdown")[0])
    assert read_suite(tmp_path / "suite.toml").cases[0].grounded
    assert find_workflows(settings, tmp_path)["digest"].options.auto_approve == "low-risk"


def test_the_agent_example_loads_and_every_key_is_described(tmp_path):
    (path := tmp_path / "a.md").write_text(blocks("docs/settings.md", "markdown")[0])
    assert read_agent_file(path)[0].max_cost_usd == 2
    keys = [field.alias or name for name, field in FrontMatter.model_fields.items()]
    assert [key for key in keys if f"`{key}`" not in PAGES["docs/settings.md"]] == []


def test_every_command_flag_field_and_event_is_described():
    def names(command):
        for name, sub in getattr(command, "commands", {}).items():
            yield from (name, *names(sub), *(flag for param in sub.params for flag in param.opts if flag[0] == "-"))

    fields = [field.serialization_alias for field in RunInfo.model_fields.values()]
    events = [entry.model_fields["kind"].default for entry in get_args(Entry) if entry is not Offered]
    wanted = [*names(typer.main.get_command(build_app())), *fields, *events]
    assert [
        name for name in wanted if not re.search(f"`([a-z]+ |runs fork ID )?{name}[` ]", PAGES["docs/cli.md"])
    ] == []


def test_every_built_in_tool_is_described_and_marked_if_deferred(settings):
    described = dict(re.findall(r"`(\w+)`(\\\*)?", "".join(re.findall(r"^\| `[^|]*", PAGES["docs/tools.md"], re.M))))
    assert [
        name for name, tool in load_code(settings).tools.items() if described.get(name) != "\\*" * tool.deferred
    ] == []


@pytest.mark.parametrize("example", blocks("docs/tools.md", "python"), ids=["plain", "checked"])
def test_the_tool_examples_define_tools(example):
    defined = {}
    exec(example, defined)
    assert isinstance(defined["refund"], Tool) and not defined["refund"].repeatable


def test_the_examples_of_agents_and_hooks_define_them():
    defined = {}
    for example in [*blocks("docs/agents.md", "python")[1:], *blocks("docs/hooks.md", "python")]:
        exec(example, defined)
    assert [defined[name].name for name in ("support", "triage")] == ["support", "triage"]


@pytest.mark.parametrize(
    ("page", "script", "printed"),
    [
        ("README.md", then_report(call("refund", order="17", amount=20)), "refunded $20.0 on order 17"),
        ("docs/agents.md", [use(call("weather", city="Bergen")), '{"city": "Bergen", "umbrella": true}'], "True"),
    ],
    ids=["README", "agents"],
)
def test_the_first_scripts_run_with_no_redis_and_no_worker(solo, model, page, script, printed):
    model.script = script
    command = [sys.executable, "-c", blocks(page, "python")[0]]
    done = subprocess.run(command, env=solo.env, cwd=solo.workspace, capture_output=True, text=True, timeout=120)
    assert (done.stdout.strip(), done.stderr) == (printed, "")


def test_the_example_of_a_flow_runs(fleet, model, capsys):
    model.script = ['{"cents": 100}']
    defined = {"texts": ["one", "two"], "Client": lambda: Client(env=fleet.env)}
    for example in blocks("docs/flows.md", "python"):
        exec(example, defined)
    assert capsys.readouterr().out == "120 of 200 cents were paid.\n"


def test_the_client_example_runs_on_a_fleet(fleet, monkeypatch, capsys):
    fleet.add_agent("support", "You handle refunds.")
    fleet.start_workers()
    monkeypatch.chdir(fleet.workspace)
    with mock.patch.dict(os.environ, fleet.env):
        exec(blocks("docs/python.md", "python")[0], {})
    assert capsys.readouterr().out.split()[-3:] == ["model_replied", "ended", "done"]


def test_the_client_example_runs_on_the_embedded_redis(solo):
    solo.add_agent("support", "You handle refunds.")
    command = [sys.executable, "-c", blocks("docs/python.md", "python")[0]]
    done = subprocess.run(command, env=solo.env, cwd=solo.workspace, capture_output=True, text=True, timeout=120)
    assert (done.stdout.split()[-3:], done.stderr) == (["model_replied", "ended", "done"], "")


@pytest.mark.parametrize(("place", "name"), [(1, "test_the_agent_reads_the_notes"), (2, "test_the_clerk_counts")])
def test_the_testing_example_passes(jazz_model, request, place, name):
    defined = {}
    exec(blocks("docs/python.md", "python")[place], defined)
    example = defined[name]
    example(*map(request.getfixturevalue, inspect.signature(example).parameters))
    assert len(jazz_model.requests) == 2


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path
        assert target.exists()
        assert not anchor or f"# {anchor}\n" in re.sub(r"(?<=\w) ", "-", re.sub("[`.]", "", target.read_text().lower()))


def test_the_index_has_every_page():
    others = {page.removeprefix("docs/") for page in PAGES} - {"README.md"}
    assert [page for page in others if f"]({page})" not in PAGES["docs/README.md"]] == []


def test_every_path_in_the_architecture_page_exists():
    paths = set(re.findall(r"`(\w+/[\w/.]*)`", PAGES["docs/architecture.md"]))
    assert len(paths) > 30
    assert [path for path in paths if not ((ROOT / path).exists() or (ROOT / "jazz_workers" / path).exists())] == []
