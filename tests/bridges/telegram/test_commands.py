"""The commands of a chat, as they are used in Telegram."""


def test_commands(rig, tg):
    rig.fleet.add_agent("terse", "Be terse.")
    rig.fleet.add_agent("secret", "Not on offer.")
    rig.configure(agents=["terse"])
    rig.start("telegram")
    for said, reply in [
        ("/start", "/stop: Stop"),
        ("/nwe", "There is no command /nwe"),
        ("/etc/hosts is what", "/etc/hosts is what"),
        ("/model openai/dear", "not available. Send /model and one of: default, main, spare, blind"),
        ("/agent secret", "not available. Send /agent and one of: default, terse"),
        ("/model", "The model is main, by default."),
        ("/agent", "The agent is general, by default."),
        ("/MODEL Spare", "now spare, for this chat."),
        ("/model", "The model is spare, as chosen for this chat."),
        ("/agent@jazz_bot terse", "now terse"),
        ("/cost", "This conversation: $0.00"),
        ("/stop", "Nothing is running"),
        ("/new", "new conversation."),
        ("say afresh", "afresh"),
    ]:
        before = len(tg.shown(rig.ann, reply))
        tg.write(rig.ann, said)
        tg.await_shown(rig.ann, reply, count=before + 1)
    last = rig.model.requests[-1]
    assert (last.turn, last.body["model"], last.messages[0]["content"][:9]) == (0, "spare", "Be terse.")


def test_reminders_and_the_time_zone(rig, tg):
    rig.start("telegram")
    for said, reply in [
        ("/timezone Tokyo", "such as Asia/Tokyo"),
        ("/timezone asia/tokyo", "Your time zone is Asia/Tokyo."),
        ("/remind 6 call", "one clear time"),
        ("/remind tomorrow 9:00 call the bank", " 09:00 (Asia/Tokyo)"),
        ("/remind", "/remind cancel "),
    ]:
        tg.write(rig.ann, said)
        shown = tg.await_shown(rig.ann, reply)
    tg.write(rig.bob, cancel := shown.text.split("\n")[-1])
    tg.await_shown(rig.bob, "no such reminder")
    tg.write(rig.ann, cancel)
    tg.await_shown(rig.ann, "Cancelled: call the bank")
    tg.write(rig.ann, "/remind 1s tea")
    tg.await_shown(rig.ann, "Reminder: tea")
    assert not rig.model.requests and not any("Stop" in message.text for message in tg.shown(rig.ann))
