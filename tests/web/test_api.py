import asyncio
import json

import aiohttp
import httpx
import pytest

from jazz_workers import Client, Run
from jazz_workers.testing import Reply, call

from support.processes import refusal_of, serving
from support.scripts import then_report, use


def events_in(text):
    return [json.loads(line[5:]) for line in text.splitlines() if line.startswith("data:")]


def failure(response):
    assert response.json().keys() == {"ok", "error", "errorCode"}
    return response.status_code, response.json()["errorCode"]


def test_only_the_console_and_the_health_need_no_token(fleet, api):
    fleet.env["JAZZ_METRICS_TOKEN"] = "only-for-the-metrics"
    http = api()
    scraper = {"Authorization": "Bearer only-for-the-metrics"}
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method in methods if path.startswith("/v1/") else ():
            assert http.request(method, path, headers=scraper).status_code == 401
    assert failure(http.get("/v1/runs", headers=scraper)) == (401, "unauthorized")
    assert http.get("/metrics", headers=scraper).status_code == 200
    assert "script-src 'self'" in http.get("/").headers["Content-Security-Policy"]

    del http.headers["Authorization"]
    assert http.head("/healthz").status_code == 200
    for path, status in {"/": 200, "/healthz": 200, "/metrics": 401, "//v1/runs": 401}.items():
        assert http.get(f"{http.base_url}{path}").status_code == status, path
    printed = fleet.processes["serve"].stop()
    assert "console:" in printed and "tests" not in printed.partition("console:")[2].split("\n")[0]


def test_every_error_has_one_shape(api):
    http = api()
    as_json = {"Content-Type": "application/json"}
    assert failure(http.get("/v1/runs/ZZZ")) == (404, "run_not_found")
    assert failure(http.get("/nothing")) == (404, "not_found")
    assert failure(http.put("/v1/runs")) == (405, "bad_method")
    assert failure(http.get("/v1/runs?limit=0")) == (400, "bad_input")
    assert failure(http.post("/v1/runs", content="{", headers=as_json)) == (400, "bad_input")
    assert "maxCost" in http.post("/v1/runs", json={"prompt": "x", "maxCost": 1}).json()["error"]
    for body in (b" " * (2**22 + 1), iter([b" " * 2**21] * 3)):
        assert failure(http.post("/v1/runs", content=body, headers=as_json)) == (413, "too_large")


@pytest.mark.processes
def test_a_server_whose_redis_is_gone_is_unhealthy(fleet, api):
    http = api()
    assert http.get("/healthz").status_code == 200
    fleet.redis.kill()
    assert failure(http.get("/healthz")) == (503, "redis_unavailable")


@pytest.mark.slow
def test_a_token_is_made_once_and_a_weak_one_is_refused(fleet):
    first, second = serving(fleet, "serve"), serving(fleet, "serve")
    path = fleet.home / "workers" / "api-token"
    for url in (first, second):
        assert httpx.get(f"{url}/v1/runs", headers={"Authorization": f"Bearer {path.read_text()}"}).json() == []
    assert path.stat().st_mode & 0o077 == 0
    assert "cannot listen" in refusal_of(fleet, "serve", "--port", first.rpartition(":")[2]).stderr
    fleet.env["JAZZ_API_TOKEN"] = "short"
    assert "at least 16" in refusal_of(fleet, "serve").stderr


def test_a_caller_chooses_only_what_the_settings_allow(fleet, model, api):
    model.script = then_report(call("charge", label="card"))
    fleet.add_agent("bold", "Go.", approval_policy="high-risk")
    for folder in ("inner", ".ssh", ".jazz/agents"):
        (fleet.workspace / folder).mkdir(parents=True)
    (fleet.workspace / ".jazz/agents/local.md").write_text("Mine.")
    (fleet.workspace / "out").symlink_to(fleet.home)
    fleet.configure(serve={"max_approval_policy": "low-risk"})
    fleet.start_workers()
    http = api()
    refused = {
        "agent": ["local", str(fleet.home / "agents/bold.md"), "../agents/bold"],
        "workspace": ["..", "/etc", "out", ".ssh"],
        "model": ["openai/gpt-5.5"],
        "approvalPolicy": ["high-risk"],
    }
    for name, values in refused.items():
        assert {failure(http.post("/v1/runs", json={"prompt": "x", name: v})) for v in values} == {
            (403, "not_permitted")
        }
    run = http.post(
        "/v1/runs", json={"prompt": "x", "agent": "Bold", "workspace": "inner", "model": "main", "onApproval": "deny"}
    ).json()
    done = http.get(f"/v1/runs/{run['runId']}?wait=60").json()
    assert "only low-risk" in done["answer"]
    assert done["workspace"].endswith("/inner")
    assert len(http.get("/v1/runs").json()) == 1
    assert failure(http.post(f"/v1/runs/{run['runId']}/fork", json={"at": 0, "model": "other"})) == (
        403,
        "not_permitted",
    )


