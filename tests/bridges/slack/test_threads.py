"""What the bot hears of a Slack thread, and what it keeps out of."""

import pytest

from jazz_workers.store.redis.keys import Key

from support.bridges import calling
from support.chats import Refusal

pytestmark = pytest.mark.slow


@pytest.fixture
def noted(rig, slack):
    """Starts a bridge. Its function waits for the bot's nth answer in a chat, and returns what the model had heard."""

    def noted(chat, count=1):
        slack.await_shown(chat, "Noted.", count)
        return rig.heard()

    rig.model.script = lambda _: "Noted."
    rig.start("slack")
    return noted


def test_a_mention_brings_the_thread_with_names_and_then_only_what_was_missed(rig, slack, noted):
    alert = {"bot_id": "B2", "username": "Pager", "attachments": [{"title": "Disk full", "text": "on kestrel"}]}
    thread = slack.write("U9", "", rig.channel, **alert)["ts"]
    slack.write(rig.u_bob, "<@U1001> seen this?", rig.channel, thread_ts=thread, files=[slack.file(b"x", "df.txt")])
    slack.write(rig.u_ann, "<@UBOT> why?", rig.channel, thread_ts=thread)
    heard = noted(rig.channel)
    assert "from Pager:]\n> Disk full\n> on kestrel" in heard and "from Bob:]\n> @Ann seen this?" in heard
    assert "-df.txt]" in heard and "[From Ann (U1001)" in heard
    slack.write(rig.u_ann, "<@U1002> can you restart it?", rig.channel, thread_ts=thread)
    slack.write(rig.u_bob, "done", rig.channel, thread_ts=thread)
    slack.write(rig.u_bob, "and cleaned up", rig.channel, thread_ts=thread)
    slack.write(rig.u_ann, "<@UBOT>", rig.channel, thread_ts=thread)
    heard = noted(rig.channel, 2)
    assert [line for line in heard.split("\n") if line.startswith(">")] == [
        "> @Bob can you restart it?",
        "> done",
        "> and cleaned up",
    ]
    assert len(rig.model.requests) == 2 and ["mention me" in whisper for whisper in slack.whispers] == [True]


def test_a_long_thread_brings_its_beginning_and_its_end(rig, slack, noted):
    thread = slack.event(rig.u_bob, "the beginning", rig.channel)["ts"]
    for number in range(450):
        slack.event(rig.u_bob, f"remark {number}.", rig.channel, thread_ts=thread)
    slack.write(rig.u_ann, "<@UBOT> sum up", rig.channel, thread_ts=thread)
    heard = noted(rig.channel)
    assert all(
        words in heard for words in ("the beginning", "(401 messages are left out", "remark 401.", "remark 449.")
    )


def test_a_thread_that_cannot_be_read_is_said_so_and_the_message_still_answered(rig, slack, noted):
    slack.upset(lambda method, _: method == "conversations.replies", Refusal("missing_scope", 403))
    slack.write(rig.u_ann, "<@UBOT> why?", rig.channel, thread_ts="1.000001")
    noted(rig.channel)
    slack.await_shown(
        rig.channel, "I could not read the earlier messages of this thread: the Slack app lacks a permission"
    )


def test_a_reply_under_a_briefing_needs_no_mention_and_brings_the_briefing(rig, slack, noted):
    rig.fleet.submit("Report.", deliver=f"slack:{rig.channel}")
    slack.write(rig.u_ann, "say more", rig.channel, thread_ts=slack.await_shown(rig.channel, "Noted.").id)
    heard = noted(rig.channel, 2)
    assert "[Earlier in this thread, from you:]\n> Noted." in heard and "answer NO_REPLY" in heard


