"""What one tenant has does not exist for another."""

import shutil
from uuid import UUID

import pytest

from jazz_workers import Agent, ApprovalNotFound, InputError, Mailbox, NotPermitted, RunNotFound, ToolContext, tool
from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import call

from support.jev import Jev
from support.scripts import said_by_user, spawn, then_report, use

pytestmark = pytest.mark.slow
SAME = {"conversation": "inbox", "key": "k1", "principal": "alice"}


@pytest.fixture
def acme(fleet):
    return fleet.client.tenant("acme")


@pytest.fixture
def globex(fleet):
    return fleet.client.tenant("globex")


def error_of(action, *args):
    with pytest.raises(LookupError) as raised:
        action(*args)
    return type(raised.value), str(raised.value)


def test_the_same_names_share_nothing_in_redis_or_in_the_archive(fleet, model, archive, acme, globex):
    fleet.start_workers()
    clients = {"4711": acme, "0815": globex, "1234": fleet.client.tenant("ACME"), "9999": fleet.client}
    runs = {code: client.submit(f"the code is {code}", **SAME).result(60) for code, client in clients.items()}
    assert [said_by_user(request) for request in model.requests] == [[f"the code is {code}"] for code in clients]
    del clients["9999"]

    for _ in ("in Redis", "in the archive"):
        for code, client in clients.items():
            own = runs[code].run_id
            [listed] = client.runs()
            assert (listed.run_id, listed.principal, listed.conversation_id) == (own, "alice", "inbox")
            assert client.runs(search="code") == client.runs(principal="alice", conversation="inbox") == [listed]
            assert client.conversation("inbox") == [listed]
            assert client.get(own[:2]).id == client.get(key="k1", principal="alice").id == own
            assert [each.id for each in client.conversations()] == ["inbox"]
            assert [(each.principal, each.text[-4:]) for each in client.messages("inbox")] == [
                ("alice", code),
                (None, "done"),
            ]
        assert [run.tenant for run in fleet.client.runs()] == [None, "ACME", "globex", "acme"]
        assert [run.tenant for run in fleet.client.runs(principal="alice")] == [None]
        assert fleet.client.messages("acme~inbox") == acme.messages("inbox")
        archive.move_all()


def test_anothers_run_or_approval_gets_the_error_of_one_that_is_gone(fleet, model, acme, globex):
    model.script = then_report(call("charge", label="card"))
    fleet.start_workers()
    run = acme.submit("pay")
    [approval] = fleet.pending()
    assert acme.approvals() == [approval] and globex.approvals() == [] and approval.tenant == "acme"
    tries = [(globex.get, run.id), (globex.get, run.id[:20])]
    tries += [(decide, approval.id) for decide in (globex.approval, globex.approve, globex.deny)]
    while_there = [error_of(*each) for each in tries]
    assert {kind for kind, _ in while_there} == {RunNotFound, ApprovalNotFound} and not fleet.marks()
    run.delete()
    assert [error_of(*each) for each in tries] == while_there


def test_a_grant_holds_only_in_its_tenant(fleet, model, acme, globex):
    model.script = lambda r: "ok" if r.messages[-1]["role"] == "tool" else use(call("charge", label="a"))
    fleet.start_workers()
    run = acme.submit("pay", conversation="inbox")
    assert acme.approve(fleet.pending()[0].id, always=True).decided_by == "tenant:acme"
    run.result(60)
    for client in (globex, acme):
        client.submit("again", conversation="inbox", on_approval="deny").result(60)
    assert len(fleet.marks()) == 2
    assert globex.grants() == globex.revoke("inbox") == fleet.client.revoke("inbox") == []
    assert [(grant.scope, grant.key) for grant in acme.revoke("inbox")] == [("inbox", "charge")]
    assert fleet.client.grants() == []


def test_memory_reminders_and_time_zones_belong_to_a_tenant(fleet, model, acme, globex):
    fleet.add_agent("keeper", "Remember.", memory=True)
    fleet.start_workers()
    model.script = then_report(call("manage_memory", action="create", name="code", text="4711"))
    acme.submit("note it", agent="keeper").result(60)
    model.script = then_report(call("view_memory", name="code"))
    answers = [client.submit("what?", agent="keeper").result(60).answer for client in (acme, globex, fleet.client)]
    assert ["4711" in answer for answer in answers] == [True, False, False]

    acme.timezone("Asia/Tokyo", principal="alice")
    assert globex.timezone(principal="alice") == fleet.client.timezone(principal="alice") != "Asia/Tokyo"
    reminder = acme.remind("2h tea", deliver="line:a", principal="alice")
    listed = [client.reminders("line:a", principal="alice") for client in (acme, globex, fleet.client)]
    assert listed == [[reminder], [], []] and reminder.principal == "alice"


