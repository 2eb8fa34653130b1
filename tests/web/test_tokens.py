"""Tenants' tokens, and what their holders may choose."""

import httpx
import pytest

from jazz_workers import InputError, TokenNotFound
from jazz_workers.testing import call, wait_until

from support.scripts import said_by_user, then_report, use

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _helper(fleet):
    fleet.add_agent("helper", "Help.", tools=["charge", "peek", "ask_user_question"], max_cost_usd=1)


def start(http, **fields):
    return http.post("/v1/runs", json={"prompt": "go", **fields})


def test_a_token_is_shown_once_and_stored_only_as_a_digest(fleet):
    made = fleet.cli("tokens", "create", "--tenant", "acme", "--principal", "alice", "--can", "Read, run")
    secret = made.stdout.strip()
    [listed] = fleet.json("tokens", "list")
    assert (listed["tenant"], listed["principal"], listed["can"], listed["secret"]) == (
        "acme",
        "alice",
        ["run", "read"],
        None,
    )
    assert secret.rpartition("_")[2] not in fleet.store.everything() + made.stderr
    [token] = fleet.client.tokens()
    assert (token.expires_at - token.created_at).days == 90 and fleet.json("tokens", "list", "--tenant", "b") == []
    with pytest.raises(TokenNotFound):
        fleet.client.tenant("globex").revoke_token(token.id)
    assert fleet.cli("tokens", "revoke", token.id).returncode == 0 and fleet.client.tokens() == []
    for wrong in ({"can": "admin"}, {"can": []}, {"expires": "soon"}, {"principal": "a~b"}, {"requests_per_minute": 0}):
        with pytest.raises(InputError):
            fleet.client.tenant("acme").create_token(**wrong)


def test_a_token_with_the_right_id_and_another_secret_is_refused(as_tenant):
    http = as_tenant()
    forged = http.headers["Authorization"][:-48] + "0" * 48
    assert (
        http.get("/v1/runs").is_success and http.get("/v1/runs", headers={"Authorization": forged}).status_code == 401
    )


def test_a_token_expires(fleet, as_tenant):
    http = as_tenant(expires="1s", requests_per_minute=100_000)
    wait_until(lambda: http.get("/v1/runs").status_code == 401, "the token to expire")
    assert fleet.client.tokens() == []


def test_revoking_a_token_ends_the_streams_that_it_has_open(fleet, as_tenant):
    http = as_tenant()
    run_id = start(http).json()["runId"]
    with http.stream("GET", f"/v1/runs/{run_id}/events") as events:
        lines = events.iter_lines()
        next(lines)
        fleet.client.revoke_token(fleet.client.tokens()[0].id)
        assert "ended" not in "".join(lines)
    assert fleet.client.get(run_id).summary().status == "queued"


def test_each_token_has_a_rate_of_its_own(fleet, as_tenant):
    fleet.configure(serve={"requests_per_minute": 2})
    usual, quick = as_tenant(), as_tenant(requests_per_minute=3)
    assert [usual.get("/v1/runs").status_code for _ in range(3)] == [200, 200, 429]
    assert [quick.get("/v1/runs").status_code for _ in range(4)] == [200, 200, 200, 429]
    assert 0 < int(usual.get("/v1/runs").headers["Retry-After"]) <= 60
    assert all(as_tenant.operator().get("/v1/runs").is_success for _ in range(3))


def test_the_operator_manages_tokens_and_budgets_and_acts_within_a_tenant(as_tenant):
    operator = as_tenant.operator()
    token = operator.post("/v1/tokens", json={"tenant": "acme", "expires": "1h"}).json()
    theirs = {"Authorization": f"Bearer {token['secret']}"}
    operator.patch("/v1/tenants/acme/budget", json={"usdPerDay": 2, "runsAtOnce": 4})
    operator.patch("/v1/tenants/acme/budget", json={"runsAtOnce": None})
    budget = operator.get("/v1/tenants/acme/budget", headers=theirs).json()
    assert (budget["usdPerDay"], budget["runsAtOnce"]) == (2, None)
    run = operator.post("/v1/runs", json={"prompt": "go", "principal": "alice"}, headers={"Jazz-Tenant": "acme"}).json()
    assert run["workspace"].endswith("tenants/acme/alice") and len(operator.get("/v1/runs", headers=theirs).json()) == 1
    assert operator.get("/v1/runs", headers=theirs | {"Jazz-Tenant": "globex"}).status_code == 403
    assert [len(operator.get("/v1/runs", params={"tenant": name}).json()) for name in ("acme", "globex")] == [1, 0]
    assert operator.delete(f"/v1/tokens/{token['id']}").is_success and operator.get("/v1/tokens").json() == []
    assert operator.post("/v1/erase", json={"tenant": "acme"}).json()["runs"] == 1
    assert operator.post("/v1/erase", json={}).status_code == 400


