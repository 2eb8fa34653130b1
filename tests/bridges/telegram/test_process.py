"""The Telegram bridge as a process: when it exits, and who takes over when it is killed."""

import signal

import pytest

from jazz_workers.testing import wait_until

from support.processes import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def rig(process_rig):
    return process_rig


@pytest.fixture
def tg(rig):
    return rig.telegram


def test_two_bridges_share_the_work_with_one_poller_and_the_other_takes_over(rig, tg):
    first, second = rig.start("telegram"), rig.start("telegram")
    assert ["polls" in rig.health(bridge).detail for bridge in (first, second)] == [True, False]
    message = tg.write(rig.ann, "say once")
    tg.deliver(message=message)
    wait_until(lambda: [run for run in rig.runs_of(rig.ann) if run.delivery.status == "delivered"], "the delivery")
    first.stop()
    tg.deliver(message=message)
    tg.deliver(message={"message_id": "of a shape to come"}, is_valid=False)
    tg.write(rig.ann, "say later")
    tg.await_shown(rig.ann, "later")
    assert [m.text for m in tg.shown(rig.ann)] == ["once", "later"]
    wait_until(lambda: rig.health(first) is None, "the dead bridge to leave the list")
    assert "healthy" in rig.fleet.cli("fleet").stdout


def test_a_bot_with_a_webhook_is_polled_only_after_it_is_deleted(rig, tg):
    rig.configure(telegram={"webhook_url": "https://bot.example/telegram"})
    hooked = rig.start("telegram", "--port", str(free_port()))
    hooked.stop(how=signal.SIGTERM)
    assert tg.webhook and "Traceback" not in hooked.log

    polling = rig.start("telegram", wait=False)
    wait_until(lambda: not polling.alive, "the bridge to give up")
    assert "--delete-webhook" in polling.log
    assert "polls" in rig.health(rig.start("telegram", "--delete-webhook")).detail


@pytest.mark.parametrize(("token", "said"), [("", "from @BotFather"), ("42:wrong-0123456789", "Telegram refuses")])
def test_a_bad_token_is_named_and_never_shown(rig, token, said):
    bridge = rig.start("telegram", TELEGRAM_BOT_TOKEN=token)
    assert not bridge.alive and said in bridge.log and "wrong" not in bridge.log
