"""Whose notes an agent sees in which chat."""

import pytest

from jazz_workers import Client
from jazz_workers.store.redis.keys import Key

from support.bridges import calling

pytestmark = pytest.mark.slow


def remember(name, text):
    return calling("manage_memory", action="create", name=name, text=text)


@pytest.fixture
def ask(rig):
    """Returns what a run answers when someone asks for it in a chat. The memory needs no bridge to tell them apart."""

    def ask(principal, chat, message=calling("view_memory"), agent=None):  # noqa: B008
        deliver = {"deliver": chat} if chat else {}
        return rig.fleet.submit(message, principal=principal, agent=agent, **deliver).result(60).answer

    rig.configure(tables={"people": {"ann": ["telegram:1001", "Slack:u1001", "operator"]}})
    rig.restart_workers()
    return ask


def test_the_bot_that_has_no_agent_of_its_own_remembers_unasked_and_past_new(rig, tg):
    rig.start("telegram")
    tg.write(rig.ann, remember("diet", "no nuts"))
    tg.await_shown(rig.ann, "Result: Saved diet.")
    tg.write(rig.ann, "/new")
    tg.write(rig.ann, calling("view_memory"))
    tg.await_shown(rig.ann, "diet: no nuts")


def test_a_person_has_one_memory_and_one_zone_across_services(rig, ask):
    rig.fleet.add_agent("keeper", "Hi.", memory=True)
    ask("telegram:1001", "telegram:1001", remember("diet", "no nuts"), "keeper")
    ask("operator", None, remember("desk", "upstairs"), "keeper")
    replace = calling("manage_memory", action="replace", name="diet", old_text="nuts", text="figs")
    ask("slack:U1001", "slack:D1/1.1", replace, "keeper")
    for principal, chat in [("telegram:1001", "telegram:1001"), ("slack:U1001", "slack:D1"), ("operator", None)]:
        assert ask(principal, chat, agent="keeper") == "Result: desk: upstairs\ndiet: no figs"
    assert "no notes" in ask("telegram:1002", "telegram:1002", agent="keeper")
    assert "diet" not in ask("operator", "telegram:-5", agent="keeper")
    with Client(env=rig.env, own_worker=False) as client:
        client.timezone("Asia/Tokyo", principal="slack:U1001")
        assert client.timezone(principal="telegram:1001") == "Asia/Tokyo" != client.timezone(principal="telegram:1002")


def test_a_channel_remembers_across_its_threads_and_has_no_private_notes(ask):
    ask("slack:U1001", "slack:D1", remember("diet", "no nuts"))
    ask("slack:U1001", "slack:C1/1.1", remember("deploys", "not on Fridays"))
    assert ask("slack:U1002", "slack:C1/2.2") == ask("slack:U1001", "slack:C1") == "Result: deploys: not on Fridays"
    assert "no notes" in ask("slack:U1001", "slack:C12/1.1") and "deploys" not in ask("slack:U1001", "slack:D1")


def test_notes_of_format_1_stay_readable_and_editable_for_the_same_people(rig, ask):
    for scope in ("telegram/42_1001", "telegram/42_10011", "slack/T1_D1", "slack/T1_C1_1.1", "slack/T1_C1_2.2"):
        rig.fleet.store[Key.memory, f"general@{scope}"].hset("old", scope)
        rig.fleet.store[Key.memories].sadd(f"general@{scope}")
    read = calling("view_memory", name="old")
    assert ask("slack:U1001", "slack:D1", read) == "Result: slack/T1_D1\ntelegram/42_1001"
    ask("slack:U1002", "slack:C1/3.3", calling("manage_memory", action="replace", name="old", old_text="2.2", text="x"))
    assert ask("slack:U1002", "slack:C1/3.3", read) == "Result: slack/T1_C1_1.1\nslack/T1_C1_x"
    ask("slack:U1002", "slack:C1/3.3", calling("manage_memory", action="delete", name="old"))
    assert "no notes" in ask("slack:U1002", "slack:C1/1.1")
