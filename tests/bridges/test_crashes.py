"""Kill the bridge after each step between a message and its answer."""

import itertools
from collections import Counter

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import Reply, call, wait_until

from support.scripts import use

pytestmark = pytest.mark.slow

PARTS = ["first " * 600, "second " * 500]


class TelegramChat:
    name = "telegram"

    def __init__(self, rig, number):
        self.rig = rig
        self.service = rig.telegram
        self.user = self.chat = rig.ann + 100 + number

    def start(self, **options):
        return self.rig.start("telegram", **options)

    def write(self, revive):
        self.service.write(self.user, "pay")

    def press(self, card, revive):
        self.service.start_press(self.user, card, card.buttons["Approve"])


class SlackChat:
    """Slack sends again what is not acknowledged, and a person presses again."""

    name = "slack"

    def __init__(self, rig, number):
        self.rig = rig
        self.service = rig.slack
        self.user = f"U{rig.ann + 100 + number}"
        self.chat = f"{rig.dm}N{number}"

    def start(self, **options):
        return self.rig.start_slack_over_http(**options)

    def write(self, revive):
        event = self.service.event(self.user, "pay", self.chat)
        wait_until(lambda: revive() and self.service.deliver(event), "the acknowledgement")

    def press(self, card, revive):
        def pressed():
            try:
                return not card.buttons or self.service.press(self.user, card, "Approve") is not None
            except AssertionError:
                return False

        wait_until(lambda: revive() and pressed(), "the acknowledgement")


@pytest.mark.parametrize("kind", [TelegramChat, SlackChat])
def test_a_death_at_any_step_loses_nothing_and_repeats_at_most_the_message_in_hand(process_rig, kind):
    rig = process_rig
    steps = [
        "count_once",
        "post_letter",
        "take_letters",
        "hold_letter",
        "submit",
        "send",
        "decide",
        "edit",
        "finish_letter",
    ]
    people = itertools.count()
    deaths = Counter()
    for step in steps:
        for number in itertools.count(1):
            chat = kind(rig, next(people))
            rig.configure(**{kind.name: {"allow": [chat.user]}})
            if not converse(rig, chat, (step, number)):
                break
            deaths[step] += 1
    assert list(deaths) == steps and deaths.total() >= 20


def converse(rig, chat, step):
    """Take one message through its approval to its answer. Returns whether the bridge reached `step` and died."""
    label = f"{chat.user} at {step}"
    rig.model.script = [use(call("charge", label=label)), Reply("\n\n".join(PARTS))]
    bridges = [chat.start(die_after=step)]

    def revive():
        if not bridges[-1].alive:
            rig.let_holds_lapse()
            bridges.append(chat.start())
        return True

    def until(check, what):
        return wait_until(lambda: revive() and check(), what)

    chat.write(revive)
    card = until(lambda: [m for m in chat.service.shown(chat.chat) if "Approve" in m.buttons], "the card")[0]
    chat.press(card, revive)
    until(lambda: rig.runs_of(chat.user)[0].delivery.status == "delivered", "the delivery")
    bridges[-1].stop()
    rig.let_holds_lapse()

    texts = [m.text.strip() for m in chat.service.shown(chat.chat) if "Stop" not in m.buttons]
    assert len(rig.runs_of(chat.user)) == len(rig.fleet.marks(label)) == 1
    assert list(dict.fromkeys(texts))[-2:] == [part.strip() for part in PARTS]
    if step[0] == "send":
        # No bridge knows of that message, so it is sent again. If it is a card, it is never closed.
        assert len(texts) in (3, 4)
    else:
        assert len(texts) == 3 and "Approved by" in texts[0]
    return "dying after" in bridges[0].log


def deaths_at(rig, step, act, is_done, **settings):
    """Kill a bridge after the first `step` of what `act` begins, then after the second, and so on. Yields each user."""
    for number in itertools.count(1):
        user = rig.ann + 100 + number
        rig.configure({"allow": [user]}, **settings)
        first = rig.start("telegram", die_after=(step, number))
        act(user)
        wait_until(lambda: not first.alive or is_done(user), "a death or the end")  # noqa: B023
        has_died = not first.alive
        first.stop()
        rig.let_holds_lapse()
        second = rig.start("telegram")
        wait_until(lambda: is_done(user) and not rig.fleet.store.find(Key.letters), "the end")  # noqa: B023
        second.stop()
        rig.let_holds_lapse()
        if not has_died:
            assert number > 1
            return
        yield user


def is_delivered(rig):
    return lambda user: getattr(rig.delivery_of(user), "status", None) == "delivered"


@pytest.mark.parametrize("step", ["post_letter", "hold_letter", "submit"])
def test_a_death_while_an_album_is_gathered_loses_no_part(process_rig, step):
    rig = process_rig
    tg = rig.telegram

    def send_album(user):
        for name in ("a.txt", "b.txt"):
            tg.write(user, media_group_id=str(user), document=tg.file(b"x", file_name=name))

    for user in deaths_at(rig, step, send_album, is_delivered(rig)):
        [answer] = (shown.text for shown in tg.shown(user))
        assert len(rig.runs_of(user)) == 1 and "-a.txt]" in answer and "-b.txt]" in answer


@pytest.mark.parametrize(("step", "times_paid"), [("transcribe", 2), ("hold_letter", 1), ("submit", 1)])
def test_a_death_around_a_transcription_loses_no_word(process_rig, transcriber, step, times_paid):
    rig = process_rig
    tg = rig.telegram
    settings = {"models": {"ear": transcriber.table()}, "transcriber": "ear"}

    def speak(user):
        transcriber.calls.clear()
        tg.write(user, voice=tg.file(b"say I heard you", duration=3))

    user = next(deaths_at(rig, step, speak, is_delivered(rig), **settings))
    assert [shown.text for shown in tg.shown(user)] == ["I heard you"] and len(transcriber.calls) == times_paid


@pytest.mark.parametrize("step", ["take_letters", "upload", "finish_letter"])
def test_a_death_while_a_file_is_sent_loses_no_file(process_rig, step):
    rig = process_rig
    tg = rig.telegram
    rig.model.script = [use(call("write_file", path="a.txt", content="x"), call("send_file", path="a.txt")), "Sent."]
    for user in deaths_at(rig, step, lambda user: tg.write(user, "go"), is_delivered(rig)):
        assert tg.uploads.count((user, "a.txt", b"x")) == (2 if step == "upload" else 1)