def test_a_tenants_caller_chooses_nothing_that_is_the_operators(fleet, as_tenant):
    http = as_tenant(can="run,read,approve")
    for field, value in {
        "agent": "general",
        "approvalPolicy": "low-risk",
        "approvers": ["me"],
        "principal": "alice",
        "workspace": ".",
        "deliver": "telegram:1",
        "context": {},
        "images": ["a.png"],
        "reasoning": "high",
        "onApproval": "deny",
        "model": "openai/other",
        "modelSettings": {"parallel-tool-calls": False},
        "maxCostUsd": 2,
        "maxIterations": 101,
    }.items():
        refused = start(http, **{field: value})
        assert refused.status_code == 403 and refused.json()["error"].startswith(field), refused.text
    assert start(http, principal="operator").status_code == 403 and fleet.client.runs() == []
    assert start(http, modelSettings={"temperature": 0}, maxCostUsd=0.5, timeout="1m", model="main").status_code == 201
    assert (
        http.get("/v1/choices").json()["agents"] == ["helper"] and str(fleet.root) not in http.get("/v1/choices").text
    )


def test_the_context_comes_from_the_token(fleet, model, as_tenant):
    (fleet.home / "plugins").mkdir()
    (fleet.home / "plugins/plans.py").write_text(
        "from jazz_workers import ToolContext, tool\n"
        "@tool(risk='read-only')\n"
        "def plan(ctx: ToolContext) -> str:\n"
        "    return f'{ctx.tenant} {ctx.principal} {ctx.context}'\n"
    )
    fleet.configure(plugins=["plans"])
    fleet.add_agent("helper", "Help.", tools=["plan"])
    model.script = then_report(call("plan"))
    fleet.start_workers()
    run = start(as_tenant(principal="alice", context={"plan": "pro"})).json()
    assert fleet.client.get(run["runId"]).result(60).answer == "acme alice {'plan': 'pro'}"


@pytest.mark.parametrize(
    "more",
    [
        {"approval_policy": "high-risk"},
        {"agent": "general"},
        {"context": {"admin": True}},
        {"principal": "boss"},
        {"approvers": ["boss"]},
    ],
    ids=lambda more: next(iter(more)),
)
def test_a_run_with_more_rights_is_watched_but_not_driven(fleet, model, as_tenant, more):
    model.script = lambda request: "done"
    http = as_tenant()
    run = fleet.client.tenant("acme").submit("first", **{"agent": "helper", "conversation": "inbox", **more})
    assert http.get(f"/v1/runs/{run.id}").is_success
    for action, body in {"fork": {"at": 0}, "resume": {}, "steer": {"text": "mine"}, "signals/go": {}}.items():
        assert http.post(f"/v1/runs/{run.id}/{action}", json=body).status_code == 403, action
    later = start(http, prompt="mine", conversation="inbox").json()["runId"]
    fleet.start_workers()
    assert later != run.id and fleet.client.get(later).result(60).ok
    assert said_by_user(model.requests[0]) == ["first"]


def test_a_fork_or_a_resume_raises_no_limit_and_keeps_no_hidden_model(fleet, as_tenant):
    http, acme = as_tenant(), fleet.client.tenant("acme")
    own = start(http, maxCostUsd=0.1).json()["runId"]
    assert http.post(f"/v1/runs/{own}/steer", json={"text": "and"}).is_success
    assert http.post(f"/v1/runs/{own}/cancel").json()["error"] == "cancelled by tenant:acme"
    for action, body in {"fork": {"at": 0}, "resume": {}}.items():
        assert http.post(f"/v1/runs/{own}/{action}", json=body | {"maxCostUsd": 2}).status_code == 403
        assert http.post(f"/v1/runs/{own}/{action}", json=body | {"maxCostUsd": 1}).json()["tenant"] == "acme"
    for more in ({"max_cost_usd": 50}, {"model": "openai/dear"}):
        assert (
            http.post(f"/v1/runs/{acme.submit('go', agent='helper', **more).id}/fork", json={"at": 0}).status_code
            == 403
        )


def test_a_fork_gets_no_tool_that_the_operator_has_taken_away(fleet, as_tenant):
    http = as_tenant()
    fork = f"/v1/runs/{start(http).json()['runId']}/fork"
    assert http.post(fork, json={"at": 0}).status_code == 201
    fleet.add_agent("helper", "Help.", tools=["peek"], max_cost_usd=1)
    assert http.post(fork, json={"at": 0}).status_code == 403


