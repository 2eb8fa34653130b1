"""Every route of the OpenAPI document, as a stranger, another tenant, and a caller who lacks the right.

A new route fails here until it names a right, and until this file can fill in its parameters.
"""

import re

import httpx
import pytest

from jazz_workers.testing import call

from support.scripts import then_report

pytestmark = pytest.mark.slow
RIGHTS = {"run", "read", "approve"}
SIGNED_INSTEAD = {("post", "/hooks/{name}")}
USER_SAYS = [{"id": "1", "role": "user", "content": "hi"}]
#: Bodies that are good, so that only the caller decides how a request fares.
BODIES = {
    "/v1/runs": {"prompt": "hi", "conversation": "inbox", "key": "k1"},
    "/v1/runs/{run_id}/steer": {"text": "hi"},
    "/v1/runs/{run_id}/answer": {"text": "hi"},
    "/v1/runs/{run_id}/fork": {"at": 0},
    "/v1/approvals/{approval_id}/answer": {"text": "hi"},
    "/v1/erase": {"tenant": "acme"},
    "/v1/tokens": {"tenant": "acme"},
    "/v1/tenants/{tenant}/budget": {"usdPerDay": 1},
    "/v1/reminders": {"request": "2h tea", "deliver": "line:a"},
    "/v1/timezone": {"timezone": "Europe/Paris"},
    "/v1/chat/completions": {"model": "helper", "messages": USER_SAYS},
    "/v1/agui/{agent}": {"threadId": "inbox", "runId": "r", "messages": USER_SAYS},
}
#: What these name is another tenant's, and must not be found.
IDS = ("run_id", "approval_id", "runKey")


class Victim:
    """A tenant with something of each kind."""

    def __init__(self, fleet, model):
        model.script = lambda r: "hello" if r.prompt == "hi" else then_report(call("charge", label="secret"))(r)
        fleet.add_agent("helper", "Help.", tools=["charge"])
        fleet.configure(plugins=["support.probes", "support.order_flows"], serve={"flows": ["note"]})
        fleet.start_workers()
        self.client = acme = fleet.client.tenant("acme")
        acme.timezone("Asia/Tokyo")
        granted = acme.submit("secret", agent="helper", conversation="granted")
        acme.approve(fleet.pending()[0].id, always=True)
        granted.result(60)
        run = acme.submit("secret", agent="helper", conversation="inbox", key="secret-key")
        fleet.await_parked(run, "approval")
        acme.remind("2h secret", deliver="line:a")
        self.values = {
            "run_id": run.id,
            "approval_id": acme.approvals()[0].id,
            "token_id": acme.create_token().id,
            "runKey": "secret-key",
            "conversation": "inbox",
            "scope": "granted",
            "deliver": "line:a",
            "tenant": "acme",
            "agent": "helper",
            "model": "helper",
            "name": "note",
            "iteration": 1,
            "call": run.info().tool_calls[0].id,
        }

    def state(self):
        acme = self.client
        return acme.runs(), acme.approvals(), acme.grants(), acme.timezone(), acme.budget(), acme.messages("inbox")

    def send(self, http, method, path, operation):
        required = [
            each["name"] for each in operation.get("parameters", ()) if each["in"] == "query" and each["required"]
        ]
        url = re.sub(r"\{(\w+)\}", lambda found: str(self.values[found[1]]), path)
        body = BODIES.get(path) if method != "get" else None
        return http.request(method, url, params={name: self.values[name] for name in required}, json=body)


def operations_of(http):
    paths = http.get("/openapi.json").json()["paths"]
    found = [(method, path, each) for path, methods in paths.items() for method, each in methods.items()]
    assert len(found) > 40
    return [(method, path, each) for method, path, each in found if (method, path) not in SIGNED_INSTEAD]


def rights_of(operation):
    [requirement] = operation["security"]
    assert requirement["HTTPBearer"], operation["operationId"]
    return set(requirement["HTTPBearer"])


def test_no_route_opens_without_a_good_token(fleet, model, as_tenant):
    victim = Victim(fleet, model)
    revoked = as_tenant(can=list(RIGHTS))
    fleet.client.revoke_token(revoked.headers["Authorization"].split()[1])
    before = victim.state()
    with httpx.Client(base_url=revoked.base_url) as stranger:
        for route in operations_of(stranger):
            assert [victim.send(http, *route).status_code for http in (stranger, revoked)] == [401, 401], route[:2]
    assert victim.state() == before


def test_no_route_opens_without_its_right(fleet, model, as_tenant):
    victim = Victim(fleet, model)
    lacking = {right: as_tenant(can=list(RIGHTS - {right})) for right in (*RIGHTS, "operator")}
    before = victim.state()
    for method, path, operation in operations_of(lacking["run"]):
        needed = rights_of(operation)
        assert method == "get" or needed - {"read"}, f"{method} {path} changes something with only the right to read"
        for right in needed:
            assert victim.send(lacking[right], method, path, operation).status_code == 403, (method, path, right)
    assert victim.state() == before


@pytest.mark.parametrize("who", [{"tenant": "globex"}, {"principal": "mallory"}], ids=["tenant", "principal"])
def test_no_route_shows_or_changes_what_is_anothers(fleet, model, as_tenant, who):
    victim = Victim(fleet, model)
    other = as_tenant(can=list(RIGHTS), **who)
    before = victim.state()
    for method, path, operation in operations_of(other):
        response = victim.send(other, method, path, operation)
        names_an_id = any(each["name"] in IDS and each["required"] for each in operation.get("parameters", ()))
        if "operator" in rights_of(operation) or "{tenant}" in path:
            assert response.status_code == 403, (method, path)
        elif names_an_id:
            assert response.status_code == 404, (method, path)
        else:
            assert response.status_code < 500, (method, path)
            assert not re.search(f"secret|Tokyo|{victim.values['run_id']}", response.text), (method, path)
    assert all("secret" not in str(request.body) for request in model.requests if request.prompt == "hi")
    for run in fleet.client.runs():
        if run.tenant != "acme" or run.principal == "mallory":
            fleet.client.get(run.run_id).delete()
    after = victim.state()
    assert (after[:4], after[5]) == (before[:4], before[5])
