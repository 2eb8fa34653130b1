import re

import pytest


def test_doctor_names_each_problem(fleet):
    fleet.start_workers()
    assert {check["status"] for check in fleet.json("doctor")["checks"]} == {"ok"}
    fleet.workers["worker-1"].kill()
    fleet.configure(plugins=["absent"], models={"main": {"api_key_env": "UNSET_KEY"}})
    fleet.add_agent("broken", "Hi.", max_iteration=3)
    done = fleet.cli("doctor")
    assert done.returncode == 1
    for words in ("jazz-workers worker", "set UNSET_KEY", "plugin 'absent'", "broken.md, line 2"):
        assert words in done.stdout


def test_doctor_names_what_is_wrong_for_serve(fleet):
    fleet.configure(serve={"agents": ["General", "suport"], "workspaces": [str(fleet.workspace), "absent"]})
    fleet.env["JAZZ_API_TOKEN"] = "short"
    token, agent, folder = (line for line in fleet.cli("doctor").stdout.splitlines() if line.split()[1] == "serve")
    assert re.match("problem.*JAZZ_API_TOKEN must have at least 16", token) and re.match("problem.*'suport'", agent)
    assert re.match("warning.*absent is not a folder", folder)


@pytest.mark.slow
def test_doctor_names_what_is_wrong_for_webhooks_and_jwts(fleet):
    fleet.env["HOOK_KEY"] = "whsec_" + "a" * 32
    signed = {"secret_env": "HOOK_KEY"}
    fleet.configure(
        plugins=["support.order_flows"],
        serve={"jwt": {"issuer": "a", "audience": "b", "key_env": "NO_KEY"}, "flows": ["Echo", "ecko"]},
        deliver={"out": {"url": "https://shop.example/in", "secret_env": "NO_SECRET"}},
        webhooks={
            "good": signed | {"flow": "echo", "deliver": "https://shop.example/in/good"},
            "typo": signed | {"agent": "triaje"},
            "other": signed | {"flow": "note"},
        },
    )
    problems = [line for line in fleet.cli("doctor").stdout.splitlines() if re.match("problem +(webhook|serve)", line)]
    for said, line in zip(("NO_SECRET", "triaje", "named payload", "NO_KEY", "ecko"), problems, strict=True):
        assert said in line
