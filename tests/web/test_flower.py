from collections import Counter

import httpx
import pytest

from jazz_workers.testing import Reply, call, wait_until

from support.processes import serving
from support.scripts import then_report

pytestmark = pytest.mark.processes


def test_runs_show_with_their_families_and_no_prompt_and_revoking_cancels(fleet, model):
    def task(run_id, state):
        return wait_until(
            lambda: (found := http.get("/api/tasks").json().get(run_id, {})).get("state") == state and found, state
        )

    calls = [
        call("spawn_subagent", task="confidential part", name="confidential name"),
        call("charge", label="confidential"),
    ]
    model.script = lambda r: "confidential answer" if "part" in r.prompt else then_report(*calls)(r)
    fleet.add_agent("support", "Help.")
    fleet.start_workers("w")
    run = fleet.submit("confidential request", agent="support", approval_policy="read-only", on_approval="wait")
    fleet.pending()
    with httpx.Client(base_url=serving(fleet, "flower")) as http:
        assert list(http.get("/api/workers?refresh=1").json()) == ["jazz@w"]
        child = task(run.info().children[0], "SUCCESS")
        assert (child["parent_id"], child["name"]) == (run.id, "support") and "1 iteration, $0.00" in child["result"]
        wait_until(lambda: task(run.id, "WAITING")["result"].startswith("waiting (approval)"), "its progress")
        for path in ("/", "/tasks", f"/task/{run.id}", "/worker/jazz@w", "/broker", "/api/tasks", "/metrics"):
            page = http.get(path, follow_redirects=True)
            assert page.status_code == 200 and "confidential" not in page.text and model.api_key not in page.text, path

        revoke = f"/api/task/revoke/{run.id}"
        assert {
            http.post(revoke, headers={name: "http://evil.example"[skip:]}).status_code
            for name, skip in [("Origin", 0), ("Host", 7)]
        } == {403}
        assert http.post("/api/worker/shutdown/jazz@w").status_code == 403 and not run.summary().finished
        assert http.post(revoke).status_code == 200 and run.result(60).status == "cancelled" and task(run.id, "REVOKED")
        run.resume()
        assert run.result(60).ok and task(run.id, "SUCCESS")
        refused = http.post(revoke)
        assert refused.status_code == 409 and "already succeeded" in refused.text
        run.delete()
        wait_until(lambda: http.get("/api/tasks").json() == {}, "Flower to forget it")


def test_its_counts_match_the_fleet_and_the_list_through_a_kill(fleet, model):
    states = {"queued": "RECEIVED", "running": "STARTED", "waiting": "WAITING", "succeeded": "SUCCESS"}
    states |= {"failed": "FAILURE", "cancelled": "REVOKED"}

    def rows():
        return {row["hostname"]: row for row in http.get("/workers?json=1").json()["data"]}

    def agrees(**expected):
        runs = fleet.client.runs()
        tasks = http.get("/api/tasks").json()
        workers = rows().values()
        return (
            Counter(run.status for run in runs) == expected
            and {id_: task["state"] for id_, task in tasks.items()} == {r.run_id: states[r.status] for r in runs}
            and {row["hostname"]: row["active"] for row in workers if row["status"] or row["active"]}
            == {f"jazz@{worker.name}": worker.running for worker in fleet.client.fleet().workers}
            and [sum(row.get(f"task-{status}", 0) for row in workers) for status in ("succeeded", "failed")]
            == [expected.get(status, 0) for status in ("succeeded", "failed")]
        )

    scripts = {
        "hold": then_report(call("peek", label="held", hold=True)),
        "ask": then_report(call("charge", label="a")),
    }
    scripts |= {"done": lambda _: "Done.", "fail": lambda _: Reply("no", status=400)}
    model.script = lambda request: scripts[request.prompt](request)
    fleet.submit("done").cancel()
    for prompt in ("done", "fail", "ask"):
        fleet.submit(prompt, approval_policy="read-only", on_approval="wait")
    with httpx.Client(base_url=serving(fleet, "flower")) as http:
        assert agrees(queued=3, cancelled=1) and rows() == {}
        fleet.start_workers("one", "two")
        held = fleet.submit("hold")
        others = {"waiting": 1, "failed": 1, "cancelled": 1}
        wait_until(lambda: agrees(running=1, succeeded=1, **others), "the counts")

        dead = fleet.worker_running("held")
        [heir] = [f"jazz@{name}" for name, worker in fleet.workers.items() if worker is not dead]
        dead.kill()
        wait_until(lambda: http.get(f"/api/task/info/{held.id}").json().get("worker") == heir, "the heir")
        wait_until(lambda: agrees(running=1, succeeded=1, **others), "the counts after the kill")
        assert sorted((row["status"], row["active"]) for row in rows().values()) == [(False, 0), (True, 1)]
        wait_until(lambda: held.id in http.get(f"/worker/{heir}").text, "the run on its worker's page")
        assert "queue:default" in http.get(f"/worker/{heir}").text
        wait_until(lambda: rows()[heir]["loadavg"], "a heartbeat")

        fleet.release("held")
        wait_until(lambda: agrees(succeeded=2, **others), "the counts at the end")
        assert held.id not in http.get(f"/worker/{heir}").text
        assert all(http.get(f"/task/{run.run_id}").status_code == 200 for run in fleet.client.runs())
        fleet.redis.kill()
        wait_until(lambda: "cannot read the fleet's Redis" in http.get("/workers?json=1").text, "Flower to say so")
        fleet.start_redis()
        wait_until(lambda: http.get("/api/tasks").is_success, "Flower to recover")
    assert "Traceback" not in fleet.processes["flower"].log


def test_beyond_loopback_it_needs_a_password(fleet):
    refused = fleet.cli("flower", "--host", "0.0.0.0")
    assert refused.returncode == 2 and "FLOWER_BASIC_AUTH" in refused.stderr
    fleet.env["FLOWER_BASIC_AUTH"] = "admin:a-password"
    url = serving(fleet, "flower")
    assert [httpx.get(f"{url}/api/tasks", auth=auth).status_code for auth in (None, ("admin", "a-password"))] == [
        401,
        200,
    ]
