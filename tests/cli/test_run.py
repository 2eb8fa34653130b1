"""`run` and the `runs` commands."""

import itertools
import json

import pytest

from jazz_workers.testing import Reply, call

from support.commands import assert_one_message
from support.scripts import then_report, use


def test_the_run_object(fleet, model):
    model.script = [use(call("peek", label="x")), "Seen."]
    fleet.start_workers()
    done = fleet.cli("run", "Look.", "--json")
    run = json.loads(done.stdout)
    tokens = {"promptTokens": model.prompt_tokens, "completionTokens": model.completion_tokens, "cachedTokens": 0}
    cost = (model.prompt_tokens + 4 * model.completion_tokens) / 10**6
    assert (done.returncode, done.stderr) == (0, "")
    assert run == run | {
        "ok": True,
        "status": "succeeded",
        "waitingFor": None,
        "answer": "Seen.",
        "error": None,
        "errorCode": None,
        "iterations": 2,
        "recoveries": 0,
        "costUSD": cost,
        "ownCostUSD": cost,
        "costKnown": True,
        "tokenUsage": tokens | {"totalTokens": model.prompt_tokens + model.completion_tokens},
        "toolCalls": [{"id": run["toolCalls"][0]["id"], "name": "peek", "arguments": {"label": "x"}, "outcome": "ok"}],
        "parentId": None,
        "children": [],
    }
    assert fleet.json("runs", "show", run["runId"][:20].lower()) == fleet.json("runs", "wait", run["runId"]) == run
    [listed] = fleet.json("runs", "list")
    assert listed.items() <= run.items()
    assert "Seen." in fleet.cli("runs", "show", run["runId"]).stdout
    assert run["runId"] in fleet.cli("runs", "list", "--status", "Succeeded,failed").stdout


@pytest.mark.parametrize("locale", [None, pytest.param("C", marks=pytest.mark.processes)])
def test_standard_output_is_the_answer_exactly_and_the_prompt_may_come_on_standard_input(fleet, model, locale):
    model.script = lambda request: f"{request.prompt}\x1b[1m🐦"
    fleet.start_workers()
    if locale:
        fleet.env |= {"LC_ALL": locale, "PYTHONUTF8": "0"}
    done = fleet.cli("run", "--stream", stdin="\ufeffone\r\ntwo")
    assert done.stdout == "one\ntwo\x1b[1m🐦\n"
    assert done.stderr.startswith("one\ntwo\\x1b[1m")


def test_events_are_json_lines_of_the_chosen_kinds(fleet, model):
    model.script = [use(call("peek", label="x")), "A reply in more than one chunk."]
    fleet.start_workers()

    def shown(kinds):
        return [json.loads(line) for line in fleet.cli("run", "go", "--events", kinds).stderr.splitlines()]

    assert [event["type"] for event in shown("tools")] == ["tool_started", "tool_finished"]
    everything = shown("all")
    kinds = [kind for kind, _ in itertools.groupby(event["type"] for event in everything)]  # Deltas come in batches.
    assert kinds[-4:] == ["model_started", "text_delta", "model_replied", "ended"]
    assert "".join(event["text"] for event in everything if event["type"] == "text_delta") == model.script[1]
    stored = [event for event in everything if event["type"] != "text_delta"]
    run_id = stored[0]["runId"]
    for skip in (0, 3, len(stored) - 1):
        rest = fleet.cli("runs", "events", run_id, "--after", stored[skip]["cursor"], "--follow").stdout
        assert [json.loads(line) for line in rest.splitlines()] == stored[skip + 1 :]
    assert fleet.json("runs", "events", run_id) == stored

    model.script = [Reply("Bad key", status=401)]
    assert [event["type"] for event in shown("approval")] == ["model_failed", "ended", "error"], "errors always show"


@pytest.mark.slow
def test_detach_key_wait_cancel_and_resume(fleet, model):
    model.script = then_report(call("peek", label="slow", hold=True))
    detached = fleet.cli("run", "go", "--detach", "--key", "k")
    run_id = detached.stdout.strip()
    assert "no worker is on the queue 'default'" in detached.stderr
    assert fleet.json("run", "other words", "--detach", "--key", "k")["runId"] == run_id
    assert fleet.json("fleet") == {
        "bridges": [],
        "workers": [],
        "queues": [{"name": "default", "workers": 0, "queued": 1}],
        "limits": [],
    }

    waited = fleet.cli("runs", "wait", run_id, "--timeout", "1000", "--json")
    assert (waited.returncode, json.loads(waited.stdout)["errorCode"]) == (1, "wait_timeout")
    fleet.start_workers("w", concurrency=3)
    fleet.await_mark("slow")
    assert "1/3" in fleet.cli("fleet").stdout
    assert fleet.json("runs", "cancel", run_id)["status"] == "cancelled"
    assert fleet.cli("runs", "wait", run_id).returncode == 1
    assert fleet.cli("runs", "resume", run_id).stdout == "Error: the call was stopped.\n"
    assert_one_message(fleet.cli("runs", "cancel", run_id), 1, "already succeeded")


def test_an_export_has_the_whole_family_and_whole_results(fleet, model):
    calls = [call("fail", how="badly"), call("say", text="x", times=40_000), call("spawn_subagent", task="child")]
    model.script = lambda request: "ok" if request.prompt == "child" or request.results else use(*calls)
    fleet.start_workers()
    result = fleet.submit().result(60)
    lines = list(map(json.loads, fleet.cli("runs", "export", result.run_id).stdout.splitlines()))
    assert [line["runId"] for line in lines if line["type"] == "run"] == [result.run_id, *result.children]
    assert "x" * 40_000 in [line.get("result") for line in lines] and lines[-1]["type"] == "ended"
