"""A worker leaves an application's Celery and logging as the application set them up."""

import logging

import pytest

from jazz_workers import Agent, hook
from jazz_workers.testing import Reply, call, wait_until

from support.scripts import then_report, use

PLUGIN = """
import logging, os
from celery import Celery, shared_task
from jazz_workers import tool

app = Celery("shop", broker="memory://", backend="cache+memory://")
logging.getLogger().addHandler(logging.FileHandler(os.path.join(os.environ["PROBE_FOLDER"], "own.log")))

@shared_task
def send_mail():
    raise AssertionError("only the application's own workers run this")

def enqueue():
    sent = send_mail.delay()
    with app.connection() as broker, broker.SimpleQueue("celery") as queue:
        assert queue.get(timeout=5).headers["id"] == sent.id
    app.backend.mark_as_done(sent.id, "sent")
    return sent.get(timeout=5)

@tool(risk="read-only")
def mail() -> str:
    return enqueue()

@tool(risk="read-only")
async def async_mail() -> str:
    return enqueue()
"""


@pytest.mark.processes
def test_a_plugin_keeps_its_own_celery_and_its_own_log(fleet, model):
    (fleet.home / "plugins").mkdir()
    (fleet.home / "plugins/shop.py").write_text(PLUGIN)
    fleet.configure(plugins=["shop", "support.probes"])
    model.script = [use(call("mail")), use(call("async_mail")), use(call("fail", how="badly")), "done"]
    fleet.start_workers()
    assert fleet.submit().result(60).ok and model.requests[-1].results[:2] == ["sent", "sent"]
    assert "KeyError: 'oops'" in (fleet.root / "own.log").read_text()


def errors_in(caplog):
    return [record for record in caplog.records if record.levelno >= logging.ERROR]


def test_only_an_unexpected_exception_is_logged_as_an_error_with_its_traceback(fleet, model, caplog):
    @hook("after_tool")
    def broken(result):
        raise OSError("in the hook")

    model.script = then_report(call("fail", how="politely"), call("fail", how="badly"))
    assert Agent("a", tools=["fail"], hooks=[broken]).run_sync("go").ok
    assert sorted(record.exc_info[0].__name__ for record in errors_in(caplog)) == ["KeyError", "OSError", "OSError"]


def test_a_failed_run_is_logged_as_an_error(fleet, model, caplog):
    model.script = [Reply("no such key", status=401)]
    result = Agent("a").run_sync("go")
    [record] = wait_until(lambda: errors_in(caplog), "the error")
    assert result.run_id in record.getMessage() and "model_auth" in record.getMessage()
