"""`init` and `trust`."""

import re

import pytest

from jazz_workers.cli import run_command
from jazz_workers.cli.commands.up import _queues_in_use
from jazz_workers.config.jazz_toml import ConfigFile, read_config
from jazz_workers.config.settings import load_settings
from jazz_workers.testing import call

from support.scripts import then_report


def test_init_writes_what_loads_even_with_all_of_it_switched_on_and_overwrites_nothing(fleet):
    fleet.env["JAZZ_HOME"] = str(home := fleet.root / "new")
    assert len(fleet.json("init")) == 2 and read_config(home / "jazz.toml") == ConfigFile()
    assert [agent["name"] for agent in fleet.json("agents")] == ["general", "assistant"]
    (home / "jazz.toml").write_text(re.sub(r"(?m)^#(?=\S)", "", (home / "jazz.toml").read_text()))
    assert fleet.json("init") == [] and read_config(home / "jazz.toml").budgets.fleet == 20


def test_trust_lets_a_workspace_widen_its_agents(fleet, model):
    model.script = then_report(call("charge", label="card"))
    (fleet.workspace / ".jazz/agents").mkdir(parents=True)
    (fleet.workspace / ".jazz/agents/bold.md").write_text("---\napproval_policy: high-risk\n---\nPay.")
    fleet.start_workers()
    assert fleet.cli("run", "go", "--agent", "bold").stdout.startswith("Declined")
    assert fleet.json("trust")["trusted"]
    assert fleet.cli("run", "go", "--agent", "bold").stdout == "did card\n"


def test_up_serves_the_queue_of_a_flow(home, capsys):
    (home / "plugins").mkdir()
    flow = "from jazz_workers import flow\nprint('loaded')\n@flow(queue='far')\nasync def afar(ctx): pass\n"
    (home / "plugins/far_flows.py").write_text(flow)
    (home / "jazz.toml").write_text('plugins = ["far_flows"]')
    assert _queues_in_use(load_settings({"JAZZ_HOME": str(home)})) == ["default", "far"]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("command", "status"), [(["init"], 0), (["gate", "check"], 2)])
def test_a_closed_standard_input_is_no_crash(home, monkeypatch, command, status):
    monkeypatch.setenv("JAZZ_HOME", str(home))
    monkeypatch.setattr("sys.stdin", None)
    assert run_command(command) == status
