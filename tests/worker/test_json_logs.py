import json

import pytest

from jazz_workers.testing import call

from support.scripts import then_report

pytestmark = pytest.mark.processes


def test_json_logs_name_the_run(fleet, model):
    fleet.env["JAZZ_LOG_FORMAT"] = "json"
    calls = [call("fail", how="badly"), call("spawn_subagent", task="child")]
    model.script = lambda request: "ok" if request.prompt == "child" else then_report(*calls)(request)
    [worker] = fleet.start_workers()
    result = fleet.submit().result(60)
    [raised] = [line for line in map(json.loads, worker.log.splitlines()) if "exception" in line]
    assert raised["runId"] == result.run_id and "KeyError" in raised["exception"] and raised["level"] == "error"
