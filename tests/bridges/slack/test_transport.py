"""How events reach the Slack bridge: over a socket or over HTTP."""

import pytest

from jazz_workers.testing import wait_until

from support.chats import Refusal


@pytest.mark.slow
def test_a_message_is_not_acknowledged_until_it_is_stored(rig, slack, start):
    start()
    event = slack.event(rig.u_ann, "say retried", rig.dm)
    with rig.full_redis():
        assert not slack.deliver(event, patience_s=1)
    assert slack.deliver(event)
    assert slack.await_shown(rig.dm, "retried").thread is None


def test_signatures_are_verified(rig, slack):
    rig.start_slack_over_http()
    event = slack.event(rig.u_ann, "say forged", rig.dm)
    assert not slack.deliver(event, secret="wrong") and not slack.deliver(event, age_s=600)
    assert slack.post({"type": "url_verification", "challenge": "c"}) and rig.runs_of(rig.u_ann) == []


def await_replacement(slack, socket):
    wait_until(lambda: slack.sockets and socket not in slack.sockets, "another socket")


def test_refreshes_leak_no_socket(rig, slack):
    rig.start("slack")
    for _ in range(15):
        socket = slack.sockets[0]
        slack.do(socket.send_json({"type": "disconnect", "reason": "refresh_requested"}))
        await_replacement(slack, socket)
    slack.write(rig.u_ann, "say heard", rig.dm)
    slack.await_shown(rig.dm, "heard")
    assert slack.most_sockets <= 2


@pytest.mark.slow  # It waits for real timers.
def test_a_socket_that_goes_deaf_is_replaced(rig, slack, monkeypatch):
    def opening(method, fields):
        return method == "apps.connections.open"

    monkeypatch.setattr("jazz_bridges.slack.transport.PING_EVERY_S", 1)
    monkeypatch.setattr("jazz_bridges.slack.transport.CHECK_SOCKET_EVERY_S", 0.1)
    rig.start("slack")
    socket = slack.sockets[0]
    slack.upset(opening, Refusal("internal_error", 500), times=2)
    with slack.outage(opening, Refusal("internal_error", 500)):
        slack.deaf.add(id(socket))
        wait_until(lambda: not rig.health().healthy, "ill health")
    await_replacement(slack, socket)
    slack.write(rig.u_ann, "say heard", rig.dm)
    slack.await_shown(rig.dm, "heard")
    wait_until(lambda: rig.health().healthy, "health")
    assert slack.most_sockets <= 2


@pytest.mark.parametrize("exempt", ["elsewhere", "127.0.0.1"])
def test_calls_and_the_socket_go_through_the_proxy_unless_the_host_is_exempt(rig, slack, proxy, monkeypatch, exempt):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", exempt)
    rig.start("slack")
    slack.write(rig.u_ann, "say hello", rig.dm)
    slack.await_shown(rig.dm, "hello")
    passed = [any(path in head for head in proxy.heads) for path in (b"/api/", b"/socket/")]
    assert passed == [exempt == "elsewhere"] * 2