def test_an_empty_list_of_agents_offers_none(fleet, api):
    fleet.configure(serve={"agents": []})
    http = api()
    assert http.get("/v1/choices").json()["agents"] == []
    assert failure(http.post("/v1/runs", json={"prompt": "x"})) == (403, "not_permitted")


def test_all_that_the_client_can_do(fleet, model, api):
    model.script = [use(call("charge", label="card"), call("ask_user_question", question="Sure?")), "paid", "again"]
    fleet.start_workers()
    http = api()
    body = {"prompt": "pay", "conversation": "a/b", "maxCostUsd": 1}
    [run] = {http.post("/v1/runs", json=body, headers={"Idempotency-Key": "k"}).json()["runId"] for _ in range(2)}
    fleet.pending(2)
    first = http.get("/v1/approvals", params={"limit": 1})
    approval, question = sorted(
        first.json() + http.get(first.links["next"]["url"]).json(), key=lambda each: each["isQuestion"]
    )
    assert len(http.get("/v1/approvals", params={"run": run}).json()) == 2
    assert failure(http.post(f"/v1/approvals/{approval['id']}/approve", json={"principal": "x"})) == (
        403,
        "not_permitted",
    )
    assert http.post(f"/v1/approvals/{approval['id']}/approve", json={"always": True}).json()["decidedBy"] == "operator"
    assert failure(http.post(f"/v1/approvals/{approval['id']}/deny")) == (409, "already_decided")
    http.post(f"/v1/runs/{run}/steer", json={"text": "hurry"}).raise_for_status()
    assert http.post(f"/v1/runs/{run}/answer", json={"text": "yes"}).json()["id"] == question["id"]
    assert http.get(f"/v1/runs/{run}?wait=60").json() == fleet.json("runs", "show", run)
    assert failure(http.post(f"/v1/runs/{run}/cancel")) == (409, "run_conflict")
    assert (
        http.get("/v1/grants").json()
        == http.delete("/v1/grants", params={"scope": "a/b"}).json()
        != http.get("/v1/grants").json()
    )
    assert http.get("/v1/usage").json() == fleet.json("usage")
    assert len(http.get("/v1/runs?conversation=a/b").json()) == 1
    assert http.put("/v1/timezone", json={"timezone": "asia/tokyo"}).json() == {"timezone": "Asia/Tokyo"}
    reminder = http.post("/v1/reminders", json={"request": "2h tea", "deliver": "line:a"}).json()
    assert http.get("/v1/reminders?deliver=line:a").json() == [reminder] and reminder["at"].endswith("+09:00")
    assert failure(http.post(f"/v1/runs/{reminder['runId']}/steer", json={"text": "at 3"})) == (409, "run_conflict")
    assert http.post(f"/v1/runs/{reminder['runId']}/cancel").json()["status"] == "cancelled"

    spec = json.dumps(http.get("/openapi.json").json())
    by_another_name = {"close", "embedded", "get", "info", "summary", "result"}
    assert [
        name
        for kind in (Client, Run)
        for name in vars(kind)
        if name[0] != "_" and name not in by_another_name and name not in spec
    ] == []


def test_pages_and_filters(fleet, api):
    fleet.add_agent("other", "Go.")
    ids = [fleet.submit(f"task {n}", agent="other" if n % 3 else None).id for n in range(7)][::-1]
    http = api()

    def walk(url):
        page = http.get(url)
        return [run["runId"] for run in page.json()] + (walk(page.links["next"]["url"]) if page.links else [])

    assert walk("/v1/runs?limit=3") == walk("/v1/runs?limit=2&status=queued&unattended=true") == ids
    assert walk("/v1/runs?limit=2&agent=general") == ids[::3] and walk("/v1/runs?search=TASK+6") == ids[:1]
    assert walk("/v1/runs?status=failed") == [] and failure(http.get("/v1/runs?status=faild")) == (400, "bad_input")
    assert walk("/v1/runs?agent=General") == ids[::3] and walk("/v1/runs?agent=&principal=&before=") == ids
    assert walk(f"/v1/runs?unattended=true&status=Queued&before={ids[2].lower()}") == ids[3:]
    assert failure(http.get("/v1/runs?unattended=true&status=faild")) == (400, "bad_input")
    fleet.submit(conversation="c").cancel()
    assert len(walk("/v1/runs?conversation=c")) == 1 and walk("/v1/runs?conversation=c&unattended=true") == []


