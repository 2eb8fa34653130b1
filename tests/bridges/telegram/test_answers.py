"""Sending an answer to Telegram: splitting it, refusals and flood waits."""

import pytest

from jazz_workers.testing import wait_until

from support.chats import Refusal, sending_to


@pytest.mark.parametrize(
    "answer",
    [
        "🐦" * 5000,
        "```py\n" + "x = a<b && c\n" * 700 + "```",
        "**b** _i_ " * 500,
        "&" * 9000,
        "Ping @all and @**ann**, tap /new or [me](tg://user?id=1) [@ann](https://x) /\u202enew",
    ],
    ids=["emoji", "code", "entities", "escapes", "pings"],
)
def test_any_answer_arrives_whole_and_inert(rig, tg, answer):
    rig.model.script = [answer]
    rig.start("telegram")
    tg.write(rig.ann, "go")
    rig.await_delivery(rig.ann)
    shown = "".join(m.text for m in tg.shown(rig.ann))
    assert [shown.count(mark) for mark in "🐦<&@bi"] == [answer.count(mark) for mark in "🐦<&@bi"]
    assert all(m.raw["text"].startswith("<pre>") for m in tg.shown(rig.ann) if "```" in answer)
    assert [data.decode() for _, _, data in tg.uploads] == ([answer] if len(tg.shown(rig.ann)) >= 4 else [])


def test_an_answer_with_a_refused_part_comes_as_a_file(rig, tg):
    rig.start("telegram")
    tg.upset(lambda method, fields: "second" in fields.get("text", ""), Refusal("Bad Request: ENTITIES_TOO_LONG"))
    tg.write(rig.ann, "say " + "first " * 600 + "\n\n" + "second " * 500)
    tg.await_shown(rig.ann, "refused the rest of my answer: ENTITIES_TOO_LONG. The whole answer is in the")
    assert tg.uploads[0][2].count(b"second") == 500


def test_only_a_parse_error_brings_plain_text_and_a_block_is_final(rig, tg):
    rig.start("telegram")
    tg.upset(sending_to(rig.ann), Refusal("Bad Request: can't parse entities"))
    tg.upset(sending_to(rig.bob), Refusal("Forbidden: bot was blocked by the user", 403), times=99)
    for user in (rig.ann, rig.bob):
        tg.write(user, "say **hi** @all")
    assert "parse_mode" not in tg.await_shown(rig.ann, "hi @all").raw
    rig.await_delivery(rig.bob, "failed")
    assert "blocked" in rig.delivery_of(rig.bob).error and rig.runs_of(rig.bob)[0].status == "succeeded"


def meet_a_flood_wait(rig, tg, seconds):
    """Ann asks for an answer of three messages, and Telegram refuses the second. Returns the bridge."""
    rows = "\n".join(f"row {n} " * 400 for n in range(3))
    rig.model.script = lambda request: rows if request.prompt.startswith("rows") else "other"
    bridge = rig.start("telegram")
    flood_wait = Refusal("Too Many Requests", 429, retry_after=seconds)
    tg.upset(lambda method, fields: "row 1" in fields.get("text", ""), flood_wait)
    tg.write(rig.ann, "rows")
    return bridge


def test_a_flood_wait_holds_for_that_chat_alone(rig, tg):
    meet_a_flood_wait(rig, tg, seconds=600)
    wait_until(lambda: rig.runs_of(rig.ann) and rig.delivery_of(rig.ann).error, "the flood wait")
    tg.write(rig.bob, "go")
    tg.await_shown(rig.bob, "other")
    assert rig.delivery_of(rig.ann).status == "pending"


def test_a_flood_wait_outlasts_the_bridge(rig, tg):
    def tries():
        return [at for _, fields, at in tg.calls if "row 1" in fields.get("text", "")]

    bridge = meet_a_flood_wait(rig, tg, seconds=2)
    wait_until(tries, "the flood wait")
    bridge.stop()
    rig.start("telegram")
    tg.await_shown(rig.ann, "row 2")
    refused, sent = tries()
    assert sent - refused >= 2 and [m.text[:5] for m in tg.shown(rig.ann)] == ["row 0", "row 1", "row 2"]
