"""Each guide, followed as a reader would: its files are saved as they stand, and its commands are given."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import httpx
import pytest

from jazz_workers.config.agent_file import read_agent_file
from jazz_workers.testing import Reply, call, wait_until

from support import ROOT
from support.processes import free_port
from support.scripts import use

pytestmark = pytest.mark.processes

RESOLUTION = {"refunded": 35.0, "reply": "Your $35 is on its way."}
REFUNDING = [use(call("find_order", order="17")), use(call("refund", order="17", amount=35)), json.dumps(RESOLUTION)]


def text_of(guide):
    return (ROOT / f"docs/guides/{guide}.md").read_text()


def save_files(fleet, *guides):
    """A block is a file if its first line is a comment with a file's name."""
    for guide in guides:
        for text, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", text_of(guide), re.DOTALL):
            (fleet.workspace / name).write_text(text)
    fleet.env["PYTHONPATH"] = str(fleet.workspace)


def start(fleet, *arguments):
    return fleet._start(f"reader-{free_port()}", [sys.executable, "-u", *arguments])


def python(fleet, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], env=fleet.env, cwd=fleet.workspace, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_first_agent_waits_and_survives_a_kill(solo, model):
    model.script = REFUNDING
    solo.configure(plugins=[], worker={"lease": "2s"})
    save_files(solo, "first-agent")
    script = start(solo, "main.py")
    [approval] = solo.pending()
    script.kill()
    solo.cli("approvals", "approve", approval.id).check_returncode()
    assert [python(solo, "main.py") for _ in range(2)] == [RESOLUTION["reply"] + "\n"] * 2
    assert len(model.requests) == len(REFUNDING)


def test_the_tests_that_the_guides_show_pass(solo):
    save_files(solo, "first-agent", "in-your-app", "flow")
    said = python(solo, "-m", "pytest", "-p", "no:schemathesis")
    assert "3 passed" in said and "real Redis" not in said


def test_a_failed_flow_is_resumed_and_reads_only_what_is_left(solo, model):
    model.script = lambda request: '{"cents": 7000}' if "kettles" in request.prompt else Reply("No.", status=400)
    solo.configure(plugins=[])
    save_files(solo, "flow")
    assert "could not be read" in python(solo, "start.py")
    model.script = ['{"cents": 2500}']
    run = solo.client.get(key="march")
    solo.cli("runs", "resume", run.id, "--detach").check_returncode()
    run.signal("paid", {"cents": 1})
    assert python(solo, "start.py").endswith("1 of 9500 cents were paid.\n") and len(model.requests) == 3


def test_the_flow_bills_once_and_takes_its_signal(solo, model):
    model.script = lambda request: json.dumps({"cents": 7000 if "kettles" in request.prompt else 2500})
    solo.configure(plugins=[])
    save_files(solo, "flow")
    script = start(solo, "start.py")
    wait_until(lambda: "billing 9500 cents" in script.log, "the bill")
    solo.await_parked(solo.client.get(key="march"), "signal")
    script.kill()
    [signal] = re.findall(r"^jazz-workers (runs signal .*)", text_of("flow"), re.MULTILINE)
    solo.cli(*shlex.split(signal)).check_returncode()
    assert python(solo, "start.py") == "9500 of 9500 cents were paid.\n" and len(model.requests) == 2


@pytest.fixture
def shop(fleet, model):
    model.script = REFUNDING
    fleet.forks = False
    save_files(fleet, "first-agent", "in-your-app")
    fleet.configure(**tomllib.loads((fleet.workspace / "jazz.toml").read_text()))
    return fleet


def test_fastapi_opens_a_ticket_once_and_approves_its_refund(shop):
    shop.start_workers()
    server = start(shop, "-m", "uvicorn", "api:app", "--port", str(port := free_port()))
    wait_until(lambda: "Uvicorn running" in server.log, "the application")
    with httpx.Client(base_url=f"http://127.0.0.1:{port}") as api:
        first, again = (api.post("/tickets", json={"id": "t1", "message": "Refund 17."}).json() for _ in range(2))
        [approval] = wait_until(lambda: api.get("/tickets/t1").json()["approvals"], "the approval")
        assert [api.post(f"/approvals/{approval['id']}").status_code for _ in range(2)] == [200, 409]
        assert wait_until(lambda: api.get("/tickets/t1").json()["resolution"], "the resolution") == RESOLUTION
        assert first == again and api.get("/tickets/t2").status_code == 404


SITE = """
SECRET_KEY, ALLOWED_HOSTS = "test", ["*"]
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "site.db"}}
"""
CALL_THE_VIEWS = """
import account_tools, views
from django.core.management import call_command
from django.test import RequestFactory
call_command("migrate", verbosity=0)
account_tools.User.objects.create(email="a@example.com")
views.open_ticket(RequestFactory().post("/", {"message": "Refund 17."}), "t1")
print(views.show_ticket(None, "t1").content.decode())
"""


def test_djangos_views_submit_and_its_models_work_in_a_tool(shop, model):
    (shop.workspace / "site_settings.py").write_text(SITE)
    shop.env["DJANGO_SETTINGS_MODULE"] = "site_settings"
    assert json.loads(python(shop, "-c", CALL_THE_VIEWS)) == {"status": "queued", "resolution": None}
    shop.client.get(key="t1").cancel()
    model.script = [use(call("has_account", email="a@example.com")), "done"]
    shop.configure(plugins=["account_tools"])
    shop.start_workers()
    assert shop.submit().result(60).ok and model.requests[-1].results == ["true"]


def test_a_celery_task_that_comes_twice_starts_one_run(shop):
    shop.env["CELERY_BROKER_URL"] = shop.env["JAZZ_REDIS_URL"].replace("unix://", "redis+socket://")
    shop.start_workers()
    theirs = start(shop, "-m", "celery", "-A", "tasks", "worker", "-c", "2", "-l", "info", "--without-mingle")
    python(shop, "-c", "import tasks; [tasks.handle_ticket.delay('t1', 'Refund 17.') for _ in range(2)]")
    wait_until(lambda: theirs.log.count("succeeded in") == 2, "both tasks")
    shop.client.approve(shop.pending()[0].id)
    assert shop.client.get(key="t1").result(60).output == RESOLUTION and len(shop.client.runs()) == 1


def test_the_assistants_agent_loads(tmp_path):
    [text] = re.findall("```markdown\n(.*?)```", text_of("assistant"), re.DOTALL)
    (path := tmp_path / "butler.md").write_text(text)
    assert read_agent_file(path)[0].memory