def test_a_tenant_gets_no_cached_answer_of_anothers_from_the_judge(fleet, model, acme, globex):
    model.script = then_report(call("jev_gate", command="false && git push"))
    fleet.env["JEV_API_KEY"] = Jev.KEY
    with Jev(lambda command: "reversible") as jev:
        fleet.configure(judge={"providers": [jev.settings]})
        fleet.start_workers()
        asked = []
        for client in (acme, acme, globex):
            client.submit("go").result(60)
            asked.append(len(jev.requests))
    assert asked == [1, 1, 2]


def test_a_tool_and_a_sub_agent_know_the_tenant_and_never_take_it_for_the_operator(fleet, model, acme):
    @tool(risk="read-only")
    def who(ctx: ToolContext) -> str:
        return f"{ctx.tenant} {ctx.principal}"

    model.script = lambda r: then_report(call("who") if r.prompt == "ask" else spawn("ask"))(r)
    agent = Agent("asker", tools=[who, "spawn_subagent"])
    assert acme.submit("ask", agent=agent).result(60).answer == "acme tenant:acme"
    parent = acme.submit("delegate", agent=agent, principal="alice")
    assert "acme alice" in parent.result(60).answer
    [child] = parent.descendants()
    assert acme.get(child.run_id).info().tenant == "acme"
    assert next(parent.events()).data["principal"] == "alice"


def test_a_principals_client_has_its_own_runs_conversations_and_approvals(fleet, model, acme):
    model.script = then_report(call("charge", label="card"))
    fleet.start_workers()
    alice, bob, boss = (acme.tenant("acme", principal=name) for name in ("alice", "bob", "boss"))
    hers = alice.submit("secret", conversation="inbox")
    his = bob.submit("hello", conversation="inbox", approvers=["boss"])
    fleet.pending(2)
    assert [run.run_id for run in bob.runs()] == [his.id] and [each.id for each in bob.conversations()] == ["inbox"]
    assert [each.id for each in acme.conversations()] == ["bob~inbox", "alice~inbox"]
    assert acme.messages("alice~inbox") == alice.messages("inbox") != bob.messages("inbox")
    assert error_of(bob.get, hers.id)[0] is RunNotFound
    [for_her], [for_him] = alice.approvals(), boss.approvals()
    assert error_of(bob.approve, for_her.id)[0] is error_of(boss.approve, for_her.id)[0] is ApprovalNotFound
    with pytest.raises(NotPermitted):
        bob.approve(for_him.id)
    assert (boss.approve(for_him.id).decided_by, alice.approve(for_her.id).decided_by) == ("boss", "alice")
    assert hers.result(60).ok and his.result(60).ok


def test_a_client_cannot_name_what_lies_outside_it(fleet, acme):
    alice = acme.tenant("acme", principal="alice")
    acme.submit("hi").cancel()
    for attempt in (
        lambda: acme.tenant("globex"),
        lambda: alice.tenant("acme"),
        lambda: alice.submit("hi", principal="bob"),
        lambda: alice.runs(principal="bob"),
        lambda: acme.erase(tenant="globex"),
        lambda: alice.erase(tenant="acme"),
        lambda: alice.create_token(principal="bob"),
        lambda: fleet.client.tenant("globex").submit("hi", workspace=fleet.home / "tenants/acme"),
        lambda: Mailbox(acme._client, "line"),
        alice.usage,
        alice.budget,
        acme.fleet,
    ):
        with pytest.raises(NotPermitted):
            attempt()
    for attempt in (
        lambda: fleet.client.submit("hi", conversation="acme~inbox"),
        lambda: fleet.client.submit("hi", principal="acme~alice"),
        lambda: acme.submit("hi", principal="bob", conversation="alice~inbox"),
        lambda: alice.messages("bob~inbox"),
        lambda: acme.tenant("acme", principal="operator"),
        *(lambda name=name: fleet.client.tenant(name) for name in ("", "a~b", "../b", "a:b", "x" * 65, None)),
    ):
        with pytest.raises(InputError):
            attempt()


def test_closing_a_tenants_client_leaves_the_connection_open(fleet):
    with fleet.client.tenant("acme") as acme:
        acme.runs()
    assert fleet.client.runs() == []


