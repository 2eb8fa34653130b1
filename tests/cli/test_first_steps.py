"""From nothing to a bot that answers: `init` on a terminal, and then `up`, which takes up changes by itself."""

import contextlib
import signal
import stat
import tomllib

import pytest

from jazz_workers.testing import Reply, call, wait_until

from support import PROGRAM
from support.chats import Slack, Telegram
from support.processes import free_port
from support.scripts import use
from support.terminal import Terminal

pytestmark = pytest.mark.processes


def passes_the_trial(request):
    if "door_code" not in request.prompt:
        return "Hello."
    return "4711" if request.turn else use(call("door_code", door="front"))


@contextlib.contextmanager
def running_up(solo):
    up = solo._start("up", [*PROGRAM, "up", "--port", str(free_port()), "--flower-port", str(free_port())])
    try:
        yield up
    finally:
        up.signal(signal.SIGINT)
    assert up.wait() == 0 and "Traceback" not in up.log


def test_init_checks_a_model_and_a_token_and_admits_the_owner_whom_up_then_answers(solo, model):
    model.script = passes_the_trial
    key = solo.env.pop("SCRIPTED_API_KEY")
    config = solo.home / "jazz.toml"
    with Telegram() as tg:
        solo.configure(model=None, telegram={"api_base": tg.url})
        config.write_text(f"# My own words.\n{config.read_text()}")
        with Terminal(solo, "init") as terminal:
            terminal.after("Which model?", "\r")
            model.script = lambda _: Reply("wrong key", status=401)
            terminal.after("SCRIPTED_API_KEY (not shown)", "mistyped-key-123\r")
            terminal.after("main does not work")
            model.script = passes_the_trial
            terminal.after("Which model?", "\r")
            terminal.after("SCRIPTED_API_KEY (not shown)", f" {key} \r")
            terminal.after("Which chat service?", "Telegram\r")
            terminal.after("TELEGRAM_BOT_TOKEN (not shown)", "42:wrong\r")
            terminal.after("Try again?", "\r")
            terminal.after("TELEGRAM_BOT_TOKEN (not shown)", f"{tg.TOKEN}\r")
            terminal.after("Found @jazz_bot")
            tg.write(1003, "me first")
            tg.write(1001, "hi")
            terminal.after("Eve, whose id is 1003")
            terminal.after("Admit them?", "\r")
            terminal.after("Admit them?", "y\r")
            terminal.after("next: jazz-workers up")
        secrets = solo.home / "secrets.env"
        assert stat.S_IMODE(secrets.stat().st_mode) == 0o600 and "mistyped" not in secrets.read_text()
        assert "# My own words." in config.read_text() and key not in terminal.raw and tg.TOKEN not in terminal.raw
        with running_up(solo):
            tg.await_shown(1001, "Hello.")
            tg.await_shown(1003, "This bot is private")


def test_init_admits_whoever_sends_the_slack_app_a_direct_message(solo):
    from jazz_bridges.slack.credentials import SCOPES

    with Slack() as slack:
        slack.scopes = ",".join(SCOPES)
        solo.configure(slack={"api_base": f"{slack.url}/api/", "allow": ["U1002"]})
        with Terminal(solo, "init") as terminal:
            terminal.after("Which model?", "skip\r")
            terminal.after("Which chat service?", "slack\r")
            terminal.after("SLACK_BOT_TOKEN (not shown)")
            assert not terminal.echoes()
            terminal.after(": ", "\r")
            terminal.after("paste the SLACK_BOT_TOKEN")
            terminal.after("SLACK_BOT_TOKEN (not shown)", f"{slack.BOT_TOKEN}\r")
            terminal.after("SLACK_APP_TOKEN (not shown)", f"{slack.APP_TOKEN}\r")
            slack.write("U1001", "hi", "D1")
            terminal.after("Ann, whose id is U1001")
            terminal.after("Admit them?", "y\r")
            terminal.after("next: jazz-workers up")
    assert tomllib.loads((solo.home / "jazz.toml").read_text())["slack"]["allow"] == ["U1002", "U1001"]


def test_up_takes_up_changed_settings_and_keeps_the_old_ones_if_the_new_are_broken(solo, model):
    def answers(user):
        before = len(slack.shown(f"D{user}", "done"))
        event = slack.event(user, "hi", f"D{user}")
        wait_until(lambda: slack.deliver(event, patience_s=1), "the bridge")
        slack.await_shown(f"D{user}", "done", before + 1)

    def await_log(words, count):
        wait_until(lambda: up.log.count(words) >= count, repr(words))

    model.script = lambda _: "done"
    solo.env |= {"SLACK_BOT_TOKEN": Slack.BOT_TOKEN, "SLACK_APP_TOKEN": Slack.APP_TOKEN}
    (solo.home / "jazz.toml").write_text("")
    with Slack() as slack, running_up(solo) as up:
        table = {"api_base": f"{slack.url}/api/", "allow": ["U1001"]}
        await_log("no model is set", 1)
        solo.configure(slack=table)
        await_log("connected to Slack", 1)
        answers("U1001")

        table["allow"].append("U1002")
        solo.configure(slack=table)
        await_log("the settings have changed; starting slack\n", 1)
        await_log("connected to Slack", 2)
        answers("U1002")

        (solo.home / "jazz.toml").write_text("[slack")
        await_log("the old ones stay", 1)
        answers("U1001")

        solo.configure(slack=table, plugins=["absent"])
        await_log("refuses the changed settings", 1)
        answers("U1002")


def test_ctrl_c_in_init_says_how_to_go_on(solo):
    with Terminal(solo, "init") as terminal:
        terminal.after("Which model?", "\x03")
        terminal.after("Run `jazz-workers init` again")
        assert terminal.process.wait(60) == 130 and "Traceback" not in terminal.raw
