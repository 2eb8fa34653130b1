"""Who may write to a Telegram bot, and how much."""


def test_a_stranger_is_told_their_id_once_and_costs_nothing(rig, tg):
    rig.start("telegram")
    for _ in range(3):
        tg.write(rig.eve, "let me in")
    tg.write(rig.ann, "say last")
    tg.await_shown(rig.ann, "last")
    [told] = tg.shown(rig.eve)
    assert str(rig.eve) in told.text and len(rig.model.requests) == 1


def test_a_users_rate_and_daily_budget(rig, tg):
    rig.configure(telegram={"allow": [rig.ann, rig.pauper]}, messages_per_minute=2)
    rig.start("telegram")
    for minute in (600, 600, 600, 600, 660):
        tg.write(rig.ann, "/cost", date=minute)
    tg.write(rig.pauper, "say hello")
    assert "today's budget is used up" in tg.await_shown(rig.pauper, "I could not finish").text
    tg.await_shown(rig.ann, "This conversation", count=3)
    assert len(tg.shown(rig.ann, "more than 2 messages")) == 1 and len(tg.shown(rig.ann)) == 4
