"""Standing permissions: those given with "always", and an agent's allowlist."""

from jazz_workers.testing import call, wait_until

from support.scripts import then_report, use

GATED = {"approval_policy": "read-only", "on_approval": "wait"}
CARD = call("charge", label="card")


def shell(command):
    return call("execute_command", command=command)


def test_always_grants_a_tool_for_this_conversation_and_principal_until_revoked(fleet, model):
    model.script = lambda request: use(CARD) if request.messages[-1]["role"] == "user" else "done"
    fleet.start_workers()

    def is_asked(**options):
        run = fleet.submit(**{**GATED, "conversation": "shop", **options})
        asked = wait_until(lambda: run.approvals() or run.summary().finished, "an approval or the end")
        if asked is not True:
            flags = [] if options else ["--always"]
            fleet.cli("approvals", "approve", asked[0].id, *flags)
        assert run.result(60).ok
        return asked is not True

    assert is_asked()
    assert not is_asked()
    assert is_asked(conversation="other")
    assert is_asked(principal="chat:1")
    assert fleet.json("approvals", "grants") == [
        {"scope": "shop", "principal": "operator", "key": "charge", "grantedBy": "operator", "tenant": None}
    ]
    assert fleet.cli("approvals", "revoke", "shop", "charge").returncode == 0
    assert fleet.cli("approvals", "revoke", "shop").returncode == 1
    assert is_asked()


def test_always_grants_only_a_commands_key(fleet, model):
    later = ["git commit -m b", "git add .", "git commit -m c && touch x", "git commit -m d > x"]
    model.script = [use(shell("git commit -m a")), use(*map(shell, later)), "done"]
    fleet.start_workers()
    run = fleet.submit(**GATED)
    assert fleet.client.approve(fleet.pending()[0].id, always=True).grants == ["execute_command:git commit"]
    asked = fleet.pending(3)
    assert sorted(approval.preview for approval in asked) == sorted(later[1:])
    for approval in asked:
        fleet.client.deny(approval.id)
    assert [c.outcome for c in run.result(60).tool_calls] == ["ok", "ok", "declined", "declined", "declined"]
    assert not (fleet.workspace / "x").exists()


def test_an_agents_allowlist_serves_its_children_and_lifts_no_demand_for_a_person(fleet, model):
    calls = [shell("pwd && ls"), CARD, call("write_file", path=".git/hooks/x", content="")]
    model.script = lambda r: then_report(*calls if r.prompt == "child" else [call("spawn_subagent", task="child")])(r)
    fleet.add_agent("clerk", "Work.", allow_tools=["charge", "write_file"], allow_commands=["pwd", "ls"])
    fleet.start_workers()
    run = fleet.submit(agent="clerk", **GATED)
    [approval] = fleet.pending()
    assert (approval.tool, approval.grants) == ("write_file", []) and ".git/" in approval.why_asked
    fleet.client.deny(approval.id)
    assert "[exit status 0] | did card | Denied" in run.result(60).answer


def test_a_wider_grant_covers_ordinary_commands_that_begin_alike(fleet, model):
    covered = ["python3 b.py --fast", "CI=1 PYTHONPATH=src python3 c.py && python3 a.py"]
    others = ["python3 -m twine upload x", "python3x a.py", "python3 b.py; touch x", "LD_PRELOAD=x python3 b.py"]
    model.script = [use(shell("python3 a.py")), use(*map(shell, covered + others)), "done"]
    fleet.start_workers()
    run = fleet.submit(**GATED)
    [first] = fleet.pending()
    granted = fleet.cli("approvals", "approve", first.id[:4], "--wider")
    assert "execute_command:python3 a.py, command_prefix:python3" in granted.stderr
    assert sorted(approval.preview for approval in fleet.pending(4)) == sorted(others)
    run.cancel()


def test_waiting_calls_that_a_new_grant_covers_are_named_and_still_wait(fleet, model):
    model.script = [use(shell("mkdir a"), shell("mkdir b"), shell("touch c")), "done"]
    fleet.start_workers()
    run = fleet.submit(**GATED)
    ids = {approval.preview: approval.id for approval in fleet.pending(3)}
    said = fleet.cli("approvals", "approve", ids["mkdir a"], "--always").stderr
    assert ids["mkdir b"] in said and ids["touch c"] not in said and len(run.approvals()) == 2
    assert "first 4 characters" in fleet.cli("approvals", "deny", ids["touch c"][:3]).stderr
    run.cancel()
