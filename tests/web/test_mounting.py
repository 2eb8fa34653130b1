"""`create_app` inside an application that has its own sign-in."""

import contextlib

import pytest
from fastapi import FastAPI, HTTPException
from fastapi.testclient import TestClient

from jazz_workers import AsyncClient, Caller, InputError, create_app
from jazz_workers.testing import call

from support.scripts import then_report

pytestmark = pytest.mark.slow
USERS = {
    "alice": Caller("acme", "alice", can=["run", "read", "approve"], approvers=["boss"]),
    "boss": Caller("acme", "boss", can="read,approve"),
}


def by_cookie(request):
    if (user := request.cookies.get("user")) == "banned":
        raise HTTPException(403, "You are banned.")
    return USERS.get(user)


async def by_cookie_later(request):
    return by_cookie(request)


@contextlib.contextmanager
def mounted(fleet, authenticate, **options):
    fleet.add_agent("helper", "Help.", tools=["charge"])
    client = AsyncClient(env=fleet.env)

    @contextlib.asynccontextmanager
    async def closing(_):
        async with client:
            yield

    app = FastAPI(lifespan=closing)
    app.mount("/api/jazz", create_app(authenticate=authenticate, client=client))
    with TestClient(app, base_url="http://shop.example/api/jazz", **options) as http:
        yield http


def of(user, **more):
    return {"Cookie": f"user={user}", **more}


@pytest.mark.parametrize("authenticate", [by_cookie, by_cookie_later])
def test_the_applications_function_alone_says_who_calls(fleet, model, authenticate):
    model.script = then_report(call("charge", label="card"))
    fleet.env["JAZZ_API_TOKEN"] = "the-operators-own-token"
    fleet.start_workers()
    with mounted(fleet, authenticate) as http:
        for token in (fleet.env["JAZZ_API_TOKEN"], fleet.client.tenant("acme").create_token().secret):
            assert http.get("/v1/runs", headers={"Authorization": f"Bearer {token}"}).status_code == 401
        assert http.get("/v1/runs", headers=of("banned")).json()["error"] == "You are banned."
        assert [http.get(path, headers=of("alice")).status_code for path in ("/", "/v1/fleet")] == [404, 403]
        http.post("/v1/runs", json={"prompt": "pay"}, headers=of("alice"))
        approve = f"/v1/approvals/{fleet.pending()[0].id}/approve"
        assert http.post(approve, headers=of("alice")).status_code == 403
        assert http.post(approve, headers=of("boss")).json()["decidedBy"] == "boss"
        assert http.get("/v1/runs?limit=1", headers=of("alice")).links["next"]["url"].startswith("/api/jazz/v1/runs?")


def test_without_a_function_callers_show_tokens(fleet):
    with mounted(fleet, None) as http:
        headers = {"Authorization": f"Bearer {fleet.client.tenant('acme').create_token().secret}"}
        assert [http.get("/v1/runs", headers=each).status_code for each in ({}, headers)] == [401, 200]


def test_another_site_cannot_act_with_a_users_cookie(fleet):
    fleet.configure(serve={"cors_origins": ["https://friend.example"]})
    with mounted(fleet, by_cookie) as http:
        for headers, status in (
            ({"Sec-Fetch-Site": "cross-site", "Origin": "https://other.example"}, 403),
            ({"Sec-Fetch-Site": "same-site", "Origin": "https://blog.shop.example"}, 403),
            ({"Origin": "null"}, 403),
            ({"Sec-Fetch-Site": "cross-site", "Origin": "https://friend.example"}, 404),
            ({"Sec-Fetch-Site": "same-origin", "Origin": "https://shop.example"}, 404),
            ({"Origin": "http://shop.example"}, 404),
        ):
            assert http.post("/v1/approvals/a1/approve", headers=of("boss", **headers)).status_code == status, headers


@pytest.mark.parametrize("wrong", [True, {"tenant": "acme"}, "acme"])
def test_nothing_but_a_caller_lets_anyone_in(fleet, wrong):
    with mounted(fleet, lambda request: wrong) as http, pytest.raises(TypeError, match="must return a Caller"):
        http.get("/v1/runs")


def test_a_caller_with_no_tenant_is_not_the_operator():
    with pytest.raises(InputError, match="tenant's name"):
        Caller(None)


def test_someone_with_no_manager_runs_but_does_not_approve_alone(fleet, model):
    model.script = then_report(call("charge", label="card"))
    fleet.start_workers()
    with mounted(fleet, lambda request: Caller(7, 42, can="run,read,approve", approvers=[])) as http:
        assert http.post("/v1/runs", json={"prompt": "pay"}).json()["principal"] == "42"
        [approval] = fleet.pending()
        assert http.post(f"/v1/approvals/{approval.id}/approve").status_code == 403
    assert fleet.client.tenant(7).approve(approval.id).status == "approved"
