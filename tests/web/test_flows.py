def test_a_flow_is_started_and_signalled(fleet, api):
    fleet.configure(plugins=["support.order_flows"], serve={"flows": ["order"]})
    fleet.start_workers()
    http = api()
    assert [flow["name"] for flow in http.get("/v1/flows").json()] == ["order"]
    assert http.post("/v1/flows/note", json={"input": {"label": "x"}}).status_code == 403
    assert http.post("/v1/flows/order", json={"input": {"items": "many"}}).status_code == 400
    first = http.post("/v1/flows/order", headers={"Idempotency-Key": "order/17"}).json()["runId"]
    second = http.post("/v1/flows/order", json={"input": {"items": 0}, "maxCostUsd": 1}).json()["runId"]

    assert http.post("/v1/signals/paid", params={"runKey": "order/18"}).status_code == 404
    assert http.post("/v1/signals/paid", params={"runKey": "order/17"}, json={"cents": 5}).is_success
    assert http.post(f"/v1/runs/{second}/signals/paid", json=[]).is_success
    outputs = [http.get(f"/v1/runs/{run_id}", params={"wait": 60}).json()["output"] for run_id in (first, second)]
    assert [output["paid"] for output in outputs] == [{"cents": 5}, []]
