from jazz_workers.testing import call

from support.scripts import use

SCHEMA = {"type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]}


def test_a_typed_run_with_a_context_and_a_correction(fleet, model, api):
    model.script = [use(call("charge", label="all")), use(call("final_answer", cents=5))]
    fleet.start_workers()
    http = api()
    body = {"prompt": "go", "outputSchema": SCHEMA, "context": {"customer": "c7"}, "modelSettings": {"seed": 7}}
    assert http.post("/v1/runs", json=body | {"outputSchema": {"type": 7}}).status_code == 400
    run_id = http.post("/v1/runs", json=body).json()["runId"]

    decide = f"/v1/approvals/{fleet.pending()[0].id}/approve"
    assert http.post(decide, json={"arguments": {"label": 7}}).status_code == 400
    assert http.post(decide, json={"arguments": {"label": "half"}}).is_success
    fleet.client.get(run_id).result(60)

    assert (http.get(f"/v1/runs/{run_id}").json()["output"], fleet.labels()) == ({"cents": 5}, ["half"])
    assert http.get(f"/v1/runs/{run_id}/requests/2").json()["messages"] == model.requests[1].messages
    assert model.requests[0].body["seed"] == 7
