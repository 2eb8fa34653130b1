import importlib
import json
from pathlib import Path

from jazz_workers.testing import Reply, wait_until


def script(request):
    if "finance team" in request.system:
        return f"Report. {request.prompt}"
    vendor, _, cents = request.prompt.partition(": ")
    return json.dumps({"vendor": vendor, "cents": int(cents)}) if cents else Reply("unreadable", status=400)


def test_a_month_is_billed_once_though_its_worker_dies(jazz_local, jazz_model, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("BILLS", str(tmp_path / "bills"))
    for name, text in {"a": "Acme: 1200", "b": "a coffee stain", "c": "Bolt: 3000"}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    jazz_model.script = script
    jazz = jazz_local.client

    [worker] = jazz_local.start_workers(concurrency=1)
    run = jazz.start(importlib.import_module("invoice_flows").settle, {"folder": str(tmp_path)}, key="march")
    wait_until(lambda: run.summary().waiting_for == "signal", "the wait for the payment")
    worker.kill()
    jazz_local.start_workers(concurrency=1)
    jazz.get(key="march").signal("paid", {"cents": 4200}, key="evt_1")
    wait_until(run.approvals, "the question")
    run.answer("yes")

    settlement = run.result(timeout=60).output
    assert (settlement.billed_cents, settlement.paid_cents, settlement.unreadable) == (4200, 4200, ["b.txt"])
    assert settlement.report.startswith("Report. Billed: 4200")
    assert [bill.read_text() for bill in (tmp_path / "bills").iterdir()] == ["4200"]