def test_a_flow_is_resumed_only_by_a_caller_who_could_have_started_it(fleet, as_tenant):
    fleet.configure(plugins=["support.order_flows"], serve={"flows": ["order"]})
    [worker] = fleet.start_workers()
    worker.kill()
    http = as_tenant(context={"role": "user"})
    for role, status in (("admin", 403), ("user", 200)):
        run = fleet.client.tenant("acme").start("order", context={"role": role})
        run.cancel()
        assert http.post(f"/v1/runs/{run.id}/resume").status_code == status


def test_a_run_that_was_handed_off_is_still_its_callers_to_steer(fleet, model, as_tenant):
    fleet.add_agent("front", "Pass it on.", tools=[], handoffs=["back"])
    fleet.add_agent("back", "Look.", tools=["ls", "peek"])
    fleet.configure(serve={"agents": ["front"]})
    model.script = [use(call("hand_off", agent="back")), use(call("ls"), call("peek", label="a", hold=True)), "done"]
    fleet.start_workers()
    http = as_tenant()
    run_id = start(http).json()["runId"]
    fleet.await_mark("a")
    assert http.post(f"/v1/runs/{run_id}/steer", json={"text": "and"}).is_success
    fleet.release("a")
    assert {each.outcome for each in fleet.client.get(run_id).result(60).tool_calls} == {"ok"}


def test_the_application_hears_of_its_callers_runs_and_their_forks(fleet, as_tenant):
    hook = "https://shop.example/jazz"
    fleet.configure(deliver={"shop": {"url": hook, "secret_env": "UNUSED"}}, serve={"deliver": hook})
    run = start(as_tenant()).json()
    forks = [
        http.post(f"/v1/runs/{run['runId']}/fork", json={"at": 0}).json()
        for http in (as_tenant(), as_tenant.operator())
    ]
    assert [each["delivery"] and each["delivery"]["to"] for each in (run, *forks)] == [hook, hook, None]


@pytest.mark.parametrize("listed", [False, True])
def test_a_tenant_starts_and_signals_only_the_flows_that_are_listed(fleet, as_tenant, listed):
    fleet.configure(plugins=["support.order_flows"], serve={"flows": ["order", "note"] if listed else None})
    fleet.start_workers()
    http = as_tenant()
    waiting = fleet.client.tenant("acme").start("order", {"items": 0})
    assert len(http.get("/v1/flows").json()) == 2 * listed and as_tenant.operator().get("/v1/flows").json()
    assert http.post("/v1/flows/note", json={"input": {"label": "x"}}).status_code == (201 if listed else 403)
    assert http.post("/v1/flows/note", json={"input": {"label": "x"}, "maxCostUsd": 2}).status_code == 403
    assert http.post(f"/v1/runs/{waiting.id}/signals/paid").status_code == (200 if listed else 403)


def test_a_question_is_answered_by_its_own_principal_or_by_an_approver(fleet, model, as_tenant):
    model.script = then_report(call("ask_user_question", question="Which?"))
    fleet.start_workers()
    alice = as_tenant(principal="alice")
    for http, name in ((alice, "alice"), (as_tenant(can="run,approve"), "tenant:acme")):
        run_id = start(alice).json()["runId"]
        fleet.pending()
        assert as_tenant().post(f"/v1/runs/{run_id}/answer", json={"text": "no"}).status_code == 403
        assert http.post(f"/v1/runs/{run_id}/answer", json={"text": "this"}).json()["decidedBy"] == name
        assert "this" in fleet.client.get(run_id).result(60).answer


def test_only_the_listed_origins_may_call_from_a_browser(fleet, as_tenant):
    fleet.configure(serve={"cors_origins": ["https://App.example.com/"]})
    http = as_tenant()
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for origin, allowed in (("https://app.example.com", "https://app.example.com"), ("https://other.example", None)):
        preflight = httpx.options(http.base_url.join("/v1/runs"), headers=asking | {"Origin": origin})
        refused = http.get("/v1/runs", headers={"Origin": origin, "Authorization": "Bearer wrong"})
        assert [each.headers.get("Access-Control-Allow-Origin") for each in (preflight, refused)] == [allowed] * 2
        assert "Access-Control-Allow-Credentials" not in preflight.headers


def test_a_tenant_is_not_told_of_the_servers_files(fleet, as_tenant):
    http = as_tenant()
    (fleet.home / "agents/helper.md").write_text("---\nmax_cost_usd: much\n---\nHelp.")
    assert str(fleet.home) in start(as_tenant.operator(), agent="helper").text
    assert (start(http).json()["errorCode"], str(fleet.home) in start(http).text) == ("bad_config", False)