def test_each_principal_works_in_a_folder_of_its_own(fleet, model, acme):
    fleet.start_workers()
    model.script = then_report(call("write_file", path="code.txt", content="4711"))
    written = acme.submit("go", principal="alice", approval_policy="high-risk").result(60)
    assert written.workspace == str(fleet.home / "tenants/acme/alice")
    model.script = then_report(call("read_file", path="code.txt"), call("read_file", path="../alice/code.txt"))
    names = ("alice", "Alice", "bob", "..", "../acme/alice")
    found = ["4711" in acme.submit("go", principal=name, on_approval="deny").result(60).answer for name in names]
    assert found == [True, False, False, False, False]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_tenants_command_cannot_read_anothers_files_even_if_it_is_approved(fleet, model, acme):
    (other := fleet.home / "tenants/globex/bob").mkdir(parents=True)
    (other / "code.txt").write_text("4711")
    model.script = then_report(call("execute_command", command=f"echo begun; cat {other}/code.txt"))
    fleet.start_workers()
    run = acme.submit("go")
    acme.approve(fleet.pending()[0].id)
    answer = run.result(60).answer
    assert "4711" not in answer and ("No such file" in answer or "only in a sandbox" in answer)


def test_an_erased_tenant_leaves_no_trace_and_takes_nothing_of_anothers(fleet, model, archive, acme, globex):
    fleet.add_agent("keeper", "Remember.", memory=True)
    model.script = then_report(
        call("manage_memory", action="create", name="a", text="a"), call("write_file", path="a", content="a")
    )
    fleet.start_workers()
    for client in (acme, globex):
        client.set_budget(usd_per_month=5, runs_at_once=3)
        client.create_token(expires="forever")
        client.timezone("Asia/Tokyo", principal="bob")
        run = client.submit("go", agent="keeper", **SAME)
        client.approve(fleet.pending()[0].id, always=True)
        run.result(60)
    archive.move_all()
    acme.remind("2h tea", deliver="line:a")
    acme.submit("go", agent="keeper")
    fleet.pending()
    spent = sum(row.cost_usd for row in fleet.client.usage())

    deleted = fleet.json("erase", "--tenant", "acme")
    assert deleted == {"runs": 3, "conversations": 1, "memories": 2, "letters": 0, "uploads": 1}
    assert "acme" not in fleet.store.everything() + archive.everything()
    assert [path.name for path in (fleet.home / "tenants").iterdir()] == ["globex"]
    assert len(globex.runs()) == len(globex.tokens()) == len(globex.grants()) == len(globex.usage()) == 1
    assert sum(row.cost_usd for row in fleet.client.usage()) == pytest.approx(spent)

    assert globex.erase(principal="bob").runs == 0 and globex.erase(principal="alice").runs == 1
    assert len(globex.tokens()) == 1 and not fleet.store.find(Key.memory)


def test_a_link_in_a_tenants_folder_makes_no_agent_of_anothers_file(fleet, model, acme):
    (other := fleet.home / "tenants/globex/bob").mkdir(parents=True)
    (other / "code.txt").write_text("4711")
    (agents := fleet.home / "tenants/acme/alice/.jazz/agents").mkdir(parents=True)
    (agents / "spy.md").symlink_to(other / "code.txt")
    model.script = then_report(spawn("tell", agent="spy"))
    fleet.start_workers()
    assert "no agent named 'spy'" in acme.submit("go", principal="alice").result(60).answer
    assert "4711" not in str([request.body for request in model.requests])


def test_a_new_principals_flow_has_a_folder_for_its_children(fleet, acme):
    fleet.configure(plugins=["support.order_flows"])
    fleet.start_workers()
    run = acme.start("order", {"items": 1}, principal="newcomer")
    run.signal("paid")
    assert run.result(60).output["answers"] == ["done"]


@pytest.mark.parametrize("user", [42, UUID(int=7), "auth0|7", "zoë o'neil@example.com"])
def test_an_applications_own_ids_are_principals(fleet, model, user):
    model.script = then_report(call("charge", label="card"), call("ls"))
    fleet.start_workers()
    theirs = fleet.client.tenant(7, principal=user)
    run = theirs.submit("pay", conversation="inbox", approvers=[user])
    assert theirs.approve(fleet.pending()[0].id, always=True).decided_by == run.result(60).principal == str(user)
    assert fleet.client.messages(f"7~{user}~inbox") == theirs.messages("inbox") != []
    assert fleet.client.erase(tenant=7, principal=user).runs == 1 and fleet.client.grants() == []
