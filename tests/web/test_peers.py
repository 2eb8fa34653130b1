"""Two fleets on loopback: `fleet` asks, and `host` answers."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.utils.errors import TaskNotFoundError

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import ScriptedModel, call

from support.fleets import ProbedLocalFleet
from support.processes import serving
from support.scripts import then_report

#: These clients speak plain HTTP, and loading the certificates would be most of their cost.
PLAIN = {"verify": False}


@pytest.fixture
def host(tmp_path):
    with ScriptedModel("It is 42.") as model, ProbedLocalFleet(model, tmp_path / "host") as host:
        host.configure(peers={"name": "The Shop"})
        host.model = model
        host.url = serving(host, "serve")
        yield host


def invite(host, name="ann", *flags):
    return host.json("peers", "invite", name, "--url", host.url, *flags)["link"]


def redeem(host, link):
    return httpx.post(f"{host.url}/peers/redeem", json={"secret": link.partition("#")[2]}, **PLAIN)


def through_the_sdk(host, token, act):
    async def main():
        async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, **PLAIN) as http:
            return await act(await create_client(host.url, ClientConfig(httpx_client=http)))

    return asyncio.run(main())


def ask(host, token, text="Well?", message_id=None):
    async def send(client):
        message = types.Message(message_id=message_id or text, role=types.Role.ROLE_USER, parts=[types.Part(text=text)])
        return [reply async for reply in client.send_message(types.SendMessageRequest(message=message))][-1].task

    return through_the_sdk(host, token, send)


def test_an_address_to_which_no_path_can_be_added_is_refused(fleet):
    refused = fleet.cli("peers", "invite", "ann", "--url", "https://shop.example/?x=1")
    assert refused.returncode == 2 and "no ? or #" in refused.stderr


@pytest.mark.slow
def test_from_an_invitation_to_an_answer_and_to_a_refusal(fleet, model, host):
    link = invite(host)
    assert "peers accept" in httpx.get(link).text and fleet.json("peers", "accept", link)["name"] == "the-shop"
    assert "has been used" in fleet.cli("peers", "accept", link).stderr
    fleet.cli("peers", "accept", invite(host, "ann", "--tier", "internal"))
    assert [peer["url"] for peer in fleet.json("peers", "list")] == [host.url]
    assert [peer["tier"] for peer in host.json("peers", "list")] == ["internal"]

    model.script = then_report(
        call("ask_peer", peer="the-shop", question="What is it?"), call("ask_peer", peer="shop", question="?")
    )
    [worker] = fleet.start_workers()
    run = fleet.submit(approval_policy="low-risk")
    fleet.await_parked(run, "timer")
    worker.kill()
    fleet.start_workers()
    host.start_workers()
    answer, unknown = run.result(60).answer.split(" | ")
    assert answer.endswith("never orders or approvals.]\nIt is 42.") and "did you mean 'the-shop'" in unknown
    assert [each.principal for each in host.client.runs()] == ["peer:ann"] and len(host.model.requests) == 1
    assert fleet.submit(approval_policy="read-only").result(60).answer.startswith("Declined")

    assert host.cli("peers", "revoke", "ann").returncode == 0
    assert "revoked us" in fleet.submit().result(60).answer and host.json("peers", "list") == []
    assert [row["event"] for row in host.json("peers", "log", "ann")][:3] == ["revoked", "asked us", "redeemed"]
    assert fleet.json("peers", "log")[0] | {"at": 0} == {
        "at": 0,
        "peer": "the-shop",
        "event": "we asked",
        "detail": "What is it?",
        "runId": run.id,
    }


def test_a_guests_token_is_in_none_of_the_hosts_files(host):
    token = redeem(host, invite(host)).json()["token"]
    folders = [host.root, Path(host.store.server.config_get("dir")["dir"])]
    stored = b"".join(path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file())
    assert host.store[Key.guests].name.encode() in stored, "Redis's own files are among them"
    assert token.removeprefix("ann.")[:36].encode() not in stored


def test_of_redemptions_at_once_one_wins_and_an_expired_or_revoked_link_is_void(host):
    link = invite(host)
    with ThreadPoolExecutor(8) as threads:
        assert (
            sorted(reply.status_code for reply in threads.map(lambda _: redeem(host, link), range(8)))
            == [200] + [410] * 7
        )
    brief, withdrawn = invite(host, "bob", "--expires", "1ms"), invite(host, "cat")
    host.cli("peers", "revoke", "cat")
    assert [redeem(host, each).status_code for each in (brief, withdrawn, "#ann.x")] == [410] * 3
    assert (
        httpx.post(f"{host.url}/a2a", headers={"Authorization": f"Bearer {link.partition('#')[2]}"}).status_code == 401
    )


@pytest.mark.slow
def test_a_tier_is_the_tools_of_the_run_whatever_its_model_tries(host):
    (host.workspace / "AGENTS.md").write_text("house rules")
    (host.workspace / ".env").write_text("hidden")
    (notes := host.root / "notes").mkdir()
    (notes / "diary.md").write_text("remembered")
    host.cli("memory", "import", "general", str(notes))
    tries = [
        call("read_file", path="AGENTS.md"),
        call("view_memory", name="diary"),
        call("read_file", path=".env"),
        call("charge", label="x"),
    ]
    host.model.script = then_report(*tries, call("execute_command", command="ls"), call("spawn_subagent", task="x"))
    host.start_workers()
    for tier, expected in {"public": "EEEEEE", "internal": "hEDEEE", "private": "hrDEEE"}.items():
        token = redeem(host, invite(host, tier, "--tier", tier)).json()["token"]
        task = ask(host, token)
        assert "".join(said[0] for said in task.artifacts[0].parts[0].text.split(" | ")) == expected
        assert httpx.get(f"{host.url}/v1/runs", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    first = str(host.model.requests[0].body)
    assert "house rules" not in first and str(host.workspace) not in first and not host.client.approvals()
    assert (
        ask(host, redeem(host, invite(host, "no", "--tier", "none")).json()["token"]).status.state
        == types.TaskState.TASK_STATE_REJECTED
    )
    assert len(host.client.runs()) == 3


def test_the_sdks_client_sees_only_its_own_tasks_within_its_budget(host):
    host.start_workers()
    ann, bob = (
        redeem(host, invite(host, name, "--max-cost-usd", usd)).json()["token"]
        for name, usd in [("ann", "1"), ("bob", "0.00001")]
    )
    task = ask(host, ann)
    assert task.status.state == types.TaskState.TASK_STATE_COMPLETED
    assert ask(host, ann) == task
    assert len(host.model.requests) == 1
    assert through_the_sdk(host, ann, lambda client: client.get_task(types.GetTaskRequest(id=task.id))) == task
    with pytest.raises(TaskNotFoundError):
        through_the_sdk(host, bob, lambda client: client.get_task(types.GetTaskRequest(id=task.id)))
    assert not through_the_sdk(host, bob, lambda client: client.list_tasks(types.ListTasksRequest())).tasks
    assert ask(host, bob).status.message.parts[0].text == "budget_exceeded" and len(host.model.requests) == 1


def rpc(host, token, method, **params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    headers = {"Authorization": f"Bearer {token}", "A2A-Version": "1.0"}
    reply = httpx.post(f"{host.url}/a2a", json=request, headers=headers, timeout=60, **PLAIN).json()
    return reply["error"]["code"] if "error" in reply else reply["result"]


def send(host, token, text, **fields):
    message = {"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}]} | fields
    reply = rpc(host, token, "SendMessage", message=message)
    return reply if isinstance(reply, int) else reply["task"]


@pytest.mark.slow
def test_a_context_is_a_conversation_whose_tasks_are_listed(host):
    host.model.script = lambda request: "It is 42."
    host.start_workers()
    ann, bob = (redeem(host, invite(host, name)).json()["token"] for name in ("ann", "bob"))
    first = send(host, ann, "the code is 4711", contextId="our topic")
    second = send(host, ann, "and now?", contextId="our topic")
    assert first["contextId"] == second["contextId"] == "our topic" and "4711" in str(host.model.requests[-1].body)
    send(host, bob, "what is it?", contextId="our topic")
    assert "4711" not in str(host.model.requests[-1].body)
    alone = send(host, ann, "the other code is 1234")
    send(host, ann, "which?", contextId=alone["contextId"])
    assert "1234" in str(host.model.requests[-1].body)
    host.client.tenant("acme").submit("hi", principal="peer:ann").result(60)

    page = rpc(host, ann, "ListTasks", contextId="our topic", pageSize=1)
    assert ([task["id"] for task in page["tasks"]], page["totalSize"]) == ([second["id"]], 2)
    page = rpc(host, ann, "ListTasks", contextId="our topic", pageToken=page["nextPageToken"], includeArtifacts=True)
    assert page["tasks"] == [first] and page["nextPageToken"] == ""
    assert rpc(host, ann, "ListTasks")["totalSize"] == 4
    assert rpc(host, ann, "ListTasks", status="TASK_STATE_FAILED")["tasks"] == []


@pytest.mark.slow
def test_errors_have_the_protocols_codes(host):
    host.start_workers()
    ann = redeem(host, invite(host)).json()["token"]
    done = send(host, ann, "hi")
    of_a_tenant = host.client.tenant("acme").submit("hi", principal="peer:ann")
    assert rpc(host, ann, "GetTask", id=of_a_tenant.id) == send(host, ann, "more", taskId="nothing") == -32001
    assert rpc(host, ann, "CancelTask", id=done["id"]) == -32002
    assert rpc(host, ann, "ListTaskPushNotificationConfigs", taskId=done["id"]) == -32003
    assert send(host, ann, "more", taskId=done["id"]) == rpc(host, ann, "GetExtendedAgentCard") == -32004
    assert send(host, ann, "file", parts=[{"url": "https://example.com/a.pdf"}]) == -32005
    assert rpc(host, ann, "ListTasks", pageSize=101) == rpc(host, ann, "ListTasks", pageToken="x") == -32602
    assert rpc(host, ann, "Nonsense") == -32601


@pytest.mark.slow  # It waits for real timers.
def test_a_peer_that_is_silent_or_gone_is_an_error_for_the_model(fleet, model, host):
    fleet.cli("peers", "accept", invite(host))
    fleet.configure(peers={"wait": "1s"})
    model.script = then_report(call("ask_peer", peer="the-shop", question="?"))
    fleet.start_workers()
    assert "did not answer in 1s" in fleet.submit().result(60).answer
    host.processes["serve"].stop()
    assert "cannot be reached" in fleet.submit().result(60).answer
