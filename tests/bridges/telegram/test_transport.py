"""How updates reach the Telegram bridge: by long polling or by a webhook."""

import json

from jazz_workers.testing import wait_until

from support.chats import Refusal, Telegram
from support.processes import free_port


def test_a_conflict_shows_as_unhealthy_until_it_ends(rig, tg):
    tg.max_poll_s = 0.1
    rig.start("telegram")
    conflict = Refusal("Conflict: terminated by other getUpdates", 409)
    with tg.outage(lambda method, _: method == "getUpdates", conflict):
        wait_until(lambda: not rig.health().healthy and "Conflict" in rig.health().detail, "ill health")
    wait_until(lambda: rig.health().healthy, "health")


def test_new_update_ids_may_begin_anywhere(rig, tg):
    tg.max_poll_s = 0.1
    rig.start("telegram")
    tg.write(rig.ann, "say first")
    tg.await_shown(rig.ann, "first")
    polls = tg.polls
    wait_until(lambda: tg.polls >= polls + 2, "a quiet spell")
    tg.update_ids = iter(range(7, 99))
    tg.write(rig.ann, "say second")
    tg.await_shown(rig.ann, "second")


def test_another_bots_message_with_the_same_id_is_not_a_repeat(rig, tg):
    bridge = rig.start("telegram")
    message = tg.write(rig.ann, "say first")
    tg.await_shown(rig.ann, "first")
    bridge.stop()
    wait_until(lambda: not tg.open_polls, "the end of its last poll")
    rig.start("telegram", TELEGRAM_BOT_TOKEN=Telegram.TOKEN.replace("42", "43"))
    tg.deliver(message=message)
    tg.await_shown(rig.ann, "first", count=2)


def test_a_webhook_checks_its_secret_and_acknowledges_only_what_is_stored(rig, tg, caplog):
    rig.configure(telegram={"webhook_url": "https://bot.example/telegram"})
    port = free_port()
    bridge = rig.start("telegram", port=port)
    update = json.dumps({"update_id": 1, "message": tg.message(rig.ann, "say hooked")}).encode()

    def post(secret=tg.webhook["secret_token"], content=update):
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret, "Content-Type": "application/json"}
        return tg.call_bridge(f"http://127.0.0.1:{port}/telegram", content, headers)

    assert [post("wrong"), post(""), post(content=b"{"), post(content=bytes(2**21))] == [401, 401, 400, 413]
    with rig.full_redis():
        assert post() == 503
    assert [post(), post()] == [200, 200]
    tg.await_shown(rig.ann, "hooked")
    bridge.stop()
    assert len(rig.model.requests) == 1 and "Traceback" not in caplog.text


def test_the_bridge_goes_through_the_proxy(rig, tg, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    rig.start("telegram")
    tg.write(rig.ann, "say hello")
    tg.await_shown(rig.ann, "hello")
    assert "127.0.0.1" in proxy.hosts


def test_a_failed_lookup_of_the_webhooks_host_is_tried_again(rig, tg):
    rig.configure(telegram={"webhook_url": "https://bot.example/telegram"})
    tg.upset(lambda method, _: method == "setWebhook", Refusal("Bad Request: bad webhook: Failed to resolve host"))
    assert rig.start("telegram", port=free_port()).alive and tg.webhook["url"] == "https://bot.example/telegram"
