"""Flows for callers that do not import them: clients, the command line and schedules."""

import json

import pytest

from jazz_workers import ConfigError, InputError
from jazz_workers.client.narrator import Narrator

from support.workflows import make_due, write_workflow


@pytest.fixture(autouse=True)
def plugin(fleet):
    fleet.configure(plugins=["support.order_flows"])


def test_a_published_flow_checks_its_name_and_its_input(fleet):
    fleet.start_workers()
    with pytest.raises(ConfigError, match="order"):
        fleet.client.start("ordre")
    with pytest.raises(InputError, match="items"):
        fleet.client.start("order", {"items": "many"})
    with pytest.raises(ConfigError, match="no agent named"):
        fleet.submit(agent="order")


def test_a_flow_that_is_started_before_any_worker_keeps_its_own_policy(fleet):
    good, bad = (fleet.client.start("note", given, on_approval="deny") for given in ({"label": "x"}, {}))
    fleet.start_workers()
    assert "allows only read-only" in good.result(60).error and "label" in bad.result(60).error
    assert fleet.labels() == []


def test_the_command_line_lists_starts_and_signals(fleet):
    fleet.start_workers()
    assert "Take an order." in fleet.cli("flows", "list").stdout
    (fleet.workspace / "input.json").write_text('{"items": 3}', encoding="utf-8-sig")
    run_id = fleet.json("flows", "start", "order", "--input", "@input.json", "--key", "o17", "--detach")["runId"]
    run = fleet.client.get(run_id)
    fleet.await_parked(run, "signal")
    assert "3 of 3 done" in fleet.cli("runs", "show", run_id).stdout
    assert fleet.cli("runs", "signal", "--by-key", "o17", "paid", '{"cents": 5}').returncode == 0
    again = fleet.cli("flows", "start", "order", "--input", '{"items": 3}', "--key", "o17")
    assert json.loads(again.stdout)["paid"] == {"cents": 5}


def test_the_terminal_shows_a_maps_progress_and_not_each_item(fleet):
    fleet.start_workers()
    run = fleet.client.start("order", {"items": 3})
    fleet.await_parked(run, "signal")
    narrator = Narrator()
    lines = [line.text for event in run.events(follow=False) for line in narrator.tell(event)]
    narrator.totals = run.summary()
    assert [line for line in lines if "general" in line] == ["→ general starts on 3 items"]
    assert narrator.status.startswith("waiting for a signal · 3 of 3 done")


def write_flow_workflow(folder, keys):
    write_workflow(folder, "nightly", f"---\n{keys}\n---\n")


def test_a_workflow_names_a_flow_and_its_input(fleet):
    write_flow_workflow(fleet.home, 'flow: note\ninput: {label: "{schedule.label} ", times: 2}')
    fleet.start_workers()
    fleet.cli("workflows", "run", "nightly", "--detach")
    assert fleet.pending()[0].arguments == {"label": "manual manual "}


@pytest.mark.slow
def test_a_schedule_starts_a_flow(fleet):
    write_flow_workflow(fleet.home, "flow: order\ninput: {items: 0}\nschedule: every 1m")
    fleet.start_workers()
    assert fleet.cli("workflows", "schedule", "nightly").returncode == 0
    make_due(fleet, name="nightly")
    fleet.await_mark("fee")
    assert fleet.client.runs()[0].is_flow


@pytest.mark.parametrize(
    ("where", "keys", "complaint"),
    [
        ("workspace", "flow: note", "trust"),
        ("home", "flow: note\nauto_approve: true", "auto_approve cannot go with flow"),
    ],
)
def test_a_workflow_cannot_give_a_flow_rights(fleet, where, keys, complaint):
    write_flow_workflow(getattr(fleet, where), keys)
    assert complaint in fleet.cli("workflows", "run", "nightly").stderr
