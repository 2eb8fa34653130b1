"""What people write in Slack, and how the answers look."""

import pytest

from jazz_workers.testing import call, wait_until

from support.chats import Refusal
from support.scripts import use


def test_each_thread_is_a_conversation_in_which_replies_and_commands_work(rig, slack):
    rig.start("slack")
    aside = slack.write(rig.u_ann, "say not for the bot", rig.channel)
    slack.write(rig.u_ann, "say nor this", rig.channel, thread_ts=aside["ts"])
    thread = slack.write(rig.u_ann, "<@UBOT> say see <https://a.example/x_y|a.example/x_y>", rig.channel)["ts"]
    slack.await_shown(rig.channel, "see a.example/x_y")
    for said, reply in (
        ("say second", "second"),
        ("!cost", "This conversation: $0.00"),
        ("<@UBOT> /help", "!new: Begin"),
    ):
        slack.write(rig.u_ann, said, rig.channel, thread_ts=thread)
        assert slack.await_shown(rig.channel, reply).thread == thread
    slack.write(rig.u_ann, "<@UBOT> say apart", rig.channel)
    slack.await_shown(rig.channel, "apart")
    assert [request.turn for request in rig.model.requests] == [0, 1, 0]


def test_markdown_is_converted_and_nothing_notifies(rig, slack):
    table, pings = "| a | b |\n|---|---|\n| 1 | 2 |", "<!channel> <@U1> <**!here**>"
    rig.model.script = [f"{pings} **bold** [link](https://a.example/_x_)\n\n{table}\n\n```\n**<!channel>** &\n```"]
    rig.start("slack")
    slack.write(rig.u_ann, "go", rig.dm)
    answer = slack.await_shown(rig.dm, "<!channel> <@U1> <!here> bold link")
    sections = answer.raw["blocks"][0]["elements"]
    assert {"type": "link", "url": "https://a.example/_x_", "text": "link"} in sections[0]["elements"]
    assert {"type": "text", "text": "bold", "style": {"bold": True}} in sections[0]["elements"]
    assert "1 | 2" in answer.text and answer.text.endswith("**<!channel>** &")
    assert sections[-1]["type"] == "rich_text_preformatted"


def test_files_are_fetched_only_from_slack(rig, slack):
    rig.start("slack")
    slack.files["a"] = b"4711"
    files = [
        {"name": "a.txt", "url_private_download": f"{slack.url}/files/a"},
        {"name": "b.txt", "url_private_download": f"{rig.telegram.url}/b"},
    ]
    slack.write(rig.u_ann, "say", rig.dm, subtype="file_share", files=files)
    slack.await_shown(rig.dm, "I did not get b.txt: it is not stored in Slack")
    slack.await_shown(rig.dm, "-a.txt]")
    uploads = rig.fleet.home / f"chats/slack/T1_{rig.dm}/uploads"
    assert [path.read_text() for path in uploads.iterdir()] == ["4711"]


@pytest.mark.slow
def test_an_outage_and_a_rate_limit_only_delay_an_answer(rig, slack):
    def posting(method, fields):
        return method == "chat.postMessage"

    slack.upset(posting, Refusal("ratelimited", 429, **{"Retry-After": "1"}))
    slack.upset(posting, Refusal("bad gateway", 502))
    rig.start("slack")
    slack.write(rig.u_ann, "say through", rig.dm)
    slack.await_shown(rig.dm, "through")
    first, second, _ = (at for method, _, at in slack.calls if method == "chat.postMessage")
    assert second - first >= 1


@pytest.mark.slow
def test_a_passing_refusal_only_delays_a_file_and_its_caption(rig, slack):
    for code in ("rate_limited", "org_login_required"):
        slack.upset(lambda method, _: method == "chat.postMessage", Refusal(code, 403))
    rig.model.script = [
        use(call("write_file", path="a.txt", content="x"), call("send_file", path="a.txt", caption="Here"))
    ]
    rig.model.script.append("Sent.")
    rig.start("slack")
    slack.write(rig.u_ann, "go", rig.dm)
    rig.await_delivery(rig.u_ann)
    assert [shown.text for shown in slack.shown(rig.dm)] == ["Here", "Sent."] and slack.uploads == [
        (rig.dm, "a.txt", b"x")
    ]


@pytest.mark.slow
def test_status_edits_wait_out_retry_after_and_hold_up_nothing(rig, slack):
    def edits():
        return sum(method == "chat.update" for method, *_ in slack.calls)

    def step_is_shown(label):
        rig.fleet.await_mark(label)
        wait_until(lambda: not rig.fleet.store.letters(rig.dm, "slack"), "the status to be dealt with")
        rig.fleet.release(label)

    slack.upset(
        lambda method, _: method == "chat.update", Refusal("ratelimited", 429, **{"Retry-After": "600"}), times=9
    )
    rig.model.script = [*(use(call("peek", label=label, hold=True)) for label in "abc"), "Seen."]
    rig.start("slack")
    slack.write(rig.u_ann, "go", rig.dm)
    for label in "abc":
        step_is_shown(label)
    slack.await_shown(rig.dm, "Seen.")
    assert edits() == 1