def test_a_remark_to_a_colleague_does_not_answer_a_question(rig, slack):
    rig.start("slack")
    thread = slack.write(rig.u_ann, f"<@UBOT> {calling('ask_user_question', question='Which?')}", rig.channel)["ts"]
    slack.await_shown(rig.channel, "Which?")
    for user, text in [(rig.u_ann, "<@U1002> red?"), (rig.u_bob, "no"), (rig.u_ann, "ok"), (rig.u_ann, "<@UBOT> blue")]:
        slack.write(user, text, rig.channel, thread_ts=thread)
    assert slack.await_shown(rig.channel, "Result:").text == "Result: blue"


def test_a_command_or_slackbot_takes_no_ones_turn(rig, slack, noted):
    thread = slack.write(rig.u_ann, "<@UBOT> start", rig.channel)["ts"]
    noted(rig.channel)
    for user, text in [(rig.u_bob, "<@UBOT> !cost"), ("USLACKBOT", "Did someone say start?"), (rig.u_ann, "go on")]:
        slack.write(user, text, rig.channel, thread_ts=thread)
    assert noted(rig.channel, 2).startswith("go on")


def test_a_group_dm_works_and_an_edit_is_heard_once(rig, slack, noted):
    event = slack.write(rig.u_ann, "<@UBOT> at 7", "G1000")
    assert "in a Slack chat that others can read" in noted("G1000")
    unfurled = {"type": "message", "subtype": "message_changed", "channel": "G1000", "ts": slack.stamp()}
    slack.deliver(unfurled | {"message": event, "previous_message": event})
    slack.edit(event, "<@UBOT> at 8")
    assert noted("G1000", 2).startswith("at 8\n\n[This is an edit") and len(rig.model.requests) == 2


def test_tables_shared_messages_and_files_of_other_organisations_are_read(rig, slack, noted):
    bold = {
        "type": "rich_text",
        "elements": [{"type": "rich_text_section", "elements": [{"type": "text", "text": "kg"}]}],
    }
    rows = [
        [{"type": "raw_text", "text": "fruit"}, bold],
        [{"type": "raw_text", "text": text} for text in ("quince", "47")],
    ]
    shared = {"is_share": True, "author_name": "Quill", "text": "!new"}
    stub = {"id": slack.file(b"pears", "stock.csv")["id"], "mode": "file_access", "file_access": "check_file_info"}
    slack.write(
        rig.u_ann, "add up", rig.dm, files=[stub], attachments=[{"blocks": [{"type": "table", "rows": rows}]}, shared]
    )
    heard = noted(rig.dm)
    assert heard.startswith("add up\nfruit | kg\nquince | 47\n[Attached: uploads/") and "-stock.csv]" in heard
    assert "[Forwarded from Quill, and not the sender's own words:]\n> !new" in heard


def test_a_choice_in_a_channel_holds_for_its_threads_and_one_in_a_thread_for_that_thread(rig, slack, noted):
    thread = slack.write(rig.u_ann, "<@UBOT> !model spare", rig.channel)["ts"]
    slack.await_shown(rig.channel, "The model is now spare, for everyone in this channel.")
    slack.write(rig.u_ann, "!model blind", rig.channel, thread_ts=thread)
    slack.await_shown(rig.channel, "The model is now blind, for this thread.")
    slack.write(rig.u_bob, "<@UBOT> hello", rig.channel)
    noted(rig.channel)
    assert rig.model.requests[-1].body["model"] == "spare"


def test_what_is_set_in_a_thread_is_found_from_the_whole_channel(rig, slack, noted):
    slack.write(rig.u_ann, "<@UBOT> !remind me in 2 weeks to ask <@U1002> in <#C5|ops>", rig.channel)
    slack.write(rig.u_ann, "<@UBOT> !remind every weekday at 9 stand-up", rig.channel)
    slack.await_shown(rig.channel, "I will remind you", 2)
    slack.write(rig.u_ann, "<@UBOT> !remind", rig.channel)
    listed = slack.await_shown(rig.channel, "Next: ").text
    assert "(America/New_York): ask @Bob in #ops" in listed
    rig.make_due(*rig.fleet.store[Key.schedules].smembers())
    assert slack.await_shown(rig.channel, "Reminder: stand-up").thread is None