@pytest.mark.slow
def test_hundreds_of_followers_share_connections_and_a_stream_resumes(fleet, model, api):
    async def follow_all():
        """This uses aiohttp, because the time that httpx's pool takes grows with the square of its connections."""
        unlimited = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(str(http.base_url), headers=http.headers, connector=unlimited) as client:
            responses = await asyncio.gather(*(client.get(path) for _ in range(200)))
            clients = fleet.store.server.client_list()
            fleet.release("a")
            return [events_in(await response.text()) for response in responses], clients

    model.script = then_report(call("peek", label="a", hold=True))
    fleet.start_workers()
    http = api()
    path = f"/v1/runs/{fleet.submit().id}/events"
    fleet.await_mark("a")
    (whole, *others), clients = asyncio.run(follow_all())
    assert len(clients) < 90 and whole[-1]["type"] == "ended" and all(events == whole for events in others)
    assert events_in(http.get(path, headers={"Last-Event-ID": whole[2]["cursor"]}).text) == whole[3:]
    assert http.get(path, params={"after": whole[-1]["cursor"]}).status_code == 204
    assert failure(http.get(path, headers={"Last-Event-ID": "999"})) == (400, "bad_input")


def test_runs_and_conversations_are_found_read_and_deleted(fleet, api):
    http = api()
    fleet.start_workers()
    bodies = [
        {"prompt": "one", "conversation": "a/b:c", "metadata": {"order": 17}},
        {"prompt": "two", "principal": "ada"},
        {"prompt": "three"},
    ]
    ids = [http.post("/v1/runs", json=body).json()["runId"] for body in bodies]
    assert all(http.get(f"/v1/runs/{run_id}?wait=60").json()["ok"] for run_id in ids)
    assert [run["runId"] for run in http.get("/v1/runs?metadata=order=17&since=1h&search=DONE").json()] == ids[:1]
    assert [each["id"] for each in http.get("/v1/conversations").json()] == ["a/b:c"]
    assert [each["text"] for each in http.get("/v1/conversations/a/b:c").json()] == ["one", "done"]
    assert http.delete("/v1/conversations/a/b:c").json()["conversations"] == 1
    assert http.post("/v1/erase", json={}).status_code == 400
    assert http.post("/v1/erase", json={"principal": "ada"}).json()["runs"] == 1
    assert http.delete(f"/v1/runs/{ids[2]}").json()["runs"] == 1 and http.get("/v1/runs").json() == []


@pytest.mark.slow
def test_a_steer_and_a_fork_count_once_for_their_key(fleet, model, api):
    model.script = then_report(call("peek", label="held", hold=True))
    http, run, other = api(), fleet.submit(), fleet.submit()
    for principal in ("operator", "operator", "ops:bea"):
        http.post(
            f"/v1/runs/{run.id}/steer", json={"text": "hi", "principal": principal}, headers={"Idempotency-Key": "k"}
        )
    fleet.start_workers()
    fleet.release("held")
    assert run.result(60).ok and other.result(60).ok
    run.steer("hi", key="k")  # It had arrived, so this is no conflict.
    assert [event.data["principal"] for event in run.events() if event.type == "steered"] == ["operator", "ops:bea"]

    forked = http.post(f"/v1/runs/{run.id}/fork", json={"at": 1}, headers={"Idempotency-Key": "k"}).json()["runId"]
    assert run.fork(1, key="k").id == forked
    assert len({forked, other.fork(1, key="k").id, run.fork(1).id, fleet.submit(key="k").id}) == 4


@pytest.mark.slow
def test_a_calls_whole_result_can_be_read(fleet, model, api):
    model.script = [Reply(calls=[call("say", text="0123456789", times=times) for times in (9000, 1)]), "Done."]
    fleet.start_workers()
    run = fleet.submit()
    long, short = [each.id for each in run.result(60).tool_calls]
    has_more = {event.data["id"]: event.data["hasMore"] for event in run.events() if event.type == "tool_finished"}
    assert has_more == {long: True, short: False} and run.tool_result(short) == "0123456789"
    http = api()
    assert http.get(f"/v1/runs/{run.id}/tool-result", params={"call": long}).json() == "0123456789" * 9000
    assert failure(http.get(f"/v1/runs/{run.id}/tool-result?call=none")) == (400, "bad_input")
