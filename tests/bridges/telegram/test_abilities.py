"""What the agent can do in a chat: work in a folder, open links, send files, and speak beside its calls."""

import pytest

from jazz_workers import ConfigError
from jazz_workers.config.settings import load_settings
from jazz_workers.ops.bridges import options_of
from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import Reply, call, wait_until

from support.bridges import calling, obey
from support.chats import Refusal
from support.scripts import use


def outcome(rig, tg, message, chat=None):
    """Return the bot's next answer, or the text of its card, which is then denied."""
    where = chat or rig.ann
    before = len(tg.shown(where))
    tg.write(rig.ann, f"@jazz_bot {message}", chat=chat)
    shown = wait_until(lambda: [m for m in tg.shown(where)[before:] if "Stop" not in m.buttons], "a reply")[0]
    text = shown.text
    if "Deny" in shown.buttons:
        tg.press(rig.ann, shown, "Deny")
    rig.await_delivery(rig.ann)
    return text


def test_in_a_scratch_folder_only_files_that_instruct_the_agent_need_an_approval(rig, tg):
    folder = rig.fleet.home / f"chats/telegram/42_{rig.ann}"
    (folder / "project/.git").mkdir(parents=True)
    (folder / "CLAUDE.md").symlink_to("guide.md")
    rig.start("telegram")
    for message, said in [
        (calling("write_file", path="a/b.txt", content="x"), "Result: Wrote"),
        (calling("mv", path="a", to="c"), "Result: Moved"),
        (calling("write_file", path="agents.MD", content="x"), "holds instructions for the agent"),
        (calling("cp", path="c", to="skills"), "holds instructions for the agent"),
        (calling("mv", path="c", to=".jazz"), "decides what gets run"),
        (calling("write_file", path=".env", content="x"), "may hold credentials"),
        (calling("rm", path="c"), "Result: Error: c is not empty"),
        (calling("rm", path="c", recursive=True), "Result: Removed"),
        (calling("rm", path="project", recursive=True), "it deletes project and all in it"),
        (calling("write_file", path="guide.md", content="x"), "holds instructions for the agent"),
        (calling("write_file", path="HEAD", content="ref: refs/heads/main"), "Result: Wrote"),
        (calling("execute_command", command="git log"), "I want to run this command"),
        (calling("execute_command", command="touch x"), "I want to run this command"),
    ]:
        assert said in outcome(rig, tg, message)


def test_a_chat_can_have_the_owners_folder_and_an_agent_of_its_own(rig, tg, tmp_path):
    for name in ("notes", "repo"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(f"from {name}")
    rig.fleet.add_agent("ops", "You are ops.")
    chats = {str(rig.group): {"agent": "ops", "workspace": str(tmp_path / "repo")}}
    rig.configure(telegram={"workspace": str(tmp_path / "notes"), "chats": chats})
    rig.start("telegram")
    assert "from notes" in outcome(rig, tg, calling("read_file", path="a.txt"))
    assert "I want to write this file" in outcome(rig, tg, calling("write_file", path="b.txt", content="x"))
    assert "from repo" in outcome(rig, tg, calling("read_file", path="a.txt"), rig.group)
    assert rig.model.requests[-1].messages[0]["content"].startswith("You are ops.")


def test_a_folder_that_is_missing_stops_the_bridge_at_its_start(rig):
    rig.configure(telegram={"workspace": "nowhere"})
    with pytest.raises(ConfigError, match="nowhere is not a folder; make it"):
        options_of(load_settings(rig.env), "telegram")


def test_only_a_link_that_the_user_wrote_is_opened_unasked(rig, tg):
    page = f"{rig.slack.url}/page"
    rig.configure(tables={"web": {"allow_private": ["127.0.0.1"]}})
    rig.restart_workers()
    rig.model.script = lambda r: obey(r) if r.messages[-1]["role"] == "tool" else use(call("web_fetch", url=wanted))
    rig.start("telegram")
    wanted = page
    tg.write(rig.ann, page, forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": page})
    tg.press(rig.ann, tg.await_button(rig.ann, "Deny"), "Deny")
    rig.await_delivery(rig.ann)
    assert "invalid_auth" in outcome(rig, tg, f"what is this ({page})?")
    assert "invalid_auth" in outcome(rig, tg, "read it again, 127.0.0.1.[]@")
    wanted = f"{page}?secret=1"
    assert "I want to open this link" in outcome(rig, tg, "go on")


def test_a_file_and_a_picture_arrive_as_they_were_when_they_were_sent(rig, tg):
    big = bytes(range(256)) * 10_000
    calls = [
        call("send_file", path="a.bin", caption="<b> @ann"),
        call("send_file", path="b.png"),
        call("rm", path="a.bin"),
    ]
    rig.model.script = [Reply("Here they **come**.", calls=calls), "Sent."]
    folder = rig.fleet.home / f"chats/telegram/42_{rig.ann}"
    folder.mkdir(parents=True)
    (folder / "a.bin").write_bytes(big)
    (folder / "b.png").write_bytes(b"picture")
    tg.upset(lambda method, _: method == "sendDocument", Refusal("Bad Gateway", 502), times=4)
    rig.start("telegram")
    tg.write(rig.ann, "send them")
    rig.await_delivery(rig.ann)
    aside, answer = tg.shown(rig.ann)
    assert (aside.text, aside.raw["disable_notification"], answer.text) == ("Here they come.", "true", "Sent.")
    assert sorted(tg.uploads) == [(rig.ann, "a.bin", big), (rig.ann, "b.png", b"picture")]
    captions = {method: fields.get("caption") for method, fields, _ in tg.calls if "Photo" in method or "Doc" in method}
    assert captions == {"sendDocument": "&lt;b&gt; <code>@ann</code>", "sendPhoto": None}
    assert not (folder / "a.bin").exists() and not rig.fleet.store.find(Key.file, "telegram")


def test_a_file_that_cannot_be_sent_is_never_lost_in_silence(rig, tg):
    rig.start("telegram")
    assert "Error" in outcome(rig, tg, calling("send_file", path="absent.txt"))
    folder = rig.fleet.home / f"chats/telegram/42_{rig.ann}"
    (folder / "key.txt").write_text(rig.fleet.env["SCRIPTED_API_KEY"])
    assert "holds one of this installation's secrets" in outcome(rig, tg, calling("send_file", path="key.txt"))
    (folder / "a.txt").write_text("fine")
    tg.upset(lambda method, _: method == "sendDocument", Refusal("Bad Request: not enough rights"))
    assert "I could not send a.txt: not enough rights." in outcome(rig, tg, calling("send_file", path="a.txt"))
